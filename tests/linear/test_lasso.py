import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import shrinkfast as sf
from tests.oracles import Truth
from tests.samples import SEEDS, STORAGES, close, one_hot, regression, weights

EXACT = 1e-12


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "p"), [(80, 10), (40, 1500)])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_every_point_of_a_path_is_optimal_to_rounding(storage, n, p, l1_ratio):
    (X, y), w = regression(n, p, density=0.5), weights(n)
    model = sf.ElasticNet(l1_ratio=l1_ratio, standardize=True)
    path, truth = model.path(STORAGES[storage](X), y, alphas=50, sample_weight=w), Truth(X, y, w, standardize=True)
    assert path.alphas[0] == pytest.approx(truth.alpha_max() / l1_ratio) and not path.coefs[0].any()
    assert path.alphas[-1] == pytest.approx(1e-3 * path.alphas[0])
    for alpha, intercept, coef, r2 in zip(path.alphas, path.intercepts, path.coefs, path.r2, strict=True):
        assert truth.violation(coef, alpha, l1_ratio) < EXACT and truth.intercept_error(intercept, coef) < EXACT
        assert r2 == pytest.approx(1 - truth.loss(coef) / truth.loss(0 * coef), abs=1e-10)
    assert path.dual_gaps.max() < EXACT * y.var()


@given(seed=SEEDS, shared=st.sampled_from([0, 0.5, 3]), count=st.sampled_from([9, 40]))
def test_columns_that_are_never_watched_are_still_checked(seed, shared, count):
    X, y = regression(25, 3000, seed, shared=shared, noise=3)
    path = sf.Lasso().path(X, y, alphas=count, eps=1e-2)
    gradients = (X - X.mean(axis=0)).T @ (y[:, None] - path.predict(X)) / len(y)
    assert (np.abs(gradients).max(axis=0) <= path.alphas * (1 + 1e-9)).all()


@given(seed=SEEDS, l1_ratio=st.sampled_from([0, 0.3, 1]), p=st.sampled_from([6, 90]), intercept=st.booleans())
def test_factors_and_bounds(seed, l1_ratio, p, intercept):
    (X, y), rng = regression(40, p, seed), np.random.default_rng(seed)
    factors = rng.choice([0, 0.5, 1, 1, 1, 1, 1, 2, np.inf], p)
    lower, upper = rng.choice([-np.inf, -0.3, 0], p), rng.choice([np.inf, 0.3, 0], p)
    model = sf.ElasticNet(
        0.05, l1_ratio=l1_ratio, penalty_factor=factors, bounds=(lower, upper), fit_intercept=intercept
    )
    coef = model.fit(X, y).coef_
    assert Truth(X, y, fit_intercept=intercept).violation(coef, 0.05, l1_ratio, factors, lower, upper) < EXACT


def test_steps_taken_between_distant_alphas_are_not_returned():
    X, y = regression(30, 400)
    path = sf.Lasso().path(X, y, alphas=[0.5, 1e-5, 1e-5, 0])
    assert path.alphas.tolist() == [0.5, 1e-5, 1e-5, 0]
    assert max(Truth(X, y).violation(*point) for point in zip(path.coefs, path.alphas, strict=True)) < EXACT


def test_the_grid_starts_where_the_first_penalized_column_enters():
    X, y = regression()
    coefs = sf.Lasso(penalty_factor=[0, 0, 1, 1, 1, 1, 1, 1]).path(X, y, alphas=2, eps=0.999).coefs
    close(coefs[0, :2], np.linalg.lstsq(X[:, :2] - X[:, :2].mean(axis=0), y, rcond=None)[0])
    assert np.count_nonzero(coefs, axis=1).tolist() == [2, 3]


def duality_gap(X, y, coef, alpha, l1_ratio):
    """Of the elastic net as a lasso on stacked rows."""
    residual = y - X @ coef
    residual -= residual.mean()
    l1, l2, n = alpha * l1_ratio, alpha * (1 - l1_ratio), len(y)
    shrink = min(1, l1 / np.abs(X.T @ residual / n - l2 * coef).max())
    squares = residual @ residual / n + l2 * coef @ coef
    return (1 + shrink**2) * squares / 2 + l1 * np.abs(coef).sum() - shrink * residual @ y / n


@pytest.mark.slow
def test_a_support_too_large_to_factor_still_meets_tol():
    rng = np.random.default_rng(0)
    X = sp.random(4000, 2500, density=0.003, format="csr", random_state=0)
    y = X @ rng.normal(size=2500) + rng.normal(size=4000)
    path = sf.Lasso().path(X, y, alphas=30, eps=0.02)
    assert path.df[-1] > 1800 and path.dual_gaps.max() <= 1e-6 * y.var()
    assert (
        max(duality_gap(X, y, coef, alpha, 1) for alpha, coef in zip(path.alphas, path.coefs, strict=True))
        <= 1e-6 * y.var()
    )


@pytest.mark.parametrize("l1_ratio", [0, 0.002])
def test_a_nearly_pure_ridge_term_on_wide_data(l1_ratio):
    X, y = regression(30, 2500)
    model = sf.ElasticNet(2.0, l1_ratio=l1_ratio, tol=1e-12).fit(X, y)
    assert np.count_nonzero(model.coef_) > 1000
    assert Truth(X, y).violation(model.coef_, 2.0, l1_ratio) < 1e-6


@pytest.mark.parametrize("name", ["gasoline", "ames"])
def test_spectra_and_dependent_dummies_converge_at_defaults(dataset, name):
    X, y = dataset(name)
    for standardize in (False, True):
        path, truth = sf.Lasso(standardize=standardize).path(X, y), Truth(X, y, standardize=standardize)
        assert max(truth.violation(path.coefs[k], path.alphas[k]) for k in range(0, 100, 11)) < 1e-11
        assert sf.LassoCV(standardize=standardize).fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize("store", [np.asarray, sp.csc_array])
def test_raw_powers_of_a_year_are_solved_on_the_rows(store):
    year = np.random.default_rng(0).integers(1990, 2025, 80).astype(float)
    X, y = year[:, None] ** [1, 2, 3], np.sin((year - 1990) / 5)
    best = np.polynomial.Polynomial.fit(year, y, 3)(year)
    close(sf.Lasso(0).fit(store(X), y).predict(X), best, 1e-7)


def test_a_near_copy_does_not_spoil_an_exactly_dependent_design():
    rng = np.random.default_rng(0)
    X, y = np.hstack([np.eye(4)[rng.integers(4, size=12)] for _ in range(8)]), rng.normal(size=12)
    X[:, 1] = X[:, 0] + 1e-6 * rng.normal(size=12)
    close(sf.Lasso(0).fit(X, y).predict(X), y, 1e-8)


def test_trivial_problems_just_fit():
    X, y = regression()
    assert sf.Lasso().fit(X, np.full(60, 0.1)).predict(X) == pytest.approx(0.1)
    assert not sf.Lasso(0).fit(np.full((60, 2), 0.3), y).coef_.any()
    assert sf.Lasso().fit(X[:1], y[:1]).intercept_ == y[0]
    assert sf.Lasso(0).fit(X[:, :1], y).coef_[0] == pytest.approx(np.polyfit(X[:, 0], y, 1)[0])
    close(sf.Lasso(0, positive=True, fit_intercept=False).fit(X, y).coef_, nnls(X, y)[0])


def test_identical_columns_share_the_elastic_nets_weight():
    X, y = regression()
    coef = sf.ElasticNet(0.002, l1_ratio=0.999).fit(np.column_stack([X, X[:, 0]]), y).coef_
    assert coef[0] == pytest.approx(coef[-1], rel=1e-7)


def test_a_missed_tolerance_warns_with_the_gap():
    X, y = regression(40, 300, shared=2)
    with pytest.warns(sf.ConvergenceWarning, match="duality gap is .* Raise max_iter") as seen:
        model = sf.Lasso(1e-3, max_iter=1).fit(X, y)
    assert seen[0].filename == __file__ and f"{model.dual_gap_:.3g}" in str(seen[0].message)
    best, truth = sf.Lasso(1e-3).fit(X, y).coef_, Truth(X, y)
    excess = truth.loss(model.coef_) - truth.loss(best) + 1e-3 * (np.abs(model.coef_).sum() - np.abs(best).sum())
    assert 0 < excess <= model.dual_gap_


def test_a_warm_start_saves_sweeps_and_changes_nothing():
    X, y = regression(50, 400)
    model = sf.Lasso(0.02, warm_start=True).fit(X, y)
    cold, sweeps = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ < sweeps
    close(model.coef_, cold)
    close(model.set_params(positive=True).fit(X, y).coef_, sf.Lasso(0.02, positive=True).fit(X, y).coef_)
    close(model.fit(X[:, :9], y).coef_, sf.Lasso(0.02, positive=True).fit(X[:, :9], y).coef_)


@pytest.mark.parametrize("p", [8, 200])
def test_targets_are_independent(p):
    X, y = regression(50, p)
    Y = np.column_stack([y, X[:, 3] - y, np.ones(50)])
    model = sf.Lasso(0.05).fit(X, Y)
    close(model.coef_, [sf.Lasso(0.05).fit(X, target).coef_ for target in Y.T])
    assert model.predict(X).shape == Y.shape and model.sparse_coef_.shape == (3, p)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("p", [8, 100])
def test_a_budget_is_spent_exactly(l1_ratio, p):
    (X, y), factors = regression(40, p), weights(p)
    model = sf.ElasticNet(l1_ratio=l1_ratio, budget=0.8, penalty_factor=factors).fit(X, y)
    assert factors @ (l1_ratio * np.abs(model.coef_) + (1 - l1_ratio) * model.coef_**2 / 2) == pytest.approx(
        0.8, rel=1e-12
    )
    assert Truth(X, y).violation(model.coef_, model.alpha_, l1_ratio, factors) < EXACT


def test_the_ends_of_the_budget():
    X, y = regression()
    least = sf.LinearRegression().fit(X, y).coef_
    for budget in np.abs(least).sum() * np.array([1, 1.01, 100]):
        close(sf.Lasso(budget=budget).fit(X, y).coef_, least)
    assert sf.Lasso(budget=1e6).fit(X, y).alpha_ == 0 and not sf.Lasso(budget=0).fit(X, y).coef_.any()


def test_the_path_functions_fit_no_intercept():
    X, y = regression()
    alphas, coefs, gaps, sweeps = sf.enet_path(X, y, alphas=[0.1, 1, 0.01], return_n_iter=True, coef_init=np.ones(8))
    assert alphas.tolist() == [1, 0.1, 0.01] and gaps.shape == (3,) and len(sweeps) == 3
    assert Truth(X, y, fit_intercept=False).violation(coefs[:, 2], 0.01, 0.5) < EXACT
    assert sf.lasso_path(X, y)[1].shape == (8, 100) and sf.lasso_path(X, y, positive=True)[1].min() == 0


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("dominant", ["column", "mean"])
@pytest.mark.parametrize("size", [1e3, 1e6])
def test_a_dominant_effect_does_not_stop_a_large_fit_early(l1_ratio, dominant, size):
    rng = np.random.default_rng(0)
    X, y = one_hot(15_000, [1500])
    extra = rng.normal(size=len(y)) if dominant == "column" else np.ones(len(y))
    X, y = sp.hstack([X, size * extra[:, None]]).tocsr(), y + size * extra
    model = sf.ElasticNet(2e-5, l1_ratio=l1_ratio, fit_intercept=dominant == "column").fit(X, y)
    residuals = y - model.predict(X)
    pulls = np.abs(X.T @ residuals)[model.coef_ == 0] / (len(y) * 2e-5 * l1_ratio)
    assert np.count_nonzero(model.coef_) > 1400 and pulls.max() < 1.01
    assert model.dual_gap_ <= 1.1e-6 * np.mean(residuals**2)


@pytest.mark.parametrize("model", [sf.Bridge(0.01, q=1.5), sf.Bridge(0.001, q=0.5), sf.MCPRegression(0.01)], ids=repr)
def test_a_dominant_effect_leaves_the_other_coefficients_alone(model):
    X, y = regression(60, 30)
    model = model._with(penalty_factor=np.arange(30) > 0)
    close(model.fit(X, y + 1e6 * X[:, 0]).coef_[1:], model.fit(X, y).coef_[1:], 1e-5)
