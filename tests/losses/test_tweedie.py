"""Poisson, Gamma and Tweedie fits, and their fronts."""

import warnings
from decimal import Decimal

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import d2_tweedie_score

import shrinkfast as sf
from shrinkfast._core.model.loss import TweedieLoss
from tests.losses.definitions import drawn
from tests.losses.truth import LossTruth
from tests.samples import close, regression, weights


def data(family="gamma"):
    X, y = regression(120, 6)
    return X, drawn(family, y)


@pytest.mark.parametrize(
    ("name", "options"),
    [("PoissonRegressor", {}), ("GammaRegressor", {"fit_intercept": False})]
    + [("TweedieRegressor", {"power": power}) for power in (-1, 0, 1.3, 3)]
    + [("TweedieRegressor", {"power": 0, "link": "log"}), ("TweedieRegressor", {"power": 2, "link": "identity"})],
    ids=str,
)
def test_the_same_fit_as_scikit_learn(name, options):
    (X, y), w = data(), weights(120)
    y = np.log(9 + y)
    ours = getattr(sf, name)(alpha=0.1, tol=1e-14, **options).fit(X, y, w)
    theirs = getattr(linear_model, name)(alpha=0.1, solver="newton-cholesky", tol=1e-13, **options).fit(X, y, w)
    close([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], 1e-6)
    power = options.get("power", 1 if name == "PoissonRegressor" else 2)
    explained = d2_tweedie_score(y, theirs.predict(X), sample_weight=w, power=power)
    assert ours.score(X, y, w) == pytest.approx(explained, abs=1e-6)
    assert hasattr(ours, "dual_gap_") == (options in ({}, {"fit_intercept": False}, {"power": 0}, {"power": 1.3}))


@pytest.mark.parametrize("power", [1, 1.5, 2])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_units_of_y(power, unit):
    X, y = data()
    expected = sf.GLM(sf.Tweedie(power), 0.02).fit(X, y).predict(X)
    close(sf.GLM(sf.Tweedie(power), 0.02 * unit ** (2 - power)).fit(X, unit * y).predict(X) / unit, expected, 1e-5)


def loss_and_pull(y, eta, power):
    """To 28 digits."""
    up, down = ((2 - power) * eta).exp(), y * ((1 - power) * eta).exp()
    if power == 1:
        return y * (y.ln() - eta) - y + up, down - up
    if power == 2:
        return eta - y.ln() + down - 1, down - up
    return y ** (2 - power) / ((1 - power) * (2 - power)) - down / (1 - power) + up / (2 - power), down - up


@pytest.mark.parametrize("power", [1, 1.2, 2])
def test_the_vector_loss_is_right_to_its_last_digits(power):
    predictors, y = np.linspace(-60, 60, 1201), 2.5
    losses, pulls = np.array([loss_and_pull(*map(Decimal, (y, eta, power))) for eta in predictors]).T
    deviances = TweedieLoss(np.array([y]), None, power).deviances(predictors[:, None].copy(), np.ones(1))
    residuals = TweedieLoss(np.full(1201, y), None, power).derivatives(predictors)[0]
    np.testing.assert_allclose([deviances, residuals], np.array([2 * losses, pulls], float), rtol=2e-14, atol=2e-14)


def test_a_level_without_counts_is_reported():
    X, y = data("poisson")
    X[:, 5] = (y == 0) & (np.arange(120) % 3 == 0)
    with pytest.warns(sf.ConvergenceWarning, match="whose y is zero, are separated"):
        sf.PoissonRegressor(0).fit(X, y)


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        ("poisson", -1, "A poisson y must be zero or more, but y has -1 at row 7"),
        ("gamma", 0, "A gamma y must be positive, but y has 0 at row 7"),
        (sf.Tweedie(1.5), -2, "At power 1.5, y must be zero or more, but y has -2 at row 7"),
        (sf.Tweedie(9), 1e-60, "nearer to 1, but y has 1e-60 at row 7"),
    ],
    ids=str,
)
def test_a_y_outside_the_domain_is_named_by_its_row(family, value, message):
    X, y = data()
    model, wrong = sf.GLM(family, 1e9).fit(X, y), np.where(np.arange(120) == 7, value, y)
    for method in (model.fit, model.score, model.path, sf.PathCV(model).fit):
        with pytest.raises(ValueError, match=message):
            method(X, wrong)


@pytest.mark.parametrize(
    ("front", "family"),
    [
        (sf.PoissonRegressor(), "poisson"),
        (sf.GammaRegressor(), "gamma"),
        (sf.TweedieRegressor(power=1.5), sf.Tweedie(1.5)),
    ],
)
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_a_front_takes_an_l1_share(front, family, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 6))
    y, settings = rng.gamma(2, np.exp(X[:, 0])), {"alpha": 0.3, "l1_ratio": l1_ratio}
    coef = front.set_params(**settings).fit(X, y).coef_
    close(coef, sf.GLM(family, **settings).fit(X, y).coef_)
    assert coef[0] > 0 and not coef.all()


@pytest.mark.parametrize("seed", range(6))
def test_a_fit_that_stops_after_a_failed_step_is_right_or_warns(seed):
    """Offsets make steps overshoot, to where rounding error is so large that it would excuse any gradient."""
    rng = np.random.default_rng(seed)
    X, y, offset = rng.normal(size=(12, 25)), rng.gamma(2, size=12), 10 * rng.normal(size=12)
    settings = {"l1_ratio": 0.5, "fit_intercept": False}
    truth = LossTruth("gamma", X, y, offset=offset, **settings)
    for max_iter in [*range(1, 60), 100_000]:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            model = sf.GLM("gamma", 4e-4, max_iter=max_iter, **settings).fit(X, y, offset=offset)
        if not warned:
            truth.check(4e-4, model.intercept_, model.coef_, model.dual_gap_)
    assert not warned
