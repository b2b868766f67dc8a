"""A prepared call into one library, and how it is timed."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any


@dataclass
class Job:
    """`call` is timed. `answer` turns what it returned into the form that `accuracy.score` takes.

    With `build`, that runs first and is timed too, and `call` receives its result.
    """

    call: Callable[..., Any]
    answer: Callable[[Any], Any] = lambda result: result
    build: Callable[[], Any] | None = None

    def run(self) -> tuple[float, float, Any]:
        """Return the seconds in all, the seconds of them spent building, and the result."""
        start = perf_counter()
        arguments = [self.build()] if self.build else []
        built = perf_counter()
        result = self.call(*arguments)
        return perf_counter() - start, built - start, result

    def best_of(self, least: int, most: int, seconds: float, cap: float) -> tuple[float, float, Any]:
        """The fastest of `least` to `most` runs that fill `seconds`. A run beyond `cap` ends the process."""
        times: list[tuple[float, float]] = []
        stop = perf_counter() + seconds
        while len(times) < least or (len(times) < most and perf_counter() < stop):
            result = None  # freed outside the timing
            signal.setitimer(signal.ITIMER_REAL, cap)
            total, building, result = self.run()
            signal.setitimer(signal.ITIMER_REAL, 0)
            times.append((total, building))
        return *min(times), result

    def abandon(self) -> None:
        """Clean up after a run that was cut short."""
