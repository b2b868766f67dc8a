"""Time one library on one case, and find its best variant and loosest accurate tolerance."""

from dataclasses import dataclass, replace
from typing import Any

from bench import accuracy, peers
from bench.library import Library
from bench.problem import Task
from bench.records import Record, Timing
from bench.turns import Turn

LONGEST_CALL = 30.0  # seconds
APPROXIMATE_CALL = 3.0  # seconds; faiss is reported even where it is outclassed
OUTCLASSED = 2.0  # a peer this many times slower than the best is not pursued
CONTENDER = 1.5  # a setting within this factor of the best is timed carefully
COLD_START = 0.15  # seconds allowed on top, for a first call or one of R's garbage collections
SLOW_CALL = 1.0  # seconds; longer calls vary little and are repeated less
CV_OVER_PATH = 3  # ten folds cost at least this many paths, even on several cores


@dataclass
class Timer:
    library: Library
    record: Record
    turn: Turn

    def glance(self, options: dict[str, Any], tol: float | None, task: Task, cap: float) -> Timing:
        """A rough time: one run, or the best of a few if they are short."""
        return self._measure(options, tol, task, cap, least=1, most=3, seconds=COLD_START)

    def repeat(self, timing: Timing) -> Timing:
        """A careful time for the same setting: a warm-up call, then the best of several."""
        effort = {"least": 3 if timing.seconds > SLOW_CALL else 6, "most": 1000, "seconds": 0.4}
        again = self._measure(timing.options, timing.tol, self.record.task, LONGEST_CALL, **effort)
        return replace(again, scores=again.scores or timing.scores)

    def _measure(self, options: dict[str, Any], tol: float | None, task: Task, cap: float, **effort: float) -> Timing:
        self.turn.give_way()
        reply = self.library.ask("measure", task=task, options=options, tol=tol, cap=cap + COLD_START, **effort)
        timing = Timing(cap, self.library.version, options, tol, self.library.blas)
        if "timeout" not in reply:
            timing = replace(timing, **reply)
        if self.library.name != peers.APPROXIMATE:
            self.record.learn(timing)
        return timing


class Search:
    """Cross-validation is tuned on the path over all rows, since peers do not return the folds' fits."""

    def __init__(self, timer: Timer, variants: list[dict[str, Any]], tolerances: list[float | None]) -> None:
        self.timer, self.record = timer, timer.record
        self.variants, self.tolerances = variants, tolerances
        self.task: Task = "path" if self.record.task == "cv" else self.record.task
        self.tried: dict[tuple[int, int], Timing] = {}
        self.rung = 0  # the loosest tolerance not known to fail; variants share it
        others = [timing.seconds for name, timing in self.record.ranking() if name != timer.library.name]
        self.to_beat = min(others, default=LONGEST_CALL)

    def run(self) -> Timing:
        if self.record.best is None and len(self.tolerances) > 1 and self.task != "concave":
            self._find_optimum()
        found = []
        for variant in range(len(self.variants)):
            found.append(self._tune(variant))
            if self.record.is_accurate(found[-1]):
                self.to_beat = min(self.to_beat, found[-1].seconds)
        accurate = [timing for timing in found if self.record.is_accurate(timing)]
        best = min(accurate or found, key=lambda timing: timing.seconds)
        if not accurate:
            return best if self.timer.library.name == peers.APPROXIMATE else replace(best, scores=None)
        return self.timer.repeat(best) if best.seconds < CONTENDER * self.to_beat else best

    @property
    def cap(self) -> float:
        if self.timer.library.name == peers.APPROXIMATE:
            return APPROXIMATE_CALL
        return min(OUTCLASSED * self.to_beat, LONGEST_CALL)

    def _try(self, variant: int, rung: int) -> Timing:
        if (variant, rung) not in self.tried:
            cap = self.cap / CV_OVER_PATH if self.record.task == "cv" else self.cap
            timing = self.timer.glance(self.variants[variant], self.tolerances[rung], self.task, cap)
            self.tried[variant, rung] = timing
        return self.tried[variant, rung]

    def _find_optimum(self) -> None:
        """Tighten from the middle of the ladder until a further decade no longer lowers the objectives."""
        previous = None
        for rung in range(len(self.tolerances) // 4 * 2, len(self.tolerances), 2):
            timing = self._try(0, rung)
            if timing.scores is None or (previous and self.record.error(previous) < accuracy.limit(self.task)):
                return
            previous = timing

    def _tune(self, variant: int) -> Timing:
        """Walk the ladder a decade at a time, then try the half decade that was stepped over."""
        rung, last = self.rung, len(self.tolerances) - 1
        while not self.record.is_accurate(timing := self._try(variant, rung)):
            if timing.scores is None or rung == last:
                break
            self.rung = rung + 1
            if timing.seconds > self.cap:
                return timing
            rung = min(rung + 2, last)
        if rung > self.rung:
            if self.record.is_accurate(looser := self._try(variant, self.rung)):
                timing = looser
            elif looser.scores is not None:
                self.rung = rung
        if self.record.task != "cv":
            return timing
        if not self.record.is_accurate(timing):
            return replace(timing, seconds=CV_OVER_PATH * timing.seconds)
        whole = self.timer.glance(timing.options, timing.tol, "cv", self.cap)
        return whole if whole.seconds == self.cap else replace(whole, scores=timing.scores)
