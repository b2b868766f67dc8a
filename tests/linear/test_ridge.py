import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import shrinkfast as sf
from tests.oracles import exact_ridge
from tests.samples import PUBLISHED, SEEDS, STORAGES, close, public, regression, weights

SHAPES = st.sampled_from([(30, 5), (12, 11), (10, 40), (90, 200)])
ALPHAS = st.sampled_from([1e-3, 1.0, 300.0])


def by_svd(X, y, alpha):
    U, d, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return Vt.T @ (d / (d**2 + alpha) * (U.T @ y)), y.mean() + U @ (d**2 / (d**2 + alpha) * (U.T @ (y - y.mean())))


@given(shape=SHAPES, alpha=ALPHAS, seed=SEEDS, storage=st.sampled_from(list(STORAGES)))
def test_each_direction_is_shrunk_by_its_factor(shape, alpha, seed, storage):
    X, y = regression(*shape, seed)
    (coef, fitted), stored = by_svd(X, y, alpha), STORAGES[storage](X)
    close(sf.Ridge(alpha).fit(stored, y).predict(X), fitted)
    close(sf.Ridge().path(stored, y, alphas=3).at(alpha)[1], coef, 1e-8)


def hard_designs():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2025, 30).astype(float)
    yield pytest.param(year[:, None] ** np.arange(1, 5), 1e-6, 1e-6, id="raw powers")
    for n, p in [(25, 5), (8, 12)]:
        X = rng.normal(size=(n, p))
        X[:, 2] = np.round(1.7e12 + 3e10 * rng.random(n))
        yield pytest.param(X, 1.0, 1e-10, id=f"millisecond clock {n}x{p}")
        yield pytest.param(
            rng.normal(size=(n, p)) * 10.0 ** rng.integers(-7, 8, p), 1e-9, 1e-10, id=f"wild units {n}x{p}"
        )
    X = rng.normal(size=(25, 4))
    yield pytest.param(np.column_stack([X, X[:, 0] + 1e-8 * rng.normal(size=25)]), 1e-20, 1e-6, id="near copy")
    yield pytest.param(np.column_stack([np.eye(4)[rng.integers(4, size=25)], X]), 1e-30, 1e-10, id="all dummies")


@pytest.mark.parametrize(("X", "alpha", "tolerance"), list(hard_designs()))
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_ill_conditioned_designs_against_exact_arithmetic(X, alpha, tolerance, store):
    y, w = np.random.default_rng(1).normal(size=len(X)), weights(len(X))
    expected = exact_ridge(X, y, alpha, w)[1].astype(float) * X.std(axis=0)
    close(sf.Ridge(alpha).fit(store(X), y, w).coef_ * X.std(axis=0), expected, tolerance)
    close(sf.Ridge().path(store(X), y, sample_weight=w).at(alpha)[1] * X.std(axis=0), expected, tolerance)


@pytest.mark.parametrize("p", [6, 16])
def test_penalty_factors(p):
    X, y = regression(12, p)
    factors = np.array([0, 0, np.inf, *weights(p - 3)])
    intercept, coef = exact_ridge(np.delete(X, 2, axis=1), y, 2.0, factors=np.delete(factors, 2))
    expected = np.insert(np.array([intercept, *coef], dtype=float), 3, 0)
    model = sf.Ridge(2.0, penalty_factor=factors).fit(X, y)
    close([model.intercept_, *model.coef_], expected)
    path = model.path(X, y)
    close(np.hstack(path.at(2.0)), expected)
    assert 2 < path.df[0] < 2.01


@given(shape=SHAPES, seed=SEEDS, share=st.floats(0.05, 0.95))
def test_df_and_budget_forms(shape, seed, share):
    X, y = regression(*shape, seed)
    A, rank = X - X.mean(axis=0), min(shape[0] - 1, shape[1])
    model = sf.Ridge(df=share * rank).fit(X, y)
    assert np.trace(A @ np.linalg.solve(A.T @ A + model.alpha_ * np.eye(shape[1]), A.T)) == pytest.approx(share * rank)
    budget = model.coef_ @ model.coef_
    assert sf.Ridge(budget=budget).fit(X, y).alpha_ == pytest.approx(model.alpha_, rel=1e-6)
    close(sf.Ridge().path(X, y).at(budget=budget)[1], model.coef_, 1e-7)


def test_the_ends_of_df_and_budget():
    X, y = regression()
    least = sf.LinearRegression().fit(X, y).coef_
    close(sf.Ridge(df=8).fit(X, y).coef_, least)
    close(sf.Ridge(budget=1e9).fit(X, y).coef_, least)
    assert not sf.Ridge(df=0).fit(X, y).coef_.any() and not sf.Ridge(budget=0).fit(X, y).coef_.any()
    for model, message in [
        (sf.Ridge(df=8.5), "df must be from 0 to 8"),
        (sf.PCR(9), "n_components must be from 0 to 8"),
        (sf.Ridge(-1), "alpha must be a finite number >= 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)


@pytest.mark.parametrize("p", [8, 300])
def test_many_targets(p):
    X, y = regression(140, p)
    Y, alphas = np.column_stack([y, X[:, 1] - y]), [0.1, 30.0]
    expected = [by_svd(X, target, alpha)[0] for target, alpha in zip(Y.T, alphas, strict=True)]
    close(sf.Ridge(alphas).fit(X, Y).coef_, expected)
    path = sf.Ridge().path(X, Y, alphas=alphas)
    close(path.coefs[[1, 0], [0, 1]], expected)
    assert path.predict(X).shape == (140, 2, 2)


def test_positive():
    X, y = regression()
    stacked = np.vstack([X - X.mean(axis=0), np.sqrt(5) * np.eye(8)])
    close(sf.Ridge(5, positive=True).fit(X, y).coef_, nnls(stacked, np.append(y - y.mean(), np.zeros(8)))[0])


def test_the_hitters_coefficients():
    data, printed = public("hitters"), PUBLISHED["hitters"]
    alpha = sf.from_glmnet(printed["glmnet_lambda"], 0, data["y"])["alpha"] * len(data["y"])
    model = sf.Ridge(alpha, standardize=True).fit(data["X"], data["y"])
    np.testing.assert_allclose([model.intercept_, *model.coef_], printed["coef"], rtol=1e-5)


def test_the_ridge_column_of_the_prostate_table(prostate):
    Z, y, Z_test, y_test = prostate
    model, printed = (
        sf.Ridge(df=5, fit_intercept=False).fit(Z, y - y.mean()),
        PUBLISHED["prostate"]["table_3_3"]["ridge"],
    )
    assert np.round([y.mean(), *model.coef_], 3).tolist() == printed["coef"]
    assert round(np.mean((y_test - y.mean() - model.predict(Z_test)) ** 2), 3) == printed["test_error"]


@given(shape=SHAPES, alpha=ALPHAS, seed=SEEDS, standardize=st.booleans())
def test_the_spectrum_follows_its_definitions(shape, alpha, seed, standardize):
    (X, _), (n, p) = regression(*shape, seed), shape
    spectrum, A, truth = sf.RidgeSpectrum(X, standardize=standardize), X - X.mean(axis=0), np.linspace(-1, 1, p)
    estimator = np.linalg.solve(A.T @ A + alpha * np.diag(X.var(axis=0) ** standardize), A.T)
    assert spectrum.df(alpha) == pytest.approx(np.trace(A @ estimator))
    assert spectrum.df(0) == min(n - 1, p) and spectrum.df(1e30) < 1e-20
    assert spectrum.df(spectrum.alpha_for_df(2.5)) == pytest.approx(2.5)
    close(spectrum.bias(alpha, truth) + truth, estimator @ A @ truth, 1e-7)
    close(spectrum.covariance(alpha, 2.0), 2 * estimator @ estimator.T, 1e-7)
    saved = spectrum.covariance(0, 1.0) - spectrum.covariance(alpha, 1.0)
    assert np.linalg.eigvalsh(saved).min() > -1e-12 * np.abs(spectrum.covariance(0, 1.0)).max()


def test_bias_and_covariance_match_a_simulation():
    (X, _), truth, runs = regression(25, 4), np.array([1.0, -2, 0.5, 0]), 20_000
    Y = (X @ truth)[:, None] + 1.5 * np.random.default_rng(0).normal(size=(25, runs))
    estimates, spectrum = sf.Ridge(20).fit(X, Y).coef_, sf.RidgeSpectrum(X)
    covariance = spectrum.covariance(20, 1.5**2)
    assert (
        np.abs(estimates.mean(axis=0) - truth - spectrum.bias(20, truth)) < 4 * np.sqrt(covariance.diagonal() / runs)
    ).all()
    close(np.cov(estimates.T), covariance, 0.04)
