"""Names for the types that recur."""

from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# What users pass: nested lists, arrays, frames, sparse matrices. Their libraries are optional.
Data: TypeAlias = Any
# Checked X: a contiguous float32 or float64 array, or a CSR or CSC matrix of those without duplicates.
Matrix: TypeAlias = Any
# The attributes that a fit sets, by name.
Fitted: TypeAlias = dict[str, Any]
