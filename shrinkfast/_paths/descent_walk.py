"""The walk of the compiled path loop: one solver, kept warm from each stretch of alphas to the next."""

import functools
import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from .._base.types import Floats, Indices
from .._core.model.penalty import Penalty
from .._core.path.loop import entry_alpha
from .._data import routes
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.solver import Solver, fit_unpenalized
from .._data.trace import Trace
from .grid import USUAL_COUNT, Advance
from .walk import Walk

if TYPE_CHECKING:
    from .slack import Slack
    from .solution_path import SolutionPath

_FEW_COLUMNS = 200  # up to this many, any jump is cheap
_STEP = 0.85  # between alphas; at 0.5 a wide path takes three times as long
_LONGEST_JUMP = 30  # to this far below the top, one jump is faster than steps
_MAX_STEPS = 200
# From this many nonzeros the cost of an alpha grows as their square, which matters if they can grow to the second.
_LARGE_SUPPORT, _LARGE_SIDE = 200, 500
_NEARLY_ALL = 0.9  # of the columns: once they are in, an alpha costs no more than the one before
_BYTES_PER_PAIR = 60  # of nonzeros, in a solver's Gram matrix and factor
_BYTES_PER_FREE_COLUMN = 2000  # in the steps that a quasi-Newton solver remembers
# The lasso's gap is about the root of its true excess, so a fold that is only scored may stop at this many times `tol`.
_FOLD_SLACK = 100


class Penalized(Protocol):
    """What a walk needs of its model."""

    tol: float
    max_iter: int

    def _penalty(self, columns: ColumnSettings) -> Penalty: ...
    def _has_curvature(self, has_groups: bool) -> bool: ...
    def _ends(self, walk: "DescentWalk", eps: float | None) -> tuple[float, float]: ...
    def _as_path(self, walk: "DescentWalk", trace: Trace) -> "SolutionPath": ...


class DescentWalk(Walk):
    def __init__(
        self,
        model: Penalized,
        problem: Problem,
        columns: ColumnSettings,
        start: Floats | None = None,
        in_fold: bool = False,
        solves: int = 1,
    ) -> None:
        """`solves` is the number of single fits that its work will be worth."""
        self.model, self.problem, self.columns = model, problem, columns
        self.penalty, self._starts_cold = model._penalty(columns.for_solver(problem)), start is None
        self.is_convex = self.penalty.convex and problem.family.is_convex
        is_loose = in_fold and not (problem.family.is_quadratic or self.penalty.has_finite_conjugate)
        self._tol = model.tol * (_FOLD_SLACK if is_loose else 1)
        self._solver = Solver(self.penalty, self._tol, model.max_iter, start, in_fold)
        if self.penalty.is_ridge and start is None and (budget := routes.row_space_budget(problem, solves)) < math.inf:
            from .row_space import RowSpaceSolver

            self._solver = RowSpaceSolver(self.penalty, self._tol, model.max_iter, columns, int(budget))
        elif self.is_convex and routes.widest_band(problem):
            from .row_band import RowBandSolver

            self._solver = RowBandSolver(self.penalty, self._tol, model.max_iter, start)
        self._top: float | None = None
        self._loss_curvatures: dict[float, float] = {}  # by alpha

    def restart(self) -> None:
        self._solver.restart()

    def rest(self) -> None:
        self._solver.rest()
        del self.problem

    def ends(self, eps: float | None) -> tuple[float, float]:
        return self.model._ends(self, eps)

    def top(self) -> float:
        """The alpha below which the first penalized column enters."""
        if self._top is None:
            self._top = self.entry_alpha(self.penalty)
            if self.problem.family.has_kink and self._top > 0:
                from .tied_top import share_of_entry

                self._top *= share_of_entry(self.problem, self.columns, self.model.max_iter)
        return self._top

    def entry_alpha(self, penalty: Penalty) -> float:
        return entry_alpha(self._solver.objective(self.problem), penalty, self.first_gradient())

    def first_gradient(self) -> Floats | None:
        """At the fit to the unpenalized columns; None if there are none."""
        factors = self.columns.factors
        if factors is None or factors.all():
            return None
        return fit_unpenalized(self.problem, self.columns, self.model.tol, self.model.max_iter).gradient(self.problem)

    def no_fit(self) -> tuple[Floats, float]:
        """The gradient where every penalized coefficient is zero, and about the loss's curvature there."""
        objective, gradient = self._solver.objective(self.problem), self.first_gradient()
        return self._by_class(
            objective.gradient_at_no_fit() if gradient is None else gradient
        ), objective.null_curvature

    def _by_class(self, gradient: Floats) -> Floats:
        n_classes, p = self.problem.n_predictors, self.problem.n_columns
        return gradient if n_classes == 1 else gradient[: n_classes * p].reshape(n_classes, p)

    def follow(self, alphas: Floats, advance: Advance = None) -> "SolutionPath":
        return self.model._as_path(self, self.trace(alphas, advance, USUAL_COUNT))

    def finished(self, path: "SolutionPath") -> "SolutionPath":
        problem, groups = self.problem, self.columns.groups
        most = len(path.intercepts.T) - (not problem.family.is_quadratic)
        curvatures = functools.partial(_curvatures, self.penalty, path.alphas, path._columns, path._values, most)
        if not self.model._has_curvature(groups is not None):
            path._df = lambda: _count_free(*curvatures())
            return path
        from .degrees import Degrees

        (relative, multiples), units = curvatures(), np.ones(len(path))
        if not problem.family.is_quadratic:  # the Hessian is taken as the Gram matrix times the mean curvature
            units = np.array([self._loss_curvatures[alpha] for alpha in path.alphas.tolist()])
            problem = problem.with_data(*problem.rows("df"), problem.weights)
            problem.prepare(1, screens=False)
        if groups is None:
            path._df = degrees = Degrees(problem, path._columns, relative / units[:, None])
        else:
            from .group_degrees import GroupDegrees

            path._df = degrees = GroupDegrees(
                problem, path, relative / units[:, None], path.alphas / units, groups.spans
            )
        degrees.multiples = multiples
        return path

    def trace(self, alphas: Floats, advance: Advance = None, expected: int = 1) -> Trace:
        """The next points. `expected` is about how many alphas the solver will be given at a time."""
        route = self._with_small_steps(alphas)
        if len(route) == len(alphas):
            return self.certified(self.solve(alphas, advance, expected))
        trace = self.solve(route, None, expected).points(np.searchsorted(-route, -alphas))
        if advance is not None:
            advance(len(alphas))
        return self.certified(trace)

    def solve(self, alphas: Floats, advance: Advance = None, expected: int = 1) -> Trace:
        """Exactly these points, in any order and unjudged."""
        trace = self._solver.solve(self.problem, alphas, advance, expected)
        if not self.problem.family.is_quadratic:
            self._loss_curvatures.update(
                zip(trace.alphas.tolist(), trace.curvatures.clip(1e-300).tolist(), strict=True)
            )
        return trace

    def certified(self, trace: Trace) -> Trace:
        """Reports the points that missed `tol`."""
        tol = self._tol
        if trace.certificates.max() <= tol:
            return trace
        missed = np.flatnonzero(~(trace.certificates <= tol))

        def message(position: int) -> str:
            k = missed[position]
            measure, unit = ("duality gap", trace.left[k]) if self.is_convex else ("stationarity measure", 1.0)
            remedy = (
                "Raise max_iter."
                if trace.sweeps[k] >= self.model.max_iter
                else "Rounding error allows no better: raise tol or alpha, or drop nearly collinear columns."
            )
            return (
                f"The fit at alpha={trace.alphas[k]:g} did not converge: its {measure} is "
                f"{trace.certificates[k] * unit:.3g}, where tol={tol:g} allows {tol * unit:.3g}. {remedy}"
            )

        self.report(trace.alphas[missed], message)
        return trace

    def slack(self) -> "Slack":
        from .slack import LocalSlack, Slack

        problem, last, coef = self.problem, self._solver.last, self._solver.coef(self.problem)
        assert last is not None and coef is not None
        fit = self.columns, coef, last.deviances[-1], self._by_class(self._solver.gradient(problem))
        return Slack(problem, *fit) if problem.family.is_quadratic else LocalSlack(problem, last.intercepts[-1], *fit)

    def stride(self) -> int:
        support = self._nonzeros()
        if self._slows_as_alpha_falls():
            return 16
        if support >= _NEARLY_ALL * self._size() or not self._may_become_costly():
            return USUAL_COUNT
        return 16 if 4 * support < _LARGE_SUPPORT else 4 if support < 4 * _LARGE_SIDE else 8

    def is_costly(self) -> bool:
        if self._slows_as_alpha_falls():
            return True
        return _LARGE_SUPPORT <= self._nonzeros() < _NEARLY_ALL * self._size() and self._may_become_costly()

    def nbytes(self) -> float:
        problem, support = self.problem, self._nonzeros()
        if self._slows_as_alpha_falls():
            return _BYTES_PER_FREE_COLUMN * support + _BYTES_PER_PAIR * min(support, _LARGE_SIDE) ** 2
        held = 16.0 * problem.n_columns**2 if problem.has_gram else 0
        loaded = 0 if held or problem.is_sparse or problem.sums_parts else 24.0 * problem.n_rows * support
        return held + loaded + _BYTES_PER_PAIR / (3 if held else 1) * support**2 + 300.0 * self._size()

    def _slows_as_alpha_falls(self) -> bool:
        """Under another loss, ridge on many columns takes more steps the weaker it is."""
        many = max(_LARGE_SUPPORT, _NEARLY_ALL * self._size())
        return not self.problem.family.is_quadratic and self.penalty.has_finite_conjugate and self._nonzeros() >= many

    def _size(self) -> int:
        """The most nonzeros that a lasso fit can have: no class needs a column that all the others have."""
        return self.problem.n_columns * max(1, self.problem.n_predictors - (self.columns.groups is None))

    def _nonzeros(self) -> int:
        return 0 if self._solver.last is None else int(np.count_nonzero(self._solver.last.values[-1]))

    def _may_become_costly(self) -> bool:
        side = min(self.problem.n_rows, self._size())
        return side > _LARGE_SIDE and (
            self.problem.n_predictors > 1 or routes.last_alphas_dominate(self.problem, USUAL_COUNT)
        )

    def _with_small_steps(self, alphas: Floats) -> Floats:
        """The alphas, with others in the gaps between them and below the top, where the model is empty.

        A non-convex fit follows its path closely, which decides its local minimum. A convex one may jump near the top.
        Further down, a jump would take in far too many columns and then have to drop them one by one.
        """
        convex, wide = self.penalty.convex, self.problem.n_columns > max(_FEW_COLUMNS, self.problem.n_rows / 2)
        if not self._starts_cold or not self.penalty.shrinks_to_zero or (convex and not wide):
            return alphas
        last = math.inf if self._solver.last is None else self._solver.last.alphas[-1]
        before = np.minimum(self.top() / _LONGEST_JUMP if convex else self.top(), np.append(last, alphas[:-1]))
        gaps = np.flatnonzero((alphas < _STEP**2 * before) & ((alphas > 0) | (not convex)))
        steps = [before[k] * _STEP ** np.arange(1, _MAX_STEPS) for k in gaps]
        inside = [step[_STEP**0.5 * step > alphas[k]] for k, step in zip(gaps, steps, strict=True)]
        if not 0 < sum(map(len, inside)) <= self.model.max_iter:  # each step costs a sweep at least
            return alphas
        return -np.sort(-np.concatenate([alphas, *inside]))


def _curvatures(
    penalty: Penalty, alphas: Floats, columns: Indices, values: Floats, most: int
) -> tuple[Floats, Floats | float]:
    """The penalty's at each point and column, infinite unless a coefficient is free; and for several classes, how many
    free coefficients such a column has on average, up to `most`: moving those of all classes alike changes nothing."""
    if values.ndim == 2:
        return penalty.curvatures(alphas, columns, values), 1.0
    count, n_classes, width = values.shape
    if most == n_classes:  # tasks, which have no bounds
        return penalty.curvatures(alphas, columns, values.any(axis=1).astype(float)), float(most)
    stacked = np.ascontiguousarray(values).reshape(count * n_classes, width)
    each = penalty.curvatures(alphas.repeat(n_classes), columns, stacked).reshape(values.shape)
    free = np.isfinite(each).sum(axis=1).clip(max=most)
    return each.min(axis=1), free.sum(axis=1) / np.count_nonzero(free, axis=1).clip(1)


def _count_free(curvatures: Floats, multiples: Floats | float) -> Floats:
    return np.asarray(multiples * np.isfinite(curvatures).sum(axis=1, dtype=float)).round()
