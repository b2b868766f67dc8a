"""Dask arrays and frames: a task takes each partition's moments, and Dask adds them up in a tree."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import delayed

from .._base.frames import is_dask, is_dask_frame, read_frame
from .._base.inputs import require_target
from .._base.parameters import integer
from .._base.partitions import known_lengths, partitions
from .._base.types import Array, Data
from .chunks import naming_chunk, require_memory, require_same_columns
from .passes import FAN_IN

_UNEVEN = 0.1  # folds that miss their size by this share are cut again


class _Cuts(NamedTuple):
    """How to cut contiguous folds. Without `starts`, each partition takes the others to be as long."""

    n_folds: int
    n_parts: int
    starts: Array | None

    def labels(self, index: int, length: int) -> Array:
        if self.starts is None:
            start, total = index * length, self.n_parts * length
        else:
            start, total = int(self.starts[index]), int(self.starts[-1])
        ends = np.cumsum(total // self.n_folds + (np.arange(self.n_folds) < total % self.n_folds), dtype=np.int64)
        return np.searchsorted(ends[:-1], start + np.arange(length, dtype=np.int64), side="right")

    def are_even(self, lengths: list[int]) -> bool:
        sizes = sum(np.bincount(self.labels(*part), minlength=self.n_folds) for part in enumerate(lengths))
        share = sum(lengths) / self.n_folds
        return bool(np.abs(sizes - share).max() < max(1, _UNEVEN * share))


def reduce_partitions(
    summarize: Callable[..., Any], X: Data, y: Data, sample_weight: Data, folds: Data, verbose: bool | int
) -> Any:
    """The sum of the moments that `summarize` takes of each partition."""
    if not is_dask(X) or X.ndim != 2:
        raise TypeError("X must be a two-dimensional Dask array or a Dask frame. For other data use Moments.from_data.")
    require_target(y)
    count = int(folds) if isinstance(folds, (int, np.integer)) else None
    if count is not None:
        integer(2).check("folds", count)
    labels = list(X.columns) if is_dask_frame(X) else None
    n_columns = X.shape[1] if labels is None else len(labels)
    require_memory(n_columns, count or 1)
    target_labels = None
    if known_lengths(X) is not None and not is_dask(y):
        y, target_labels = read_frame(y, "y")
    parts = partitions(X, y=y, sample_weight=sample_weight, folds=None if count else folds)

    def reduce(cuts: _Cuts | None) -> tuple[Any, list[int]]:
        task = delayed(functools.partial(_partition_moments, summarize, n_columns, labels, cuts))
        level = [task(index, part) for index, part in enumerate(parts)]
        while len(level) > 1:
            level = [delayed(_merged)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        with _progress(verbose):
            return level[0].compute()  # type: ignore[no-any-return]

    cuts = None if count is None else _Cuts(count, len(parts), _starts(known_lengths(X)))
    moments, lengths = reduce(cuts)
    if cuts is not None and sum(lengths) < cuts.n_folds:
        raise ValueError(f"{cuts.n_folds} folds are more than n_samples={sum(lengths)}. Use fewer folds.")
    if cuts is not None and cuts.starts is None and not cuts.are_even(lengths):
        moments = reduce(cuts._replace(starts=_starts(lengths)))[0]
    if target_labels is not None and len(target_labels) > 1:
        moments._target_labels = target_labels
    return moments


def predict_lazily(model: Any, X: Data, method: str = "predict") -> Any:
    predict = getattr(model._in_one_thread(), method)
    if is_dask_frame(X):
        return X.map_partitions(predict, meta=predict(X._meta), enforce_metadata=False)
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with one row for each sample, but has shape {X.shape}.")
    empty = predict(np.empty((0, X.shape[1])))
    X = X.rechunk({1: -1})
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.map_blocks(predict, dtype=empty.dtype, meta=empty, **shape)


def _starts(lengths: Any) -> Array | None:
    return None if lengths is None else np.cumsum([0, *lengths], dtype=np.int64)


def _partition_moments(
    summarize: Callable[..., Any],
    n_columns: int,
    labels: list[Any] | None,
    cuts: _Cuts | None,
    index: int,
    part: tuple[Data, ...],
) -> tuple[Any, list[int]]:
    X, y, weights, folds = part
    with naming_chunk(index):
        moments = summarize(X, y, weights, folds if cuts is None else cuts.labels(index, X.shape[0]), n_jobs=1)
        require_same_columns(n_columns, labels, moments)
    return moments, [X.shape[0]]


def _merged(*parts: tuple[Any, list[int]]) -> tuple[Any, list[int]]:
    moments, lengths = zip(*parts, strict=True)
    return functools.reduce(operator.add, moments), [length for some in lengths for length in some]


def _progress(verbose: bool | int) -> Any:
    """Follows Dask's local schedulers; a distributed cluster has its dashboard."""
    if not verbose:
        return contextlib.nullcontext()
    from tqdm.dask import TqdmCallback

    return TqdmCallback(unit="task")
