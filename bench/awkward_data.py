"""Raw data of the kinds that users have and benchmarks lack."""

import numpy as np
from scipy import sparse

from bench.data import Data


def normal(n: int, p: int, *, effects: int = 20, targets: int = 0, dtype: str = "f8") -> Data:
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p), dtype=dtype)
    coefs = rng.standard_normal((min(effects, p), targets or 1))
    Y = X[:, : len(coefs)] @ coefs + rng.standard_normal((n, targets or 1))
    return X, Y if targets else Y[:, 0]


def dummies(n: int, levels: list[int], *, skew: float = 0) -> Data:
    """Factors with that many levels each, whose frequencies fall as rank^-skew."""
    rng, starts, codes = np.random.default_rng([n, *levels]), np.cumsum([0, *levels]), []
    for start, size in zip(starts, levels, strict=False):
        frequencies = np.arange(1.0, size + 1) ** -skew
        codes.append(start + rng.choice(size, n, p=frequencies / frequencies.sum()))
    columns = np.column_stack(codes).ravel().astype(np.int32)
    rows = np.arange(n + 1, dtype=np.int32) * len(levels)
    X = sparse.csr_matrix((np.ones(len(columns)), columns, rows), shape=(n, starts[-1]))
    return X, X @ rng.standard_normal(starts[-1]) + rng.standard_normal(n)


def factors(n: int, p: int, *, rank: int = 10, noise: float = 1e-5) -> Data:
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) + noise * rng.standard_normal((n, p))
    return X, X[:, :20] @ rng.standard_normal(20) / 3 + rng.standard_normal(n)


def with_unix_time(data: Data) -> Data:
    X, y = data
    times = 1.7e9 + 3e7 * np.random.default_rng(0).random((len(y), 1))
    return sparse.hstack([X, times], format="csr") if sparse.issparse(X) else np.hstack([times, X[:, 1:]]), y


def in_mixed_units(data: Data) -> Data:
    X, y = data
    return X * 10 ** np.random.default_rng(0).uniform(0, 8, X.shape[1]), y


def smoothed(data: Data) -> Data:
    """Like spectra."""
    return data[0].cumsum(axis=1).cumsum(axis=1), data[1]


def with_missing_code(data: Data, share: float = 0.02) -> Data:
    X, y = data
    X[np.random.default_rng(0).random(len(X)) < share, 0] = -99999
    return X, y
