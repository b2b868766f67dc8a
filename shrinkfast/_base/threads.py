"""How many threads a call may use."""

import functools
import os
from collections.abc import Callable
from typing import TypeVar

from .._core.team import Team
from .parameters import NONE, Allowed, integer

_Result = TypeVar("_Result")
_LONG_CALL = 1e8

N_JOBS = NONE | Allowed("a nonzero integer", lambda v: integer(-(2**31)).contains(v) and v != 0)


def count_threads(n_jobs: int | None) -> int:
    """None is every core of this process, capped by OMP_NUM_THREADS; -1 is every core, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def make_team(n_jobs: int | None) -> Team:
    return Team(functools.partial(count_threads, n_jobs))


def interruptibly(call: Callable[[], _Result], work: float) -> _Result:
    """Makes a LAPACK call of about `work` nanoseconds. LAPACK cannot be stopped, so a long call runs in a
    thread that Ctrl-C abandons to finish alone."""
    if work < _LONG_CALL:
        return call()
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1)
    try:
        return executor.submit(call).result()
    finally:
        executor.shutdown(wait=False)
