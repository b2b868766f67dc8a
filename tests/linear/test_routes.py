"""Each route gives the answer of plain dense algebra, on the data that it is for and on data that defeats it."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

import shrinkfast as sf
from shrinkfast._base.threads import make_team
from shrinkfast._data import routes
from shrinkfast._selection.leave_one_out import LeaveOneOut
from shrinkfast._spectral import ridge_residuals, spectrum
from shrinkfast._spectral.factor import Factor
from tests.oracles import Truth
from tests.samples import SEEDS, close, ends_early, one_hot, regression, weights


@pytest.fixture
def iterating(monkeypatch):
    """Small data takes the routes of large."""
    monkeypatch.setattr(routes, "_budget", lambda problem, direct, usual: 10**5 * problem.is_sparse)
    monkeypatch.setattr(routes, "defers_errors", lambda problem: True)
    monkeypatch.setattr(routes, "factors_if_delicate", lambda problem: False)
    monkeypatch.setattr(routes, "leading_budget", lambda problem, count: (1 if problem.is_sparse else 4, 10**5))


def centred(X, y, w=None, intercept=True):
    X, w = X.toarray() if sp.issparse(X) else X, np.ones(len(y)) if w is None else w
    return (np.sqrt(w) * (part - intercept * np.average(part, 0, w)).T for part in (X, y))


def by_qr(X, y, alpha, w=None, factors=1.0, intercept=True):
    """Ridge as least squares on added rows, with columns of unit length."""
    A, b = centred(X, y, w, intercept)
    stacked = np.vstack([A.T, np.diag(np.sqrt(alpha * factors * np.ones(len(A))))])
    norms = np.linalg.norm(stacked, axis=0)
    return np.linalg.lstsq(stacked / norms, np.append(b, np.zeros(len(A))), rcond=1e-14)[0] / norms


def close_fit(X, actual, expected, tolerance=1e-8):
    """Agreement of each column's part in the fit, whatever its units."""
    spreads = (X.toarray() if sp.issparse(X) else X).std(axis=0)
    close(actual * spreads, expected * spreads, tolerance)


def round_trip(stored):
    file = io.BytesIO()
    sf.save(stored, file)
    return sf.load(io.BytesIO(file.getvalue()))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@settings(max_examples=25)
@given(
    seed=SEEDS,
    levels=st.sampled_from([[40, 25, 3], [150, 150], [200, 2, 5, 9], [200] * 3]),
    skew=st.sampled_from([0, 1, 2]),
    weighted=st.booleans(),
    intercept=st.booleans(),
    standardize=st.booleans(),
    form=st.sampled_from(["csr", "csc"]),
)
@pytest.mark.slow
def test_iterated_least_squares_has_the_smallest_norm(
    iterating, seed, levels, skew, weighted, intercept, standardize, form
):
    (X, y), w = one_hot(500, levels, seed, skew=skew), weights(500) * (np.arange(500) > 5) if weighted else None
    model = sf.LinearRegression(fit_intercept=intercept, standardize=standardize).fit(X.asformat(form), y, w)
    A, b = centred(X, y, w, intercept)
    scales = np.linalg.norm(next(centred(X, y, w)), axis=1) if standardize else np.ones(len(A))
    scales[scales < 1e-9] = 1
    assert "_errors_" in vars(model)
    close(model.coef_, np.linalg.pinv(A.T / scales, 1e-10) @ b / scales, 1e-8)


@pytest.mark.parametrize("kind", ["dummies", "sparse dummies", "mixed units", "smooth", "wide", "wide sparse"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.slow
def test_errors_that_are_computed_later_are_the_same(kind, intercept, monkeypatch, request):
    X, y = one_hot(700, [230, 70]) if "dummies" in kind else regression(700, 300)
    X = {
        "dummies": lambda: X.toarray(),
        "sparse dummies": lambda: X,
        "mixed units": lambda: X * 10 ** np.linspace(-6, 6, 300),
        "smooth": lambda: regression(700, 300, shared=0)[0].cumsum(axis=1).cumsum(axis=1),
        "wide": lambda: regression(700, 900)[0],
        "wide sparse": lambda: one_hot(700, [1000] * 3)[0],
    }[kind]()
    model, w = sf.LinearRegression(fit_intercept=intercept), weights(700)
    with monkeypatch.context() as patch:
        patch.setattr(routes, "defers_errors", lambda problem: False)
        expected = model._with().fit(X, y, w)
    request.getfixturevalue("iterating")
    model.fit(X, y, w)
    close_fit(X, model.coef_, expected.coef_, 1e-6 if kind == "smooth" else 1e-8)
    X *= 0  # the model has its own copy of what it needs
    for later in (round_trip(model), pickle.loads(pickle.dumps(model)), model):
        assert "_errors_" in vars(later) and later.rank_ == expected.rank_
        for name in ("stderr_", "intercept_stderr_", "noise_variance_", "singular_"):
            np.testing.assert_allclose(getattr(later, name), getattr(expected, name), rtol=1e-6)
    assert model.summary() and not hasattr(model.set_params(positive=True).fit(*regression()), "_errors_")


def test_a_near_copy_is_not_taken_for_a_dependent_column():
    X, y = regression(1500, 300)
    X[:, 7] = X[:, 3] + 1e-7 * y
    assert sf.LinearRegression().fit(X, y).score(X, y) == pytest.approx(1, abs=1e-9)


def with_time(X):
    return np.column_stack([1.7e9 + 3e7 * np.random.default_rng(1).random(len(X)), X[:, 1:]])


AWKWARD = {
    "Unix time": with_time,
    "two times": lambda X: np.column_stack([with_time(X), with_time(X)[:, 0] + 600 * X[:, 2]]),
    "a few scales": lambda X: X * np.append([1e13, 1e6, 1e3], np.ones(X.shape[1] - 3)),
    "mixed units": lambda X: X * 10 ** np.linspace(0, 8, X.shape[1]),
    "smooth": lambda X: X.cumsum(axis=1).cumsum(axis=1),
}


@ends_early
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("shape", [(400, 250), (220, 500)])
@pytest.mark.parametrize("free", [0, 3])
def test_ridge_on_awkward_columns(kind, shape, free):
    (X, y), w = regression(*shape), weights(shape[0])
    X = AWKWARD[kind](X)
    factors = (np.arange(X.shape[1]) % 100 != 50) * 1.0 if free else 1.0
    expected = by_qr(X, y, 3.0, w, factors)
    close_fit(X, sf.Ridge(3.0, penalty_factor=factors).fit(X, y, w).coef_, expected, 1e-7)
    search = sf.RidgeCV([3.0], penalty_factor=factors, store_predictions=True).fit(X, y, w)
    close_fit(X, search.coef_, expected, 1e-7)
    others = by_qr(X[1:], y[1:], 3.0, w[1:], factors)
    held_out = np.average(y[1:], 0, w[1:]) + (X[0] - np.average(X[1:], 0, w[1:])) @ others
    assert search.oof_predictions_[0, 0] == pytest.approx(held_out, rel=1e-6)


@pytest.mark.parametrize("shape", [(300, 120), (120, 300)])
@pytest.mark.parametrize("variant", ["plain", "standardized", "free", "Unix time", "two targets"])
@pytest.mark.slow
def test_iterated_ridge(iterating, shape, variant):
    (X, y), w = regression(*shape, density=0.1), weights(shape[0])
    X = with_time(X) if variant == "Unix time" else X
    y = np.column_stack([y, X[:, 9]]) if variant == "two targets" else y
    options = {"standardize": variant == "standardized", "penalty_factor": {0: 0} if variant == "free" else None}
    model, dense = sf.Ridge(0.5, **options).fit(sp.csc_array(X), y, w), sf.Ridge(0.5, **options).fit(X, y, w)
    assert model.solver_ == "iterative"
    close_fit(X, model.coef_, dense.coef_)
    path = model.path(sp.csr_array(X), y, alphas=20, sample_weight=w)
    exact = model.path(X, y, alphas=path.alphas, sample_weight=w)
    for name in ("df", "r2", "intercepts"):
        close(getattr(path, name), getattr(exact, name), 1e-5)
    close_fit(X, path.coefs, exact.coefs, 1e-6)
    search = sf.RidgeCV(cv=3, **options).fit(sp.csr_array(X), y, w)
    assert search.cv_curve_.mean.min() <= 1.01 * sf.RidgeCV(cv=3, **options).fit(X, y, w).cv_curve_.mean.min()
    close(search.mse_path_, sf.RidgeCV(search.alphas_, cv=3, **options).fit(X, y, w).mse_path_, 1e-5)


def test_an_iteration_that_outruns_its_budget_gives_way_to_a_direct_route(monkeypatch):
    X, y = regression(200, 150, density=0.3)
    monkeypatch.setattr(routes, "_budget", lambda problem, direct, usual: 5)
    model = sf.Ridge(1e-3).fit(sp.csr_array(X), y)
    assert model.solver_ == "cholesky"
    close(model.path(sp.csr_array(X), y, alphas=[1, 1e-3]).coefs[1], by_qr(X, y, 1e-3))


def test_the_default_search_of_large_sparse_data_takes_folds_and_finds_a_small_alpha():
    X, y = one_hot(60_000, [10_500, 20], noise=0.02)
    assert sf.RidgeCV().fit(X, y).score(X, y) > 0.9997
    with pytest.raises(ValueError, match="too large to decompose"):
        sf.RidgeCV(cv="loo").fit(X, y)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_positive_ridge_on_wide_data(store):
    (X, y), w = regression(120, 500, shared=0, density=0.5), weights(120)
    A, b = centred(X, y, w)
    path = sf.Ridge(positive=True).path(store(X), y, alphas=[300, 2], sample_weight=w)
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        close(coef, nnls(np.vstack([A.T, np.sqrt(alpha) * np.eye(500)]), np.append(b, np.zeros(500)))[0])
    close(path.r2[1], sf.Ridge(2, positive=True).fit(store(X), y, w).score(X, y, w))


@pytest.mark.parametrize("kind", ["plain", "Unix time", "equal values", "low rank"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_few_components_equal_those_of_the_whole_decomposition(kind, store, standardize, request):
    X, y = regression(240, 150, density=0.3)
    if kind == "equal values":  # a balanced factor, whose six contrasts are exactly as long as each other
        contrasts = np.eye(7)[np.arange(240) % 7][:238]
        X, y = np.hstack([*[100 * contrasts] * 9, X[:238] - contrasts @ np.linalg.pinv(contrasts) @ X[:238]]), y[:238]
    X = with_time(X) if kind == "Unix time" else X[:, :6] @ X[:6] if kind == "low rank" else X
    model = sf.PCR(6, standardize=standardize)
    expected = model._with().fit(X, y)
    request.getfixturevalue("iterating")
    close_fit(X, model.fit(store(X), y).coef_, expected.coef_, 1e-7)
    np.testing.assert_allclose(model.singular_values_, expected.singular_values_, rtol=1e-9)
    close(model.explained_variance_ratio_, expected.explained_variance_ratio_)
    if kind == "low rank":
        with pytest.raises(ValueError, match="from 0 to 6, the rank"):
            sf.PCR(7).fit(store(X), y)


@pytest.mark.parametrize("p", [12, 70])
@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("per_target", [False, True])
def test_many_targets_equal_one_at_a_time(p, cv, per_target, monkeypatch):
    monkeypatch.setattr(ridge_residuals, "_WORTH_COMPRESSING", 0)
    monkeypatch.setattr(ridge_residuals, "_EXPANDED_CELLS", 0)
    (X, _), w, rng = regression(40, p), weights(40), np.random.default_rng(1)
    Y = (X[:, :5] @ rng.normal(size=(5, 90)) + rng.normal(size=(40, 90))) * 10 ** rng.uniform(-3, 3, 90)
    search = sf.RidgeCV(cv=cv, alpha_per_target=per_target).fit(X, Y, w)
    monkeypatch.undo()
    singles = [sf.RidgeCV(search.alphas_, cv=cv).fit(X, y, w) for y in Y.T]
    if per_target:
        close(search.coef_, [single.coef_ for single in singles])
    curves = search.cv_curve_ if per_target else [search.cv_curve_]
    expected = np.array([single.cv_curve_.mean for single in singles])
    np.testing.assert_allclose(
        [curve.mean for curve in curves], expected if per_target else [expected.mean(axis=0)], 1e-7
    )
    close(round_trip(search).path_.coefs[:, 4], singles[4].path_.coefs)


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"alpha_per_target": True}], ids=str)
def test_a_search_over_many_targets_does_not_hold_every_alpha(options):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(300, 500)), rng.normal(size=(300, 500))
    assert peak_bytes(lambda: pickle.dumps(sf.RidgeCV(**options).fit(X, Y))) < 25 * (X.nbytes + Y.nbytes)


def test_wide_sparse_least_squares_is_never_made_dense():
    X, y = one_hot(300, [10_000] * 30)
    assert peak_bytes(lambda: sf.LinearRegression().fit(X, y).rank_) < 0.1 * 8 * np.prod(X.shape)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n", [250, 1200])
@pytest.mark.slow
def test_a_stored_path_computes_its_degrees_of_freedom_when_asked(store, n):
    X, y = regression(n, 280, density=0.1)
    path = sf.ElasticNet(l1_ratio=0.01).path(store(X), y, eps=1e-6)
    stored = round_trip(round_trip(path))
    assert callable(path._df) and callable(stored._df)
    close(stored.df, path.df)


@pytest.mark.slow
def test_estimated_degrees_of_freedom_are_within_their_stated_error():
    X, y = one_hot(4000, [900, 900])
    path = sf.Ridge().path(X, y, alphas=[30, 1])
    squares = np.linalg.eigvalsh(np.cov(X.toarray().T, bias=True) * 4000).clip(0)
    exact = (squares / (squares + path.alphas[:, None])).sum(axis=1)
    assert (np.abs(path.df - exact) < 4 * np.sqrt(exact / 2)).all()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("options", [{}, {"bounds": (-1, 1.5), "l1_ratio": 0.5}], ids=str)
@pytest.mark.slow
def test_thousands_of_effects_on_tall_data_are_fitted_in_place(order, options):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.standard_normal((14_000, 2400), dtype=np.float32) + np.float32(2), order=order)
    y, w = X[:, :1500] @ rng.normal(size=1500).astype(np.float32) + rng.normal(size=14_000), weights(14_000)
    model = sf.ElasticNet(0.02, **{"l1_ratio": 1} | options).fit(X, y, w)
    pulls = np.einsum("ij,i->j", X, w * (y - model.predict(X)) / w.sum())
    pulls -= 0.02 * (1 - model.l1_ratio) * model.coef_
    pulls /= 0.02 * model.l1_ratio
    free = (model.coef_ != 0) & ~np.isin(model.coef_, options.get("bounds", ()))
    assert np.abs(pulls - np.sign(model.coef_))[free].max() < 0.02 and np.abs(pulls[model.coef_ == 0]).max() < 1.02
    assert np.abs(model.coef_[model.coef_ != 0]).min() > 1e-12


@pytest.mark.parametrize("left_out", range(3))
@pytest.mark.filterwarnings("ignore:The columns are so nearly dependent")
def test_lars_stays_on_the_path_of_a_few_factors_measured_to_five_digits(left_out):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 10)) @ rng.normal(size=(10, 800)) + 1e-5 * rng.normal(size=(150, 800))
    y, kept = X[:, :20] @ rng.normal(size=20) / 3 + rng.normal(size=150), np.arange(150) % 3 != left_out
    path, truth = sf.LassoLars(max_iter=2000).path(X[kept], y[kept]), Truth(X[kept], y[kept], None)
    assert path.alphas[-1] == 0
    assert max(truth.violation(coef, alpha) for alpha, coef in zip(path.alphas, path.coefs, strict=True)) < 1e-13


@pytest.mark.parametrize("p", [400, 800])
def test_an_iterated_ridge_path_is_exact_off_its_grid(p):
    X, y = one_hot(3000, [p - 50, 50])
    path, exact = sf.Ridge().path(X, y), sf.Ridge().path(X.toarray(), y)
    stored = round_trip(path)
    assert type(path) is not type(exact)
    X *= 0
    for asked in ({"alpha": 0.123}, {"budget": 3}, {"fraction": 0.5}):
        close(path.at(**asked)[1], exact.at(**asked)[1])
        close((stored if p < 500 else round_trip(path)).at(**asked)[1], exact.at(**asked)[1])
    if p > 500:
        with pytest.raises(ValueError, match="not on this path's grid"):
            stored.at(0.123)


@pytest.mark.slow
def test_a_near_copy_among_dummies_keeps_its_digits():
    X, y = one_hot(5000, [800, 100])
    measured = np.random.default_rng(0).normal(size=(5000, 2)) @ [[1, 1], [0, 1e-5]]
    X = sp.hstack([X, measured], format="csr")
    A, b = centred(X, y)
    close(sf.LinearRegression().fit(X, y).coef_, np.linalg.lstsq(A.T, b, rcond=1e-11)[0], 1e-7)


@ends_early
@pytest.mark.parametrize("scale", [1, 2e3, 1e9])
@pytest.mark.parametrize("repeats_too", [False, True])
@pytest.mark.parametrize("free", [False, True])
@pytest.mark.slow
def test_repeated_rows_beside_a_long_column_keep_wide_sparse_data_sparse(scale, repeats_too, free, monkeypatch):
    monkeypatch.setattr(spectrum, "_MAX_DENSIFIED", 0)
    (X, y), picks = regression(200, 900, density=0.05, shared=0), np.arange(200) % 190
    X, long = X[picks], scale * np.random.default_rng(1).normal(size=200)
    X[:, 0] = long[picks] if repeats_too else long
    factors = np.append(1.0 - free, np.ones(899))
    search = sf.RidgeCV([3.0], penalty_factor=factors, store_predictions=True).fit(sp.csr_array(X), y)
    close_fit(X, search.coef_, by_qr(X, y, 3.0, factors=factors))
    for row in (0, 50):
        others, targets = np.delete(X, row, 0), np.delete(y, row)
        held_out = targets.mean() + (X[row] - others.mean(axis=0)) @ by_qr(others, targets, 3.0, factors=factors)
        assert search.oof_predictions_[row, 0] == pytest.approx(held_out, rel=1e-6)


@ends_early
def test_long_documents_beside_repeated_ones_are_not_refitted(monkeypatch):
    monkeypatch.delattr(LeaveOneOut, "_refitted")
    X, y = regression(200, 900, density=0.05, shared=0)
    X = (X * np.geomspace(1, 3e3, 200)[:, None])[np.arange(200) % 198]
    search = sf.RidgeCV([3.0], store_predictions=True).fit(sp.csr_array(X), y)
    others, targets = np.delete(X, 197, 0), np.delete(y, 197)
    held_out = targets.mean() + (X[197] - others.mean(axis=0)) @ by_qr(others, targets, 3.0)
    assert search.oof_predictions_[197, 0] == pytest.approx(held_out, rel=1e-6)


@given(seed=SEEDS, size=st.integers(1, 40), decades=st.integers(0, 11), count=st.sampled_from([1, 3, 500]))
def test_a_factor_solves_and_knows_its_condition_number(seed, size, decades, count):
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]
    matrix = rotation * np.logspace(0, -decades, size) @ rotation.T
    factor, vectors = Factor(matrix, 0, make_team(1)), rng.normal(size=(count, size)) @ matrix
    exact = np.linalg.cond(matrix * np.outer(factor.units, factor.units), 1)
    assert 0.2 * exact < factor.condition < 1.01 * exact
    close(factor.solve(vectors) @ matrix, vectors, 1e-13)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        sf.Ridge(),
        sf.Ridge(positive=True),
        sf.Ridge(penalty_factor=[0] * 3 + [1] * 47),
        sf.RidgeCV([3.0]),
        sf.RidgeCV([3.0], cv=3),
        sf.LinearRegression(),
        sf.PCR(4),
        sf.Lasso(0.1),
        sf.LassoLars(0.1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_dozens_of_targets_on_wide_data_equal_one_at_a_time(model, fit_intercept):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(1, size=(20, 50)), rng.normal(2, size=(20, 70))
    together = model.set_params(fit_intercept=fit_intercept).fit(X, Y).predict(X + 1)
    for k in (0, 1, 69):
        np.testing.assert_allclose(together[:, k], model.fit(X, Y[:, k]).predict(X + 1), atol=1e-6)
