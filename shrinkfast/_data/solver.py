"""The compiled path loop, on whichever objective the problem turns out to need."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.types import Floats, Indices
from .._core.model.objective import NeedsRows, Objective
from .._core.model.penalty import ElasticNetPenalty, Penalty
from .._core.path.loop import PathLoop
from .._core.step.solver import path_loop
from . import routes
from .column_settings import ColumnSettings
from .prediction import expand
from .problem import Problem
from .trace import Trace

_PILOT_TOL, _PILOT_STEPS = 1e-2, 8
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Solver:
    """Each call goes on from the last point of the one before, also after a change of route or a `rest`."""

    def __init__(
        self, penalty: Penalty, tol: float, max_sweeps: int, start: Floats | None = None, only_scored: bool = False
    ) -> None:
        self.penalty, self._tol, self._max_sweeps, self._only_scored = penalty, tol, max_sweeps, only_scored
        self._start = start
        self._objective: Objective | None = None
        self.restart()

    def restart(self) -> None:
        self._loop: PathLoop | None = None
        self.last: Trace | None = None  # whose last point is the current one

    def rest(self) -> None:
        """Frees all but the last point."""
        self._objective = self._loop = None

    def objective(self, problem: Problem) -> Objective:
        if self._objective is None:
            self._objective = problem.objective()
        return self._objective

    def coef(self, problem: Problem) -> Floats | None:
        """Of the last point, or else the start."""
        return self._start if self.last is None else expand(self.last.columns, self.last.values[-1], problem.n_columns)

    def gradient(self, problem: Problem) -> Floats:
        """At the last point, in the solver's own order of the columns."""
        assert self._loop is not None
        return self._loop.gradient()

    def solve(
        self, problem: Problem, alphas: Floats, advance: Callable[[int], object] | None = None, expected: int = 1
    ) -> Trace:
        """`expected` is about how many alphas it will be given at a time."""
        traces, work = [], routes.stepping_work(problem, len(alphas), self.penalty.has_groups)
        while True:
            if self._loop is None:
                self._loop = self._new_loop(problem, alphas, expected)
            arrays, need = self._loop.solve(alphas, advance, work)
            if done := len((trace := Trace(*arrays)).alphas):
                if problem.n_predictors > 1:
                    from .by_class import by_class

                    trace = by_class(problem, self.objective(problem), trace)
                traces.append(trace)
                self.last = trace._replace(values=trace.values[-1:].copy())  # the caller may change them
            if need is None:
                return Trace.joined(traces)
            self._loop, alphas = None, alphas[done:]
            self._objective = problem.objective(need)

    def _new_loop(self, problem: Problem, alphas: Floats, expected: int) -> PathLoop:
        coef, intercept = self.coef(problem), math.nan if self.last is None else self.last.intercepts[-1]
        if coef is None and max(expected, len(alphas)) == 1 and self.penalty.convex and routes.pilot_step(problem):
            coef, intercept = self._pilot(problem, alphas)
        if coef is not None and problem.n_predictors > 1:
            from .by_class import as_one_vector

            coef = coef - coef.mean(axis=0) if self.penalty.is_ridge else coef
            coef, intercept = as_one_vector(problem, self.objective(problem), coef, intercept), 0.0
        settings = max(expected, len(alphas)), self._tol, self._max_sweeps, coef, intercept, self._only_scored
        try:
            return path_loop(self.objective(problem), self.penalty, *settings)
        except NeedsRows as need:  # the Gram matrix cannot resolve even the start
            self._objective = problem.objective(need)
            return path_loop(self._objective, self.penalty, *settings)

    def _pilot(self, problem: Problem, alphas: Floats) -> tuple[Floats | None, Any]:
        """A rough fit to some of the rows, which saves the first few Newton steps on all of them."""
        rows = spread_rows(problem.n_rows, routes.pilot_step(problem))
        sample, solver = problem.some_rows(rows, problem.team), Solver(self.penalty, _PILOT_TOL, _PILOT_STEPS)
        if problem.n_predictors > 1 and not sample.observed().class_shares().all():
            return None, math.nan
        try:
            intercept = solver.solve(sample, alphas).intercepts[0]
        except ValueError:  # say, they hold one class; any fault of the data is reported by the fit itself
            return None, math.nan
        return solver.coef(sample), intercept


def spread_rows(n_rows: int, step: int) -> Indices:
    """One of each block of `step` rows, at no fixed period."""
    blocks = np.arange(n_rows // step)
    return np.asarray(((blocks + blocks * _GOLDEN_RATIO % 1) * step).astype(np.intp).clip(max=n_rows - 1))


def fit_unpenalized(problem: Problem, settings: ColumnSettings, tol: float, max_sweeps: int) -> Solver:
    """A solver that is at the fit to the columns whose factor is zero."""
    is_free = np.zeros(problem.n_columns, bool) if settings.factors is None else settings.factors == 0
    groups = settings.groups if problem.is_multi_task else None  # only their solver takes several targets
    only_free = settings._replace(factors=np.where(is_free, 0, np.inf), groups=groups).for_solver(problem)
    solver = Solver(ElasticNetPenalty(1, 0, *only_free), tol, max_sweeps)
    solver.solve(problem, np.ones(1))
    return solver
