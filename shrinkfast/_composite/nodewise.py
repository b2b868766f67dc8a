"""The residuals of a lasso of each column on all the others."""

import math
from collections.abc import Iterator

import numpy as np

from .._base.types import Floats, Indices
from .._core.model.penalty import ElasticNetPenalty
from .._core.runtime.team import Team
from .._data import routes
from .._data import weighted_rows as rows
from .._data.problem import Problem
from .._data.solver import Solver
from .._data.trace import Trace

# Of the universal alpha, sqrt(2 log(p) / n) times the residual's deviation. Less leaves less bias, and wider intervals.
_SHARE = 0.4
_SETTLED, _MOST_ROUNDS = 0.8, 12  # of the next alpha over the last
# Nonzeros for each row. Beyond it a lasso all but interpolates, and its residual only shrinks in the same direction.
_SATURATED = 2 / 3
_DEPENDENT = 1e-3  # a residual's deviation over its column's, under which the others determine that column
_TOL, _MOST_SWEEPS = 1e-6, 100_000
_BLOCK_CELLS, _WIDEST_BLOCK = 1 << 22, 512


def nodewise_residuals(problem: Problem, columns: Indices) -> Iterator[tuple[Indices, Floats, Floats]]:
    """Some of those columns at a time: their numbers, their centred values, and the residuals, both (columns, rows). A
    residual is NaN if nothing of its column is left. All the fits share one first pass, and its Gram matrix or 8-bit
    copy."""
    step = min(_WIDEST_BLOCK, 1 + _BLOCK_CELLS // max(problem.n_rows, problem.n_columns))
    problem.prepare(routes.PATH)
    problem.expect_many_solvers()
    for start in range(0, len(columns), step):
        block = columns[start : start + step]
        values = rows.centred_rows(problem, slice(None), block).T
        coefs = _coefficients(problem, block, values)
        residuals = values - rows.fits(problem, coefs)
        residuals[np.linalg.norm(residuals, axis=1) <= _DEPENDENT * np.linalg.norm(values, axis=1)] = np.nan
        yield block, values, residuals


def _coefficients(problem: Problem, block: Indices, values: Floats) -> Floats:
    (n, p), summary, scales = problem.X.shape, problem.summary(), problem.scales()
    targets = problem.with_targets(values.T, None)
    pulls = problem.gram()[block] if problem.has_gram else rows.correlate(problem, values / math.sqrt(n))
    squares, none = rows.squares(problem)[block], np.zeros(len(block))
    moments = [np.append(own[:p], new) for own, new in zip(summary[2:5], (none, none, squares), strict=True)]
    targets.adopt(summary._replace(origin=moments[0], offset=moments[1], variances=moments[2], xy=pulls))
    level, coefs = _SHARE * math.sqrt(2 * math.log(max(p, 2)) / n), np.zeros((len(block), p))

    def fit(k: int, team: Team) -> None:
        factors = np.ones(p)
        factors[block[k]] = np.inf
        solver = Solver(ElasticNetPenalty(1, 0, factors, scales), _TOL, _MOST_SWEEPS)
        trace = _scaled_lasso(solver, targets.target(k, team), level, math.sqrt(squares[k]))
        coefs[k, trace.columns] = trace.values[-1]

    targets.map(fit, range(len(block)), len(block) * routes.descent_work(problem, routes.PATH))
    return coefs


def _scaled_lasso(solver: Solver, problem: Problem, level: float, deviation: float) -> Trace:
    """Near the fit whose alpha is `level` times the deviation of its residual (Sun and Zhang, 2012)."""
    left = deviation
    for _ in range(_MOST_ROUNDS):
        trace, before = solver.solve(problem, np.array([level * left])), left
        left = math.sqrt(trace.deviances[0])
        is_saturated = np.count_nonzero(trace.values[-1]) >= _SATURATED * problem.n_rows
        if left >= _SETTLED * before or left <= _DEPENDENT * deviation or is_saturated:
            break
    return trace
