"""What holds under every loss. The binomial has its own tests."""

import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import shrinkfast as sf
from tests.losses.definitions import FAMILIES, drawn, model, offsets
from tests.losses.truth import LossTruth
from tests.samples import SEEDS, STORAGES, close, ends_early, one_hot, regression, weights

pytestmark = pytest.mark.parametrize("family", FAMILIES, ids=str)


def data(family, *shape, **options):
    X, y = regression(*shape, **options)
    return X, drawn(family, y)


def check(family, X, y, alpha, options, **rows):
    fit = model(family, alpha, **options).fit(X, y, **rows)
    LossTruth(family, X, y, **rows, **options).check(alpha, fit.intercept_, fit.coef_, fit.dual_gap_)
    return fit


@settings(max_examples=8)
@given(seed=SEEDS, l1_ratio=st.sampled_from([0, 0.5, 1]), flags=st.tuples(*[st.booleans()] * 5))
def test_a_fit_is_within_its_gap_of_the_optimum(family, seed, l1_ratio, flags):
    X, y = data(family, 50, 6, seed)
    standardize, fit_intercept, limited, weighted, shifted = flags
    options = {"l1_ratio": l1_ratio, "standardize": standardize, "fit_intercept": fit_intercept}
    if limited:
        options |= {"bounds": (np.array([-9, 0, -0.1, -9, -9, 0]), 0.3), "penalty_factor": [1, 2, 0, 1, np.inf, 0.1]}
    rows = {"sample_weight": weights(50) * (np.arange(50) % 9 > 0)} if weighted else {}
    check(family, X, y, 0.02, options, **rows, offset=offsets(family, 50) if shifted else None)


def test_every_storage_gives_the_same_fit(family):
    X, y = data(family, 70, 8, density=0.5)
    expected = model(family, 0.02, 0.5, tol=1e-13).fit(X, y).coef_
    for store in STORAGES.values():
        close(model(family, 0.02, 0.5, tol=1e-13).fit(store(X), y).coef_, expected, 1e-6)


@pytest.mark.parametrize(
    ("shape", "l1_ratio", "alpha"),
    [((30, 400), 1, 0.05), ((30, 400), 0, 0.5), ((25, 300), 0.05, 0.05), ((300, 150), 0, 0.05)],
    ids=["watched", "row space", "wide support", "quasi-Newton"],
)
def test_each_route_on_dense_columns(family, shape, l1_ratio, alpha):
    check(family, *data(family, *shape), alpha, {"l1_ratio": l1_ratio})


@pytest.mark.parametrize("l1_ratio", [0, 0.05])
def test_many_sparse_columns_in_the_fit(family, l1_ratio):
    X, y = one_hot(400, [150, 150, 40])
    y, options = drawn(family, y), {"l1_ratio": l1_ratio}
    fit = model(family, 3e-3, **options).fit(X, y)
    assert np.count_nonzero(fit.coef_) > 200
    assert LossTruth(family, X, y, **options).violation(3e-3, fit.intercept_, fit.coef_) < 3e-3


def test_tall_data_in_place_from_a_pilot_and_on_any_number_of_threads(family):
    X, y = data(family, 30_000, 20)
    X[:, 7] = np.arange(len(X)) % 9000 == 17  # which a sample of the rows will miss
    fits = [model(family, 1e-4, 0.5, tol=1e-10, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3)]
    close(fits[0].coef_, fits[1].coef_, 1e-4)
    close(model(family, 1e-4, 0.5, tol=1e-10).fit(sp.csc_array(X), y).coef_, fits[0].coef_, 1e-4)


def test_a_path_starts_where_the_fit_is_empty_and_is_optimal_throughout(family):
    X, y = data(family)
    path, truth = model(family).path(X, y, alphas=20), LossTruth(family, X, y)
    assert not path.coefs[0].any() and model(family, 0.98 * path.alphas[0]).fit(X, y).coef_.any()
    for k in (0, 7, 19):
        truth.check(path.alphas[k], path.intercepts[k], path.coefs[k], path.dual_gaps[k])
        loss, null = (truth.loss(truth.predictors(path.intercepts[i], path.coefs[i])) for i in (k, 0))
        assert path.deviance_ratio[k] == pytest.approx(1 - loss / null, abs=1e-9)
    close(path.predict(X)[:, 7], model(family, path.alphas[7]).fit(X, y).predict(X), 1e-4)
    assert path.df[0] == 0 and path.df[-1] >= 7 and len(path.plot().lines) == (path.coefs != 0).any(axis=0).sum()


@pytest.mark.parametrize(("penalty", "knee", "gamma"), [("mcp", 0, 3), ("scad", 1, 3.7)])
def test_concave_penalties_reach_a_stationary_point(family, penalty, knee, gamma):
    X, y = data(family, 120)
    fit = model(family, 0.05, penalty=penalty).fit(X, y)
    slopes = np.clip((gamma * 0.05 - abs(fit.coef_)) / (gamma - knee), 0, 0.05)
    assert fit.coef_.any() and LossTruth(family, X, y).violation(0.05, fit.intercept_, fit.coef_, slopes) < 1e-5


def test_a_relaxed_fit_is_unpenalized_on_the_support(family):
    X, y = data(family, 120)
    support, refit = (model(family, 0.08, relax=share).fit(X, y) for share in (0, 1))
    slopes = np.where(support.coef_ != 0, 0, np.inf)
    assert ((refit.coef_ != 0) == (support.coef_ != 0)).all() and not support.coef_.all()
    assert LossTruth(family, X, y).violation(0, refit.intercept_, refit.coef_, slopes.clip(max=9)) < 1e-7


def test_rows_without_weight_are_gone_and_a_warm_start_changes_nothing(family):
    X, y = data(family)
    warm = model(family, 0.03, 0.5, tol=1e-12, warm_start=True).fit(-X, y)
    expected = clone(warm).fit(X[5:], y[5:]).coef_
    X[:5] = 1e6
    close(warm.fit(X, y, np.arange(60) >= 5).coef_, expected, 1e-5)


@ends_early
def test_a_curve_is_the_deviance_of_honest_refits(family):
    (X, y), w, folds, offset = data(family), weights(60), np.arange(60) % 7 // 3, offsets(family, 60)
    alphas, expected = [0.2, 0.02], np.zeros(2)
    search = sf.PathCV(model(family, tol=1e-12), alphas=alphas, cv=folds, store_predictions=True)
    search.fit(X, y, w, offset=offset)
    for fold, k in np.ndindex(3, 2):
        train = folds != fold
        fit = model(family, alphas[k], tol=1e-12).fit(X, y, w * train, offset)
        for sign, rows in [(1, folds >= 0), (-1, train)]:
            truth = LossTruth(family, X, y, w * rows, offset)
            expected[k] += 2 * sign * truth.loss(truth.predictors(fit.intercept_, fit.coef_)) * w[rows].sum() / w.sum()
        close(search.oof_predictions_[~train, k], fit.predict(X[~train], offset[~train]), 1e-4)
    close(search.cv_curve_.mean, expected, 1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_default_search_does_as_well_as_any_alpha_on_awkward_units(family, l1_ratio):
    X, y = data(family, 150, 5)
    X *= [1e5, 1e-2, 1, 30, 1]
    search = sf.PathCV(model(family, l1_ratio=l1_ratio), cv=3).fit(X, y)
    alphas = search.alphas_[0] * np.logspace(0, -24, 40)
    best = sf.PathCV(model(family, l1_ratio=l1_ratio), cv=3, alphas=alphas).fit(X, y).cv_curve_.mean
    assert search.cv_curve_.mean.min() - best.min() <= 0.01 * (best[0] - best.min())


def test_a_search_is_stored_whole(family):
    X, y = data(family)
    search, file = sf.PathCV(model(family, l1_ratio=0.5), cv=3).fit(X, y), io.BytesIO()
    sf.save(search, file)
    for restored in (sf.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(search))):
        assert restored.score(X, y) == search.score(X, y) and restored.summary() == search.summary()
        assert repr(clone(restored)) == repr(search)
        close(restored.path_.predict(X), search.path_.predict(X), 0)
        close(restored.path_.df, search.path_.df)


def test_far_rows_give_no_nan(family):
    X, y = data(family)
    X[0] = 1e5
    search = sf.PathCV(model(family), cv=np.arange(60) % 3).fit(X, y)
    results = search.cv_curve_.mean, search.cv_curve_.se, search.predict(1e9 * X), search.score(1e9 * X, y)
    assert not any(np.isnan(result).any() for result in results)
