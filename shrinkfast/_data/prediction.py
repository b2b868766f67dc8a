"""X times coefficients."""

import math
from typing import Any

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import as_matrix, check_finite
from .._base.types import Floats, Indices, Matrix
from .._core.runtime.team import Team
from .summary import view

_GATHER_SHARE = 8  # copying out the used columns pays when they are under 1/8 of all


def predict(X: Matrix, labels: list[Any] | None, coefs: Floats, intercepts: Floats, team: Team) -> Floats:
    """One row of predictions for each row of `coefs`. NaN in X shows in the product, at no extra pass."""
    predictions, finite = view(X).predict(coefs, intercepts, team)
    if not finite:
        check_finite(X, "X", labels, limit=math.nextafter(math.inf, 0))
    return predictions


def predict_from_columns(
    X: Matrix, labels: list[Any] | None, columns: Indices, values: Floats, intercepts: Floats, team: Team
) -> Floats:
    """As `predict`, for coefficients that are zero outside `columns`."""
    p = X.shape[1]
    spreading = is_sparse(X) and len(columns) < p and len(values) * p > X.nnz  # costs more than X itself
    if len(columns) and (spreading or len(columns) * _GATHER_SHARE < p):
        predict(X, labels, np.zeros((1, p)), np.zeros(1), team)
        return predict(as_matrix(X[:, columns], min_rows=0)[0], None, values, intercepts, team)
    return predict(X, labels, expand(columns, values, p), intercepts, team)


def expand(columns: Indices, values: Floats, n_columns: int) -> Floats:
    """`values` with zeros in the columns that are not listed."""
    if len(columns) == n_columns:
        return values
    full = np.zeros((*values.shape[:-1], n_columns))
    full[..., columns] = values
    return full
