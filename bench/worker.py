"""The process that hosts one library: `python -m bench.worker MODULE`, one JSON line in and one out.

Each measurement runs in a fork. Imports and compilation are then paid once, a slow call can be killed,
and no thread pool outlives its measurement to spin during the next.
"""

import json
import os
import signal
import sys
import traceback
import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from threadpoolctl import threadpool_limits

from bench import accuracy
from bench.peers import common
from bench.problem import Problem, Task

Message = dict[str, Any]


class Worker:
    def __init__(self, library: ModuleType, replies: TextIO) -> None:
        self.library = library
        self.replies = replies
        self.problem: Problem | None = None

    def reply(self, **message: Any) -> None:
        print(json.dumps(message), file=self.replies, flush=True)

    def describe(self) -> None:
        kernels = getattr(self.library, "blas_kernels", common.blas_kernels)()
        self.reply(version=self.library.version(), blas=", ".join(kernels))

    def open(self, folder: str) -> None:
        self.problem = Problem.load(Path(folder))
        ladders = {} if self.problem.family == "quantile" else getattr(self.library, "TOLERANCES", {})  # it is exact
        self.reply(variants=self.library.variants(self.problem), tolerances=ladders.get(self.problem.task, [None]))

    def close(self) -> None:
        self.problem = None
        common.arrange.cache_clear()
        self.reply()

    def measure(self, task: Task, options: Message, tol: float | None, **effort: Any) -> None:
        problem = replace(self.problem, task=task)
        job = self.library.job(problem, common.arrange(self.problem, *common.storage(options)), tol, options)
        if (child := os.fork()) == 0:
            try:
                if threads := options.get("blas_threads", problem.threads):
                    threadpool_limits(threads)
                seconds, build, result = job.best_of(**effort)
                answer = job.answer(result)
                scores = None if answer is None else accuracy.score(problem, answer).tolist()
                self.reply(seconds=seconds, build=build, scores=scores)
            except Exception:
                self.reply(failure=traceback.format_exc())
            finally:
                os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            job.abandon()
            self.reply(**{"timeout": True} if status == -signal.SIGALRM else {"failure": f"status {status}"})


def main(module: str) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # keeps a library's prints out of the replies
    try:
        worker = Worker(import_module(module), replies)
    except ImportError as error:
        print(json.dumps({"failure": str(error)}), file=replies, flush=True)
        return
    warnings.simplefilter("ignore")  # loose tolerances are tried on purpose
    for line in sys.stdin:
        request = json.loads(line)
        try:
            getattr(worker, request.pop("action"))(**request)
        except Exception:
            worker.reply(failure=traceback.format_exc())


if __name__ == "__main__":
    main(sys.argv[1])
