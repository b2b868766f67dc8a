"""Taking turns with other users of the machine."""

import shlex
import subprocess
from time import monotonic

LONGEST_TURN = 20.0  # seconds


class Turn:
    """While entered, keeps a locking command such as `flock FILE` running. Without one it does nothing."""

    def __init__(self, command: str | None) -> None:
        self.command = command
        self.started = monotonic()

    def __enter__(self) -> None:
        if self.command:
            self.holder = subprocess.Popen(
                [*shlex.split(self.command), "sh", "-c", "echo; cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            if not self.holder.stdout.readline():
                raise SystemExit(f"the locking command failed: {self.command}")
        self.started = monotonic()

    def __exit__(self, *_: object) -> None:
        if self.command:
            self.holder.communicate()

    def give_way(self) -> None:
        """Go to the back of the queue if this turn has been long."""
        if monotonic() - self.started > LONGEST_TURN:
            self.__exit__()
            self.__enter__()
