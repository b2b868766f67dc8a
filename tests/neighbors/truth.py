"""Brute force in NumPy, and a generator of awkward problems."""

import numpy as np


def all_distances(X, Q, p=2, scale=1.0):
    """(m, n) distances from float64 differences, with the columns added in order."""
    X, Q = np.asarray(X, float), np.asarray(Q, float)
    total = np.zeros((len(Q), len(X)))
    for j, factor in enumerate(np.broadcast_to(scale, X.shape[1])):
        gaps = np.abs((X[:, j] - Q[:, j, None]) * factor)
        if p == np.inf:
            total = np.maximum(total, gaps)
        else:
            total += np.prod([gaps] * p, axis=0) if isinstance(p, int) else libm_power(gaps, p)
    return total if p in (1, np.inf) else np.sqrt(total) if p == 2 else libm_power(total, 1 / p)


def libm_power(values, p):
    """`**` has vector versions that differ from the C library in the last bit, and so in which rows tie."""
    return np.float_power(values, p)


def nearest(distances, k):
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def predictions(distances, y, k, weights="uniform", ties="first"):
    """From the definition: each training row's share of a place, times its weight."""
    near, rows = nearest(distances, k)
    shares = np.zeros(distances.shape)
    np.put_along_axis(shares, rows, 1.0, axis=1)
    if ties == "average":
        closer, tied = distances < near[:, -1:], distances == near[:, -1:]
        shares = closer + tied * (k - closer.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
    if weights == "distance":
        with np.errstate(divide="ignore"):
            shares *= np.where(near[:, :1] == 0, distances == 0, 1 / distances)
    elif callable(weights):
        shares *= weights(distances)
    return shares / shares.sum(1, keepdims=True) @ y


def _offset(r, n, d):
    return r.normal(size=(n, d)) + 1e9 * (np.arange(d) == 0)


def _outlier(r, n, d):
    return r.normal(size=(n, d)) * np.where(r.random((n, 1)) < 2 / n, 1e12, 1)


POINTS = {
    "normal": lambda r, n, d: r.normal(size=(n, d)),
    "grid": lambda r, n, d: r.integers(0, 4, (n, d)) * 1.0,
    "decimal grid": lambda r, n, d: r.integers(0, 12, (n, d)) / 10,
    "duplicates": lambda r, n, d: r.normal(size=(5, d))[r.integers(0, 5, n)],
    "identical": lambda r, n, d: np.full((n, d), 0.1),
    "mostly identical": lambda r, n, d: r.normal(size=(n, d)) * (r.random((n, 1)) < 0.05),
    "one-hot": lambda r, n, d: np.eye(d)[r.integers(0, d, n)],
    "offset": _offset,
    "outlier": _outlier,
    "far clusters": lambda r, n, d: r.normal(size=(n, d)) + 1e7 * r.integers(0, 3, (n, 1)),
    "mixed units": lambda r, n, d: r.normal(size=(n, d)) * 10.0 ** r.integers(-9, 9, d),
    "geometric": lambda r, n, d: 10 ** r.uniform(-25, 0, (n, d)),
    "adjacent floats": lambda r, n, d: 1 + r.integers(0, 3, (n, d)) * 2.0**-52,
    "sphere": lambda r, n, d: (x := r.normal(size=(n, d))) / np.linalg.norm(x, axis=1, keepdims=True),
    "line": lambda r, n, d: np.arange(n)[:, None] * np.ones(d),
}


def random_problem(r, kind=None):
    """(X, Q, k, p) in a random size, dtype and layout. The queries include training rows and the origin."""
    kind = kind or r.choice(list(POINTS))
    n, m = (int(np.exp(r.uniform(0, np.log(most)))) for most in (1500, 150))
    points = POINTS[kind](r, n + m, r.choice([1, 2, 3, 5, 8, 17, 40]))
    X, Q = points[:n], np.vstack([points[n:], points[r.integers(0, n, 2)], 0 * points[:1]])
    X, Q = (np.asarray(a, r.choice(["f8", "f8", "f4"]), order=r.choice(["C", "F"])) for a in (X, Q))
    k = min(n, r.choice([1, 2, 5, 10, 33, 100, 400, n]))
    return X, Q, k, [2, 2, 2, 1, np.inf, 3, 4, 1.5][r.integers(8)]
