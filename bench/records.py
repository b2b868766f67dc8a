"""What is known about each case, cached as one JSON file in the folder that SHRINKFAST_BENCH_CACHE names."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from bench import accuracy, peers
from bench.problem import Task


def cache_folder() -> Path:
    folder = Path(os.environ.get("SHRINKFAST_BENCH_CACHE", Path(__file__).parent / ".cache"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@dataclass
class Timing:
    """One library at one setting. Without scores it was cut short, and `seconds` is a lower bound."""

    seconds: float
    version: str
    options: dict[str, Any]
    tol: float | None = None
    blas: str = ""
    build: float = 0.0
    scores: list[float] | None = None


@dataclass
class Record:
    name: str
    task: Task
    fingerprint: str
    flops: float  # with `traffic`, the work that the case cannot avoid
    traffic: float
    best: list[float] | None = None
    timings: dict[str, Timing | None] = field(default_factory=dict)  # None: the peer cannot do this case

    @classmethod
    def load(cls, name: str) -> Self | None:
        file = cache_folder() / f"{name}.json"
        if not file.exists():
            return None
        record = cls(**json.loads(file.read_text()))
        record.timings = {peer: timing and Timing(**timing) for peer, timing in record.timings.items()}
        return record

    def save(self) -> None:
        draft = cache_folder() / f"{self.name}.{os.getpid()}"
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(cache_folder() / f"{self.name}.json")

    def learn(self, timing: Timing) -> None:
        if timing.scores is not None:
            best = np.array(timing.scores if self.best is None else self.best)
            self.best = accuracy.improve(self.task, np.array(timing.scores), best).tolist()

    def error(self, timing: Timing) -> float:
        if timing.scores is None or self.best is None:
            return np.inf
        return accuracy.error(self.task, np.array(timing.scores), np.array(self.best))

    def is_accurate(self, timing: Timing | None) -> bool:
        return timing is not None and self.error(timing) <= accuracy.limit(self.task)

    def rivals(self) -> list[tuple[str, Timing]]:
        """The exact peers that were timed, fastest first."""
        apart = peers.OURS, peers.APPROXIMATE
        timed = [(name, timing) for name, timing in self.timings.items() if timing and name not in apart]
        return sorted(timed, key=lambda entry: entry[1].seconds)

    def ranking(self) -> list[tuple[str, Timing]]:
        """The peers that reach the required accuracy, fastest first."""
        return [(name, timing) for name, timing in self.rivals() if self.is_accurate(timing)]

    def fastest(self) -> tuple[str, Timing] | None:
        """The fastest accurate peer. If none got there, the least time spent trying is a lower bound."""
        if ranking := self.ranking():
            return ranking[0]
        return next((("none finished", replace(timing, scores=None)) for _, timing in self.rivals()), None)

    def ratio(self) -> float | None:
        """The fastest peer's time over ours, if ours is accurate."""
        ours, fastest = self.timings.get(peers.OURS), self.fastest()
        return fastest[1].seconds / ours.seconds if fastest and self.is_accurate(ours) else None
