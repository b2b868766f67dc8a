"""Reads a Minkowski metric as a power p and a scale for each column: the distance is the p-norm of (x - q) * scale."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.inputs import as_floats
from .._base.labels import describe_column, in_column_order
from .._base.parameters import Allowed, number, one_of
from .._base.types import Array, Floats

MAX_SCALE = 1e150  # times any difference of two allowed values, it stays finite
_CELLS_PER_CHUNK = 1 << 16
_CONSTANT = 4 * np.finfo(float).eps  # a deviation under this share of the mean is rounding
_SAFE_DOWNDATE = 0.25  # removing a row is exact to rounding if it leaves this share of the variance

# scikit-learn's names; None leaves the power to `p`.
_POWERS = {
    "minkowski": None,
    "p": None,
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
}
_NAMES = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}

_INFINITY = Allowed("infinity", lambda v: isinstance(v, (float, np.floating)) and v == math.inf)
POWER, ANY_POWER = number(1) | _INFINITY, number(0, above=True) | _INFINITY
BOOLEAN_METRICS = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"
COMPUTED_METRIC = one_of(
    "braycurtis", "canberra", "correlation", "hamming", "jensenshannon", "sqeuclidean", *BOOLEAN_METRICS
) | Allowed("a function of two rows", lambda v: callable(v) or hasattr(v, "pairwise"))
METRIC = Allowed(
    f"a Minkowski metric: {', '.join(map(repr, _POWERS))}",
    lambda v: isinstance(v, str) and v in _POWERS,
)


def with_weights_in_order(options: dict[str, Any], labels: list[Any] | None, n_columns: int) -> dict[str, Any]:
    """`options`, with any column weights that are given by name in the order of the columns."""
    if options.get("w") is None:
        return options
    return options | {"w": in_column_order(options["w"], "w", labels, n_columns, 1.0)}


def read_metric(
    metric: str, p: Any, options: dict[str, Any], n_columns: int, powers: Allowed = POWER
) -> tuple[float, Floats]:
    """(p, scale). As in scikit-learn, `options` may hold another p, and the w of sum w_j |x_j - q_j|^p."""
    if not options and metric == "minkowski" and type(p) is int and p >= 1:
        return float(p), _ones(n_columns)
    METRIC.check("metric", metric)
    if unknown := options.keys() - {"p", "w"}:
        raise ValueError(f"metric_params may hold 'p' and 'w', got {sorted(unknown, key=str)}.")
    power = _POWERS[metric] or options.get("p", p)
    powers.check("p", power)
    if options.get("w") is None:
        return float(power), _ones(n_columns)
    weights = as_floats(options["w"], "w")
    if weights.shape != (n_columns,) or not ((weights >= 0) & (weights <= MAX_SCALE)).all():
        raise ValueError(f"w must hold a weight from 0 to {MAX_SCALE:g} for each of the {n_columns} columns.")
    return float(power), np.where(weights > 0, weights ** (1 / float(power)), 0.0)


@functools.lru_cache(maxsize=8)
def _ones(count: int) -> Floats:
    """Shared, so read-only."""
    ones = np.ones(count)
    ones.flags.writeable = False
    return ones


def effective_metric(metric: str, p: float, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """scikit-learn's `effective_metric_` and `effective_metric_params_`."""
    if options.get("w") is not None:
        return "minkowski", {"p": p, "w": as_floats(options["w"], "w").copy()}
    if metric != "minkowski":
        return metric, dict(options)
    return (_NAMES[p], {}) if p in _NAMES else (metric, {"p": p, "w": None})


class Spread:
    """The 1/n standard deviations of finite columns, which `standardize` divides by."""

    def __init__(self, X: Array, labels: list[Any] | None = None) -> None:
        self.X, self.labels = X, labels
        # Measured from the first row, in a power-of-two unit, no square cancels or underflows.
        self.origin: Floats = X[0].astype(float)
        self.unit: Floats = np.ones(X.shape[1])
        self.mean: Floats = np.zeros(X.shape[1])
        reach = functools.reduce(np.maximum, (np.abs(chunk).max(axis=0) for chunk in self._chunks()))
        self.unit = np.ldexp(1.0, np.frexp(reach)[1])
        self.mean = functools.reduce(np.add, (chunk.sum(axis=0) for chunk in self._chunks())) / len(X)
        self.squares: Floats = functools.reduce(np.add, ((chunk**2).sum(axis=0) for chunk in self._chunks()))

    def _deviations(self, rows: slice) -> Floats:
        # One layout gives the same sums for any layout of X, and NumPy is slow along short rows.
        deviations: Floats = np.subtract(self.X[rows], self.origin, order="F")
        deviations /= self.unit
        deviations -= self.mean
        return deviations

    def _chunks(self) -> Iterator[Floats]:
        step = max(64, _CELLS_PER_CHUNK // self.X.shape[1])
        return (self._deviations(slice(start, start + step)) for start in range(0, len(self.X), step))

    def _divide(self, scale: Floats, variance: Floats) -> Floats:
        deviation = np.sqrt(variance) * self.unit
        constant = deviation <= _CONSTANT * np.abs(self.origin + self.mean * self.unit)
        deviation = np.where(constant, 1.0, deviation)
        if (too_small := deviation < scale / MAX_SCALE).any():
            column = describe_column(int(np.nonzero(too_small)[-1][0]), self.labels)
            raise ValueError(f"X varies by less than {1 / MAX_SCALE:g} in {column}. Rescale it first.")
        return scale / deviation

    def standardized(self, scale: Floats) -> Floats:
        """`scale` over the deviations. A constant column keeps its scale."""
        return self._divide(scale, self.squares / len(self.X))

    def standardized_without_each(self, rows: slice, scale: Floats) -> Floats:
        """For each of these rows, what `standardized` gives on all the other rows."""
        n_rows = len(self.X)
        squares = self.squares - self._deviations(rows) ** 2 * (n_rows / (n_rows - 1))
        cancelled = squares < _SAFE_DOWNDATE * self.squares
        scales = self._divide(scale, np.where(cancelled, self.squares, squares) / (n_rows - 1))
        for i, j in np.argwhere(cancelled):  # at most two rows of a column can hold that much of its variance
            others = np.delete(self.X[:, j], rows.start + i)[:, None]
            label = [j if self.labels is None else self.labels[j]]
            scales[i, j] = Spread(others, label).standardized(scale[j : j + 1])[0]
        return np.ascontiguousarray(scales)
