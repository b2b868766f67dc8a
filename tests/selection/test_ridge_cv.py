import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import shrinkfast as sf
from tests.oracles import exact_leave_one_out
from tests.samples import SEEDS, STORAGES, close, ends_early, regression, weights


@ends_early
@given(
    seed=SEEDS,
    p=st.sampled_from([4, 13, 30]),
    storage=st.sampled_from(list(STORAGES)),
    intercept=st.booleans(),
    free=st.booleans(),
)
def test_leave_one_out_equals_refits(seed, p, storage, intercept, free):
    (X, y), w, alphas = regression(15, p, seed), weights(15, seed) * (np.arange(15) != 2), [0.01, 30.0, 1.0]
    shared = {"fit_intercept": intercept, "penalty_factor": (np.arange(p) >= free) * 1.0}
    search = sf.RidgeCV(alphas, store_cv_results=True, store_predictions=True, **shared).fit(STORAGES[storage](X), y, w)
    refits = np.array(
        [
            [sf.Ridge(alpha, **shared).fit(X, y, w * (np.arange(15) != i)).predict(X)[i] for alpha in alphas]
            for i in range(15)
        ]
    )
    squares = (y[:, None] - refits) ** 2
    close(search.oof_predictions_, refits[:, [1, 2, 0]], 1e-7)
    close(search.cv_results_, w[:, None] * squares, 1e-7)
    curve = sf.CVCurve("alpha", search.alphas_, squares.T[[1, 2, 0]], w)
    close(search.cv_curve_.mean, curve.mean, 1e-7)
    close(search.cv_curve_.se, curve.se, 1e-7)
    close(search.coef_, sf.Ridge(search.alpha_, **shared).fit(X, y, w).coef_, 1e-7)


def hard_cases():
    for n, p in [(12, 4), (7, 9)]:
        X, y = regression(n, p)
        yield pytest.param(X, y, 1e-14, id=f"tiny alpha {n}x{p}")
        clock = np.round(1.7e12 + 3e10 * np.random.default_rng(0).random(n))
        yield pytest.param(np.column_stack([X[:, :2], clock, X[:, 3:]]), y, 1.0, id=f"clock {n}x{p}")
    X, y = regression(12, 3)
    yield pytest.param(1e3 * np.column_stack([X, np.arange(12) == 7]), y, 1e-8, id="a category of one row")
    yield pytest.param(X * np.where(np.arange(12) == 7, 1e5, 1)[:, None], y, 1e-3, id="an outlier")
    X, y = regression(7, 9)
    yield pytest.param(X[[0, 0, 1, 2, 3, 4, 5]], y, 1e-10, id="a repeated row of wide data")


@pytest.mark.parametrize(("X", "y", "alpha"), list(hard_cases()))
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_leave_one_out_against_exact_arithmetic(X, y, alpha, store):
    search = sf.RidgeCV([alpha], store_predictions=True).fit(store(X), y)
    close(y - search.oof_predictions_[:, 0], exact_leave_one_out(X, y, alpha), 1e-7)


@pytest.mark.parametrize("p", [5, 40])
def test_generalized_cross_validation(p):
    X, y = regression(20, p)
    search = sf.RidgeCV(cv="gcv").fit(X, y)
    errors = ((y[:, None] - search.path_.predict(X)) ** 2).mean(axis=0)
    close(search.cv_curve_.mean, errors / (1 - (search.path_.df + 1) / 20) ** 2, 1e-7)


def test_the_default_grid_follows_the_units_of_x():
    X, y = regression(40, 20, noise=3)
    base, scaled = sf.RidgeCV().fit(X, y), sf.RidgeCV().fit(1e6 * X, y)
    assert base.alphas_[-1] < base.alpha_ < base.alphas_[0] and scaled.alpha_ == pytest.approx(1e12 * base.alpha_)
    assert sf.RidgeCV(rule="1se").fit(X, y).alpha_ == base.alpha_1se_ > base.alpha_


@pytest.mark.parametrize("cv", [None, "gcv", 4])
def test_an_alpha_for_each_target(cv):
    X, y = regression()
    Y = np.column_stack([y, np.random.default_rng(5).normal(size=60)])
    search, singles = (
        sf.RidgeCV(cv=cv, alpha_per_target=True).fit(X, Y),
        [sf.RidgeCV(cv=cv).fit(X, target) for target in Y.T],
    )
    for name in ("alpha_", "coef_", "intercept_", "best_score_"):
        close(getattr(search, name), [getattr(single, name) for single in singles])
    close(sf.RidgeCV(cv=cv).fit(X, Y).cv_curve_.mean, np.mean([single.cv_curve_.mean for single in singles], axis=0))


def test_many_rows_keep_only_the_curve():
    X, y = regression(9000, 3)
    lean, full = sf.RidgeCV().fit(X, y), sf.RidgeCV(store_cv_results=True).fit(X, y)
    assert lean.cv_curve_.fold_errors is None
    close(lean.cv_curve_.mean, full.cv_results_.mean(axis=0))
    close(lean.cv_curve_.se, full.cv_results_.std(axis=0) / np.sqrt(8999))


@pytest.mark.parametrize(("n", "p"), [(40, 6), (12, 20)])
@pytest.mark.parametrize("code", [99_999, 999_999_999, 1e12])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_leave_one_out_of_a_row_with_a_code_for_missing_values(n, p, code, store):
    X, y = regression(n, p)
    X[3, :2] = code
    expected = sf.Ridge(10).fit(np.delete(X, 3, axis=0), np.delete(y, 3)).predict(X[3:4])[0]
    assert sf.RidgeCV([10], store_predictions=True).fit(store(X), y).oof_predictions_[3, 0] == pytest.approx(expected)


def test_naming_the_squared_error_gives_the_weighted_score_and_predictions():
    (X, y), w = regression(), weights(60)
    search = sf.RidgeCV([2.0], scoring="neg_mean_squared_error", store_cv_results=True).fit(X, y, w)
    assert search.best_score_ == pytest.approx(-np.average((y - search.cv_results_[:, 0]) ** 2, weights=w))


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sp.csr_array])
def test_errors_that_are_only_summed_equal_the_stored_ones(storage):
    """Among the rows are some without weight, one that owns a column, and one so far out that it is refitted."""
    (X, y), w = regression(9001, 9, density=0.5), weights(9001) * (np.arange(9001) % 50 != 1)
    X[:, 8], X[5000, 0] = np.arange(9001) == 8000, 1e12
    summed, stored = (sf.RidgeCV(store_cv_results=kept).fit(storage(X), y, w).cv_curve_ for kept in (False, True))
    assert summed.fold_errors is None
    np.testing.assert_allclose([summed.mean, summed.se], [stored.mean, stored.se], rtol=1e-9)
    X[5000, 0] = 1
    summed, stored = (sf.RidgeCV(store_cv_results=kept).fit(storage(X), y, w).cv_curve_ for kept in (False, True))
    np.testing.assert_allclose([summed.mean, summed.se], [stored.mean, stored.se], rtol=1e-9)
