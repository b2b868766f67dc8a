"""A long-lived R process, and jobs that are timed inside it."""

import atexit
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench import peers
from bench.job import Job
from bench.problem import Problem

RSCRIPT = peers.folder() / "r/bin/Rscript"
if not RSCRIPT.exists():
    raise ImportError(f"there is no {RSCRIPT}")


class Session:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [RSCRIPT, "--vanilla", Path(__file__).with_name("session.R")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.scratch = tempfile.TemporaryDirectory()
        self.file = Path(self.scratch.name, "numbers")
        self.holds = ""
        atexit.register(self.close)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.scratch.cleanup()

    def evaluate(self, code: str) -> str:
        print(code, file=self.process.stdin, flush=True)
        status, _, text = self.process.stdout.readline().strip().partition(" ")
        if status != "ok":
            raise RuntimeError(f"R: {text}")
        return text

    def put(self, name: str, values: np.ndarray) -> None:
        np.asarray(values, dtype=float).ravel(order="F").tofile(self.file)
        self.evaluate(f"{name} <- readBin('{self.file}', 'double', {values.size}); NULL")

    def get(self, code: str) -> np.ndarray:
        self.evaluate(f"writeBin(as.double({code}), '{self.file}')")
        return np.fromfile(self.file)

    def load(self, problem: Problem, X: Any) -> None:
        """Define X, y, alphas and weights in R. X is in column order."""
        if self.holds == problem.fingerprint():
            return
        shape = f"c{X.shape}"
        if sparse.issparse(X):
            for name, values in [("x", X.data), ("i", X.indices), ("p", X.indptr)]:
                self.put(name, values)
            self.evaluate(f"X <- Matrix::sparseMatrix(i, p = p, x = x, dims = {shape}, index1 = FALSE); NULL")
        else:
            self.put("X", X)
            self.evaluate(f"dim(X) <- {shape}")
        self.put("y", problem.y)
        self.put("alphas", problem.alphas)
        self.put("weights", np.ones(len(problem.y)) if problem.weights is None else problem.weights)
        self.evaluate("gc(); NULL")  # frees the previous problem now, not during a timing
        self.holds = problem.fingerprint()


session = cache(Session)


def package_version(package: str) -> str:
    return session().evaluate(f"paste0(packageVersion('{package}'), ' (R ', getRversion(), ')')")


def blas_kernels() -> list[str]:
    environment = os.environ | {"OPENBLAS_VERBOSE": "2"}
    banner = subprocess.run([RSCRIPT, "-e", "NULL"], env=environment, capture_output=True, text=True).stderr
    return sorted(set(re.findall(r"Core: (\w+)", banner)))


class RJob(Job):
    """Times `code`, which leaves its value in the R variable `fit`."""

    def __init__(self, problem: Problem, X: Any, code: str, answer: Callable[[Session], Any]) -> None:
        session().load(problem, X)
        super().__init__(lambda: session().evaluate(f"seconds(fit <- {code})"), lambda _: answer(session()))

    def run(self) -> tuple[float, float, None]:
        return float(self.call()), 0.0, None

    def abandon(self) -> None:
        session().close()
        session.cache_clear()
