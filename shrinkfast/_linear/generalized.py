"""What the penalized models of any loss share."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.parameters import NONE, number, one_of, parameter, parameter_group
from .._base.types import Array, Data, Fitted, Floats
from .._core.model.penalty import FoldedConcavePenalty, Penalty
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.trace import Trace
from .._paths.descent_walk import DescentWalk
from .._paths.grid import Grid, read_grid
from .lasso import L1_RATIO_DOC, ElasticNetModel, Grouped
from .model import FamilyPredictor
from .wald import WaldTests

if TYPE_CHECKING:
    from .._paths.solution_path import SolutionPath

SOLVER: Fitted = {"solver_": "proximal-newton"}  # what scikit-learn's models report, whichever solver is asked for
_MOST_TESTED = 2000  # coefficients
_KNEES_AND_GAMMAS = {"mcp": (0, 3.0), "scad": (1, 3.7)}
# How near to 0 or 1 the chances of separated rows get: a convex fit goes on to rounding error, and others to `tol`.
_CERTAIN, _CERTAIN_IF_NOT_CONVEX = 1e-8, 1e-3


def _without_idle_rows(problem: Problem) -> Problem:
    """Where many quantile fits are optimal, rows of no weight would sway which is found."""
    if not problem.family.has_kink or problem.weights is None or problem.weights.all():
        return problem
    problem.summary()  # they must still be finite
    return problem.some_rows(np.flatnonzero(problem.weights), problem.team)


@parameter_group
class GeneralizedModel(ElasticNetModel, FamilyPredictor):
    """An elastic net under the loss of its `_family`."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> Self:
        """Fits the model. `offset` is added to each row's linear predictor."""
        self._check_parameters()
        return self._finish(self._read(X, y, sample_weight, self._many_targets, offset))

    def path(
        self,
        X: Data,
        y: Data,
        *,
        alphas: Any = None,
        eps: float | None = None,
        sample_weight: Data = None,
        offset: Data = None,
    ) -> "SolutionPath":
        """The fits along `alphas`, with the model's other settings. See `Lasso.path`."""
        self._check_parameters()
        grid = read_grid(alphas, eps)
        return self._finish_path(self._read(X, y, sample_weight, False, offset), grid)

    @property
    def _many_targets(self) -> bool:
        return False

    @property
    def _needs_positive_y(self) -> bool:
        return self._family.needs_positive_y

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        """Without a penalty, a column's coefficients are free up to a shift in all classes. They sum to zero."""
        if trace.values.ndim == 2 or trace.alphas.all() or walk.columns.lowers is not None:
            return trace
        values, present = trace.values.copy(), walk.problem.observed().class_shares() > 0
        values[trace.alphas == 0] -= values[np.ix_(trace.alphas == 0, present)].mean(axis=1, keepdims=True)
        return trace._replace(values=values)

    def _fitted(self, walk: DescentWalk, trace: Trace) -> Fitted:
        fitted = super()._fitted(walk, trace)
        return fitted | self._review(walk.problem, self.alpha, fitted["intercept_"], fitted["coef_"])

    def _finish(self, problem: Problem) -> Self:
        return super()._finish(_without_idle_rows(problem))

    def _finish_path(self, problem: Problem, grid: Grid) -> "SolutionPath":
        path = super()._finish_path(_without_idle_rows(problem), grid)
        self._warn_if_unbounded(problem, path.alphas[-1], *path._point(-1))
        return path

    def _review(self, problem: Problem, alpha: float, intercept: Any, coef: Floats) -> Fitted:
        self._warn_if_unbounded(problem, alpha, intercept, coef)
        return {}

    def _warn_if_unbounded(
        self, problem: Problem, alpha: float, intercept: Any, coef: Floats, certain: float = _CERTAIN
    ) -> None:
        if problem.family.divergence is None or (alpha > 0 and self._holds_every_column()):
            return
        settings = self._columns(problem)
        weights = (
            alpha * np.ones(problem.n_columns) if settings.factors is None or alpha == 0 else alpha * settings.factors
        )
        free = self._lets_go(weights, np.abs(coef if settings.scales is None else coef * settings.scales)) & (coef != 0)
        for side, bounds in ((coef < 0, settings.lowers), (coef > 0, settings.uppers)):
            if bounds is not None:
                free &= ~(side & np.isfinite(bounds))
        if free.any():
            from .._paths.separation import warn_if_separated

            warn_if_separated(problem, free, intercept, coef, certain)

    def _holds_every_column(self) -> bool:
        return self.penalty_factor is None

    def _lets_go(self, weights: Floats, sizes: Floats) -> Array:
        """Where coefficients of those sizes could grow without cost, under alpha times their factors."""
        return np.asarray(weights == 0)


@parameter_group
class AnyPenalty(GeneralizedModel, Grouped, WaldTests):
    """Also groups, MCP, SCAD, the relaxed fit, and without a penalty standard errors."""

    l1_ratio: float = parameter(L1_RATIO_DOC, number(0, 1), default=1.0, kw_only=False)  # type: ignore[misc]
    penalty: str = parameter(  # type: ignore[misc]
        "'elasticnet', 'mcp' or 'scad'. The last two take no bounds and no L2 part, and their minimum is local.",
        one_of("elasticnet", *_KNEES_AND_GAMMAS),
        default="elasticnet",
    )
    gamma: float | None = parameter(
        "The shape of MCP or SCAD; larger is closer to the lasso. None is 3 for MCP and 3.7 for SCAD.",
        NONE | number(0, above=True),
        default=None,
    )
    relax: float = parameter("The share of an unpenalized refit on the nonzero columns.", number(0, 1), default=0.0)

    @property
    def _is_convex(self) -> bool:
        return self.penalty not in _KNEES_AND_GAMMAS

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self._is_convex and (self.l1_ratio != 1 or self.bounds is not None or self.positive):
            raise ValueError(f"penalty={self.penalty!r} takes no l1_ratio, bounds or positive. Use 'elasticnet'.")
        if not self._is_convex and (self.feature_groups is not None or self._spans_classes()):
            raise ValueError(f"penalty={self.penalty!r} takes no groups. Use 'elasticnet'.")
        if self.penalty == "scad" and self.gamma is not None:
            number(1, above=True).check("gamma", self.gamma)

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        if self._is_convex:
            return super()._penalty(columns)
        knee, usual = _KNEES_AND_GAMMAS[self.penalty]
        return FoldedConcavePenalty(knee, self.gamma or usual, columns.factors, columns.scales)

    def _fitted(self, walk: DescentWalk, trace: Trace) -> Fitted:
        fitted, problem, settings = super()._fitted(walk, trace), walk.problem, walk.columns
        is_free = self.alpha == 0 or (settings.factors is not None and np.isin(settings.factors, (0, np.inf)).all())
        if not is_free or settings.lowers is not None or fitted["coef_"].size > _MOST_TESTED:
            return fitted
        if problem.family.is_quadratic and settings.factors is not None and problem.X is None:
            return fitted
        from .information import standard_errors

        return fitted | standard_errors(problem, settings, fitted["intercept_"], fitted["coef_"])

    def _why_untested(self) -> str:
        return (
            f"That takes alpha=0, no bounds, and at most {_MOST_TESTED:,} coefficients: a penalized estimate is "
            "biased, and an ordinary test of it is not valid. See DebiasedLasso and StabilitySelection."
        )

    def _has_curvature(self, has_groups: bool) -> bool:
        is_concave = not self._is_convex and self._family.is_quadratic
        return self.relax == 0 and (super()._has_curvature(has_groups) or is_concave)

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        if self.relax > 0:
            from .._paths.relaxation import relaxed

            trace = relaxed(walk, trace, self.relax)
        return super()._finished(walk, trace)

    def _warn_if_unbounded(
        self, problem: Problem, alpha: float, intercept: Any, coef: Floats, certain: float = _CERTAIN
    ) -> None:
        if 0 < self.relax < 1:  # the refit, which is what may be separated, is that much further out
            intercept, coef = intercept / self.relax, coef / self.relax
        exact = self._is_convex and self.relax in (0, 1)
        super()._warn_if_unbounded(problem, alpha, intercept, coef, certain if exact else _CERTAIN_IF_NOT_CONVEX)

    def _holds_every_column(self) -> bool:
        return super()._holds_every_column() and self._is_convex and self.relax == 0

    def _lets_go(self, weights: Floats, sizes: Floats) -> Array:
        if self._is_convex or self.relax > 0:
            return np.asarray((weights == 0) | (self.relax > 0))
        return np.asarray(sizes >= (self.gamma or _KNEES_AND_GAMMAS[self.penalty][1]) * weights)
