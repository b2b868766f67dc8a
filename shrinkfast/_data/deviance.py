"""A problem's loss at given fits, and the least-squares problem that stands for it near one."""

from typing import Any

import numpy as np

from .._base.errors import UndefinedMetricWarning, warn
from .._base.types import Floats, Indices
from .._core.runtime.team import Team
from .._families.base import Family, Observed
from . import weighted_rows as rows
from .prediction import predict_from_columns
from .problem import Problem

_FEWEST_POINTS, _FITS_AT_A_TIME = 8, 2**21


def mean_deviances(problem: Problem, some: Indices | slice, fits: Floats) -> Floats:
    """(points, targets) on some rows, from their fits (points, targets or classes, rows) without offsets, which it may
    change."""
    if not problem.family.is_quadratic:
        return problem.family.deviances(problem.observed().take(some), fits)[:, None]
    Y = problem.rows("The error")[1][some]
    weights = np.ones(len(Y)) if problem.weights is None else problem.weights[some]
    fits -= Y.T
    fits *= fits
    return np.asarray(np.einsum("mti,i->mt", fits, weights / weights.sum()))


def training_deviances(problem: Problem, columns: Indices, values: Floats, intercepts: Floats) -> Floats:
    """Of each point, on all rows."""
    parts, step = [], max(_FEWEST_POINTS, _FITS_AT_A_TIME // problem.n_rows // problem.n_predictors)
    for start in range(0, len(values), step):
        some = intercepts[start : start + step].ravel()
        stacked = np.ascontiguousarray(values[start : start + step]).reshape(len(some), len(columns))
        fits = predict_from_columns(problem.X, None, columns, stacked, some, problem.team)
        parts.append(mean_deviances(problem, slice(None), fits.reshape(-1, problem.n_predictors, fits.shape[1]))[:, 0])
    return np.concatenate(parts)


def fits_at(problem: Problem, coef: Floats, intercept: Any) -> Floats:
    """(predictors, rows), without the offsets."""
    coefs = np.atleast_2d(coef)
    at_centres = intercept + np.einsum("kj,j->k", coefs, rows.centres(problem)[: problem.n_columns])
    return np.asarray(rows.fits(problem, coefs) + at_centres[:, None])


def linearized(problem: Problem, coef: Floats, intercept: Any) -> tuple[Problem, Floats, float]:
    """The weighted least squares that has the loss's gradient and Hessian at that fit, both divided by the mean
    curvature: its rows, which lack a target; its residuals; and that mean."""
    residuals, curvatures = problem.family.derivatives(problem.observed(), fits_at(problem, coef, intercept))
    curvatures = curvatures.clip(1e-140, 1e140)
    weights = rows.shares(problem) * curvatures
    mean = float(weights.sum())
    local = problem.with_data(problem.X, np.zeros((len(weights), 1)), weights / mean)
    local.standardize = False
    return local, residuals / curvatures, mean


def without_columns(family: Family, observed: Observed, fit_intercept: bool) -> Problem:
    """Its one column is zero."""
    y, weights, offsets, _, n_predictors = observed
    null = Problem(np.zeros((len(y), 1)), y[:, None], weights, None, None, True, fit_intercept, False, Team())
    null.family, null.offsets, null.n_predictors = family, offsets, n_predictors
    return null


def explained_share(family: Family, observed: Observed, fits: Floats) -> float:
    """1 - the deviance of `fits` (predictors, rows), which lack the offsets, over that of the best intercept."""
    null = without_columns(family, observed, True)
    try:
        family.check_fit_exists(observed)
    except ValueError:
        warn("The share of deviance explained is not defined where an intercept fits exactly.", UndefinedMetricWarning)
        return np.nan
    deviance, least = family.deviances(observed, fits[None])[0], null.null_deviances()[0]
    return float(1 - deviance / least) if least > 0 else float(deviance == 0)
