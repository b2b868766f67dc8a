"""Ridge regression."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._base.labels import in_column_order
from .._base.parameters import NONE, each, estimator, ignored, number, parameter, parameter_group
from .._base.types import Fitted, Floats
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import PENALTY_FACTOR_DOC, ColumnSettings, Positive, read_bounds, read_factors
from .._data.prediction import expand
from .._data.problem import Problem
from .._paths.grid import Advance, Grid
from .._paths.ridge_degrees import RidgeDegrees
from .._paths.ridge_path import RidgePath, ridge_alphas
from .._paths.solution_path import SolutionPath
from .._spectral import shrinkage
from .._spectral.ridge_solve import Solved, solve_ridge
from .._spectral.spectrum import decompose, live_columns
from .model import LinearModel

if TYPE_CHECKING:
    from .._paths.walk import Walk


@parameter_group
class RidgeSettings:
    """What `Ridge` and `RidgeCV` share."""

    penalty_factor: Any = parameter(PENALTY_FACTOR_DOC, default=None)


@parameter_group
class DirectModel(LinearModel):
    """A model that is solved by factoring, for all targets at once."""

    _path_takes_many_targets: ClassVar[bool] = True

    def _prefers_gram(self, problem: Problem, paths: int) -> bool:
        return 2 * problem.n_columns <= problem.n_rows and not routes.path_budget(problem)


def fitted_coefficients(problem: Problem, coefs: Floats, *, keep_axis: bool = False) -> Fitted:
    """From (targets, p), in scikit-learn's shapes: one column of y gives a flat `coef_` unless `keep_axis`."""
    used = np.flatnonzero(coefs.any(axis=0)) if problem.is_sparse else slice(problem.n_columns)
    intercepts = rows.intercepts(problem, used, coefs[:, used])
    flat = problem.flat or (problem.n_targets == 1 and not keep_axis)
    return {
        "coef_": coefs[0] if flat else coefs,
        "intercept_": intercepts[0] if problem.flat else intercepts,
    }


@estimator
class Ridge(Positive, RidgeSettings, DirectModel):
    """Least squares with a squared penalty.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 + alpha sum_j f_j b_j^2.  At alpha = 0 that is the least-squares
    fit of smallest penalty.

    Fitted: `coef_`, `intercept_`, `df_`, `n_iter_`, `solver_` (the route taken), and with `df` or `budget` also
    `alpha_`.

    >>> model = sf.Ridge(alpha=10).fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.6, -1.6,  0.1, -0.1])
    >>> print(model.df_.round(1))
    3.6
    """

    alpha: Any = parameter(
        "The strength of the penalty, or one for each target.", number(0) | each(number(0)), default=1.0, kw_only=False
    )
    df: float | None = parameter(
        "The effective degrees of freedom, in place of `alpha`.", NONE | number(0), default=None
    )
    budget: float | None = parameter("A bound on sum f_j b_j^2, in place of `alpha`.", NONE | number(0), default=None)
    solver: str = ignored(default="auto")
    tol: float = ignored(default=1e-4)
    max_iter: int | None = ignored(default=None)
    random_state: Any = ignored(default=None)

    @property
    def df_(self) -> Any:
        """The effective degrees of freedom, without the intercept; by target where they differ."""
        self._check_fitted()
        if vars(self).get("_degrees_") is None:
            raise AttributeError("This fit has no df_. It was stored by an earlier version: fit it again.")
        return vars(self)["_degrees_"].value().squeeze()[()]

    def _columns(self, problem: Problem) -> ColumnSettings:
        columns = ColumnSettings(
            read_factors(self.penalty_factor, problem), None, *read_bounds(None, self.positive, problem)
        )
        if not self.standardize:
            return columns
        live_columns(problem, columns, for_gram=not problem.is_sparse)  # the first pass takes in the Gram matrix
        return columns._replace(scales=problem.scales())

    def _fit(self, problem: Problem) -> Fitted:
        settings = self._columns(problem)
        if self.df is not None or self.budget is not None:
            return self._fit_by_constraint(problem, settings)
        by_target = in_column_order(self.alpha, "alpha", problem.target_labels, problem.n_targets, None, "y")
        alphas = np.array(by_target, dtype=float, ndmin=1)
        if len(alphas) not in (1, problem.n_targets):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {problem.n_targets} targets.")
        solved = solve_ridge(problem, settings, alphas)
        return fitted_coefficients(problem, solved.coefs) | {
            "_degrees_": RidgeDegrees(problem, settings, alphas, solved),
            "solver_": solved.route,
            "n_iter_": np.ones(problem.n_targets, int),
        }

    def _fit_by_constraint(self, problem: Problem, settings: ColumnSettings) -> Fitted:
        if self.positive or (self.df is not None and self.budget is not None):
            raise ValueError("Give only one of df, budget and positive=True.")
        spectrum, weight = decompose(problem, settings), problem.summary().weight
        alpha: Any
        if self.budget is None:
            alpha = shrinkage.alpha_for_df(spectrum.squares, self.df or 0)
        else:
            alpha = [
                shrinkage.alpha_for_budget(spectrum.squares, row, weight, self.budget) for row in spectrum.coordinates
            ]
            alpha = alpha[0] if len(alpha) == 1 else np.array(alpha)
        values = spectrum.combine(shrinkage.kept(spectrum.squares, alpha) * spectrum.coordinates)
        fitted = fitted_coefficients(problem, expand(spectrum.columns, values, problem.n_columns))
        solved = Solved(values, "svd", None, spectrum.squares)
        fitted["_degrees_"] = RidgeDegrees(problem, settings, np.array(alpha, float, ndmin=1), solved)
        return fitted | {"alpha_": np.float64(alpha), "solver_": "svd", "n_iter_": np.ones(problem.n_targets, int)}

    def _walk(self, problem: Problem, in_fold: bool = False) -> "Walk | None":
        if not (in_fold or self._iterates(problem)):
            return None
        from .._paths.ridge_walk import RidgeWalk

        return RidgeWalk(problem, self._columns(problem), in_fold)

    def _iterates(self, problem: Problem) -> bool:
        return self.positive or routes.path_budget(problem) > 0

    def _path_like(self, problem: Problem, reference: SolutionPath) -> SolutionPath:
        walk = self._walk(problem, in_fold=True) if self._iterates(problem) else None
        return super()._path_like(problem, reference) if walk is None else walk.follow(reference.alphas)

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None, searched: bool = False) -> SolutionPath:
        if (walk := self._walk(problem)) is not None:
            return walk.finished(walk.path(grid, advance))
        settings = self._columns(problem)
        spectrum = decompose(problem, settings)
        path = RidgePath(problem, settings, spectrum, ridge_alphas(problem, spectrum, grid, searched))
        if advance is not None:
            advance(len(path))
        return path

    def _search_path(self, problem: Problem, grid: Grid) -> SolutionPath:
        return self._path(problem, grid, searched=True)
