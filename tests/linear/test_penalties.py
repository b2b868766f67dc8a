import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls

import shrinkfast as sf
from tests import oracles
from tests.oracles import Truth
from tests.samples import SEEDS, close, orthonormal, regression, weights


def check_one_coordinate(model, penalty, spread):
    """With one column of that spread, the fit must beat every point of a fine grid."""
    x, targets = np.array([[-spread], [spread]]), np.linspace(-4, 4, 57)
    for z, coef in zip(targets, model.fit(x, x * targets).coef_[:, 0], strict=True):
        grid = np.append(np.linspace(-4, 4, 8001), coef)
        objective = spread**2 * (grid - z) ** 2 / 2 + penalty(np.abs(grid))
        assert objective[-1] <= objective.min() + 1e-12


@pytest.mark.parametrize("q", [0, 0.05, 0.3, 0.5, 0.8, 0.99, 1, 1.01, 1.5, 2, 2.5, 3, 4])
@pytest.mark.parametrize(("alpha", "spread"), [(0.05, 1.0), (1.0, 1.0), (0.7, 0.4), (3.0, 2.5)])
def test_the_bridge_finds_the_global_minimum_in_one_coordinate(q, alpha, spread):
    check_one_coordinate(sf.Bridge(alpha, q), oracles.bridge(alpha, q), spread)


@pytest.mark.parametrize("spread", [0.2, 0.5, 0.6, 1.0, 3.0])
def test_so_do_mcp_and_scad_even_where_one_coordinate_is_not_convex(spread):
    check_one_coordinate(sf.MCPRegression(0.3), oracles.mcp(0.3, 3), spread)
    check_one_coordinate(sf.SCADRegression(0.3), oracles.scad(0.3, 3.7), spread)


def test_orthonormal_columns_give_the_closed_forms():
    X, y, z = orthonormal()
    close(sf.Bridge(0.8, 1).fit(X, y).coef_, sf.soft_threshold(z, 0.8))
    close(sf.Bridge(0.8, 2).fit(X, y).coef_, z / 2.6)
    close(sf.Bridge(0.8, 0).fit(X, y).coef_, sf.hard_threshold(z, np.sqrt(1.6)))
    close(sf.NonNegativeGarrote(0.8).fit(X, y).factors_, (1 - 0.8 / z**2).clip(0))
    close(sf.AdaptiveLasso(0.8, 2).fit(X, y).coef_, sf.soft_threshold(z, 0.8 / z**2))
    close(
        sf.RelaxedLasso(0.8, 0.25).fit(X, y).coef_, 0.25 * sf.soft_threshold(z, 0.8) + 0.75 * sf.hard_threshold(z, 0.8)
    )


def test_the_bridge_includes_the_lasso_and_ridge():
    X, y = regression()
    close(sf.Bridge(0.1, 1, standardize=True).fit(X, y).coef_, sf.Lasso(0.1, standardize=True).fit(X, y).coef_)
    close(sf.Bridge(0.1, 2, standardize=True).fit(X, y).coef_, sf.Ridge(0.2 * 60, standardize=True).fit(X, y).coef_)


@pytest.mark.parametrize("q", [1.05, 1.5, 3])
@pytest.mark.parametrize(("n", "p"), [(50, 8), (20, 60), (20, 1200)])
def test_a_convex_bridge_has_no_zeros_and_a_true_gap(q, n, p):
    X, y = regression(n, p, shared=1.5)
    model, truth = sf.Bridge(0.3, q).fit(X, y), Truth(X, y)
    gradient = truth.gradient(model.coef_).astype(float)
    conjugate = (q - 1) * 0.3 * (np.abs(gradient) / (0.3 * q)) ** (q / (q - 1))
    gap = np.sum(0.3 * np.abs(model.coef_) ** q + conjugate - gradient * model.coef_)
    assert model.coef_.all() and model.dual_gap_ <= 1e-6 * y.var()
    assert model.dual_gap_ == pytest.approx(gap, abs=1e-11)


NONCONVEX = [
    (sf.MCPRegression, lambda alpha: oracles.mcp(alpha, 3)),
    (sf.SCADRegression, lambda alpha: oracles.scad(alpha, 3.7)),
    (sf.Bridge, lambda alpha: oracles.bridge(alpha, 0.5)),
]


@pytest.mark.parametrize(("model", "penalty"), NONCONVEX)
@pytest.mark.parametrize(("n", "p", "store"), [(60, 12, np.asarray), (30, 300, np.asarray), (30, 300, sp.csr_array)])
def test_no_single_coordinate_improves_a_nonconvex_fit(model, penalty, n, p, store):
    (X, y), w = regression(n, p, density=0.7), weights(n)
    path = model(standardize=True).path(store(X), y, alphas=20, eps=0.01, sample_weight=w)
    truth = Truth(X, y, w, standardize=True)
    assert not path.coefs[0].any() and path.coefs[1].any() and path.dual_gaps.max() <= 1e-6
    assert max(truth.coordinate_gain(path.coefs[k], penalty(path.alphas[k])) for k in range(0, 20, 3)) < 1e-12


@pytest.mark.slow
def test_a_nonconvex_support_too_large_to_factor():
    rng = np.random.default_rng(0)
    X = sp.random(6000, 1600, density=0.003, format="csc", random_state=0)
    y = X @ rng.normal(size=1600) + 0.1 * rng.normal(size=6000)
    model = sf.MCPRegression(0.003, standardize=True).fit(X, y)
    assert np.count_nonzero(model.coef_) > 1200 and model.stationarity_ <= 1e-6
    assert Truth(X, y, standardize=True).coordinate_gain(model.coef_, oracles.mcp(0.003, 3)) < 1e-11


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_stationarity_does_not_depend_on_units(unit):
    X, y = regression(40, 60)
    base, scaled = sf.Bridge(0.05).fit(X, y), sf.Bridge(0.05 * unit**1.5).fit(X, y * unit)
    close(scaled.coef_ / unit, base.coef_, 1e-7)
    assert max(scaled.stationarity_, base.stationarity_) < 1e-7


@given(seed=SEEDS, alpha=st.sampled_from([0.003, 0.1, 1.0]))
def test_the_garrote_is_a_nonnegative_quadratic_program(seed, alpha):
    X, y = regression(40, 7, seed)
    A, b = X - X.mean(axis=0), y - y.mean()
    initial = np.linalg.lstsq(A, b, rcond=None)[0]
    R = np.linalg.cholesky((A * initial).T @ (A * initial) / 40).T
    factors = nnls(R, np.linalg.solve(R.T, (A * initial).T @ b / 40 - alpha))[0]
    model = sf.NonNegativeGarrote(alpha).fit(X, y)
    close(model.factors_, factors, 1e-7)
    close(model.coef_, factors * initial, 1e-7)


def test_the_garrotes_budget():
    X, y = regression(40, 7)
    model = sf.NonNegativeGarrote(budget=2.5).fit(X, y)
    Z, b = (X - X.mean(axis=0)) * model.initial_, y - y.mean()
    within = {"type": "ineq", "fun": lambda c: 2.5 - c.sum()}
    best = minimize(
        lambda c: np.mean((b - Z @ c) ** 2), np.zeros(7), bounds=[(0, None)] * 7, constraints=within, tol=1e-14
    )
    close(model.factors_, best.x, 1e-5)
    assert model.factors_.sum() == pytest.approx(2.5, rel=1e-12)


def test_initial_estimates():
    (X, y), (wide, target) = regression(), regression(20, 50)
    for initial, data, source in [
        ("auto", (X, y), sf.LinearRegression()),
        ("auto", (wide, target), sf.RidgeCV()),
        ("auto", (np.column_stack([X, X[:, 0]]), y), sf.RidgeCV()),
        ("ols", (wide, target), sf.LinearRegression()),
        ("ridge", (X, y), sf.RidgeCV()),
        ("lasso", (X, y), sf.LassoCV()),
    ]:
        close(sf.AdaptiveLasso(0.1, initial=initial).fit(*data).initial_, source.fit(*data).coef_)
    given = np.array([1.0, -2, 0, 1, 1, 1, 1, 1])
    factors = np.divide(1, np.abs(given), out=np.full(8, np.inf), where=given != 0)
    close(sf.AdaptiveLasso(0.1, initial=given).fit(X, y).coef_, sf.Lasso(0.1, penalty_factor=factors).fit(X, y).coef_)


@pytest.mark.parametrize("p", [8, 200])
def test_the_relaxed_lasso_blends_in_a_refit(p):
    (X, y), w = regression(40, p), weights(40)
    lasso, relaxed = (
        model.path(X, y, alphas=8, eps=0.02, sample_weight=w) for model in (sf.Lasso(), sf.RelaxedLasso(gamma=0.3))
    )
    for coef, blend in zip(lasso.coefs[1:], relaxed.coefs[1:], strict=True):
        refit = np.zeros(p)
        refit[coef != 0] = sf.LinearRegression().fit(X[:, coef != 0], y, w).coef_
        close(blend, 0.3 * coef + 0.7 * refit)


def test_thresholds():
    z = [-3, -1, 0.5, 1, 2, np.nan]
    np.testing.assert_array_equal(sf.soft_threshold(z, 1), [-2, 0, 0, 0, 1, np.nan])
    np.testing.assert_array_equal(sf.hard_threshold(z, 1), [-3, 0, 0, 0, 2, np.nan])
    with pytest.raises(ValueError, match="t must be >= 0"):
        sf.soft_threshold(z, -1)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_textbook_form(share):
    X, y = regression()
    model = sf.ElasticNet(**sf.from_textbook(9.0, 60, share)).fit(X, y)
    pull = 2 * X.T @ (y - model.predict(X)) - 2 * 9 * share * model.coef_
    used = model.coef_ != 0
    assert pull[used] == pytest.approx(9 * (1 - share) * np.sign(model.coef_[used]), abs=1e-9)
    assert (np.abs(pull[~used]) <= 9 * (1 - share)).all()
