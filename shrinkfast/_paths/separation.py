"""Tells when a fit has no optimum, because the loss keeps falling along columns that the penalty does not hold.

The solver goes on along such a direction until the rows that it moves are settled: their residuals and curvatures are
under `certain`, beside the usual ones.
"""

import math
from typing import Any

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.types import Array, Floats
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.deviance import fits_at
from .._data.problem import Problem
from .._families.base import PointwiseFamily
from .._spectral.spectrum import decompose

_MOST_COMPARED = 3000  # coefficients whose Hessians are compared; with more, only a nearly exact fit is reported
_RESOLVED = 1e-9  # the least eigenvalue of a Hessian with a unit diagonal that is not taken for zero


def warn_if_separated(problem: Problem, free: Array, intercept: Any, coef: Floats, certain: float) -> None:
    """`free` marks those coefficients."""
    observed, fits = problem.observed(), fits_at(problem, coef, intercept)
    if np.ptp(observed.used(fits.T)) < -0.5 * math.log(certain):
        return
    if isinstance(problem.family, PointwiseFamily):
        is_separated = _unsettled_rows_lose_rank(problem, free, fits, certain)
    elif np.count_nonzero(free) <= _MOST_COMPARED:
        is_separated = _least_curvature_kept(problem, free, intercept, coef) < 0.1 * certain
    else:
        is_separated = problem.family.deviances(observed, fits[None])[0] < certain * problem.null_deviances()[0]
    if is_separated:
        warn(
            f"{problem.family.divergence}: unpenalized columns predict some rows with certainty, so no best fit "
            "exists, and some coefficients are only as large as the solver left them. Use a convex penalty on every "
            "column, or drop those columns.",
            ConvergenceWarning,
        )


def _unsettled_rows_lose_rank(problem: Problem, free: Array, fits: Floats, certain: float) -> bool:
    """They say nothing of the direction, so they have a lower rank than all rows do."""
    observed = problem.observed()
    used = observed.shares() > 0
    residuals, curvatures = problem.family.derivatives(observed, fits)
    usual = 1.0 if problem.family.has_classes else np.average(curvatures, weights=observed.weights)
    unsettled = used & (np.maximum(np.abs(residuals), curvatures) > certain * usual)
    if not problem.family.has_classes:
        unsettled |= used & (observed.y > 0)
    if (unsettled == used).all():
        return False
    some = problem.restricted(np.flatnonzero(free))
    return not (unsettled.any() and routes.can_decompose(some) and _rank(some, unsettled) == _rank(some, used))


def _rank(problem: Problem, used: Array) -> int:
    X, Y = problem.rows("The check for separation")
    return decompose(problem.with_data(X, 0 * Y, used.astype(float)), ColumnSettings(None, None)).rank


def _least_curvature_kept(problem: Problem, free: Array, intercept: Any, coef: Floats) -> float:
    """Over the free directions, the Hessian at the fit as a share of that at no fit. For losses whose rows do not each
    have a curvature."""
    objective, point, chosen = problem.smooth_objective(), coef, free
    if problem.n_predictors > 1:
        from .._data.by_class import as_one_vector

        point = as_one_vector(problem, objective, coef, intercept)
        chosen = np.append(free, np.full(len(coef), problem.fit_intercept))
    columns = np.flatnonzero(chosen | (point != 0))
    among = np.ix_(chosen[columns], chosen[columns])
    at_fit, at_none = (objective.hessian(columns, values)[among] for values in (point[columns], np.zeros(len(columns))))
    squares = np.append(np.broadcast_to(rows.squares(problem)[:-1], coef.shape), np.ones(len(chosen) - coef.size))
    units = np.sqrt(objective.null_curvature * squares[chosen])
    values, vectors = np.linalg.eigh(at_none / np.outer(units, units))
    basis = vectors[:, values > _RESOLVED] / np.sqrt(values[values > _RESOLVED]) / units[:, None]
    return float(np.linalg.eigvalsh(basis.T @ at_fit @ basis).min(initial=1))
