"""Each loss straight from its definition. Predictors are by row and then class, and weights sum to 1."""

import numpy as np
from scipy.special import expit, xlogy

import shrinkfast as sf


def model(family, *arguments, **settings):
    """A family is one of `GLM`'s, or Cox's rule for ties."""
    if family in ("efron", "breslow"):
        settings.pop("fit_intercept", None)
        return sf.CoxRegression(*arguments, ties=family, **settings)
    return sf.GLM(family, *arguments, **settings)


def definition(family, y, weights, strata=None):
    """A function from predictors to the mean loss, and to minus its gradient."""
    if family in ("efron", "breslow"):
        return _cox(y, weights, strata, family == "efron")
    if family == "multinomial":
        return _softmax(y, weights)
    if family == "gaussian":  # of one target, or the sum over several
        return lambda eta: (weights @ ((r := y.reshape(len(y), -1) - eta) ** 2).sum(axis=1) / 2, weights[:, None] * r)
    rows = _rows(family, y.astype(float)[:, None])

    def evaluate(predictors):
        values, residuals = rows(predictors)
        return weights @ values[:, 0], weights[:, None] * residuals

    return evaluate


def _rows(family, y):
    if family == "binomial":
        least = xlogy(y, y) + xlogy(1 - y, 1 - y)
        return lambda eta: (
            y * np.logaddexp(0, -eta) + (1 - y) * np.logaddexp(0, eta) + least,
            y * expit(-eta.astype(float)) - (1 - y) * expit(eta.astype(float)),
        )
    if isinstance(family, sf.Huber):
        return lambda eta: ((c := np.clip(y - eta, -family.delta, family.delta)) * (y - eta - c / 2), c)
    if isinstance(family, sf.Quantile):
        return lambda eta: ((slope := np.where(y > eta, family.q, family.q - 1)) * (y - eta), slope)
    power = {"poisson": 1, "gamma": 2}.get(family) or family.power
    return lambda eta: _tweedie(y, eta, power)


def _tweedie(y, eta, power):
    safe = np.where(y > 0, y, 1).astype(eta.dtype)
    apart = eta - np.log(safe)
    up, down = np.exp(((2 - power) * eta).clip(max=300)), y * np.exp(((1 - power) * eta).clip(max=300))
    rising, falling = (np.expm1((c * apart).clip(max=300)) / c if c else apart for c in (2 - power, 1 - power))
    return np.where(y > 0, safe ** (2 - power) * (rising - falling), up / (2 - power or 1)), down - up


def _softmax(y, weights):
    def evaluate(predictors):
        own = y[:, None] == np.arange(predictors.shape[1])
        logs = predictors - predictors.max(axis=1, keepdims=True)
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        return -weights @ logs[own], weights[:, None] * (own - np.exp(logs))

    return evaluate


def risk_sets(y, weights, strata, efron):
    """For each death: its row, how much each row counts in its risk set, and its weight."""
    stop, died = y[:, -2], y[:, -1] > 0
    start = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf)
    strata, deaths = np.zeros(len(y)) if strata is None else strata, np.flatnonzero(died)
    at_risk = (strata == strata[deaths, None]) & (start < stop[deaths, None]) & (stop[deaths, None] <= stop)
    tied = at_risk & died & (stop == stop[deaths, None])
    gone = (tied & (np.arange(len(y)) < deaths[:, None])).sum(axis=1) / tied.sum(axis=1) * efron
    counts = weights * (at_risk - gone[:, None] * tied)
    return deaths, counts, tied @ weights / tied.sum(axis=1), (counts * tied).sum(axis=1)


def _cox(y, weights, strata, efron):
    _, counts, shares, alone = risk_sets(y, weights, strata, efron)
    logs, deaths = np.log(counts, out=np.full(counts.shape, -np.inf), where=counts > 0), weights * y[:, -1]

    def evaluate(predictors):
        terms = logs + predictors[:, 0]
        totals = np.logaddexp.reduce(terms, axis=1)
        expected = shares @ np.exp(terms - totals[:, None])
        return shares @ (totals - np.log(alone)) - deaths @ predictors[:, 0], (deaths - expected)[:, None]

    return evaluate


FAMILIES = ["multinomial", "poisson", "gamma", sf.Tweedie(1.5), sf.Huber(0.5), sf.Quantile(0.3), "efron", "breslow"]


def drawn(family, y, seed=0):
    """A target of that family, whose predictor follows y."""
    rng, signal = np.random.default_rng([seed, 2]), (y - y.mean()) / y.std()
    if family == "multinomial":
        return (2 * np.c_[signal, -signal, 0 * signal] + rng.gumbel(size=(len(y), 3))).argmax(axis=1)
    if family in ("efron", "breslow"):
        return np.c_[np.ceil(10 * rng.exponential(np.exp(-signal))), rng.random(len(y)) < 0.8]
    if isinstance(family, (sf.Huber, sf.Quantile)):
        return signal + 0.3 * rng.standard_t(2, len(y))
    amounts = np.exp(signal) if family == "gamma" else rng.poisson(np.exp(signal))
    return amounts * (1.0 if family == "poisson" else rng.gamma(4, 0.25, len(y)))


def offsets(family, n):
    return np.cos(np.arange(3.0 * n)).reshape(n, 3) if family == "multinomial" else np.cos(np.arange(n))
