"""What every linear model shares: reading the data, `path`, `predict` and `summary`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, cast

import numpy as np

from .._base.estimator import Regressor, fitted_columns
from .._base.inputs import as_floats, as_matrix, as_targets, as_weights, is_dask
from .._base.parameters import FLAG, each, ignored, integer, number, parameter, parameter_group
from .._base.progress import progress_bar
from .._base.storage import require
from .._base.threads import make_team
from .._base.types import Data, Fitted, Floats
from .prediction import predict
from .problem import Problem

if TYPE_CHECKING:
    from .moments import Moments
    from .solution_path import SolutionPath

Advance: TypeAlias = Callable[[int], object] | None
Grid: TypeAlias = int | Floats  # a number of alphas, or their decreasing values

GRID = integer(1) | each(number(0))
EPS = number(0, 1, above=True)
VERBOSE = FLAG | integer(0)
VERBOSE_DOC = "Show a progress bar on paths, cross-validation and chunked fits."


def read_grid(alphas: Any) -> Grid:
    if type(alphas) is np.ndarray and alphas.dtype == float and alphas.ndim == 1 and len(alphas):
        ordered = np.sort(alphas)  # NaN comes last
        if ordered[0] >= 0 and ordered[-1] < np.inf:
            return ordered[::-1].copy()
    GRID.check("alphas", alphas)
    return int(alphas) if isinstance(alphas, (int, np.integer)) else -np.sort(-np.array(alphas, dtype=float))


@parameter_group
class LinearPredictor(Regressor):
    """A fitted `coef_` and `intercept_`."""

    verbose: bool | int = parameter(VERBOSE_DOC, VERBOSE, default=False)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The fitted attributes."""

    def predict(self, X: Data) -> Floats:
        """X coef_ + intercept_. For a Dask array or frame, a lazy Dask array."""
        if type(X) is not np.ndarray and is_dask(X):
            from .dask import predict_lazily

            return cast(Floats, predict_lazily(self, X))
        matrix, labels = self._read_new_rows(X)
        coef, team = as_floats(self.coef_, "coef_"), make_team(self.n_jobs)
        if coef.ndim == 1:
            return predict(matrix, labels, coef[None], np.array(self.intercept_, float, ndmin=1), team).ravel()
        return predict(matrix, labels, coef, np.full(len(coef), self.intercept_, float), team).T

    def summary(self) -> str:
        """The fit as text: the settings, and a table of the nonzero coefficients by name."""
        from .report import describe

        self._check_fitted()
        return describe(self)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "n_features_in_" in state:
            coef, intercept = np.asarray(state["coef_"]), np.asarray(state["intercept_"])
            require(
                coef.ndim in (1, 2) and coef.shape[-1] == state["n_features_in_"],
                "coef_ does not fit the columns",
            )
            require(intercept.size in (1, len(np.atleast_2d(coef))), "intercept_ does not fit the targets")
            require(coef.dtype.kind in "fi" and intercept.dtype.kind in "fi", "the coefficients are not numbers")


@parameter_group
class Centring:
    """How a linear model reads its data."""

    fit_intercept: bool = parameter("Fit an unpenalized intercept.", FLAG, default=True)
    standardize: bool = parameter(
        "Penalize as if each column had a weighted standard deviation of 1. `coef_` keeps X's units.",
        FLAG,
        default=False,
    )
    copy_X: bool = ignored(default=True)


@parameter_group
class LinearModel(Centring, LinearPredictor):
    """A subclass implements `_fit` and `_path`, both on a `Problem`."""

    _path_takes_many_targets: ClassVar[bool] = False

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the model. X may be an array, a frame, a sparse matrix, or a Dask array or frame."""
        self._check_parameters()
        return self._finish(self._read(X, y, sample_weight, self._many_targets))

    def fit_moments(self, moments: "Moments") -> Self:
        """Fits the model to the rows that `moments` summarizes."""
        self._check_parameters()
        return self._finish(self._read_moments(moments, self._many_targets))

    def path(
        self, X: Data, y: Data, *, alphas: Any = 100, eps: float = 1e-3, sample_weight: Data = None
    ) -> "SolutionPath":
        """The fits along `alphas`, with the model's other settings.

        `alphas` is a sequence, or how many to take from the largest useful one down to `eps` times that.
        """
        self._check_parameters()
        EPS.check("eps", eps)
        grid = read_grid(alphas)
        problem = self._read(X, y, sample_weight, self._path_takes_many_targets)
        with progress_bar(self.verbose, "point", self._path_length(grid)) as advance:
            return self._path(problem, grid, eps, advance)

    def _fit(self, problem: Problem) -> Fitted:
        raise NotImplementedError

    def _path(self, problem: Problem, grid: Grid, eps: float, advance: Advance = None) -> "SolutionPath":
        raise NotImplementedError

    def _path_like(self, problem: Problem, reference: "SolutionPath") -> "SolutionPath":
        """The path of a fold, point for point with the path on all rows."""
        return self._path(problem, reference.alphas, 1.0)

    def _path_length(self, grid: Grid) -> int | None:
        return grid if isinstance(grid, int) else len(grid)

    def _prefers_gram(self, problem: Problem, paths: int) -> bool:
        """Whether that many paths on subsets of the rows should share Gram matrices."""
        return problem.prefers_gram(paths * problem.PATH)

    def _finish(self, problem: Problem) -> Self:
        return self._commit(self._fit(problem) | fitted_columns(problem.n_columns, problem.labels))

    def _read(self, X: Data, y: Data, sample_weight: Data, many_targets: bool) -> Problem:
        if type(X) is not np.ndarray and is_dask(X):
            from .moments import Moments

            return self._read_moments(Moments.from_dask(X, y, sample_weight, verbose=self.verbose), many_targets)
        matrix, labels = as_matrix(X)
        n_rows = matrix.shape[0]
        targets = as_targets(y, n_rows, many=many_targets)
        weights = as_weights(sample_weight, n_rows)
        settings = labels, targets.ndim == 1, self.fit_intercept, self.standardize, make_team(self.n_jobs)
        return Problem(matrix, targets.reshape(n_rows, -1), weights, None, *settings)

    def _read_moments(self, moments: "Moments", many_targets: bool) -> Problem:
        from .moments import Moments

        if not isinstance(moments, Moments):
            raise TypeError(f"fit_moments takes a Moments, got {type(moments).__name__}. See Moments.from_data.")
        total = moments._total()
        if len(total.xy) > 1 and not many_targets:
            raise ValueError(f"The moments hold {len(total.xy)} targets, but this takes one. Fit each apart.")
        flat = moments._flat or not many_targets
        return Problem(
            None,
            None,
            None,
            total,
            moments._labels,
            flat,
            self.fit_intercept,
            self.standardize,
            make_team(self.n_jobs),
        )


def fit_each_target(problem: Problem, solves: int, fit: Callable[[Problem, int], Fitted]) -> Fitted:
    """Fits the targets apart, sharing the first pass. As in scikit-learn, one column of y gives a flat
    `coef_`, and results that are not arrays of one shape become lists."""
    problem.prepare(solves * problem.n_targets)
    if problem.flat:
        return fit(problem, 0)
    work = problem.n_targets * problem.solve_work(solves)
    fits = problem.team.map(lambda k, team: fit(problem.target(k, team), k), range(problem.n_targets), work)
    if len(fits) == 1:
        return fits[0] | {"intercept_": np.array([fits[0]["intercept_"]])}
    listed = ("n_iter_", "alphas_", "active_", "_path_")
    return {name: (list if name in listed else np.array)([fit[name] for fit in fits]) for name in fits[0]}
