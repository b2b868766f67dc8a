"""Data and model lists that several test files use."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import strategies as st

import shrinkfast as sf

DATA = Path(__file__).parent / "data"
PUBLISHED = json.loads((DATA / "published.json").read_text())
SEEDS = st.integers(0, 2**31)
ESTIMATORS = [name for name in sf.__all__ if hasattr(getattr(sf, name), "fit")]
NEIGHBORS = [name for name in ESTIMATORS if "Neighbors" in name]
TRANSFORMERS = [name for name in ESTIMATORS if not hasattr(getattr(sf, name), "predict")]
CLASSIFIERS = [name for name in ESTIMATORS if "Classifier" in name or "Logistic" in name]
OTHER_LOSSES = ["CoxRegression", "GammaRegressor", "PoissonRegressor", "QuantileRegressor", "TweedieRegressor"]
MULTI_TASK = [name for name in ESTIMATORS if name.startswith("MultiTask")]
REGRESSORS = [name for name in ESTIMATORS if name not in CLASSIFIERS + OTHER_LOSSES + MULTI_TASK + TRANSFORMERS]
LINEAR = [name for name in REGRESSORS if name not in [*NEIGHBORS, "DebiasedLasso"]]  # with a path, weights and moments
ends_early = pytest.mark.filterwarnings("ignore:The held-out error is lowest at the la")  # a short grid, on purpose
STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 F": lambda X: np.asfortranarray(X, dtype=np.float32),
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
    "csr 64-bit float32": lambda X: with_long_indices(sp.csr_array(X.astype(np.float32))),
    "csc 64-bit": lambda X: with_long_indices(sp.csc_array(X)),
}


def polars():
    """It has no build for free-threaded Python."""
    return pytest.importorskip("polars")


def with_long_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def public(name):
    with np.load(DATA / f"{name}.npz") as data:
        return {key: data[key] if key == "names" else data[key].astype(float) for key in data}


def regression(n=60, p=8, seed=0, *, shared=0.5, density=1.0, noise=0.5):
    """Correlated columns of unequal scale and mean, whose values float32 holds exactly."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1)) + rng.normal(size=p)) * rng.uniform(0.5, 2, p)
    X = (X * (rng.random((n, p)) < density)).astype(np.float32).astype(float)
    coef = np.zeros(p)
    coef[:6] = [2, -1.5, 1, 0.7, -0.4, 0.2][:p]
    return X, X @ coef + 3 + noise * rng.normal(size=n)


def classification(n=80, p=8, seed=0, *, spread=2.0, **settings):
    """Those columns, and labels 0 and 1 whose log odds have about that deviation."""
    X, y = regression(n, p, seed, **settings)
    noise = np.random.default_rng([seed, 1]).logistic(size=n)
    return X, (spread * (y - np.median(y)) / y.std() + noise > 0).astype(int)


def target(name, y):
    """What that estimator can be fitted to."""
    if name == "CoxRegression":
        return np.c_[y.max() - y, np.arange(len(y)) % 4 > 0]
    if name in MULTI_TASK:
        return np.c_[y, np.maximum(y, np.median(y))]
    if name in ("GammaRegressor", "PoissonRegressor"):
        return np.exp(y / np.abs(y).max())
    return (y > np.median(y)).astype(int) if name in CLASSIFIERS else y


def one_hot(n, levels, seed=0, *, noise=1.0, skew=0.0):
    """CSR dummies of factors with that many levels each, whose frequencies fall as rank^-skew."""
    rng, starts = np.random.default_rng(seed), np.cumsum([0, *levels])
    chances = [np.arange(1.0, size + 1) ** -skew for size in levels]
    codes = [
        start + rng.choice(len(each), n, p=each / each.sum()) for start, each in zip(starts, chances, strict=False)
    ]
    parts = np.ones(n * len(levels)), np.column_stack(codes).ravel(), np.arange(n + 1) * len(levels)
    X = sp.csr_array(parts, shape=(n, starts[-1]))
    return X, X @ rng.normal(size=starts[-1]) + noise * rng.normal(size=n)


def weights(n, seed=1):
    return np.random.default_rng(seed).uniform(0.2, 3, n)


def orthonormal(n=40, p=6, seed=0):
    """Centred columns with X'X / n = I, y, and its least-squares coefficients."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(n)
    y = X @ np.linspace(-2, 3, p) + 0.3 * rng.normal(size=n)
    return X, y, X.T @ y / n


def make(name, **settings):
    """An estimator whose penalty is mild enough to leave several coefficients."""
    model = getattr(sf, name)()
    if name == "PathCV":
        shared = {key: settings.pop(key) for key in ("standardize", "fit_intercept") if key in settings}
        settings["model"] = sf.ElasticNet(**shared)
    if name == "StabilitySelection":
        settings = {"n_resamples": 6, "random_state": 0} | settings
    if name.startswith("Radius"):
        settings = {"radius": 3.5} | settings
    return model.set_params(**({"alpha": 0.05} if "alpha" in model.get_params(deep=False) else {}) | settings)


def close(actual, expected, tolerance=1e-9):
    """Agreement relative to the largest expected entry."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def sent_unaligned(value):
    """After a pickle whose arrays lie at odd addresses, as they may in a message of Dask's."""
    buffers = []
    message = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(message, buffers=[memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers])
