"""Seeded degenerate problems: ties, copies, near-copies, low rank, wild units, offsets and lopsided weights."""

import numpy as np
import scipy.sparse as sp

MID_SIZE = 10**9  # seeds from here on give problems that are large enough for the routes of large data
# Very tall, tall, nearly square, with over 1,000 nonzeros, wide, and very wide.
_MID_SHAPES = [(30_000, 18), (4000, 90), (350, 300), (1250, 1150), (250, 1500), (60, 12_000)]


def _base(rng, n, p):
    match rng.integers(8):
        case 0:
            return rng.normal(size=(n, p)) + rng.choice([0, 1, 10]) * rng.normal(size=(n, 1))
        case 1:
            return (rng.random((n, p)) < rng.choice([0.05, 0.3, 0.5])) * 1.0
        case 2:  # a factorial design, repeated or cut short
            return 2.0 * (np.arange(n)[:, None] >> (np.arange(p) % 6) & 1) - 1
        case 3:  # full sets of dummies
            return np.hstack([np.eye(4)[rng.integers(4, size=n)] for _ in range(p // 4 + 1)])[:, :p]
        case 4:
            rank = rng.integers(1, 5)
            return rng.integers(-3, 4, (n, rank)) @ rng.integers(-3, 4, (rank, p)) * 1.0
        case 5:  # smooth spectra
            peaks = np.exp(-(((np.linspace(0, 1, p) - rng.random((5, 1))) / 0.3) ** 2))
            return rng.random((n, 5)) @ peaks + rng.choice([1e-2, 1e-4]) * rng.normal(size=(n, p))
        case 6:
            return rng.random((n, 1)) ** (1 + np.arange(p) % 5) * rng.choice([-1, 1], p)
    return rng.poisson(0.7, (n, p)) * 1.0


def generate(seed):
    """X, y, sample_weight, and the settings that every linear model takes."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 3, 5, 8, 16, 30, 64, 120], p=[0.01, 0.03, 0.04, 0.07, 0.15, 0.3, 0.25, 0.1, 0.05]))
    p = int(rng.choice([1, 2, 4, 7, 12, 25, 70, 260], p=[0.04, 0.06, 0.15, 0.2, 0.2, 0.15, 0.12, 0.08]))
    if seed % 97 == 96:  # wide enough to be checked from anchors, and to be solved on the rows
        p = 1100
    if seed >= MID_SIZE:
        n, p = _MID_SHAPES[seed % len(_MID_SHAPES)]
    X = _base(rng, n, p)
    if seed >= MID_SIZE and rng.random() < 0.3:
        X *= rng.random((n, p)) < 0.02
    for _ in range(rng.choice([0, 0, 1, 3])):
        j, k = rng.integers(p, size=2)
        near = X[:, k] + 10.0 ** -rng.integers(3, 7) * rng.normal(size=n)
        X[:, j] = [X[:, k], -X[:, k], X[:, k] + X[:, k - 1], np.full(n, 0.1), np.zeros(n), near][rng.integers(6)]
    if rng.random() < 0.15:
        X = X[rng.integers(n, size=n)]
    signal = X @ (rng.integers(-2, 3, p) * (rng.random(p) < 0.4))
    y = [signal, signal + rng.normal(size=n), rng.integers(0, 3, n) * 1.0, np.full(n, 2.5)][
        rng.choice(4, p=[0.2, 0.5, 0.27, 0.03])
    ]
    settings = {"fit_intercept": bool(rng.random() < 0.75), "standardize": bool(rng.random() < 0.3)}
    if rng.random() < 0.25:
        X = X * 2.0 ** rng.integers(-25, 26, p)
    if rng.random() < 0.15:
        X, y = X * 2.0 ** rng.integers(-60, 61), y * 2.0 ** rng.integers(-60, 61)
    if rng.random() < 0.15 and settings["fit_intercept"]:
        j = rng.integers(p)
        X[:, j] += 2.0 ** rng.integers(5, 31) * 2.0 ** np.ceil(np.log2(np.abs(X[:, j]).max() or 1))
    weights = [None, None, rng.integers(0, 3, n) * 1.0, rng.random(n), 10 ** rng.uniform(-4, 4, n)][rng.integers(5)]
    if weights is not None and not weights.any():
        weights[0] = 1
    store = [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array][rng.choice(4, p=[0.45, 0.25, 0.15, 0.15])]
    return store(X.astype(np.float32) if rng.random() < 0.1 else X), y, weights, settings
