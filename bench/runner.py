"""Run the libraries on one case after another."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from bench import floor, peers
from bench.cases import Case
from bench.library import Library, LibraryError
from bench.problem import Problem
from bench.records import Record, Timing
from bench.search import LONGEST_CALL, OUTCLASSED, SLOW_CALL, Search, Timer
from bench.turns import Turn

Mode = Literal["full", "quick", "ours-only", "peers-only"]


@dataclass
class Runner:
    mode: Mode
    turn: Turn
    retune: list[str]  # peers whose cached settings are dropped
    libraries: dict[str, Library | None] = field(default_factory=dict)  # None: not installed

    def run(self, case: Case) -> Record:
        with tempfile.TemporaryDirectory() as scratch:
            self.folder = Path(scratch)
            with self.turn:
                problem = case.problem()
                problem.save(self.folder)
            record = self._record(case, problem)
            if self.mode != "peers-only":
                record.timings.pop(peers.OURS, None)
            if self.mode != "ours-only":
                self._time_peers(record, peers.contenders(problem))
            if self.mode != "peers-only":
                self._visit(record, peers.OURS, _time_ours)
            if self.mode != "ours-only":
                self._retune_overtaken(record)
        return record

    def stop(self) -> None:
        for library in filter(None, self.libraries.values()):
            library.stop()

    def _record(self, case: Case, problem: Problem) -> Record:
        record = Record.load(case.name)
        if record and record.fingerprint == problem.fingerprint():
            for name in self.retune:
                record.timings.pop(name, None)
            return record
        return Record(case.name, problem.task, problem.fingerprint(), *floor.unavoidable_work(problem))

    def _time_peers(self, record: Record, names: list[str]) -> None:
        ranking = record.ranking()
        if self.mode == "quick":
            ranking = [entry for entry in ranking[:2] if entry[1].seconds < OUTCLASSED * ranking[0][1].seconds]
        approximate = record.timings.get(peers.APPROXIMATE)
        if approximate and approximate.scores and approximate.seconds < SLOW_CALL:
            ranking.append((peers.APPROXIMATE, approximate))
        for name in names:
            if name not in record.timings:
                self._visit(record, name, _tune)
            elif self.mode != "peers-only" and name in dict(ranking):
                self._visit(record, name, _retime)

    def _retune_overtaken(self, record: Record) -> None:
        """A lower objective found later can show that a peer's tolerance was too loose after all."""
        for name, timing in record.rivals():
            if timing.scores and not record.is_accurate(timing):
                self._visit(record, name, _tighten)

    def _visit(self, record: Record, name: str, action: Callable[..., Timing | None]) -> None:
        """Give one library the machine. A failure is reported and not cached, so the next run tries again."""
        if name in self.libraries and self.libraries[name] is None:
            return
        with self.turn:
            try:
                if name not in self.libraries:
                    self.libraries[name] = None
                    self.libraries[name] = Library(name)
                library = self.libraries[name]
                with library.holding(self.folder) as settings:
                    record.timings[name] = action(Timer(library, record, self.turn), **settings)
            except LibraryError as error:
                print(f"{name} skipped on {record.name}: {error}", file=sys.stderr)
        if self.mode != "ours-only":
            record.save()


def _tune(timer: Timer, variants: list[dict[str, Any]], tolerances: list[float | None]) -> Timing | None:
    return Search(timer, variants, tolerances).run() if variants else None


def _tighten(timer: Timer, tolerances: list[float | None], **_: Any) -> Timing:
    cached = timer.record.timings[timer.library.name]
    tighter = [tol for tol in tolerances if tol and tol < cached.tol]
    return Search(timer, [cached.options], tighter).run() if tighter else replace(cached, scores=None)


def _retime(timer: Timer, **settings: Any) -> Timing | None:
    cached = timer.record.timings[timer.library.name]
    return timer.repeat(cached) if cached.version == timer.library.version else _tune(timer, **settings)


def _time_ours(timer: Timer, variants: list[dict[str, Any]], **_: Any) -> Timing:
    first = timer.glance(variants[0], None, timer.record.task, LONGEST_CALL)
    return timer.repeat(first) if first.scores else first
