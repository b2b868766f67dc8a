"""pandas and polars input, recognised without importing either, and column names."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .types import Array, Data

_NAMES_IN_A_MESSAGE = 5


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, for a library that may not be loaded: if it is not, nothing is of its types."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name, ()) for name in classes))


def read_frame(data: Data, name: str) -> tuple[Data, list[Any] | None]:
    """A frame's values, with NaN where they are missing, and its column labels. Other data passes through."""
    if is_instance(data, "pandas", "DataFrame", "Series"):
        return _read_pandas(data, name), (data.columns.tolist() if data.ndim == 2 else None)
    if is_instance(data, "polars", "DataFrame"):
        return _read_polars(data, name), data.columns
    if is_instance(data, "polars", "Series"):
        return _read_polars(data.to_frame(), name)[:, 0], None
    return data, None


def _read_pandas(data: Any, name: str) -> Data:
    frame = data.to_frame() if data.ndim == 1 else data
    dtypes = frame.dtypes.tolist()
    kinds = set(dtypes)
    if data.ndim == 2 and kinds and all(is_instance(dtype, "pandas", "SparseDtype") for dtype in kinds):  # noqa: SIM102
        if all(dtype.fill_value == 0 for dtype in kinds):
            return data.sparse.to_coo()
    if any(dtype.kind not in "fiub" for dtype in kinds):
        infer = sys.modules["pandas"].api.types.infer_dtype
        numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
        for position, dtype in enumerate(dtypes):
            if dtype.kind not in "fiub" and infer(frame.iloc[:, position]) not in numeric:
                raise not_numeric(f"Column {frame.columns[position]!r} of {name}", dtype)
    if len(kinds) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind != "O":
        return data.to_numpy()
    if any(dtype.kind == "O" for dtype in kinds):
        return data.astype(object).where(data.notna(), np.nan).to_numpy(np.float64)
    return data.to_numpy(np.float64, na_value=np.nan)


def _read_polars(frame: Any, name: str) -> Data:
    polars = sys.modules["polars"]
    for label, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == polars.Boolean):
            raise not_numeric(f"Column {label!r} of {name}", dtype)
    return (frame if set(frame.dtypes) == {polars.Float32} else frame.cast(polars.Float64)).to_numpy()


def not_numeric(what: str, dtype: object) -> ValueError:
    return ValueError(
        f"{what} is not numeric: it holds {dtype} values. Encode text and categories as 0/1 columns, with "
        "pandas.get_dummies(X), X.to_dummies() in polars, or scikit-learn's OneHotEncoder; convert dates "
        "and numbers stored as text to a numeric type."
    )


def feature_names(labels: Sequence[Any] | None) -> Array | None:
    """Column labels count as names when all are strings, as in scikit-learn."""
    if labels is None or not all(isinstance(label, str) for label in labels):
        return None
    return np.array(labels, dtype=object)


def describe_column(column: int, labels: Sequence[Any] | Array | None) -> str:
    return f"column {column if labels is None else repr(labels[column])}"


def check_same_columns(fitted: list[str], given: Sequence[Any], named: bool) -> None:
    """Refuses a frame whose columns differ from the fit. Labels that are not names are checked for order."""
    if given == fitted:
        return
    labels = [str(label) for label in given]
    unseen, missing = sorted(set(labels) - set(fitted)), sorted(set(fitted) - set(labels))
    if labels == fitted or ((unseen or missing) and not (named and feature_names(given) is not None)):
        return
    # scikit-learn's checks look for these sentences.
    message = "The feature names should match those that were passed during fit.\n"
    if unseen:
        message += "Feature names unseen at fit time:\n" + _bullets(unseen)
    if missing:
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(missing)
    if not unseen and not missing:
        moved = [f"{a} is where {b} was" for a, b in zip(labels, fitted, strict=False) if a != b]
        message += "Feature names must be in the same order as they were in fit.\n" + _bullets(moved)
    raise ValueError(message + "Select the columns with X[model.feature_names_in_].")


def _bullets(lines: list[str]) -> str:
    shown = lines[:_NAMES_IN_A_MESSAGE] + ["..."] * (len(lines) > _NAMES_IN_A_MESSAGE)
    return "".join(f"- {line}\n" for line in shown)
