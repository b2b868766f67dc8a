"""Frames and series of any library, read through narwhals, which is imported when the first one arrives."""

import sys
from typing import Any

import numpy as np

from .types import Array, Data, Indices

_NEVER_FRAMES = (np.ndarray, np.generic, list, tuple, range, int, float, type(None))


class HasCategories(ValueError):
    """A frame has a categorical column where only numbers were asked for."""


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, for a library that may not be loaded: if it is not, nothing is of its types."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name, ()) for name in classes))


def is_sparse(data: object) -> bool:
    return type(data) is not np.ndarray and is_instance(data, "scipy.sparse", "sparray", "spmatrix")


def is_dask(data: object) -> bool:
    return type(data) is not np.ndarray and (is_instance(data, "dask.array", "Array") or is_dask_frame(data))


def is_dask_frame(data: object) -> bool:
    return is_instance(data, "dask.dataframe", "DataFrame", "Series")


def read_frame(data: Data, name: str) -> tuple[Data, list[Any] | None]:
    """A frame's values, with NaN where they are missing, and its column labels. Other data passes through."""
    if is_dask(data):
        data = data.compute()
    if isinstance(data, _NEVER_FRAMES) or is_sparse(data):
        return data, None
    if is_instance(data, "pandas", "DataFrame", "Series") and (values := _pandas_storage(data)) is not None:
        return values, data.columns.tolist() if data.ndim == 2 else None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame, which holds no values yet. Pass {name}.collect().")
    if isinstance(frame, nw.Series):
        return _numbers(frame.to_frame(), name)[:, 0], None
    if isinstance(frame, nw.DataFrame):
        return _numbers(frame, name), frame.columns
    return data, None


def _pandas_storage(data: Any) -> Data:
    """The NumPy or sparse numbers that pandas holds, or None for other columns.

    narwhals has no sparse types, and its schema of a wide pandas frame takes longer than a fit.
    """
    dtypes = set(data.dtypes.tolist()) if data.ndim == 2 else {data.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return data.to_numpy() if len(dtypes) == 1 else data.to_numpy(np.float64)
    if data.ndim == 2 and all(dtype.kind in "fiub" and getattr(dtype, "fill_value", 1) == 0 for dtype in dtypes):
        sparse_floats = sys.modules["pandas"].SparseDtype(np.float64, 0)
        return (data if len(dtypes) == 1 else data.astype(sparse_floats)).sparse.to_coo()
    return None


def _numbers(frame: Any, name: str) -> Array:
    import narwhals.stable.v2 as nw

    schema = frame.schema
    dtypes = set(schema.values())
    if dtypes in ({nw.Float64}, {nw.Float32}) and (values := frame.to_numpy()).dtype.kind == "f":
        return np.asarray(values)
    if factors := [label for label, dtype in schema.items() if isinstance(dtype, (nw.Categorical, nw.Enum))]:
        raise HasCategories(
            f"Column {factors[0]!r} of {name} is not numeric: it is categorical, which only the X of a linear model "
            "may be. Encode it with pandas.get_dummies(X), X.to_dummies() in polars, or scikit-learn's OneHotEncoder."
        )
    values = np.empty(frame.shape, order="F")
    for position, (label, dtype) in enumerate(schema.items()):
        column, what = frame.get_column(label), f"Column {label!r} of {name}"
        if dtype in (nw.Object, nw.Unknown):
            values[:, position] = _objects_as_numbers(column.to_numpy(), column.is_null().to_numpy(), what)
        elif dtype.is_numeric() or dtype == nw.Boolean:
            values[:, position] = column.cast(nw.Float64).to_numpy()
        else:
            raise not_numeric(what, dtype)
    return values


def _objects_as_numbers(objects: Array, missing: Array, what: str) -> Array:
    import decimal
    import numbers

    present = objects[~missing]
    for kind in set(map(type, present)) if present.dtype == object else {present.dtype.type}:
        if not issubclass(kind, (numbers.Real, decimal.Decimal, np.bool_)) or issubclass(kind, np.timedelta64):
            raise not_numeric(what, kind.__name__)
    values = np.full(len(objects), np.nan)
    values[~missing] = present
    return values


def not_numeric(what: str, dtype: object) -> ValueError:
    return ValueError(
        f"{what} is not numeric: it holds {dtype} values. In the X of a linear model, give text a categorical type. "
        "Or encode it as 0/1 columns, with pandas.get_dummies(X), X.to_dummies() in polars, or scikit-learn's "
        "OneHotEncoder. Convert dates and numbers stored as text to a numeric type."
    )


def frame_rows(data: Data, rows: Indices) -> Data:
    """Some rows of a frame or series, as one of the same library; None if `data` is neither."""
    if isinstance(data, _NEVER_FRAMES) or is_sparse(data):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    return frame[rows].to_native() if isinstance(frame, (nw.DataFrame, nw.Series)) else None
