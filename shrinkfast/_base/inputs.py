"""Turns what users pass into arrays that compiled code can trust, or says what is wrong with it.

Several messages use scikit-learn's wording, which its estimator checks look for.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import DataConversionWarning, warn
from .frames import is_instance, is_sparse, not_numeric, read_frame
from .labels import describe_column
from .storage import aligned
from .types import Array, Data, Floats, Matrix

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
MAX_MAGNITUDE = 1e140  # sums of squares of anything smaller stay finite
_CELLS_PER_SCAN = 1 << 20


def refuse_masked(data: Data, name: str) -> None:
    if is_instance(data, "numpy.ma", "MaskedArray") and np.ma.is_masked(data):
        raise ValueError(f"{name} has masked values. Drop or impute them first.")


def storage_type(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """float32 where that holds every value of `dtype`, else float64."""
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}. Pass its real part or modulus.")
    if dtype.kind not in "fiubO":
        raise not_numeric(name, dtype)
    return FLOAT32 if np.can_cast(dtype, FLOAT32) else FLOAT64


def _numeric_array(data: Data, name: str, keeps_bytes: bool = False) -> Array:
    refuse_masked(data, name)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows must have one length.") from error
    if keeps_bytes and array.dtype.itemsize == 1 and array.dtype.kind in "iub":
        return array.view(np.uint8) if array.dtype == bool else array
    if array.dtype.kind == "O":
        for position, value in np.ndenumerate(array):
            if isinstance(value, (str, bytes)):
                raise not_numeric(f"Column {position[1]} of {name}" if array.ndim == 2 else name, "text")
    try:
        return array.astype(storage_type(array.dtype, name), copy=False)
    except TypeError as error:
        raise TypeError(f"{name} holds something that is not a number: {error}") from error


def as_matrix(X: Data, name: str = "X", *, sparse: bool = True, min_rows: int = 1) -> tuple[Matrix, list[Any] | None]:
    """X as a `Matrix`, copied only if it must be, and its column labels. Without `sparse` it is dense floats.

    Values are not read here. The first pass over X notices NaN, and then calls `check_finite` to place it.
    """
    labels = None
    if type(X) is not np.ndarray or (X.dtype is not FLOAT64 and X.dtype is not FLOAT32):
        X, labels = read_frame(X, name)
        if not is_sparse(X):
            X = _numeric_array(X, name, sparse)
        elif not sparse:
            raise TypeError(f"{name} is sparse, but this model needs dense data. Pass {name}.toarray().")
    if X.ndim != 2:
        raise ValueError(
            f"{name} must be 2-D, with one row for each sample, but has shape {X.shape}. Reshape your data "
            f"with {name}.reshape(-1, 1) if it is one column, or {name}.reshape(1, -1) if it is one row."
        )
    n_rows, n_columns = X.shape
    if n_rows < min_rows or n_columns == 0:
        what = "sample(s)" if n_rows < min_rows else "feature(s)"
        raise ValueError(f"{name} is empty: it has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if type(X) is not np.ndarray:
        from .sparse import as_compressed

        return as_compressed(X, storage_type(X.dtype, name), name), labels
    flags = X.flags
    return (X if flags.forc and flags.aligned else X.copy(order="K")), labels


def check_finite(
    values: Matrix, name: str, labels: Sequence[Any] | Array | None = None, *, limit: float = MAX_MAGNITUDE
) -> None:
    """Raises at the first NaN, infinity or magnitude above `limit`, naming its row and column."""
    flat = values.data if is_sparse(values) else values
    step = max(1, _CELLS_PER_SCAN * len(flat) // max(1, flat.size))
    for start in range(0, len(flat), step):
        fine = np.abs(flat[start : start + step], dtype=FLOAT64) <= limit
        if fine.all():
            continue
        where = np.argwhere(~fine)[0]
        where[0] += start
        value = float(flat[tuple(where)])
        if flat is not values:
            entries = values.tocoo()
            where = np.array([entries.row[where[0]], entries.col[where[0]]])
        place = f"row {where[0]}" + (f", {describe_column(where[1], labels)}" if len(where) == 2 else "")
        if np.isnan(value):
            raise ValueError(f"{name} contains NaN or a missing value at {place}. Drop or impute it first.")
        if np.isinf(value):
            raise ValueError(f"{name} contains infinity at {place}. Drop or replace it first.")
        raise ValueError(f"{name} contains {value:g} at {place}; the limit is {limit:g}. Rescale it first.")


def as_floats(data: Data, name: str) -> Floats:
    """Any numeric data as a C-ordered float64 array of its own shape."""
    if type(data) is not np.ndarray or data.dtype is not FLOAT64:
        data = read_frame(data, name)[0]
        data = _numeric_array(data.toarray() if is_sparse(data) else data, name)
    array: Floats = aligned(np.asarray(data, dtype=FLOAT64, order="C"))
    return array


def _check_column(values: Floats, name: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(values)}. Give one value for each row.")
    if values.size and not (values.size < _CELLS_PER_SCAN and np.abs(values).max() <= MAX_MAGNITUDE):
        check_finite(values, name)


def require_target(y: Data) -> None:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")


def as_targets(y: Data, n_rows: int, *, many: bool = True) -> tuple[Floats, list[Any] | None]:
    """y as finite float64, of shape (n,) or, if `many` targets are allowed, (n, t); and the labels of several."""
    require_target(y)
    y, labels = read_frame(y, "y")
    targets = as_floats(y, "y")
    if targets.ndim != 1:
        if targets.ndim != 2 or targets.shape[1] == 0:
            raise ValueError(f"y must have shape (n,) or (n, targets), got {targets.shape}.")
        if not many:
            if targets.shape[1] > 1:
                raise ValueError(f"y has {targets.shape[1]} columns, but this takes one target. Fit each apart.")
            warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
            )
            targets = targets[:, 0]
    _check_column(targets, "y", n_rows)
    return targets, labels if labels is not None and len(labels) > 1 else None


def as_weights(sample_weight: Data, n_rows: int, *, may_vanish: bool = False) -> Floats | None:
    """Finite, non-negative row weights; a scalar weighs every row alike."""
    if sample_weight is None:
        return None
    weights = _one_for_each_row(sample_weight, "sample_weight", n_rows)
    if weights.min(initial=0.0) < 0:
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative at row {row}: {weights[row]:g}. Weights must be >= 0.")
    if not (may_vanish or weights.any()):
        raise ValueError("sample_weight is zero in every row. At least one weight must be positive.")
    return weights


def as_offsets(offset: Data, n_rows: int) -> Floats | None:
    """A finite number to add to each row's linear predictor; a scalar is added to all."""
    return None if offset is None else _one_for_each_row(offset, "offset", n_rows)


def _one_for_each_row(data: Data, name: str, n_rows: int) -> Floats:
    values = as_floats(data, name)
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.ndim != 1:
        raise ValueError(f"{name} must have shape ({n_rows},), got {values.shape}.")
    _check_column(values, name, n_rows)
    return values
