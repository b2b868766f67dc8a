"""X of one byte for each number, and the 8-bit copy that screens any other wide X."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import shrinkfast as sf
from tests.losses.definitions import model
from tests.samples import SEEDS, close, weights

pytestmark = pytest.mark.filterwarnings("ignore:The held-out error is lowest")
RANGES = {np.int8: (-128, 128), np.uint8: (0, 256), bool: (0, 2)}


def narrow(n, p, dtype, order="C", seed=0):
    """Over the whole range of the type, with a constant column."""
    rng = np.random.default_rng(seed)
    X = np.array(rng.integers(*RANGES[dtype], size=(n, p)), dtype, order=order)
    X[:, 3] = RANGES[dtype][1] - 1
    signal = X[:, :6].astype(float) @ rng.normal(size=6)
    return X, (signal - signal.mean()) / signal.std() + 0.3 * rng.normal(size=n)


def models(unit, p):
    yield from (sf.Ridge(), sf.Ridge(df=3), sf.Ridge(positive=True), sf.RidgeCV(), sf.RidgeCV(cv=3), sf.PCR(3))
    yield from (sf.LinearRegression(), sf.Lars(n_nonzero_coefs=5), sf.LassoLars(unit), sf.LassoLarsCV(cv=3))
    yield from (sf.Lasso(0.05, standardize=True), sf.ElasticNet(unit), sf.LassoCV(cv=3, alphas=5, eps=0.1))
    yield from (sf.GroupLasso(unit, np.arange(p) // 3), sf.RelaxedLasso(unit), sf.AdaptiveLasso(unit / 100))
    yield from (sf.MCPRegression(0.2, standardize=True), sf.QuantileRegressor(unit), sf.KNeighborsRegressor())
    yield sf.GLM(sf.Huber(0.5), unit, tol=1e-11)


@pytest.mark.parametrize("shape", [(150, 11), (41, 90)])
@pytest.mark.parametrize(("dtype", "order"), [(np.int8, "C"), (np.int8, "F"), (np.uint8, "C"), (bool, "F")])
def test_every_model_gives_the_fit_of_the_same_numbers_as_floats(dtype, order, shape):
    X, y = narrow(*shape, dtype, order)
    floats = X.astype(float)
    for estimator in models(0.1 * floats[:, 0].std(), shape[1]):
        ours, expected = clone(estimator).fit(X, y), clone(estimator).fit(floats, y)
        close(ours.predict(X), expected.predict(floats), 1e-6)
        for name in ("coef_", "df_", "stderr_", "alpha_"):
            if hasattr(expected, name):
                close(getattr(ours, name), getattr(expected, name), 1e-6)
    close(sf.ElasticNet().path(X, y, alphas=4, eps=0.1).df, sf.ElasticNet().path(floats, y, alphas=4, eps=0.1).df, 1e-6)
    moments = sf.Moments.from_chunks([(X[:20], y[:20]), (X[20:], y[20:])])
    close(sf.Ridge().fit_moments(moments).coef_, sf.Ridge().fit(floats, y).coef_, 1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "efron"])
@pytest.mark.parametrize(("dtype", "order", "shape"), [(np.int8, "C", (61, 1200)), (np.uint8, "F", (300, 9))])
def test_every_loss_reads_bytes(family, dtype, order, shape):
    X, y = narrow(*shape, dtype, order)
    levels = np.digitize(y, [-0.5, 0.5])
    y = {"binomial": y > 0, "efron": np.c_[np.exp(y), levels != 1]}.get(family, levels)
    estimator, rows = model(family, tol=1e-11), {"alphas": 12, "eps": 0.1, "sample_weight": weights(len(X))}
    close(estimator.path(X, y, **rows).coefs, estimator.path(X.astype(float), y, **rows).coefs, 1e-6)


@pytest.mark.parametrize("order", "CF")
def test_a_file_is_read_in_place(order, tmp_path):
    X, y = narrow(1000, 12_000, np.int8, order)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    path = sf.Lasso(standardize=True).path(mapped, y, alphas=10, eps=0.05)
    residuals, peak = y[:, None] - path.predict(mapped), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    close(np.max(np.abs(residuals.T @ np.delete(X, 3, 1)) / np.delete(X.std(0), 3), axis=1) / len(y), path.alphas)


@settings(max_examples=20)
@given(
    seed=SEEDS,
    n=st.integers(33, 90),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.sampled_from("CF"),
    weighted=st.booleans(),
)
def test_the_screen_misses_no_column_however_badly_it_rounds(seed, n, dtype, order, weighted):
    """Each effect lies under an outlier, which leaves the rest of its column less than one step of the copy."""
    rng, p = np.random.default_rng(seed), 2100
    X = rng.normal(size=(n, p))
    X[:, 10:300] = rng.standard_cauchy((n, 290))
    y, w = X[:, :10] @ rng.normal(size=10), weights(n) ** 4 if weighted else np.ones(n)
    X[0, :10], w[0] = 1e4, 1e-12
    X = np.array(X + 1e3 * (np.arange(p) % 7 == 0), dtype, order=order)
    path = sf.Lasso(standardize=True).path(X, y, alphas=40, eps=0.05, sample_weight=w)
    w, centred = w / w.sum(), X - np.average(X.astype(float), 0, w)
    gradients = (w[:, None] * (y[:, None] - path.predict(X))).T @ centred / np.sqrt(w @ centred**2)
    close(np.abs(gradients).max(axis=1), path.alphas, 1e-8)
    assert path.coefs[-1, :10].any()


def test_a_screened_quantile_path_equals_the_one_on_sparse_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2500))
    y = X[:, :3].sum(axis=1) + rng.standard_t(2, 40)
    screened, plain = (sf.GLM(sf.Quantile(0.3)).path(each, y, alphas=8, eps=0.2) for each in (X, sp.csc_array(X)))
    close(screened.coefs, plain.coefs, 1e-7)
    assert np.count_nonzero(screened.coefs[-1]) > 10
