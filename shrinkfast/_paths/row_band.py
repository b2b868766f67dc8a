"""Quantile fits to tall data, on a band of rows near the fit (Portnoy and Koenker, 1997).

The rows clearly above the fit are merged into their mean, and so are those below. That can only lower the loss, and
changes nothing while each row stays on its side. So an optimum at which they all do is one of the whole problem, and
has the same duality gap.
"""

import math
from collections.abc import Callable

import numpy as np

from .._base.types import Array, Floats, Indices
from .._core.model.penalty import Penalty
from .._data import routes
from .._data import weighted_rows as rows
from .._data.deviance import fits_at
from .._data.problem import Problem
from .._data.solver import Solver, spread_rows
from .._data.trace import Trace

_MARGIN = 1.5  # of a band, over the one that the alpha before would just have needed
_FEWEST_PER_COEF = 8  # rows in a band
_ROUNDING = 1e-14
_MANY_STRAYS = 0.1  # of a band: then it was too narrow, and its fit says little


class RowBandSolver(Solver):
    """It solves on all rows where a band would not be much smaller."""

    def __init__(self, penalty: Penalty, tol: float, max_sweeps: int, start: Floats | None) -> None:
        self._leverages: Floats | None = None
        super().__init__(penalty, tol, max_sweeps, start)

    def restart(self) -> None:
        super().restart()
        self._reduced: tuple[Problem, Solver] | None = None  # that found the last point
        self._needed = 0  # the rows that its band would just have needed
        self._failures = self._pause = 0  # bands that grew too wide, and the alphas until the next is tried

    def rest(self) -> None:
        super().rest()
        self._leverages = None

    def gradient(self, problem: Problem) -> Floats:
        return super().gradient(problem) if self._reduced is None else self._reduced[1].gradient(self._reduced[0])

    def solve(
        self, problem: Problem, alphas: Floats, advance: Callable[[int], object] | None = None, expected: int = 1
    ) -> Trace:
        traces = []
        for alpha in alphas.reshape(-1, 1):
            # The first point of a path may be where a column ties for entry, which a band would decide by rounding.
            is_top = self.last is None and max(expected, len(alphas)) > 1 and not problem.is_remote
            self._pause -= 1
            if (trace := None if is_top or self._pause >= 0 else self._solve_in_band(problem, alpha)) is None:
                self._reduced = None
                trace = super().solve(problem, alpha, None, max(expected, len(alphas)))
            else:
                self._loop, self.last = None, trace._replace(values=trace.values.copy())
            traces.append(trace)
            if advance is not None:
                advance(1)
        return Trace.joined(traces)

    def _solve_in_band(self, problem: Problem, alpha: Floats) -> Trace | None:
        most, guess = routes.widest_band(problem), self.coef(problem)
        if self.last is not None and guess is not None:
            intercept, fewest = self.last.intercepts[-1], _FEWEST_PER_COEF * (np.count_nonzero(guess) + 10)
            size = max(min(int(_MARGIN * self._needed), most), int(fewest))
        elif (size := routes.first_band(problem)) <= most:
            sample, pilot = problem.some_rows(_sample(problem, size), problem.team), self._plain(None)
            intercept, guess = pilot.solve(sample, alpha).intercepts[0], pilot.coef(sample)
        else:
            return None
        assert guess is not None
        residuals = _residuals(problem, guess, intercept)
        distances = np.abs(residuals) / self._leverage_of(problem)
        sides = np.where(residuals < 0, -1.0, 1.0)
        # Tied rows lie on the fit.
        rounding = _ROUNDING * (np.abs(problem.observed().less_offsets()) + np.abs(residuals))
        if problem.weights is not None:
            sides[problem.weights == 0], distances[problem.weights == 0] = 0, math.inf
        band, sweeps = _nearest(distances, size), 0.0
        while max(size, int(band.sum())) <= most:
            trace, coef = self._solve_merged(problem, alpha, band, sides, guess)
            if not trace.certificates[0] <= self._tol:
                break
            crossed = sides * _residuals(problem, coef, trace.intercepts[0]) < -rounding
            strays, sweeps = np.count_nonzero(crossed & ~band), sweeps + trace.sweeps[0]
            if strays == 0:
                self._needed = int(np.count_nonzero(distances <= distances[crossed].max(initial=0)))
                return trace._replace(sweeps=np.array([sweeps]))
            if strays > _MANY_STRAYS * size:
                size *= 2
                band |= _nearest(distances, size)
            else:
                band |= crossed
        self._failures += 1
        self._pause = 2**self._failures
        return None

    def _solve_merged(
        self, problem: Problem, alpha: Floats, band: Array, sides: Floats, guess: Floats
    ) -> tuple[Trace, Floats]:
        """Also returns all the coefficients."""
        reduced, solver = _merged(problem, band, sides), self._plain(guess)
        trace, coef = solver.solve(reduced, alpha), solver.coef(reduced)
        assert coef is not None
        self._reduced = reduced, solver
        shift = np.einsum("j,j", coef, rows.centres(problem)[: problem.n_columns])
        return trace._replace(intercepts=trace.intercepts - shift), coef

    def _plain(self, start: Floats | None) -> Solver:
        return Solver(self.penalty, self._tol, self._max_sweeps, start)

    def _leverage_of(self, problem: Problem) -> Floats:
        """How far each row's fit is likely to move, if the columns were uncorrelated."""
        if problem.is_remote:  # it would take all of X
            return np.ones(problem.n_rows)
        if self._leverages is None:
            columns, squares = np.arange(problem.n_columns), rows.squares(problem)[: problem.n_columns]
            inverses = np.divide(1, squares, out=np.zeros(len(squares)), where=squares > 0)
            blocks = (rows.centred_rows(problem, block, columns) for block in rows.row_blocks(problem, len(columns)))
            self._leverages = np.sqrt(1 + np.concatenate([np.einsum("ij,ij,j->i", b, b, inverses) for b in blocks]))
        return self._leverages


def _nearest(distances: Floats, count: int) -> Array:
    """Marks that many, or all that are finite."""
    marks = np.zeros(len(distances), bool)
    marks[np.argpartition(distances, min(count, len(distances) - 1))[:count]] = True
    return marks & np.isfinite(distances)


def _sample(problem: Problem, size: int) -> Indices:
    """Of the rows that have weight."""
    used = problem.observed().used(np.arange(problem.n_rows))
    return np.asarray(used[spread_rows(len(used), max(1, len(used) // size))])


def _residuals(problem: Problem, coef: Floats, intercept: float) -> Floats:
    return np.asarray(problem.observed().less_offsets() - fits_at(problem, coef, intercept)[0])


def _merged(problem: Problem, band: Array, sides: Floats) -> Problem:
    """The band, centred as the whole is, and one row for those on each side of it."""
    inside, shares, y = np.flatnonzero(band), rows.shares(problem), problem.observed().less_offsets()
    members = np.array([(sides == side) & ~band for side in (-1, 1)]) * shares
    totals = members.sum(axis=1)
    members, totals = members[totals > 0], totals[totals > 0]
    means = rows.correlate(problem, np.divide(members, np.sqrt(shares), out=members.copy(), where=shares > 0))
    X = np.vstack([rows.centred_rows(problem, inside, np.arange(problem.n_columns)), means / totals[:, None]])
    X *= rows.squares(problem)[: problem.n_columns] > 0  # or rounding error would become a column
    targets = np.append(y[inside], (members * y).sum(axis=1) / totals)
    reduced = problem.with_data(X, targets[:, None], np.append(shares[inside], totals))
    reduced.family, reduced.standardize = problem.family, False
    return reduced
