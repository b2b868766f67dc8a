"""The models that the compiled path loop solves. Each names a `Penalty`, and the rest is here."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._base.frames import is_dask, is_dask_frame
from .._base.parameters import FLAG, NONE, ignored, integer, number, parameter, parameter_group
from .._base.types import Data, Fitted, Floats
from .._core.model.penalty import Penalty
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import PENALTY_FACTOR_DOC, ColumnSettings, read_factors
from .._data.prediction import expand
from .._data.problem import Problem
from .._data.trace import Trace
from .._paths.descent_walk import DescentWalk
from .._paths.grid import Advance, Grid
from .._paths.walk import usual_ends
from .model import LinearModel, fit_each_target

if TYPE_CHECKING:
    from .._paths.solution_path import SolutionPath

ALPHA_DOC = "The strength of the penalty."


@parameter_group
class DescentSettings:
    """When the solver stops."""

    penalty_factor: Any = parameter(PENALTY_FACTOR_DOC, default=None)
    tol: float = parameter(
        "A ceiling on the duality gap, as a share of twice the objective; for a non-convex penalty, on the "
        "stationarity measure. Least-squares fits of up to 1,000 nonzeros are solved to rounding error.",
        number(0),
        default=1e-6,
    )
    max_iter: int = parameter("The most iterations at one alpha.", integer(1), default=100_000)


@parameter_group
class DescentCompatibility:
    """scikit-learn's settings of its own coordinate descent."""

    precompute: Any = ignored(default=False)
    selection: str = ignored(default="cyclic")
    random_state: Any = ignored(default=None)


@parameter_group
class PenalizedModel(DescentSettings, LinearModel):
    """A subclass implements `_penalty`, and may extend `_columns`."""

    alpha: float = parameter(ALPHA_DOC, number(0), default=1.0, kw_only=False)
    warm_start: bool = parameter("Start from the last fit's coefficients.", FLAG, default=False)

    penalty: ClassVar[str] = "l1"  # makes scikit-learn's SelectFromModel keep the nonzeros

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        raise NotImplementedError

    def _columns(self, problem: Problem) -> ColumnSettings:
        return ColumnSettings(read_factors(self.penalty_factor, problem), problem.scales())

    def _budget_terms(self) -> tuple[float, float, float]:
        """The path's budget is a |b|^power + c b^2: (a, c, power)."""
        return 1.0, 0.0, 1.0

    @property
    def _screens(self) -> bool:
        """Whether it can rule columns out."""
        return getattr(self, "l1_ratio", 1) > 0

    def _takes_moments_of(self, X: Data) -> bool:
        """Of wide X, only the watched columns travel."""
        is_wide = is_dask(X) and not is_dask_frame(X) and X.ndim == 2 and X.shape[1] > X.shape[0]
        return super()._takes_moments_of(X) and not (is_wide and self._screens)

    def _has_curvature(self, has_groups: bool) -> bool:
        return True

    def _ends(self, walk: DescentWalk, eps: float | None) -> tuple[float, float]:
        """Of the usual grid."""
        return usual_ends(walk.top(), eps)

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        """The model's fits, from the solver's."""
        return trace

    def _fit(self, problem: Problem) -> Fitted:
        problem.prepare(problem.n_targets, self._screens)
        return fit_each_target(problem, 1, self._fit_target)

    def _fit_target(self, problem: Problem, target: int) -> Fitted:
        return self._fit_columns(problem, self._columns(problem), self._warm_start(problem, target))

    def _warm_start(self, problem: Problem, target: int) -> Floats | None:
        if not (self.warm_start and "coef_" in vars(self)):
            return None
        previous = np.array(self.coef_, dtype=float, ndmin=2)
        fits = previous.shape[1] == problem.n_columns and target < len(previous) and np.isfinite(previous).all()
        if problem.n_predictors > 1:
            return previous if fits and len(previous) == problem.n_predictors else None
        return previous[target] if fits else None

    def _fit_columns(self, problem: Problem, columns: ColumnSettings, start: Floats | None) -> Fitted:
        walk = DescentWalk(self, problem, columns, start)
        return self._fitted(walk, walk.trace(np.array([self.alpha], dtype=float)))

    def _fitted(self, walk: DescentWalk, trace: Trace) -> Fitted:
        trace, convex = self._finished(walk, trace), walk.is_convex
        return {
            "coef_": expand(trace.columns, trace.values[0], walk.problem.n_columns),
            "intercept_": trace.intercepts[0],
            "dual_gap_" if convex else "stationarity_": trace.gaps(convex)[0],
            "n_iter_": int(trace.sweeps[0]),
        }

    def _walk(self, problem: Problem, in_fold: bool = False) -> DescentWalk:
        problem.prepare(routes.PATH, self._screens)
        return DescentWalk(self, problem, self._columns(problem), in_fold=in_fold, solves=routes.PATH)

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> "SolutionPath":
        walk = self._walk(problem)
        return walk.finished(walk.path(grid, advance))

    def _path_like(self, problem: Problem, reference: "SolutionPath") -> "SolutionPath":
        return self._walk(problem, in_fold=True).follow(reference.alphas)

    def _as_path(self, walk: DescentWalk, trace: Trace) -> "SolutionPath":
        from .._paths.solution_path import SolutionPath

        problem, trace = walk.problem, self._finished(walk, trace)
        return SolutionPath(
            problem,
            walk.columns,
            trace.alphas,
            trace.columns,
            trace.values,
            trace.intercepts,
            trace.deviances,
            dual_gaps=trace.gaps(walk.is_convex),
            n_iter=trace.sweeps,
            budget_terms=self._budget_terms(),
        )


def smooth_balances(walk: DescentWalk, power: float) -> tuple[Floats, Floats]:
    """For each column that the penalty |b|^power acts on: the alpha at which its slope, at the column's own
    least-squares coefficient, equals the column's pull; and the share of y that the column explains."""
    problem, (gradient, curvature) = walk.problem, walk.no_fit()
    pulls, squares = np.abs(np.atleast_2d(gradient)).max(axis=0), curvature * rows.squares(problem)
    squares, targets = np.split(squares, [problem.n_columns])
    null = targets.sum() if problem.family.is_quadratic else problem.null_deviances()[0]
    weights = walk.columns.weights(np.arange(problem.n_columns), power)
    used = np.flatnonzero((pulls > 0) & (squares > 0) & (weights > 0) & (weights < np.inf))
    sizes = pulls[used] / squares[used]
    return pulls[used] / (power * weights[used] * sizes ** (power - 1)), pulls[used] * sizes / null


@parameter_group
class Budgeted(PenalizedModel):
    """A convex model that also takes the constraint form."""

    budget: float | None = parameter(
        "Minimize the loss subject to penalty <= budget, in place of `alpha`; `alpha_` is the multiplier.",
        NONE | number(0),
        default=None,
    )

    def _fit_columns(self, problem: Problem, columns: ColumnSettings, start: Floats | None) -> Fitted:
        if self.budget is None:
            return super()._fit_columns(problem, columns, start)
        from .._paths.budget import fit_within_budget

        walk = DescentWalk(self, problem, columns)
        trace = fit_within_budget(
            lambda alpha: walk.solve(np.array([alpha])), walk.penalty, self.budget, walk.ends(1.0)[0]
        )
        return self._fitted(walk, walk.certified(trace)) | {"alpha_": trace.alphas[0]}
