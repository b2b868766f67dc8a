"""The stopwatch of the scripts that measure single claims."""

import time
from collections.abc import Callable


def best(call: Callable[[], object], seconds: float = 0.3) -> float:
    """The least time of the calls that fit in `seconds`."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
