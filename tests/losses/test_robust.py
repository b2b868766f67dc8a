"""Huber's loss and quantiles."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model

import shrinkfast as sf
from shrinkfast._data import routes
from shrinkfast._paths import row_band
from tests.losses.definitions import drawn
from tests.losses.truth import LossTruth
from tests.samples import SEEDS, close, regression, weights


def data(n=80, p=6, seed=0):
    X, y = regression(n, p, seed)
    return X, drawn(sf.Huber(1), y, seed)


@settings(max_examples=15)
@given(seed=SEEDS, q=st.sampled_from([0.03, 0.41, 0.87]), alpha=st.sampled_from([0, 0.01, 0.1]))
def test_a_quantile_fit_is_the_vertex_that_the_simplex_method_finds(seed, q, alpha):
    (X, y), w = data(seed=seed), weights(80)
    ours, theirs = (
        each.QuantileRegressor(quantile=q, alpha=alpha, solver="highs").fit(X, y, w) for each in (sf, linear_model)
    )
    close([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], 1e-9)
    assert np.count_nonzero(abs(y - ours.predict(X)) < 1e-13) == np.count_nonzero(ours.coef_) + 1
    assert ours.dual_gap_ < 1e-13 and ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@settings(max_examples=8)
@given(seed=SEEDS)
def test_whole_numbers_and_copied_columns_still_end_on_an_exact_optimum(l1_ratio, seed):
    X, y = (part.round() for part in data(120, 5, seed))
    X = np.c_[X, X[:, :2]]
    fit = sf.GLM(sf.Quantile(0.5), 0.01, l1_ratio).fit(X, y)
    assert LossTruth(fit.family, X, y, l1_ratio=l1_ratio).violation(0.01, fit.intercept_, fit.coef_) < 1e-11


@pytest.mark.parametrize("factors", [None, [0, 1, 1, 1, 1, 1]])
def test_a_path_starts_where_it_empties_though_y_is_tied(factors):
    X, y = data()
    model = sf.QuantileRegressor(penalty_factor=factors)
    top, penalized = model.path(X, y.round(), alphas=2).alphas[0], slice(factors is not None, None)
    assert not model.set_params(alpha=top).fit(X, y.round()).coef_[penalized].any()
    assert model.set_params(alpha=0.999 * top).fit(X, y.round()).coef_[penalized].any()


@pytest.mark.parametrize("family", [sf.Huber(0.5), sf.Quantile(0.5)], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("wild", [1e10, -1e30])
def test_how_far_an_outlier_lies_does_not_matter(family, l1_ratio, wild):
    X, y = data()
    y[3] = np.sign(wild) * 100
    expected = sf.GLM(family, 0.02, l1_ratio, tol=1e-13).fit(X, y).coef_
    y[3] = wild
    close(sf.GLM(family, 0.02, l1_ratio).fit(X, y).coef_, expected, 1e-3)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_units_of_y(unit):
    X, y = data()
    for make, alpha in [(lambda _: sf.Quantile(0.3), 0.02), (sf.Huber, 0.02 * unit)]:
        close(sf.GLM(make(unit), alpha).fit(X, unit * y).coef_ / unit, sf.GLM(make(1), 0.02).fit(X, y).coef_, 1e-5)


def test_huber_runs_from_least_squares_to_the_median():
    X, y = data(81)
    close(sf.GLM(sf.Huber(1e4), 0.02).fit(X, y).coef_, sf.Lasso(0.02).fit(X, y).coef_, 1e-6)
    close(sf.GLM(sf.Huber(1e-7), 2e-9).fit(X, y).coef_, sf.QuantileRegressor(0.01).fit(X, y).coef_, 1e-5)


def test_a_fit_on_too_many_columns_is_refused():
    X, y = data(20, 10_100)
    with pytest.raises(ValueError, match="up to 10000 columns at a time"):
        sf.GLM(sf.Quantile(), 1, 0, positive=True).fit(X, y)


def test_settings_are_checked():
    for make, value in [(sf.Quantile, 1), (sf.Quantile, 0), (sf.Huber, 0), (sf.Huber, np.inf), (sf.Tweedie, "1.5")]:
        with pytest.raises(ValueError, match="must be"):
            make(value)
    with pytest.raises(ValueError, match="family must be"):
        sf.GLM("huber").fit(*data())


@pytest.mark.filterwarnings("ignore:The fit at alpha")
@pytest.mark.parametrize("seed", range(8))
def test_a_faint_penalty_on_dependent_columns_gives_the_unpenalized_loss(seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(30, 5)) * np.logspace(0, -3, 5) @ rng.normal(size=(5, 5))
    X, y = base @ rng.normal(size=(5, 70)) * 10 ** rng.uniform(0, 16, 70), rng.normal(size=30)
    family = sf.Quantile(0.9)
    fit, best = sf.GLM(family, alpha=1e5).fit(X, y), sf.GLM(family, alpha=0).fit(base, y)
    expected = LossTruth(family, base, y).objective(0, best.intercept_, best.coef_)
    assert LossTruth(family, X, y).objective(1e5, fit.intercept_, fit.coef_) == pytest.approx(expected, rel=1e-3)


def tall(kind, n=6000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    X = {"heavy": np.exp(2 * X), "tied": X.round(), "correlated": X + 30 * X[:, :1]}.get(kind, X)
    y = X[:, :3].sum(axis=1) + rng.standard_t(1.5, n)
    if kind == "awkward":  # a Unix time, a constant, a copy and a rare dummy
        X = np.c_[X[:, :3] * [1e-3, 1, 1e3] + [0, 0, 1.7e9], np.full(n, 0.1), X[:, 1], np.arange(n) % 2000 == 7]
    return X, y.round() if kind == "tied" else y


@pytest.mark.parametrize("kind", ["plain", "heavy", "tied", "correlated", "awkward"])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.5, "standardize": True}, {"bounds": (0, 0.9), "fit_intercept": False}], ids=str
)
def test_a_band_of_rows_gives_the_optimum_on_all(kind, options):
    (X, y), family, rng = tall(kind), sf.Quantile(0.8), np.random.default_rng(1)
    rows = {"sample_weight": rng.choice([0, 1, 1, 5], len(y)), "offset": rng.integers(3, size=len(y))}
    rows = rows if options else {}
    truth, model = LossTruth(family, X, y, **rows, **options), sf.GLM(family, 1e-4, **options)
    with mock.patch.object(routes, "widest_band", return_value=0):
        whole = model.path(X, y, alphas=np.geomspace(0.1, 1e-4, 10), **rows)
    with mock.patch.object(row_band, "_merged", wraps=row_band._merged) as merged:
        path = model.path(X, y, alphas=whole.alphas, **rows)
        model.fit(X, y, **rows)
    fits = [*zip(path.alphas, path.intercepts, path.coefs, strict=True), (1e-4, model.intercept_, model.coef_)]
    least = [truth.objective(alpha, *whole.at(alpha)) for alpha, _, _ in fits]
    assert merged.called and [truth.objective(*fit) for fit in fits] == pytest.approx(least, rel=1e-9)
    null = truth.objective(0, *whole.at(0.1)) / (1 - whole.deviance_ratio[0])
    close(path.deviance_ratio, [1 - truth.objective(0, *path.at(alpha)) / null for alpha in path.alphas], 1e-8)


def test_a_search_on_bands_of_rows_is_that_on_all():
    X, y = tall("plain", 4000)
    search = sf.PathCV(sf.GLM(sf.Quantile(0.3)), cv=3)
    with mock.patch.object(routes, "widest_band", return_value=0):
        expected = search.fit(X, y).cv_curve_.mean
    close(search.fit(X, y).cv_curve_.mean, expected, 1e-6)


@pytest.mark.parametrize("alpha", [0, 1])
def test_rows_without_weight_do_not_choose_among_optimal_fits(alpha):
    X, y = np.repeat([[1.0, 3], [2, 1], [3, 3], [4, 1]], 4, axis=0), np.tile([1.0, 2], 8)
    padded = sf.QuantileRegressor(alpha).fit(np.r_[X, X + 1], np.r_[y, 3 * y], np.repeat([1, 0], 16))
    close(padded.predict(X), sf.QuantileRegressor(alpha).fit(X, y).predict(X), 1e-7)
