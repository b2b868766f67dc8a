"""The checks of the losses other than squared error. Each makes its own target from the problem's y."""

from unittest import mock

import numpy as np

import shrinkfast as sf
from shrinkfast._data import routes
from shrinkfast._paths import row_band
from tests.groups.truth import GroupTruth
from tests.losses.definitions import model
from tests.losses.truth import LossTruth
from tests.oracles import dense


def check_path(rng, family, X, y, weights, settings, truth, pull=1.0, reach=1.0, strata=None, grouping=None):
    """`pull` is the size of a residual, and `reach` that of a predictor. `grouping` adds settings of groups."""
    p, options = X.shape[1], {"l1_ratio": rng.choice([1, 1, 0.5, 0])} | settings
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.choice([0.01, 0.5, 1, 1, 3, np.inf], p)
    if rng.random() < 0.2:
        sizes = reach / np.where(truth.norms > 0, truth.norms, 1).astype(float)
        options["bounds"] = -rng.choice([0, 0.1, 1e3], p) * sizes, rng.choice([0, 0.1, 1e3, 1e3], p) * sizes
    shape = (len(y), y.max() + 1) if family == "multinomial" else len(y)
    offset = rng.choice([1, 10]) * reach * rng.normal(size=shape) if rng.random() < 0.2 else None
    if grouping is not None:
        options |= grouping(rng, family, options, p)
    typical = float(np.median(truth.norms / truth.scales))
    top = pull * (typical**2 / reach if options["l1_ratio"] == 0 else typical) or 1.0
    alphas = (
        top * np.geomspace(1, rng.choice([1e-2, 1e-5]), 20) if rng.random() < 0.5 else [top * 10.0 ** -rng.integers(6)]
    )
    rows = {"sample_weight": weights, "offset": offset} | ({} if strata is None else {"strata": strata})
    path = model(family, **options).path(X, y, alphas=alphas, **rows)
    truth = (LossTruth if grouping is None else GroupTruth)(family, X, y, **rows, **options)
    for k in {len(path) // 2, len(path) - 1}:
        truth.check(path.alphas[k], path.intercepts[k], path.coefs[k], path.dual_gaps[k])


def _used(values, weights):
    return values if weights is None else values[weights > 0]


def _standard(y):
    return (y - y.mean()) / (y.std() or 1)


def logistic(rng, X, y, weights, settings, truth, **more):
    labels = y > np.median(y)
    if np.ptp(_used(1 * labels, weights)):
        check_path(rng, "binomial", X, labels, weights, settings, truth, **more)


def logistic_ridge(rng, X, y, weights, settings, truth):
    """`LogisticRegression`'s default penalty, which has routes of its own."""
    logistic(rng, X, y, weights, settings | {"l1_ratio": 0}, truth)


def multinomial(rng, X, y, weights, settings, truth, **more):
    cuts = np.quantile(y, np.sort(rng.random(rng.choice([1, 2, 3, 9]))))
    labels = np.unique(np.digitize(y, cuts), return_inverse=True)[1]
    if np.ptp(_used(labels, weights)):
        check_path(rng, "multinomial", X, labels, weights, settings, truth, **more)


def tweedie(rng, X, y, weights, settings, truth, **more):
    """Poisson, Gamma, and the powers between."""
    power = rng.choice([1, 1, 1.01, 1.5, 1.99, 2, 2])
    unit = 10.0 ** rng.integers(-12, 13) if settings["fit_intercept"] and rng.random() < 0.3 else 1.0
    means = np.exp(rng.choice([0.1, 1, 3]) * _standard(y).clip(-4, 4))
    amounts = unit * (means if power == 2 or rng.random() < 0.3 else rng.poisson(means))
    if _used(amounts, weights).any():
        family = {1: "poisson", 2: "gamma"}.get(power) or sf.Tweedie(power)
        check_path(rng, family, X, amounts, weights, settings, truth, amounts.mean() ** (2 - power), **more)


def _with_outliers(rng, y):
    size = float(y.std() or abs(y[0]) or 1)
    return y + size * rng.choice([0, 0, 10, 1e6]) * (rng.random(len(y)) < 0.1), size


def huber(rng, X, y, weights, settings, truth, **more):
    y, size = _with_outliers(rng, y)
    delta = size * rng.choice([1e-5, 0.01, 0.3, 1, 100])
    check_path(rng, sf.Huber(delta), X, y, weights, settings, truth, min(delta, size), size, **more)


def quantile(rng, X, y, weights, settings, truth, **more):
    y, size = _with_outliers(rng, y)
    check_path(
        rng, sf.Quantile(rng.choice([0.5, 0.5, 0.25, 0.9, 0.001])), X, y, weights, settings, truth, 1, size, **more
    )


def quantile_in_bands(rng, X, y, weights, settings, truth):
    """The route of tall data, forced on a few rows."""
    sizes = {"widest_band": lambda problem: problem.n_rows - 1, "first_band": lambda problem: 1 + problem.n_rows // 3}
    with mock.patch.multiple(routes, **sizes), mock.patch.object(row_band, "_FEWEST_PER_COEF", 0.5):
        quantile(rng, dense(X), y, weights, settings, truth)


def cox(rng, X, y, weights, settings, truth, **more):
    n = len(y)
    if n > 2000:  # the truth has a term for each pair of rows
        return
    times = np.exp(-_standard(y)) * (rng.exponential(size=n) if rng.random() < 0.7 else 1)
    times = np.floor(3 * times) if rng.random() < 0.4 else times
    table = np.c_[times, rng.random(n) < rng.choice([0.2, 0.7, 1])]
    if rng.random() < 0.3:
        table = np.c_[times - rng.choice([0.5, 1, 2, 100], n), table]
    if _used(table[:, -1], weights).any():
        strata = rng.integers(rng.choice([2, n]), size=n) if rng.random() < 0.3 else None
        check_path(rng, rng.choice(["efron", "breslow"]), X, table, weights, settings, truth, strata=strata, **more)


CHECKS = [logistic, logistic_ridge, multinomial, tweedie, huber, quantile, quantile_in_bands, cox]
