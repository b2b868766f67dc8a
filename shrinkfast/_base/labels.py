"""Column labels: what a fit remembers of them, and matching later data and settings against them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .frames import is_instance
from .storage import Labelled
from .types import Array

_NAMES_IN_A_MESSAGE = 5


def feature_names(labels: Sequence[Any] | None) -> Array | None:
    """Column labels count as names when all are strings, as in scikit-learn."""
    if labels is None or not all(isinstance(label, str) for label in labels):
        return None
    return np.array(labels, dtype=object)


def remembered(labels: Sequence[Any] | None) -> Array | list[str] | None:
    """What a fit keeps of its labels: an array of names, or a list of any others as text."""
    names = feature_names(labels)
    return [str(label) for label in labels] if names is None and labels is not None else names


def describe_column(column: int, labels: Sequence[Any] | Array | None) -> str:
    return f"column {column if labels is None else repr(labels[column])}"


def check_same_columns(known: Array | list[str] | None, given: list[Any] | None, name: str = "X") -> None:
    """Refuses a frame whose columns differ from those `remembered`.

    Beside names, the labels 0, 1, 2, ... of a frame made from an array say nothing, and pass.
    """
    if known is None or given is None or given == (fitted := list(known)):
        return
    labels = [str(label) for label in given]
    unseen, missing = sorted(set(labels) - set(fitted)), sorted(set(fitted) - set(labels))
    if labels == fitted:
        return
    if set(labels).isdisjoint(fitted):
        if isinstance(known, np.ndarray) and given == list(range(len(given))):
            return
        if fitted == list(map(str, range(len(fitted)))) and feature_names(given) is not None:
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
    if name != "X":
        message = message.replace("feature", "target").replace("Feature", "Target")
    raise ValueError(message + f"Give {name} the columns of the fit, in their order.")


def _bullets(lines: list[str]) -> str:
    shown = lines[:_NAMES_IN_A_MESSAGE] + ["..."] * (len(lines) > _NAMES_IN_A_MESSAGE)
    return "".join(f"- {line}\n" for line in shown)


def by_label(values: Any, labels: Sequence[Any] | None) -> Any:
    """A series as a dict, or as an array if its labels say nothing. Other values pass through."""
    if is_instance(values, "pandas", "Series"):
        values = Labelled(values.index.tolist(), values.to_numpy())
    if isinstance(values, Labelled):
        numbered = values.labels == list(range(len(values)))
        if labels is None or (numbered and set(labels) != set(values.labels)):
            return values.values
        return dict(zip(values.labels, values.values, strict=True))
    return values


def in_column_order(
    values: Any, name: str, labels: Sequence[Any] | None, n_columns: int, default: float | None, of: str = "X"
) -> Any:
    """A dict, or a series with labels, as a list in the order of the columns. Other values pass through.

    Columns that it leaves out get `default`; with None, that is an error.
    """
    values = by_label(values, labels)
    if not isinstance(values, dict):
        return values
    columns = range(n_columns) if labels is None else labels
    if unknown := set(values) - set(columns):
        remedy = f"Pass {of} as a frame to use names." if labels is None else "Check the spelling."
        raise ValueError(f"{name} names {sorted(unknown, key=str)}, which {of} does not have. {remedy}")
    if default is None and (absent := [label for label in columns if label not in values]):
        raise ValueError(f"{name} has no value for {absent[:_NAMES_IN_A_MESSAGE]} of {of}.")
    return [values.get(label, default) for label in columns]
