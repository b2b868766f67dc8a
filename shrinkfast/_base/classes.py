"""Class labels, and their weights. Several messages use scikit-learn's wording, which its checks look for."""

from typing import Any

import numpy as np

from .errors import DataConversionWarning, warn
from .frames import is_sparse
from .inputs import as_weights, refuse_masked, require_target
from .parameters import NONE, Allowed, number, one_of
from .types import Array, Data, Floats, Indices

CLASS_WEIGHT = (
    NONE
    | one_of("balanced")
    | Allowed(
        "a dict from labels to weights >= 0", lambda v: isinstance(v, dict) and all(map(number(0).contains, v.values()))
    )
)
CLASS_WEIGHT_DOC = "Multiplies each row's weight: a dict by label, or 'balanced' to give all classes the same total."
_LABELS_IN_A_MESSAGE = 5


def as_labels(y: Data, n_rows: int, name: str = "y") -> Array:
    """One label of any kind for each row, none of them missing."""
    require_target(y)
    refuse_masked(y, name)
    if is_sparse(y):
        raise ValueError(f"{name} is sparse. Pass one label for each row, as {name}.toarray().ravel().")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected. Pass {name}.ravel()."
        warn(message, DataConversionWarning)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array with one label for each row, got shape {labels.shape}.")
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(labels)}. Give one value for each row.")
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold labels.")
    if labels.dtype.kind == "O":
        missing = np.array([_is_missing(label) for label in labels.tolist()], bool)
    else:
        missing = ~np.isfinite(labels) if labels.dtype.kind in "fmM" else np.zeros(0, bool)
    if missing.any():
        raise ValueError(f"{name} contains NaN, infinity or a missing label at row {missing.argmax()}. Drop that row.")
    return labels


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def distinct_labels(labels: Array, name: str = "y") -> tuple[Array, Indices]:
    """Those in sorted order, and each row's place among them."""
    differs = labels != labels[0]
    other = labels[differs.argmax()]
    try:
        if not (differs & (labels != other)).any():  # the usual two need no sorting
            distinct = np.sort(labels[[0, differs.argmax()] if differs.any() else [0]])
            return distinct, (labels != distinct[0]).astype(np.intp)
        ordered = np.sort(np.fromiter(set(labels.tolist()), object) if labels.dtype.kind == "O" else labels)
    except TypeError:
        message = f"Unknown label type: {name} mixes kinds of label, {some_labels(labels)}. Make them alike."
        raise ValueError(message) from None
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return distinct, np.searchsorted(distinct, labels)


def read_labels(labels: Array) -> tuple[Array, Indices]:
    """`distinct_labels`, for a classifier."""
    if labels.dtype.kind == "f" and (broken := labels != np.round(labels)).any():
        raise ValueError(
            f"Unknown label type: y is continuous, with {labels[broken.argmax()]:g} at row {broken.argmax()}. A "
            "classifier takes whole numbers, text or booleans."
        )
    return distinct_labels(labels)


def read_classes(labels: Array) -> tuple[Array, Indices]:
    """The same, where there must be two or more."""
    classes, codes = read_labels(labels)
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. A classifier needs rows of two or more.")
    return classes, codes


def encode(labels: Array, classes: Array, name: str = "y") -> Indices:
    """Each row's place among the sorted labels of an earlier fit."""
    distinct, codes = distinct_labels(labels, name)
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    if distinct.dtype.kind == classes.dtype.kind == "M":
        distinct = distinct.astype(classes.dtype)
    places = np.array([place_of.get(label, -1) for label in distinct.tolist()], np.intp)[codes]
    if (unknown := places < 0).any():
        raise ValueError(
            f"{name} has the unknown labels {some_labels(labels[unknown])}, first at row {unknown.argmax()}. The fit "
            f"saw only {some_labels(classes)}."
        )
    return places


def with_class_weights(class_weight: Any, classes: Array, codes: Indices, weights: Floats | None) -> Floats | None:
    """The rows' weights times their classes'."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, dict):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise ValueError(f"class_weight has the unknown labels {unknown}. The classes are {classes.tolist()}.")
        factors = np.array([class_weight.get(label, 1) for label in classes.tolist()], float)
    else:
        totals = np.bincount(codes, weights, len(classes))
        factors = np.divide(totals.sum() / len(classes), totals, out=np.zeros(len(classes)), where=totals > 0)
    return as_weights(factors[codes] if weights is None else factors[codes] * weights, len(codes))


def some_labels(labels: Array) -> str:
    distinct = list(dict.fromkeys(labels.tolist()))
    return ", ".join([*map(repr, distinct[:_LABELS_IN_A_MESSAGE]), *["..."] * (len(distinct) > _LABELS_IN_A_MESSAGE)])
