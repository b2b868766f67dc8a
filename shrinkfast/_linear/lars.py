"""Least-angle regression and the exact lasso path."""

import math
import sys
from typing import Any, ClassVar, Self

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.parameters import (
    FLAG,
    NONE,
    Allowed,
    estimator,
    ignored,
    integer,
    number,
    one_of,
    parameter,
    parameter_group,
)
from .._base.storage import stored_class
from .._base.types import Data, Fitted
from .._core.knots.lars import METHODS, Homotopy
from .._core.knots.stepwise import forward_selection
from .._core.model.objective import Objective
from .._core.model.penalty import ElasticNetPenalty
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings, Positive, read_bounds
from .._data.problem import Problem
from .._data.trace import Trace
from .._paths.grid import Advance, Grid
from .._paths.lars_path import LarsPath
from .._paths.solution_path import SolutionPath
from .model import LinearModel, fit_each_target
from .penalized import ALPHA_DOC

METHOD = one_of(*METHODS, "stepwise")
_NO_CAP = NONE | Allowed("inf", lambda v: isinstance(v, float) and v == math.inf)
__getattr__ = stored_class  # pickles of format 1 look for LassoLarsIC here
_CANCELLATION = 1e4
_EPSILON = float(np.finfo(float).eps)


def _cap(count: float | None) -> int:
    return sys.maxsize // 2 if count is None or count >= sys.maxsize // 2 else int(count)


def trace_knots(
    problem: Problem,
    method: str,
    positive: bool,
    *,
    last_alpha: float = 0.0,
    max_steps: float | None = None,
    max_active: float | None = None,
    advance: Advance = None,
    check_end: bool = True,
) -> LarsPath:
    if positive and method == "stepwise":
        raise ValueError("positive=True does not apply to method='stepwise', whose steps are least-squares fits.")
    problem.prepare(routes.PATH)
    columns = ColumnSettings(None, problem.scales(), *read_bounds(None, positive, problem))
    thresholds = ElasticNetPenalty(1, 0, *columns)
    # To stay positive, a coefficient must leave when it reaches zero, which makes LAR the lasso.
    method = "lasso" if positive and method == "lar" else method

    def solve(objective: Objective) -> Trace:
        if method == "stepwise":
            steps = min(_cap(max_steps), _cap(max_active))
            return Trace(*forward_selection(objective, thresholds, last_alpha, steps, advance))
        homotopy = Homotopy(objective, thresholds, METHODS[method], _cap(max_active))
        return Trace(*homotopy.trace(last_alpha, _cap(max_steps), advance))

    path = LarsPath(problem, columns, problem.solve(solve), method)
    if check_end and not positive:
        warn_if_cut_short(problem, path)
    return path


def warn_if_cut_short(problem: Problem, path: LarsPath) -> None:
    """Where huge terms cancel, rounding error can hide the gradient of a column that should still enter."""
    squares = rows.squares(problem)
    terms = np.abs(path._values[-1]) * np.sqrt(squares[path._columns])
    if problem.X is None or path.alphas[-1] > 0 or not terms.sum() > _CANCELLATION * math.sqrt(squares[-1]):
        return
    from .._paths.ridge_path import unexplained
    from .._spectral.spectrum import decompose

    if path._losses[-1] > unexplained(problem, decompose(problem, ColumnSettings(None, None)))[0] + 1e-6 * squares[-1]:
        warn(
            "The columns are so nearly dependent that the path's last knots stop short of least squares. Stop "
            "it at a positive alpha, or use LinearRegression for its end.",
            ConvergenceWarning,
        )


@parameter_group
class LarsCompatibility:
    """scikit-learn's settings of its own LARS."""

    precompute: Any = ignored(default="auto")
    eps: float = ignored(default=_EPSILON)


@parameter_group
class LassoLarsSettings(Positive, LarsCompatibility):
    """The settings of the lasso's path."""

    max_iter: float | None = parameter("The most steps to take. None is no cap.", integer(0) | _NO_CAP, default=None)

    method: ClassVar[str] = "lasso"


@parameter_group
class LarsModel(LinearModel):
    """A model that follows its path knot by knot. A subclass implements `_knots`."""

    def _knots(self, problem: Problem, whole: bool, advance: Advance = None) -> LarsPath:
        """The whole path, or that down to the model's own stopping point."""
        raise NotImplementedError

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        path = self._knots(problem, True, advance)
        if grid.alphas is None:
            return path
        path._require_reach(grid.alphas[-1])
        return path._resampled(grid.alphas)

    def _path_like(self, problem: Problem, reference: SolutionPath) -> SolutionPath:
        """A fold that meets the model's cap sooner stays there, as that model would."""
        return self._knots(problem, True)._resampled(reference.alphas)

    def _path_length(self, grid: Grid) -> None:
        return None


@parameter_group
class StoppedLars(LarsModel):
    """A model whose fit is the last point of a path."""

    fit_path: bool = parameter("Keep the path, for `coef_path_` and `active_`.", FLAG, default=True)
    jitter: float | None = ignored(default=None)
    random_state: Any = ignored(default=None)

    def fit(self, X: Data, y: Data, sample_weight: Data = None, Xy: Data = None) -> Self:
        """Fits the model. `Xy` is accepted for scikit-learn code, and not read."""
        return super().fit(X, y, sample_weight)

    @property
    def coef_path_(self) -> Any:
        """(p, knots), expanded on each access; a list of them for many targets."""
        paths = vars(self).get("_path_")
        if paths is None:
            raise AttributeError("coef_path_ needs a fit with fit_path=True.")
        return [path.coefs.T for path in paths] if isinstance(paths, list) else paths.coefs.T

    def _fit(self, problem: Problem) -> Fitted:
        return fit_each_target(problem, routes.PATH, self._fit_target)

    def _fit_target(self, problem: Problem, target: int) -> Fitted:
        path = self._knots(problem, False)
        intercept, coef = path._point(-1)
        fitted = {"coef_": coef, "intercept_": intercept, "n_iter_": max(1, len(path) - 1)}
        if not self.fit_path:
            return fitted | {"alphas_": path.alphas[-1:]}
        return fitted | {"alphas_": path.alphas, "active_": path._active(), "_path_": path}


@estimator
class Lars(LarsCompatibility, StoppedLars):
    """Least-angle regression: columns enter one by one, and all members stay equally correlated with the residual.

    Fitted: `coef_`, `intercept_`, `alphas_`, `active_`, `coef_path_`, `n_iter_`.

    >>> sf.Lars(n_nonzero_coefs=2).fit(X, y).coef_.round(1)
    array([ 2.8, -1.7,  0. ,  0. ])
    """

    n_nonzero_coefs: int | None = parameter(
        "Stop before more columns than this enter. None goes on to least squares.", integer(1) | _NO_CAP, default=None
    )
    method: str = parameter("'lar', 'lasso', 'stagewise', or 'stepwise' for forward selection.", METHOD, default="lar")

    positive: ClassVar[bool] = False

    def _knots(self, problem: Problem, whole: bool, advance: Advance = None) -> LarsPath:
        return trace_knots(problem, self.method, False, max_active=self.n_nonzero_coefs, advance=advance)


@estimator
class LassoLars(LassoLarsSettings, StoppedLars):
    """The lasso, by following its exact path down to `alpha`. The objective is that of `Lasso`.

    Fitted: `coef_`, `intercept_`, `alphas_`, `active_`, `coef_path_`, `n_iter_`.

    >>> sf.LassoLars(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.6, -1.4,  0. ,  0. ])
    """

    alpha: float = parameter(ALPHA_DOC, number(0), default=1.0, kw_only=False)

    def _knots(self, problem: Problem, whole: bool, advance: Advance = None) -> LarsPath:
        last_alpha = 0.0 if whole else self.alpha
        path = trace_knots(
            problem, "lasso", self.positive, last_alpha=last_alpha, max_steps=self.max_iter, advance=advance
        )
        if not whole and path.alphas[-1] > last_alpha:
            warn(
                f"max_iter={self.max_iter} stopped the path at alpha={path.alphas[-1]:g}, above the "
                f"alpha={last_alpha:g} asked for. Raise max_iter, or leave it None.",
                ConvergenceWarning,
            )
        return path
