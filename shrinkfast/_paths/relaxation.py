"""Blends each fit of a path with an unpenalized refit on its nonzero columns."""

import numpy as np

from .._core.model.penalty import ElasticNetPenalty
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.deviance import training_deviances
from .._data.prediction import expand
from .._data.problem import Problem
from .._data.solver import Solver
from .._data.trace import Trace
from .._spectral.ridge_solve import solve_ridge
from .descent_walk import DescentWalk


def relaxed(walk: DescentWalk, trace: Trace, share: float) -> Trace:
    """`share` is that of the refit."""
    if share == 0 or len(trace.columns) == 0:
        return trace
    trace = trace._replace(values=trace.values.copy())
    if walk.problem.family.is_quadratic and walk.columns.lowers is None:
        return _with_least_squares(walk.problem, trace, share)
    return _with_solver(walk, trace, share)


def _with_least_squares(problem: Problem, trace: Trace, share: float) -> Trace:
    used, places = problem, trace.columns
    if not problem.has_gram:
        used, places = problem.restricted(trace.columns), np.arange(len(trace.columns))
    pulls, null = rows.correlations(problem)[0, trace.columns], rows.squares(problem)[-1]
    support, refit, deviances = np.zeros(len(places), bool), np.zeros(len(places)), trace.deviances.copy()
    for k, values in enumerate(trace.values):
        if ((values != 0) != support).any():
            support = values != 0
            factors = np.where(expand(places, support.astype(float), used.n_columns) > 0, 1.0, np.inf)
            refit = solve_ridge(used, ColumnSettings(factors, used.scales()), np.zeros(1)).coefs[0, places]
        least = max(0.0, null - float((pulls * refit).sum()))
        deviances[k] = least + (1 - share) ** 2 * (deviances[k] - least)
        values += share * (refit - values)
    intercepts = rows.intercepts(problem, trace.columns, trace.values[:, None])[:, 0]
    return trace._replace(intercepts=intercepts, deviances=deviances)


def _with_solver(walk: DescentWalk, trace: Trace, share: float) -> Trace:
    """Under another loss, or within bounds."""
    problem, intercepts = walk.problem, trace.intercepts.copy()
    used, size = problem.restricted(trace.columns), len(trace.columns)
    sides = walk.columns.lowers, walk.columns.uppers
    lowers, uppers = (None if side is None else side[trace.columns] for side in sides)
    support, refit = np.zeros(trace.values.shape[1:], bool), None
    for k, values in enumerate(trace.values):
        if refit is None or ((values != 0) != support).any():
            support = values != 0
            settings = ColumnSettings(np.where(support, 0, np.inf), None, lowers, uppers).for_solver(used)
            on_support = ElasticNetPenalty(1, 0, *settings)
            refit = Solver(on_support, walk.model.tol, walk.model.max_iter, values.copy()).solve(used, np.ones(1))
        values += share * (expand(refit.columns, refit.values[0], size) - values)
        intercepts[k] += share * (refit.intercepts[0] - intercepts[k])
    deviances = training_deviances(problem, trace.columns, trace.values, intercepts)
    return trace._replace(intercepts=intercepts, deviances=deviances)
