"""How many threads a call may use."""

import functools
import math
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.runtime.team import Team
from .parameters import NONE, Allowed, integer

_Result = TypeVar("_Result")
_LONG_CALL = 1e8
# The files that hold a container's quota and period, for control groups v2 and v1.
_QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)

N_JOBS = NONE | Allowed("a nonzero integer", lambda v: integer(-(2**31)).contains(v) and v != 0)
N_JOBS_DOC = "The number of threads. None uses all cores, within OMP_NUM_THREADS and threadpoolctl's limits."


def count_threads(n_jobs: int | None) -> int:
    """None is every core of this process, within the limits set for other libraries; -2 is all cores but one."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _count_cores()
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    limits = [cores]
    if (cap := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        limits.append(int(cap))
    if seen := _libraries_seen_by_threadpoolctl():
        limits += [pool.num_threads for pool in _native_pools(seen)]
    return min(filter(None, limits))


def _count_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _container_quota() or cores)


@functools.cache
def _container_quota() -> int | None:
    for files in _QUOTA_FILES:
        if all(map(os.path.exists, files)):
            quota, period = [word for file in files for word in _words_in(file)]
            return math.ceil(int(quota) / int(period)) if quota.isdecimal() else None
    return None


def _words_in(file: str) -> list[str]:
    with open(file) as stream:
        return stream.read().split()


def _libraries_seen_by_threadpoolctl() -> int:
    """0 if it has never looked for any, and so has set no limit. That spares a first fit a 10 ms search."""
    if "threadpoolctl" not in sys.modules:
        return 0
    paths = getattr(sys.modules["threadpoolctl"], "_realpath", None)  # its cache of their paths
    return int(paths.cache_info().currsize) if hasattr(paths, "cache_info") else len(sys.modules)  # type: ignore[union-attr]


@functools.lru_cache(maxsize=1)
def _native_pools(seen: int) -> Any:
    """The loaded BLAS and OpenMP libraries."""
    return sys.modules["threadpoolctl"].ThreadpoolController().lib_controllers


def make_team(n_jobs: int | None) -> Team:
    return Team(functools.partial(count_threads, n_jobs), _count_cores)


def interruptibly(call: Callable[[], _Result], work: float) -> _Result:
    """Makes a LAPACK call of about `work` nanoseconds. LAPACK cannot be stopped, so a long call runs in a
    thread that Ctrl-C abandons to finish alone."""
    if work < _LONG_CALL:
        return call()
    import threading

    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():  # Ctrl-C reaches only a living main thread
        return call()
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1)
    try:
        return executor.submit(call).result()
    finally:
        executor.shutdown(wait=False)
