"""The models that coordinate descent solves. Each names a `Penalty`, and the rest is here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.parameters import FLAG, NONE, ignored, integer, number, parameter, parameter_group
from .._base.types import Fitted, Floats
from .._core.design import Design
from .._core.path import PathSolver, entry_alpha
from .._core.penalty import ElasticNetPenalty, Penalty
from .columns import PENALTY_FACTOR_DOC, Columns, read_factors
from .model import Advance, Grid, LinearModel, fit_each_target
from .prediction import expand
from .problem import Problem
from .trace import Trace

if TYPE_CHECKING:
    from .solution_path import SolutionPath

ALPHA_DOC = "The strength of the penalty."
_FEW_COLUMNS = 200  # up to this many, any jump is cheap
_STEP = 0.85  # between alphas; at 0.5 a wide path takes three times as long
_LONGEST_JUMP = 30  # to this far below the top, one jump is faster than steps
_MAX_STEPS = 200


def _with_small_steps(alphas: Floats, top: float, convex: bool) -> Floats:
    """The alphas, with others in the gaps between them and below `top`, where the model is empty.

    A non-convex fit follows its path closely, which decides its local minimum. A convex one may jump near the top.
    Further down, a jump would take in far too many columns and then have to drop them one by one.
    """
    before = np.minimum(top / _LONGEST_JUMP if convex else top, np.append(np.inf, alphas[:-1]))
    gaps = np.flatnonzero((alphas < _STEP**2 * before) & ((alphas > 0) | (not convex)))
    steps = [before[k] * _STEP ** np.arange(1, _MAX_STEPS) for k in gaps]
    inside = [step[_STEP**0.5 * step > alphas[k]] for k, step in zip(gaps, steps, strict=True)]
    return -np.sort(-np.concatenate([alphas, *inside])) if inside else alphas


@parameter_group
class DescentSettings:
    """When coordinate descent stops."""

    penalty_factor: Any = parameter(PENALTY_FACTOR_DOC, default=None)
    tol: float = parameter(
        "A ceiling on the duality gap, as a share of the variance of y; for a non-convex penalty, on the "
        "stationarity measure. Fits of up to 1,000 nonzeros are finished well beyond it.",
        number(0),
        default=1e-6,
    )
    max_iter: int = parameter("The most sweeps at one alpha.", integer(1), default=100_000)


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

    def _penalty(self, columns: Columns) -> Penalty:
        raise NotImplementedError

    def _columns(self, problem: Problem) -> Columns:
        return Columns(read_factors(self.penalty_factor, problem), problem.scales())

    def _budget_weights(self) -> tuple[float, float]:
        """The weights of |b| and b^2 in the path's budget."""
        return 1.0, 0.0

    def _has_curvature(self) -> bool:
        return True

    def _alpha_range(
        self, problem: Problem, design: Design, columns: Columns, gradient: Floats | None, eps: float
    ) -> tuple[float, float]:
        """The ends of the default grid, given the gradient of the fit to the unpenalized columns."""
        top = entry_alpha(design, self._penalty(columns), gradient)
        return top, eps * top

    def _fit(self, problem: Problem) -> Fitted:
        return fit_each_target(problem, 1, self._fit_target)

    def _fit_target(self, problem: Problem, target: int) -> Fitted:
        return self._fit_columns(problem, self._columns(problem), self._warm_start(problem, target))

    def _warm_start(self, problem: Problem, target: int) -> Floats | None:
        if not (self.warm_start and "coef_" in vars(self)):
            return None
        previous = np.array(self.coef_, dtype=float, ndmin=2)
        fits = previous.shape[1] == problem.n_columns and target < len(previous) and np.isfinite(previous).all()
        return previous[target] if fits else None

    def _fit_columns(self, problem: Problem, columns: Columns, start: Floats | None) -> Fitted:
        penalty = self._penalty(columns)

        alphas = np.array([self.alpha], dtype=float)
        trace = problem.solve(lambda design: self._trace(problem, design, columns, penalty, alphas, start))
        return self._fitted(problem, trace, penalty)

    def _fitted(self, problem: Problem, trace: Trace, penalty: Penalty) -> Fitted:
        _, intercept, _, gap, sweeps = trace.facts[:, 0].tolist()
        coef = expand(trace.columns, trace.values[0], problem.n_columns)
        certificate = "dual_gap_" if penalty.convex else "stationarity_"
        return {"coef_": coef, "intercept_": intercept, certificate: gap, "n_iter_": int(sweeps)}

    def _trace(
        self,
        problem: Problem,
        design: Design,
        columns: Columns,
        penalty: Penalty,
        alphas: Floats,
        start: Floats | None = None,
        advance: Advance = None,
    ) -> Trace:
        route = alphas
        wide = design.n_columns > max(_FEW_COLUMNS, design.n_rows / 2)
        if start is None and penalty.shrinks_to_zero and (wide or not penalty.convex):
            route = _with_small_steps(alphas, self._default_range(problem, design, columns, 1.0)[0], penalty.convex)
        if len(route) - len(alphas) > self.max_iter:  # each step costs a sweep at least
            route = alphas
        solver = PathSolver(design, penalty, len(route), self.tol, self.max_iter, start)
        if len(route) == len(alphas):
            return self._certified(design, penalty, Trace(*solver.solve(alphas, advance)))
        used, values, facts = solver.solve(route)
        if advance is not None:
            advance(len(alphas))
        asked = np.searchsorted(-route, -alphas)
        kept, sweeps = values[asked].any(axis=0), np.diff(facts[4].cumsum()[asked], prepend=0)
        trace = self._certified(
            design, penalty, Trace(used[kept], values[np.ix_(asked, kept)], facts.take(asked, axis=1))
        )
        trace.facts[4] = sweeps  # those of the steps on the way included
        return trace

    def _certified(self, design: Design, penalty: Penalty, trace: Trace) -> Trace:
        """Warns of points that missed `tol`, and turns relative gaps into absolute ones."""
        gaps, unit = trace.facts[3], design.y_norm2 if penalty.convex else 1.0
        worst = gaps.argmax()
        if not gaps[worst] <= self.tol:
            measure = "duality gap" if penalty.convex else "stationarity measure"
            remedy = (
                "Raise max_iter."
                if trace.facts[4, worst] >= self.max_iter
                else "Rounding error allows no better: raise tol or alpha, or drop nearly collinear columns."
            )
            warn(
                f"The fit at alpha={trace.facts[0, worst]:g} did not converge: its {measure} is "
                f"{gaps[worst] * unit:.3g}, where tol={self.tol:g} allows {self.tol * unit:.3g}. {remedy}",
                ConvergenceWarning,
            )
        gaps *= unit
        return trace

    def _default_range(self, problem: Problem, design: Design, columns: Columns, eps: float) -> tuple[float, float]:
        gradient = None
        if columns.factors is not None and not columns.factors.all():
            only_free = columns._replace(factors=np.where(columns.factors == 0, 0, np.inf))
            solver = PathSolver(design, ElasticNetPenalty(1, 0, *only_free), 1, self.tol, self.max_iter)
            solver.solve(np.ones(1))
            gradient = solver.gradient()
        top, bottom = self._alpha_range(problem, design, columns, gradient, eps)
        return (top, bottom) if top > 0 else (1.0, eps)  # no column helps, so any alpha gives the same fit

    def _path(self, problem: Problem, grid: Grid, eps: float, advance: Advance = None) -> "SolutionPath":
        return self._as_path(problem, *self._trace_path(problem, grid, eps, advance))

    def _path_like(self, problem: Problem, reference: "SolutionPath") -> "SolutionPath":
        return self._as_path(problem, *self._trace_path(problem, reference.alphas, 1.0), with_df=False)

    def _trace_path(
        self, problem: Problem, grid: Grid, eps: float, advance: Advance = None, start: Floats | None = None
    ) -> tuple[Columns, Trace]:
        problem.prepare(problem.PATH)
        columns = self._columns(problem)

        def solve(design: Design) -> Trace:
            alphas = grid
            if isinstance(alphas, int):
                top, bottom = self._default_range(problem, design, columns, eps)
                alphas = top * (bottom / top) ** (np.arange(alphas) / max(1, alphas - 1))
            return self._trace(problem, design, columns, self._penalty(columns), alphas, start, advance)

        return columns, problem.solve(solve)

    def _as_path(self, problem: Problem, columns: Columns, trace: Trace, with_df: bool = True) -> "SolutionPath":
        from .degrees import lazy_degrees
        from .solution_path import SolutionPath

        alphas, intercepts, losses, gaps, sweeps = trace.facts
        penalty, used, values = self._penalty(columns), trace.columns, trace.values
        df: Floats | Callable[[], Floats]
        if with_df and self._has_curvature():
            df = lazy_degrees(problem, penalty, alphas, used, values)
        else:
            df = lambda: np.isfinite(penalty.curvatures(alphas, used, values)).sum(axis=1, dtype=float)  # noqa: E731
        return SolutionPath(
            problem,
            columns,
            alphas,
            used,
            values,
            intercepts,
            losses,
            df,
            dual_gaps=gaps,
            n_iter=sweeps,
            budget_weights=self._budget_weights(),
        )


@parameter_group
class Budgeted(PenalizedModel):
    """A convex model that also takes the constraint form."""

    budget: float | None = parameter(
        "Minimize the loss subject to penalty <= budget, in place of `alpha`; `alpha_` is the multiplier.",
        NONE | number(0),
        default=None,
    )

    def _fit_columns(self, problem: Problem, columns: Columns, start: Floats | None) -> Fitted:
        if self.budget is None:
            return super()._fit_columns(problem, columns, start)
        from .budget import fit_within_budget

        penalty, budget = self._penalty(columns), self.budget

        def solve(design: Design) -> Trace:
            solver = PathSolver(design, penalty, 1, self.tol, self.max_iter)

            def fit(alpha: float) -> Trace:
                return Trace(*solver.solve(np.array([alpha])))

            top = self._default_range(problem, design, columns, 1.0)[0]
            return self._certified(design, penalty, fit_within_budget(fit, penalty, budget, top))

        trace = problem.solve(solve)
        return self._fitted(problem, trace, penalty) | {"alpha_": float(trace.facts[0, 0])}
