"""Checks on data that comes in chunks."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

_WORKING_COPIES = 3  # of the moments, that a merge holds at once
_ALWAYS_FITS = 2**28  # bytes


def require_same_columns(n_features: int, labels: list[Any] | None, other: Any) -> None:
    """As those of the `other` moments."""
    count, others = other._given_columns()
    if count != n_features:
        raise ValueError(f"the columns differ: there are {count}, not {n_features}.")
    require_same_labels("columns", labels, others)


def require_same_labels(what: str, labels: list[Any] | None, others: list[Any] | None) -> None:
    if labels is not None and others is not None:
        for expected, found in zip(labels, others, strict=True):
            if found != expected:
                raise ValueError(f"the {what} differ: {found!r} is where {expected!r} should be.")


def require_memory(n_columns: int, n_folds: int) -> None:
    """Asks the system for the space, without touching it."""
    size = 8 * n_columns**2 * max(1, n_folds)
    try:
        np.empty(_WORKING_COPIES * size if size > _ALWAYS_FITS else 0, dtype=np.uint8)
    except (MemoryError, ValueError):
        raise ValueError(
            f"The moments of {n_columns} columns take {size / 1e9:,.1f} GB, and merging needs {_WORKING_COPIES} times "
            "that, which does not fit in memory. Use fewer columns or folds, or fit on sparse or in-memory rows."
        ) from None


@contextlib.contextmanager
def naming_chunk(index: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In chunk {index} (counting from 0): {error}") from error
