"""The hardware, and its peak rates."""

import json
import platform
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Self

import numpy as np

from bench.peers.common import available_cores
from bench.records import Record, cache_folder


@dataclass
class Machine:
    description: str
    flops: float  # a second, in dgemm
    bandwidth: float  # bytes a second, read from main memory

    @classmethod
    def measure(cls) -> Self:
        square, long = np.ones((2000, 2000)), np.ones(50_000_000)
        blas = np.show_config("dicts")["Build Dependencies"]["blas"]
        return cls(
            f"{_processor()}, {available_cores()} cores, {platform.system()}, "
            f"Python {platform.python_version()}, NumPy {np.__version__} with {blas['name']} {blas['version']}",
            2 * len(square) ** 3 / _fastest_product(square, square.copy()),
            long.nbytes / _fastest_product(long, long),
        )

    @classmethod
    def load(cls) -> Self:
        return cls(**json.loads((cache_folder() / "machine.json").read_text()))

    def save(self) -> None:
        (cache_folder() / "machine.json").write_text(json.dumps(asdict(self)))

    def floor(self, record: Record) -> float:
        """Seconds for a case's unavoidable work, if arithmetic and reading overlap perfectly."""
        return max(record.flops / self.flops, record.traffic / self.bandwidth)


def _processor() -> str:
    file = Path("/proc/cpuinfo")
    lines = file.read_text().splitlines() if file.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    if "cpu family" in facts:  # a virtual machine's model name can be vague
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return platform.processor() or platform.machine()


def _fastest_product(a: np.ndarray, b: np.ndarray) -> float:
    times = []
    for _ in range(8):
        start = perf_counter()
        a @ b
        times.append(perf_counter() - start)
    return min(times)
