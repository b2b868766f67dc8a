"""The losses, written apart from every library that is timed. Predictors are by row and then model."""

import numpy as np
from scipy.special import logsumexp, softmax, xlogy

POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
HUBER_DELTA, QUANTILE = 0.5, 0.5
SPREAD_OF_LOG_ODDS = 3


def draw(family: str, y: np.ndarray) -> np.ndarray:
    """A target of the family, whose predictor is in proportion to a numeric y. That has a column for each class."""
    rng, signal = np.random.default_rng(len(y)), (y - y.mean(axis=0)) / y.std(axis=0)
    match family:
        case "binomial":
            return (SPREAD_OF_LOG_ODDS * signal + rng.logistic(size=len(y)) > 0).astype(float)
        case "multinomial":
            return (SPREAD_OF_LOG_ODDS * signal + rng.gumbel(size=y.shape)).argmax(axis=1).astype(float)
        case "poisson":
            return rng.poisson(np.exp(0.7 * signal)).astype(float)
        case "gamma":
            return np.exp(0.7 * signal) * rng.gamma(2, 0.5, len(y))
        case "tweedie":
            return rng.gamma(2 * rng.poisson(np.exp(0.7 * signal - 1)), 0.5)
        case "cox":
            life, seen = rng.exponential(np.exp(-signal)), rng.exponential(3, len(y))
            return np.c_[np.minimum(life, seen), life <= seen]
    return signal + 0.2 * rng.standard_t(2.5, len(y))


def deviances(family: str, y: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Twice each row's loss. For classes or tasks, predictors have a last axis of those."""
    if family == "multinomial":
        own = np.take_along_axis(predictors, y.astype(int)[:, None, None], axis=2)[..., 0]
        return 2 * (logsumexp(predictors, axis=2) - own)
    if family == "cox":
        return _breslow(y[:, 0], y[:, 1:], predictors)
    if predictors.ndim == 3:
        return ((y[:, None] - predictors) ** 2).sum(axis=2)
    y = y.reshape(len(y), -1)
    match family:
        case "binomial":
            return 2 * np.logaddexp(0, (1 - 2 * y) * predictors)
        case "poisson":
            return 2 * (np.exp(predictors) - y * predictors - y + xlogy(y, y))
        case "gamma":
            return 2 * (y * np.exp(-predictors) + predictors - np.log(y) - 1)
        case "tweedie":
            return 4 * (np.exp(predictors / 2) + y * np.exp(-predictors / 2) - 2 * np.sqrt(y))
        case "huber":
            clipped = np.clip(y - predictors, -HUBER_DELTA, HUBER_DELTA)
            return clipped * (2 * (y - predictors) - clipped)
        case "quantile":
            return 2 * np.maximum(QUANTILE * (y - predictors), (QUANTILE - 1) * (y - predictors))
    return (y - predictors) ** 2


def _breslow(times: np.ndarray, events: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    order, (_, moment) = np.argsort(-times), np.unique(times, return_inverse=True)
    last_at_risk = np.searchsorted(-times[order], -times, "right") - 1
    log_sums = np.logaddexp.accumulate(predictors[order])[last_at_risk]
    return 2 * (events * (log_sums - predictors) - xlogy(events, np.bincount(moment, events[:, 0])[moment, None]))


def null_predictors(family: str, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of one model with only an intercept; under the robust losses, nearly."""
    if family == "multinomial":
        level = np.log(np.bincount(y.astype(int), weights))[None]
    elif family in ("cox", "huber", "quantile"):
        level = np.array([0 if family == "cox" else np.median(y)])
    else:
        mean = np.atleast_1d(np.average(y, axis=0, weights=weights))
        level = np.log(mean / (1 - mean)) if family == "binomial" else np.log(mean) if family in POWERS else mean
    return np.broadcast_to(level, (len(y), *level.shape))


def null_residuals(family: str, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, targets or classes)"""
    predictors = null_predictors(family, y, weights)
    match family:
        case "multinomial":
            return (y[:, None] == np.arange(predictors.shape[2])) - softmax(predictors[:, 0], axis=1)
        case "cox":
            at_risk = len(y) - np.searchsorted(np.sort(y[:, 0]), y[:, 0])
            moment = np.unique(y[:, 0], return_inverse=True)[1]
            return (y[:, 1] - np.bincount(moment, y[:, 1] / at_risk).cumsum()[moment])[:, None]
        case "huber" | "quantile":
            residuals = y[:, None] - predictors
            residuals = np.clip(residuals, -HUBER_DELTA, HUBER_DELTA) if family == "huber" else 1.0 * (residuals > 0)
            return residuals - np.average(residuals, weights=weights, axis=0)
    mean = np.average(y, axis=0, weights=weights)
    return (y - mean).reshape(len(y), -1) * mean ** (1 - POWERS.get(family, 1))
