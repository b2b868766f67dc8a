"""Frames with categorical columns, read as an indicator for each level.

A level is known by its text, so that neither its place among the categories nor the frame's library matters later.
"""

import collections
import sys
from typing import Any

import numpy as np

from .frames import is_instance, is_sparse
from .inputs import as_matrix
from .labels import check_same_columns, remembered
from .storage import Stored, require
from .types import Array, Data, Indices, Matrix

# Indicators are dense if they are few, or at most triple the columns, which takes twice the memory of sparse ones.
_DENSE_GROWTH, _FEW_CELLS = 3, 2**20
_SHOWN = 5  # levels in a message

Levels = list[str] | None  # None for a numeric column


class Encoding(Stored):
    """The labels of a frame's columns, and the levels of each. A column's coefficients lie together, in that order."""

    def __init__(self, labels: list[Any], levels: list[Levels]) -> None:
        self.labels, self.levels = labels, levels

    @property
    def sizes(self) -> Indices:
        """Each column's number of coefficients."""
        return np.array([1 if levels is None else len(levels) for levels in self.levels], np.intp)

    def names(self) -> list[Any]:
        """Of the coefficients."""
        return [name for column in zip(self.labels, self.levels, strict=True) for name in _names(*column)]

    def spread(self, values: Any) -> Any:
        """A setting of the frame's columns, as one of the coefficients. Any other passes through."""
        if not isinstance(values, dict):
            return np.repeat(values, self.sizes) if np.shape(values) == (len(self.labels),) else values
        factors = {label: levels for label, levels in zip(self.labels, self.levels, strict=True) if levels is not None}
        whole = {name: values[label] for label in factors.keys() & values for name in _names(label, factors[label])}
        return whole | {name: value for name, value in values.items() if name not in factors}

    def apply(self, X: Data) -> Matrix:
        """Encodes a frame with these columns. Its factors may be of any type. A matrix must be encoded already."""
        frame = as_frame(X)
        if frame is None or frame.columns == self.names():
            matrix = as_matrix(X, min_rows=0)[0]
            if matrix.shape[1] != self.sizes.sum():
                raise ValueError("The fit had categorical columns, so X must be a frame with the same columns.")
            return matrix
        check_same_columns(remembered(self.labels), labels := frame.columns)
        if len(labels) != len(self.labels):
            raise ValueError(f"X has {len(labels)} features, but the fit had {len(self.labels)}.")
        factors = [j for j, levels in enumerate(self.levels) if levels is not None]
        return self._matrix(frame, {j: self._known_codes(j, *_read_factor(frame, labels[j])) for j in factors})

    def united(self, other: "Encoding") -> "Encoding":
        """With the levels of both. Those of a column are sorted, if they differ."""
        levels: list[Levels] = []
        for label, ours, theirs in zip(self.labels, self.levels, other.levels, strict=True):
            if (ours is None) != (theirs is None):
                raise ValueError(f"the columns differ: {label!r} is categorical in only some rows.")
            levels.append(ours if ours == theirs else _in_order({*(ours or ()), *(theirs or ())}))
        return Encoding(self.labels, levels)

    def places_in(self, wider: "Encoding") -> Indices:
        """Of these coefficients among those of a `united` encoding."""
        starts = np.cumsum(wider.sizes) - wider.sizes
        pairs = zip(starts, self.levels, wider.levels, strict=True)
        return np.concatenate([at + _places([""] if a is None else a, b or [""]) for at, a, b in pairs])

    def _known_codes(self, column: int, levels: list[str], codes: Indices) -> Indices:
        places = _places(levels, self.levels[column] or [])[codes]
        if (unknown := places < 0).any():
            shown = [levels[code] for code in np.unique(codes[unknown])[:_SHOWN]]
            raise ValueError(
                f"Column {self.labels[column]!r} of X has levels that the fit never saw: {shown}, the first at row "
                f"{unknown.argmax()}. Drop those rows, or declare the levels among the categories before fitting."
            )
        return places

    def _matrix(self, frame: Any, codes: dict[int, Indices]) -> Matrix:
        """From the frame's numeric columns, and the `codes` of the others."""
        sizes, n_rows = self.sizes, len(frame)
        starts, width = np.cumsum(sizes) - sizes, int(sizes.sum())
        numeric = [j for j in range(len(sizes)) if j not in codes]
        numbers: Matrix = as_matrix(frame[:, numeric].to_native(), min_rows=0)[0] if numeric else np.empty((n_rows, 0))
        numbers = numbers.toarray() if is_sparse(numbers) else numbers
        if width <= _DENSE_GROWTH * len(sizes) or n_rows * width <= _FEW_CELLS:
            matrix, rows = np.zeros((n_rows, width), order="F"), np.arange(n_rows)
            matrix[:, starts[numeric]] = numbers
            for j, places in codes.items():
                matrix.T.reshape(-1)[(starts[j] + places) * n_rows + rows] = 1
            return matrix
        import scipy.sparse

        # Each row has one entry for each column of the frame.
        values, indices = np.ones((n_rows, len(sizes))), np.tile(starts.astype(np.int32), (n_rows, 1))
        values[:, numeric] = numbers
        for j, places in codes.items():
            indices[:, j] += places
        ends = np.arange(n_rows + 1, dtype=np.int32 if values.size < 2**31 else np.int64) * len(sizes)
        parts: Any = values.ravel(), indices.ravel(), ends
        entries = scipy.sparse.csr_array(parts, shape=(n_rows, width))
        entries.eliminate_zeros()
        return as_matrix(entries, min_rows=0)[0]

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require(len(self.labels) == len(self.levels), "the levels do not fit the columns")
        for levels in filter(None, self.levels):
            require(all(isinstance(level, str) for level in levels), "a level is not text")
            require(len(set(levels)) == len(levels), "a level is there twice")


def encode_frame(frame: Any, min_rows: int) -> tuple[Matrix, Encoding]:
    """A narwhals frame that has categorical columns."""
    import narwhals.stable.v2 as nw

    if len(frame) < min_rows:
        raise ValueError(f"X is empty: it has 0 sample(s) (shape={frame.shape}) while a minimum of 1 is required.")
    labels, are_factors = frame.columns, [dtype in (nw.Categorical, nw.Enum) for dtype in frame.schema.values()]
    factors = {j: _read_factor(frame, label) for j, label in enumerate(labels) if are_factors[j]}
    encoding = Encoding(labels, [factors[j][0] if j in factors else None for j in range(len(labels))])
    return encoding._matrix(frame, {j: codes for j, (_, codes) in factors.items()}), encoding


def as_frame(X: Data) -> Any:
    """As narwhals sees it; None for other data."""
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _read_factor(frame: Any, label: Any) -> tuple[list[str], Indices]:
    """A column's levels, and each row's place among them. Declared categories count, whether a row has them or not."""
    if is_instance(native := frame.to_native(), "pandas", "DataFrame"):
        categories = sys.modules["pandas"].Categorical(native[label].array)
        values, codes = categories.categories.tolist(), categories.codes
    else:
        values, codes = _values_and_codes(frame.get_column(label))
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"X contains a missing value at row {codes.argmin()}, column {label!r}. Drop it, or make it a level."
        )
    levels = [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]
    if len(set(levels)) < len(levels):
        twice = collections.Counter(levels).most_common(1)[0][0]
        raise ValueError(f"Column {label!r} of X has two levels that are both written {twice!r}. Rename one.")
    return levels, np.asarray(codes, np.intp)


def _values_and_codes(column: Any) -> tuple[list[Any], Array]:
    """The code of a missing value is -1."""
    import narwhals.stable.v2 as nw

    declared = list(column.dtype.categories) if column.dtype == nw.Enum else []
    if len(column) == 0 or column.null_count():
        return declared, -column.is_null().to_numpy().astype(np.intp)
    column = column.cast(nw.String) if column.dtype in (nw.Categorical, nw.Enum) else column
    values = declared or _in_order(set(column.unique().to_list()))
    return values, column.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32).to_numpy()


def _names(label: Any, levels: Levels) -> list[Any]:
    return [label] if levels is None else [f"{label}={level}" for level in levels]


def _in_order(values: set[Any]) -> list[Any]:
    """Sorted, with whole numbers in the order of their values."""
    are_whole = all(isinstance(value, str) and value.removeprefix("-").isdecimal() for value in values)
    return sorted(sorted(values), key=int) if are_whole else sorted(values)


def _places(levels: list[str], among: list[str]) -> Array:
    """-1 for those that are not there."""
    place_of = {level: place for place, level in enumerate(among)}
    return np.array([place_of.get(level, -1) for level in levels], np.intp)
