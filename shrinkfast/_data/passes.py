"""Passes over the parts of a Dask collection, each one task graph. The folds of a search share theirs."""

import copy
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.base import persist
from dask.delayed import delayed

from .._base.storage import aligned
from .._base.types import Array, Matrix
from .chunks import naming_chunk

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
FAN_IN = 4  # results merged by one task
_MOST_AT_ONCE = 32  # folds


class Request(NamedTuple):
    """`task(part of X, *its pieces)` for each part, and `merge(first, second)` of those results in order.

    A piece is a delayed value for each part, or None for all. Parts that are not `wanted` are left out, and so is a
    result of None.
    """

    task: Callable[..., Any]
    merge: Callable[[Any, Any], Any]
    pieces: Sequence[Sequence[Any] | None] = ()
    wanted: Array | None = None


class Passes:
    """`read(index, part)` gives the matrix of one of the delayed `parts`."""

    def __init__(self, parts: list[Any], read: Callable[[int, Any], Matrix]) -> None:
        self.parts, self._read = parts, read
        self._changed = threading.Condition()
        self._members: set[int] = set()  # the threads of `together`
        self._unfinished, self._is_abandoned = 0, False
        self._waiting: list[tuple[Request, list[Any]]] = []  # each with a place for its result and its error

    def is_member(self) -> bool:
        return threading.get_ident() in self._members

    def run(self, request: Request) -> Any:
        if not self.is_member():
            return self._compute([request])[0]
        outcome: list[Any] = []
        with self._changed:
            self._waiting.append((request, outcome))
            self._serve_if_all_wait()
            self._changed.wait_for(lambda: outcome or self._is_abandoned)
        result, error = outcome or (None, RuntimeError("Another fold has failed."))
        if error is not None:
            raise error
        return result

    def then(self, change: Callable[[Matrix], Matrix]) -> "Passes":
        """Over each part's matrix, after that change."""
        return Passes(self.parts, functools.partial(_changed_part, self._read, change))

    def together(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """`map`, in threads whose requests wait for each other's, so that one pass serves them all."""

        def member(item: _Item) -> _Result:
            self._members.add(threading.get_ident())
            try:
                return function(item)
            finally:
                with self._changed:
                    self._members.discard(threading.get_ident())
                    self._unfinished -= 1
                    self._serve_if_all_wait()

        self._unfinished, executor = len(items), ThreadPoolExecutor(_MOST_AT_ONCE)
        try:
            return list(executor.map(member, items))
        except BaseException:
            self._is_abandoned = True  # at once, since the lock is held during a pass
            threading.Thread(target=self._wake).start()
            raise
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _serve_if_all_wait(self) -> None:
        if self._is_abandoned or not 0 < len(self._waiting) >= min(self._unfinished, _MOST_AT_ONCE):
            return
        waiting, self._waiting = self._waiting, []
        try:
            outcomes: list[Any] = [(result, None) for result in self._compute([request for request, _ in waiting])]
        except Exception as error:
            outcomes = [(None, error)] * len(waiting)
        for (_, place), outcome in zip(waiting, outcomes, strict=True):
            place.extend(outcome)
        self._changed.notify_all()

    def _compute(self, requests: list[Request]) -> list[Any]:
        job, level = literal(_Job(self._read, requests)), []
        for index, part in enumerate(self.parts):
            pieces = [_pieces_of(request, index) for request in requests]
            if any(each is not None for each in pieces):
                level.append(delayed(_Job.serve)(job, index, part, pieces))
        merge = delayed(_Merger([request.merge for request in requests]), name=False)
        while len(level) > 1:
            level = [merge(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        return list(map(aligned, level[0].compute()))


class _Job:
    def __init__(self, read: Callable[[int, Any], Matrix], requests: list[Request]) -> None:
        self.read, self.tasks = read, [request.task for request in requests]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(copy.deepcopy(state))  # which aligns the arrays that its functions hold

    def serve(self, index: int, part: Any, pieces: list[list[Any] | None]) -> list[Any]:
        with naming_chunk(index):
            X = self.read(index, part)
            pairs = zip(self.tasks, pieces, strict=True)
            return [None if own is None else task(X, *map(_widened, aligned(own))) for task, own in pairs]


class _Merger:
    def __init__(self, merges: list[Callable[[Any, Any], Any]]) -> None:
        self.merges = merges

    def __call__(self, *parts: list[Any]) -> list[Any]:
        parts = aligned(parts)
        totals = list(parts[0])
        for part in parts[1:]:
            for k, (total, result) in enumerate(zip(totals, part, strict=True)):
                if result is not None:
                    totals[k] = result if total is None else self.merges[k](total, result)
        return totals


def _changed_part(
    read: Callable[[int, Any], Matrix], change: Callable[[Matrix], Matrix], index: int, part: Any
) -> Matrix:
    return change(read(index, part))


def _pieces_of(request: Request, index: int) -> list[Any] | None:
    if request.wanted is not None and not request.wanted[index]:
        return None
    return [None if pieces is None else pieces[index] for pieces in request.pieces]


def literal(value: Any) -> Any:
    """A value for tasks, which Dask neither looks into nor hashes."""
    return delayed(value, traverse=False)


def cut(values: Array | None, starts: Array, axis: int = 0) -> list[Any] | None:
    """As pieces. Labels, counts and masks travel as bytes."""
    if values is None:
        return None
    if values.dtype == float and values.size and values.min() >= 0 and values.max() <= 255:
        small = values.astype(np.uint8)
        values = small if np.array_equal(small, values) else values
    return [literal(np.ascontiguousarray(piece)) for piece in np.split(values, starts[1:-1], axis)]


def kept(pieces: list[Any] | None) -> list[Any] | None:
    """Sends them once, for many passes. The scheduler can give them to another worker if theirs is lost."""
    return None if pieces is None else list(persist(*map(delayed(np.asarray), pieces)))


def _widened(piece: Any) -> Any:
    return piece.astype(float) if getattr(piece, "dtype", None) == np.uint8 else piece
