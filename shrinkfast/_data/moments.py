"""`Moments`: all that a linear fit needs of some rows, in memory that does not grow with them."""

import functools
from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.estimator import in_memory, read_design
from .._base.inputs import as_targets, as_weights, check_finite
from .._base.labels import feature_names
from .._base.parameters import integer
from .._base.progress import progress_bar
from .._base.storage import Stored, require, require_array
from .._base.threads import N_JOBS, make_team
from .._base.types import Array, Data, Floats, Indices
from .chunks import naming_chunk, require_memory, require_same_columns, require_same_labels
from .folds import label_codes, make_folds, plain_label, rows_by_label
from .summary import Summary, summarize

if TYPE_CHECKING:
    from .._base.categories import Encoding


class Moments(Stored):
    """The weighted means and centred second moments of [X, y], for each fold. `a + b` merges two.

    Attributes
    ----------
    n_samples : int
        The rows of positive weight.
    n_features, n_targets, feature_names
        A categorical column counts as an indicator for each level.
    folds : list or None
        The fold labels, in sorted order.
    """

    def __init__(
        self,
        parts: dict[Any, Summary],
        n_features: int,
        target_shape: tuple[int, ...],
        labels: list[Any] | None,
        target_labels: list[Any] | None,
        encoding: "Encoding | None",
    ) -> None:
        """Use `from_data`, `from_chunks` or `from_dask`. Without folds, the one part has the key None."""
        self._parts, self.n_features, self._target_shape = parts, n_features, target_shape
        self._labels, self._target_labels, self._encoding = labels, target_labels, encoding

    @classmethod
    def from_data(
        cls, X: Data, y: Data, sample_weight: Data = None, folds: Data = None, *, n_jobs: int | None = None
    ) -> "Moments":
        """From rows in memory, which may be none. `folds` labels each row, or counts contiguous folds."""
        N_JOBS.check("n_jobs", n_jobs)
        X, y, sample_weight, folds = in_memory(X, y, sample_weight, folds)
        matrix, labels, encoding = read_design(X, min_rows=0)
        n_rows, p = matrix.shape
        (targets, target_labels), weights = as_targets(y, n_rows), as_weights(sample_weight, n_rows, may_vanish=True)
        rows_of: dict[Any, Indices | None] = {None: None} if n_rows else {}
        if isinstance(folds, (int, np.integer)):
            integer(2).check("folds", folds)
            rows_of = dict(enumerate(make_folds(folds, matrix, targets).tests))
        elif folds is not None:
            groups, values = rows_by_label(label_codes(folds, "folds", n_rows)), np.asarray(folds)
            rows_of = {plain_label(values[rows[0]]): rows for rows in groups if len(rows)}
        require_memory(p, len(rows_of))
        team, parts = make_team(n_jobs), {}
        for label, rows in rows_of.items():
            if weights is None or (weights if rows is None else weights[rows]).any():
                parts[label] = summarize(
                    matrix, targets.reshape(n_rows, -1), weights, labels, team, gram=True, rows=rows
                )
        if len(parts) < len(rows_of):
            check_finite(matrix, "X", labels)
        return cls(parts, p, targets.shape[1:], labels, target_labels, encoding)

    @classmethod
    def from_chunks(
        cls, chunks: Iterable[tuple[Data, ...]], *, n_jobs: int | None = None, verbose: bool | int = False
    ) -> "Moments":
        """From tuples of the arguments of `from_data`, holding one chunk at a time."""
        total, index = None, 0
        with progress_bar(verbose, "chunk", len(chunks) if isinstance(chunks, Sized) else None) as advance:
            for chunk in chunks:
                with naming_chunk(index):
                    if not isinstance(chunk, (tuple, list)) or not 2 <= len(chunk) <= 4:
                        raise TypeError("a chunk must be a tuple (X, y), with sample_weight and folds if wanted.")
                    part = cls.from_data(*chunk, n_jobs=n_jobs)
                    total = part if total is None else total + part
                del chunk  # before the next is made; enumerate would hold on to it
                index += 1
                if advance is not None:
                    advance(1)
        if total is None:
            raise ValueError("There are no chunks. A generator is empty after one use.")
        return total

    @classmethod
    def from_dask(
        cls, X: Data, y: Data, sample_weight: Data = None, folds: Data = None, *, verbose: bool | int = False
    ) -> "Moments":
        """From a Dask array or frame, reading each partition once. `folds` may be a count of contiguous folds."""
        from .dask import reduce_partitions

        moments: Moments = reduce_partitions(cls.from_data, X, y, sample_weight, folds, verbose)
        return moments

    @property
    def n_samples(self) -> int:
        return sum(part.n_rows for part in self._parts.values())

    @property
    def n_targets(self) -> int:
        return int(np.prod(self._target_shape))

    @property
    def feature_names(self) -> Array | None:
        return feature_names(self._labels)

    @property
    def folds(self) -> list[Any] | None:
        return None if None in self._parts else sorted(self._parts)

    def __repr__(self) -> str:
        folds = f", {len(self._parts)} folds" if self.folds else ""
        return f"<Moments: {self.n_samples} rows, {self.n_features} columns{folds}>"

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        require_same_columns(*self._given_columns(), other)
        if (self._encoding is None) != (other._encoding is None):
            raise ValueError("the columns differ: only some rows have categorical ones.")
        if self._encoding is not None and other._encoding is not None and self._labels != other._labels:
            encoding = self._encoding.united(other._encoding)
            return self._widened(encoding) + other._widened(encoding)
        if other._target_shape != self._target_shape:
            raise ValueError(
                f"the targets differ: y has shape {('n', *other._target_shape)}, not {('n', *self._target_shape)}."
            )
        require_same_labels("targets", self._target_labels, other._target_labels)
        if self._parts and other._parts and (None in self._parts) != (None in other._parts):
            raise ValueError("some rows have folds and some have none. Label all or none.")
        parts = dict(self._parts)
        for label, part in other._parts.items():
            parts[label] = parts[label].merged(part) if label in parts else part
        labels = self._labels or other._labels, self._target_labels or other._target_labels
        return Moments(parts, self.n_features, self._target_shape, *labels, self._encoding)

    def __radd__(self, other: int) -> "Moments":
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _given_columns(self) -> tuple[int, list[Any] | None]:
        """Their number and labels, before any were encoded."""
        if self._encoding is None:
            return self.n_features, self._labels
        return len(self._encoding.labels), self._encoding.labels

    def _widened(self, encoding: "Encoding") -> "Moments":
        """For more levels, or the same in another order."""
        assert self._encoding is not None
        places, names = self._encoding.places_in(encoding), encoding.names()
        require_memory(len(names), len(self._parts))
        parts = {label: part.widened(places, len(names)) for label, part in self._parts.items()}
        return Moments(parts, len(names), self._target_shape, names, self._target_labels, encoding)

    @property
    def _flat(self) -> bool:
        return not self._target_shape

    def _fold_summaries(self) -> list[Summary]:
        return [self._parts[label] for label in self.folds or self._parts]

    def _total(self) -> Summary:
        if not self._parts:
            raise ValueError("The moments are empty: they hold no rows, or sample_weight is zero in every row.")
        return functools.reduce(Summary.merged, self._fold_summaries())

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"_parts": {label: part._asdict() for label, part in self._parts.items()}}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        p, t = self.n_features, self.n_targets
        shapes = {"origin": (p + t,), "offset": (p + t,), "variances": (p + t,), "xy": (t, p), "xx": (p, p)}
        require(p > 0 and t > 0 and (self._labels is None or len(self._labels) == p), "the columns do not add up")
        require(self._encoding is None or self._encoding.sizes.sum() == p, "the levels do not add up")
        self._parts = {}
        for label, part in state["_parts"].items():
            arrays: dict[str, Floats] = {}
            for name, shape in shapes.items():
                require_array(part[name], name, shape)
                arrays[name] = np.ascontiguousarray(part[name], dtype=float)
                require(np.isfinite(arrays[name]).all(), f"{name} is not finite")
            require(
                part["weight"] > 0 and part["n_rows"] > 0 and (arrays["variances"] >= 0).all(),
                "a fold is impossible",
            )
            self._parts[label] = Summary(**(part | arrays))
