"""The driver's handle on a worker process."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import peers


class LibraryError(Exception):
    """A library is missing, or it raised or crashed."""


class Library:
    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self.process = subprocess.Popen(
                [peers.interpreter(name), "-m", "bench.worker", peers.MODULES[name]],
                cwd=Path(__file__).parents[1],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        except FileNotFoundError as error:
            raise LibraryError(f"there is no {error.filename}") from None
        about = self.ask("describe")
        self.version: str = about["version"]
        self.blas: str = about["blas"]

    def ask(self, action: str, **arguments: Any) -> dict[str, Any]:
        print(json.dumps({"action": action, **arguments}), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline() or '{"failure": "the worker ended"}')
        if "failure" in reply:
            raise LibraryError(reply["failure"])
        return reply

    @contextmanager
    def holding(self, folder: Path) -> Iterator[dict[str, Any]]:
        """Load the problem saved in `folder`; gives the library's variants and tolerances for it."""
        yield self.ask("open", folder=str(folder))
        self.ask("close")

    def stop(self) -> None:
        self.process.communicate()
