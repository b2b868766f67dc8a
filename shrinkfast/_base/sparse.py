"""Sparse input, checked before any compiled code follows its indices."""

from typing import Any

import numpy as np

from .._core.data.matrix import inspect_indices
from .storage import aligned
from .types import Data, Matrix

MAX_ENTRIES = 2**31 - 1  # the solver's copy of its columns has 32-bit indices


def as_compressed(X: Data, dtype: np.dtype[Any], name: str) -> Matrix:
    """X as CSR or CSC with values of `dtype` and no duplicate entries. It shares what arrays it can."""
    malformed = ValueError(f"{name} is a malformed sparse matrix: its index arrays do not fit its shape and data.")
    if X.format == "coo":
        for indices, size in zip((X.row, X.col), X.shape, strict=True):
            if indices.shape != X.data.shape or (indices.size and not 0 <= indices.min() <= indices.max() < size):
                raise malformed
    elif X.format == "bsr":
        X.check_format(full_check=True)
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    n_lines, length = X.shape if X.format == "csr" else X.shape[::-1]
    if X.indptr.shape != (n_lines + 1,) or X.data.ndim != 1 or X.indices.shape != X.data.shape:
        raise malformed
    if max(X.data.size, *X.shape) > MAX_ENTRIES:
        raise ValueError(f"{name} has more than {MAX_ENTRIES} rows, columns or entries. Fit it in chunks with Moments.")
    index_type = np.int32 if X.indptr.dtype == X.indices.dtype == np.int32 else np.int64
    starts, indices = (aligned(np.ascontiguousarray(a, dtype=index_type)) for a in (X.indptr, X.indices))
    verdict = inspect_indices(starts, indices, length)
    if verdict == "malformed":
        raise malformed
    if verdict == "duplicates":
        X = type(X)((X.data, indices, starts), shape=X.shape, copy=True)
        X.sum_duplicates()
        starts, indices = X.indptr, X.indices
    values = aligned(np.ascontiguousarray(X.data, dtype=dtype))
    if values is X.data and indices is X.indices and starts is X.indptr and starts[-1] == len(values):
        return X
    return type(X)((values, indices, starts), shape=X.shape)
