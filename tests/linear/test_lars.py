import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shrinkfast as sf
from tests.oracles import Truth
from tests.samples import PUBLISHED, SEEDS, STORAGES, close, public, regression, weights

DIABETES = public("diabetes")


@pytest.mark.parametrize("name", PUBLISHED["r_lars"])
def test_the_diabetes_paths(name):
    (method, size), expected = name.split("_"), PUBLISHED["r_lars"][name]
    X = DIABETES["X_lars"] if size == "10" else public("diabetes64")["X"]
    path = sf.Lars(method=method).path(X, DIABETES["y"])
    assert [sign * (column + 1) for column, sign in path.actions] == expected["actions"]
    close(path.alphas * 442, [*expected["lambda"], 0], 1e-9)


def test_the_figures_printed_in_the_lars_paper():
    X, y = DIABETES["X_lars"], DIABETES["y"]
    lar, lasso = sf.Lars().path(X, y), sf.LassoLars().path(X, y)
    assert [column + 1 for column, _ in lar.actions] == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1] and len(lar) == 11
    assert len(lasso) == 13 and lasso.actions[-2:] == [(6, -1), (6, 1)]
    assert round(np.abs(lasso.coefs[-1]).sum(), 2) == 3460.00
    assert np.flatnonzero(lasso.at(budget=1000)[1]).tolist() == [2, 3, 6, 8]
    assert np.argmin(sf.LassoLarsIC("cp").fit(X, y).criterion_) == 7


def test_the_lasso_column_of_the_prostate_table(prostate):
    Z, y, Z_test, y_test = prostate
    intercept, coef = sf.LassoLars(standardize=True).path(Z, y).at(fraction=0.3748)
    printed = PUBLISHED["prostate"]["table_3_3"]["lasso"]
    assert np.round([intercept, *coef], 3).tolist() == printed["coef"]
    assert round(np.mean((y_test - intercept - Z_test @ coef) ** 2), 3) == printed["test_error"]


def designs(rng):
    base = rng.normal(size=(30, 6)) + rng.normal(size=(30, 1))
    yield "binary", (rng.random((16, 24)) < 0.3) * 1.0
    yield "copies", np.column_stack([base, base[:, :3], -base[:, 3], np.zeros(30)])
    yield "one-hot", np.hstack([np.eye(k)[rng.integers(k, size=24)] for k in (2, 3, 5)])
    yield "wide", rng.normal(size=(15, 700)) + rng.normal(size=(15, 1))
    yield "badly scaled", base * 10.0 ** rng.integers(-5, 6, 6)


@pytest.mark.parametrize(
    ("method", "positive"), [("lar", 0), ("lasso", 0), ("lasso", 1), ("stagewise", 0), ("stagewise", 1)]
)
@pytest.mark.parametrize("seed", range(8))
def test_optimality_at_and_between_all_knots(method, positive, seed):
    rng = np.random.default_rng(seed)
    for name, X in designs(rng):
        y = rng.integers(0, 4, len(X)) * 1.0
        alphas, active, coefs = sf.lars_path(X, y, method=method, positive=bool(positive))
        assert alphas[-1] == 0 and (np.diff(alphas) < 0).all(), name
        assert sorted(active) == np.flatnonzero(coefs[:, -1]).tolist(), name
        assert Truth(X, y, fit_intercept=False).knot_violation(alphas, coefs.T, method, positive) < 1e-10, name


def test_tied_columns_enter_together():
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))
    path = sf.LassoLars().path(X, X @ [2, 2, -1, 1])
    close(path.alphas, [2, 1, 0])
    close(path.at(alpha=0.1)[1], [1.9, 1.9, -0.9, 0.9])


@given(seed=SEEDS, p=st.sampled_from([5, 30, 300]), storage=st.sampled_from(list(STORAGES)), standardize=st.booleans())
def test_lars_and_coordinate_descent_agree(seed, p, storage, standardize):
    (X, y), w = regression(30, p, seed, density=0.5), weights(30, seed)
    exact = sf.LassoLars(standardize=standardize).path(STORAGES[storage](X), y, sample_weight=w)
    grid = sf.Lasso(standardize=standardize).path(X, y, alphas=8, sample_weight=w)
    for alpha, fitted in zip(grid.alphas, grid.predict(X).T, strict=True):
        intercept, coef = exact.at(alpha=alpha)
        close(intercept + X @ coef, fitted, 1e-9)
    close(sf.LassoLars(grid.alphas[4], standardize=standardize).fit(X, y, w).predict(X), grid.predict(X)[:, 4], 1e-9)
    close(sf.LassoLars(standardize=standardize).path(X, y, alphas=grid.alphas, sample_weight=w).r2, grid.r2, 1e-9)


@pytest.mark.parametrize("method", ["lar", "lasso", "stagewise"])
def test_a_budget_is_met_anywhere_on_the_path(method):
    path = sf.Lars(method=method).path(public("diabetes64")["X"], DIABETES["y"])
    full = np.abs(path.coefs[-1]).sum()
    for fraction in np.linspace(0, 1, 41):
        assert np.abs(path.at(fraction=fraction)[1]).sum() == pytest.approx(fraction * full, rel=1e-11)
    close(path.at(budget=10 * full)[1], path.coefs[-1])


@pytest.mark.parametrize("p", [9, 200])
def test_stepwise_adds_the_column_that_lowers_the_error_most(p):
    X, y = regression(25, p, shared=1.5)
    path, chosen = sf.Lars(method="stepwise", n_nonzero_coefs=9).path(X, y), []

    def error(columns):
        A = np.column_stack([np.ones(25), X[:, columns]])
        return np.mean((y - A @ np.linalg.lstsq(A, y, rcond=None)[0]) ** 2)

    for r2 in path.r2[1:]:
        chosen.append(min((j for j in range(p) if j not in chosen), key=lambda j: error([*chosen, j])))
        assert r2 == pytest.approx(1 - error(chosen) / y.var())
    assert path.actions == [(j, 1) for j in chosen] and len(chosen) == 9


def test_steps_are_capped_only_on_request():
    X = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 560)))[0] * np.sqrt(600)
    coef = np.linspace(1, 2, 560)
    close(sf.LassoLars(0.01, fit_intercept=False).fit(X, X @ coef).coef_, coef - 0.01)
    assert np.count_nonzero(sf.Lars(n_nonzero_coefs=7).fit(X, X @ coef).coef_) == 7
    with pytest.warns(sf.ConvergenceWarning, match="max_iter=3 stopped the path"):
        model = sf.LassoLars(0.01, max_iter=3).fit(X, X @ coef)
    assert model.coef_path_.shape == (560, 4) and model.n_iter_ == 3
    with pytest.raises(ValueError, match="where this path was stopped"):
        sf.LassoLars(max_iter=3).path(X, X @ coef).at(alpha=0.01)


def test_information_criteria_take_a_given_noise_variance():
    X, y = regression(20, 40)
    model = sf.LassoLarsIC("bic", noise_variance=0.25).fit(X, y)
    squares = ((y[:, None] - model.path_.predict(X)) ** 2).sum(axis=0)
    close(model.criterion_, 20 * np.log(2 * np.pi * 0.25) + squares / 0.25 + np.log(20) * model.path_.df)


@pytest.mark.parametrize("model", [sf.LassoLars(max_iter=2), sf.Lars(n_nonzero_coefs=2)], ids=repr)
def test_a_capped_path_does_not_pass_for_a_smaller_alpha(model):
    with pytest.raises(ValueError, match="where this path was stopped"):
        model.path(*regression(), alphas=[1e-3])


def test_wide_data_that_is_already_centred_does_not_pass_for_noiseless():
    X, y = regression(60, 61)
    assert 0.1 < sf.LassoLarsIC(fit_intercept=False).fit(X - X.mean(axis=0), y - y.mean()).noise_variance_ < 0.6
