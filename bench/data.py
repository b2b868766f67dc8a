"""Seeded synthetic data, and the real sets in the folder that SHRINKFAST_DATA names."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench.problem import column_moments

Data = tuple[Any, np.ndarray]

SIGNAL_TO_NOISE = 3
SENTENCES = Path(os.environ.get("SHRINKFAST_BENCH_CACHE", Path(__file__).parent / ".cache"), "sentences.npy")


class MissingDataError(Exception):
    """A real data set is not at hand."""


def gaussian(n: int, p: int, *, rho: float = 0, ar: float = 0, targets: int = 1) -> Data:
    """Normal columns with correlation `rho` between all of them, or `ar` between neighbours."""
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p))
    if rho:
        X *= np.sqrt(1 - rho)
        X += np.sqrt(rho) * rng.standard_normal((n, 1))
    if ar:
        from scipy.signal import lfilter

        innovation = np.sqrt(1 - ar**2)
        X[:, 0] /= innovation
        X = lfilter([innovation], [1, -ar], X, axis=1)
    effects = min(p, max(8, min(n, p, 2000) // 10))
    responses = [_response(rng, X[:, rng.choice(p, effects, replace=False)]) for _ in range(targets)]
    return X, responses[0] if targets == 1 else np.column_stack(responses)


def documents(n: int, p: int, *, words: int = 80) -> Data:
    """Unit-length tf-idf rows of `words` draws each from a Zipf vocabulary."""
    rng = np.random.default_rng([n, p])
    frequency = 1 / np.arange(1, p + 1)
    drawn = rng.choice(p, n * words, p=frequency / frequency.sum())
    X = sparse.csr_matrix((np.ones(n * words), (np.repeat(np.arange(n), words), drawn)), shape=(n, p))
    X.data *= 1 + np.log((1 + n) / (1 + X.getnnz(axis=0)))[X.indices]
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    # Effects on words too rare to be seen could not be estimated.
    return X, _response(rng, X[:, rng.choice(min(p, 2000), 200, replace=False)])


def points(n: int, p: int, *, clusters: int = 0) -> Data:
    """Points that are uniform in the unit cube, or normal around well separated centres."""
    rng = np.random.default_rng([n, p])
    if clusters:
        centres = 5 * rng.standard_normal((clusters, p))
        X = centres[rng.integers(clusters, size=n)] + rng.standard_normal((n, p))
    else:
        X = rng.random((n, p))
    return X, _response(rng, X)


def embeddings(n: int, p: int) -> Data:
    """Rows with a common direction, a hundred topics, and noise of falling variances in a random basis."""
    rng = np.random.default_rng([n, p])
    basis = np.linalg.qr(rng.standard_normal((p, p)))[0] * np.arange(1, p + 1)[:, None] ** -0.3
    topics = 0.5 * rng.standard_normal(p, np.float32) + 0.6 * rng.standard_normal((100, p), np.float32)
    X = (topics[rng.integers(100, size=n)] + rng.standard_normal((n, p), np.float32)) @ basis.astype(np.float32)
    return X, X[:, 0].astype(float)


def places(n: int) -> Data:
    """Latitudes and longitudes, in radians, around 500 towns of very different sizes."""
    rng = np.random.default_rng(n)
    sizes = 1 / np.arange(1, 501)
    towns = np.c_[np.arcsin(rng.uniform(-0.9, 0.9, 500)), rng.uniform(-3, 3, 500)]
    X = towns[rng.choice(500, n, p=sizes / sizes.sum())] + 0.01 * rng.standard_normal((n, 2))
    return X, X[:, 0]


def sentences() -> Data:
    """Real embeddings, which `python -m bench.sentences` makes."""
    if not SENTENCES.exists():
        raise MissingDataError("run python -m bench.sentences")
    X = np.load(SENTENCES)
    return X, X[:, 0].astype(float)


def real(name: str, target: str = "") -> Data:
    """A real set: dense columns standardized, counts as log(1 + x), and y with unit variance or a `target` as it is."""
    folder = os.environ.get("SHRINKFAST_DATA")
    if not folder or not (file := Path(folder, f"{name}.npz")).exists():
        raise MissingDataError(f"set SHRINKFAST_DATA to a folder that holds {name}.npz")
    with np.load(file) as stored:
        y = stored[target or "y"].astype(float)
        if "X" in stored:
            X = np.ascontiguousarray(stored["X"], dtype=float)
            mean, deviation = column_moments(X)
            X = (X - mean) / deviation
        else:
            indices = stored["indices"].astype(np.int32), stored["indptr"].astype(np.int32)
            counts = stored["data"].astype(float)
            X = sparse.csr_matrix((np.log1p(counts), *indices), shape=tuple(stored["shape"].tolist()))
    return X, y if target else y / y.std()


def _response(rng: np.random.Generator, columns: Any) -> np.ndarray:
    signal = columns @ rng.standard_normal(columns.shape[1])
    y = signal + signal.std() / SIGNAL_TO_NOISE * rng.standard_normal(len(signal))
    return y / y.std()
