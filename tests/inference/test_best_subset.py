import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkfast as sf
from tests.samples import SEEDS, close, regression, weights


def least_error(X, y, w, size):
    def error(columns):
        rows = np.c_[np.ones(len(y)), X[:, columns]] * np.sqrt(w)[:, None]
        return ((rows @ np.linalg.lstsq(rows, y * np.sqrt(w), rcond=1e-10)[0] - y * np.sqrt(w)) ** 2).sum()

    return min(map(error, map(list, itertools.combinations(range(X.shape[1]), size))))


@settings(max_examples=25)
@given(SEEDS, st.integers(6, 40), st.integers(1, 9), st.sampled_from([0, 3]), st.sampled_from([0.1, 20]), st.booleans())
def test_each_size_equals_exhaustive_search(seed, n, p, shared, noise, is_degenerate):
    (X, y), w = regression(n, p, seed, shared=shared, noise=noise), weights(n, seed)
    if is_degenerate and p > 3:
        X[:, -1], X[:, -2] = X[:, 0] - X[:, 1], 7
    path = sf.BestSubset().path(X, y, sample_weight=w)
    expected = [least_error(X, y, w, size) for size in path.n_nonzero_coefs]
    close(w @ (y[:, None] - path.predict(X)) ** 2, expected)
    assert (path.nonzeros <= path.n_nonzero_coefs).all()


def test_it_finds_a_pair_that_forward_selection_misses():
    X = np.random.default_rng(0).normal(size=(100, 200))
    X[:, 7] = X[:, 150] + 0.05 * X[:, 7]
    y = X[:, 7] - X[:, 150] + 0.02 * X[:, :5].sum(axis=1)
    assert np.flatnonzero(sf.BestSubset(2).fit(X, y).coef_).tolist() == [7, 150]
    assert not sf.Lars(method="stepwise", n_nonzero_coefs=2).fit(X, y).coef_[7]


def test_the_best_subset_column_of_the_prostate_table(prostate):
    Z, y, Z_test, y_test = prostate
    model = sf.BestSubset(2).fit(Z, y)
    assert np.round([model.intercept_, *model.coef_], 3).tolist() == [2.477, 0.74, 0.316, 0, 0, 0, 0, 0, 0]
    squares = (y_test - model.predict(Z_test)) ** 2
    assert np.round([squares.mean(), squares.std(ddof=1) / np.sqrt(30)], 3).tolist() == [0.492, 0.143]


@pytest.mark.parametrize(("n", "p"), [(200, 25), (22, 20)])
def test_the_default_size_is_near_the_true_one_in_any_units(n, p):
    X, y = regression(n, p, noise=0.05)
    coef = sf.BestSubset().fit(X * 10.0 ** np.linspace(-6, 6, p), y).coef_
    assert coef[:6].all() and np.count_nonzero(coef) <= (7 if n > 100 else 11)


def test_a_search_scores_each_size_as_a_refit_would():
    (X, y), folds = regression(40, 7, noise=2), np.arange(40) % 4
    search = sf.PathCV(sf.BestSubset(), cv=folds).fit(X, y)
    refits = [[sf.BestSubset(size).fit(X[folds != k], y[folds != k]) for k in range(4)] for size in range(8)]
    errors = [[np.mean((y - fit.predict(X))[folds == k] ** 2) for k, fit in enumerate(fits)] for fits in refits]
    close(search.cv_curve_.mean, np.mean(errors, axis=1))
    assert search.n_nonzero_coefs_ == np.count_nonzero(search.coef_) == np.mean(errors, axis=1).argmin()


def test_too_large_a_search_is_refused_with_the_alternatives():
    with pytest.raises(ValueError, match=r"n_nonzero_coefs to at most 5.*stepwise"):
        sf.BestSubset().fit(*regression(300, 100))
    with pytest.raises(ValueError, match="at most n_features=8"):
        sf.BestSubset(9).fit(*regression())
