"""Builds the index for a metric, and for X as it is stored."""

from typing import Any

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import as_floats, check_finite
from .._base.labels import in_column_order
from .._base.parameters import Allowed, one_of
from .._base.threads import make_team
from .._base.types import Floats, Matrix
from .embedding import Directions, Embedding, Globe, Whitening
from .index import Index, dense_floats, tree_index
from .metric import ANY_POWER, COMPUTED_METRIC, MAX_SCALE, METRIC, Spread, read_metric

_NEEDS_ONE_OF = {"seuclidean": ("V",), "mahalanobis": ("VI", "V")}  # in `metric_params`
ANY_METRIC: Allowed = (
    METRIC | one_of("cosine", "haversine", "nan_euclidean", "precomputed", *_NEEDS_ONE_OF) | COMPUTED_METRIC
)
_WIDE, _MANY = 32, 1000  # columns and rows, from which a screen in bytes may beat the tree
_ROUNDING = 1e-10  # of the eigenvalues of a matrix with a unit diagonal


def build_index(
    X: Matrix, labels: list[Any] | None, metric: Any, p: Any, options: dict[str, Any], settings: Any
) -> Index:
    """`settings` has `standardize`, `algorithm`, `leaf_size` and `n_jobs`."""
    is_minkowski, n_columns = METRIC.contains(metric), X.shape[1]
    if is_minkowski:
        p, scale = read_metric(metric, p, options, n_columns, ANY_POWER)
    if settings.standardize and (is_sparse(X) or not is_minkowski or p < 1):
        raise ValueError(
            "standardize=True is for dense X and a Minkowski metric with p >= 1. Scale the columns beforehand."
        )
    if p < 1 if is_minkowski else COMPUTED_METRIC.contains(metric):
        from .computed import ComputedDistances

        return ComputedDistances(X, labels, *(("minkowski", options | {"p": p}) if is_minkowski else (metric, options)))
    if not is_minkowski:
        _check_options(metric, options)
        p, scale = (
            2.0,
            _inverse_deviations(options["V"], labels, n_columns) if metric == "seuclidean" else np.ones(n_columns),
        )
    if metric in ("nan_euclidean", "precomputed"):
        from .scanned import GivenDistances, IndexWithGaps

        return GivenDistances(X, labels) if metric == "precomputed" else IndexWithGaps(X, labels)
    if is_sparse(X):
        return _sparse_index(X, labels, metric, p, scale)
    X, embedding = dense_floats(X), _embedding(X, metric, options)
    if settings.standardize:
        check_finite(X, "X", labels)
        scale = Spread(X, labels).standardized(scale)
    team, is_euclidean = make_team(settings.n_jobs), p == 2 and embedding is None
    if (
        n_columns >= _WIDE
        and len(X) >= _MANY
        and (is_euclidean or metric == "cosine")
        and "tree" not in settings.algorithm
    ):
        from .wide import wide_index

        if (index := wide_index(X, scale, not is_euclidean, team)) is not None:
            return index
    return tree_index(X, labels, p, scale, settings.leaf_size, team, embedding)


def _sparse_index(X: Matrix, labels: list[Any] | None, metric: str, p: float, scale: Floats) -> Index:
    from .scanned import SparseIndex

    if p not in (1, 2) or metric in ("haversine", "mahalanobis"):
        raise ValueError(
            f"Metric {metric!r} not valid for sparse input, which has Euclidean, Manhattan and cosine distance. Pass "
            "X.toarray()."
        )
    embedding = _embedding(X, metric, {})
    return SparseIndex(SparseIndex.placed(X, labels, scale, embedding, False), p, scale, embedding)


def _check_options(metric: str, options: dict[str, Any]) -> None:
    if (names := _NEEDS_ONE_OF.get(metric)) is None:
        if options:
            raise ValueError(f"metric={metric!r} takes no metric_params, got {sorted(options, key=str)}.")
    elif len(options) != 1 or not options.keys() <= set(names):
        raise ValueError(f"metric={metric!r} needs metric_params with {' or '.join(map(repr, names))}, and no more.")


def _inverse_deviations(given: Any, labels: list[Any] | None, n_columns: int) -> Floats:
    variances = as_floats(in_column_order(given, "V", labels, n_columns, 1.0), "V")
    if variances.shape != (n_columns,) or not (variances >= MAX_SCALE**-2).all():
        raise ValueError(f"V must hold a positive variance for each of the {n_columns} columns.")
    return 1 / np.sqrt(variances)


def _embedding(X: Matrix, metric: str, options: dict[str, Any]) -> Embedding | None:
    if metric != "mahalanobis":
        return Directions() if metric == "cosine" else Globe() if metric == "haversine" else None
    ((name, given),) = options.items()
    matrix = as_floats(given, name)
    if matrix.shape != 2 * X.shape[1:]:
        raise ValueError(f"{name} must have shape {2 * X.shape[1:]}, got {matrix.shape}.")
    check_finite(matrix, name)
    units = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / (2 * np.outer(units, units)))
    if values[0] < (_ROUNDING * values[-1] if name == "V" else -_ROUNDING * values[-1]):
        raise ValueError(f"{name} is not positive definite. For a singular covariance, pass its pseudo-inverse as VI.")
    basis = (
        np.sqrt(values.clip(0))[:, None] * vectors.T * units if name == "VI" else (vectors / np.sqrt(values)).T / units
    )
    return Whitening(np.ascontiguousarray(basis), X[0].astype(float))
