"""What is known of a job: a command that `fable-loop start` ran once."""

import signal
from dataclasses import dataclass
from typing import Literal

from fable_loop.core.ids import id_pattern

JOB_ID = id_pattern("job")
# Lost: its supervisor went without recording an ending, so nobody knows the exit status.
Status = Literal["running", "succeeded", "failed", "stopped", "lost"]
OUTCOMES = {"running": "running", "succeeded": "success", "failed": "failure", "stopped": "cancelled", "lost": "error"}
LOST = "Its supervisor was killed, or its sandbox closed, or the machine restarted, so its exit status is not known."


@dataclass(frozen=True)
class Job:
    id: str
    # For people to read, with secrets hidden. Nothing ever runs it.
    command: str
    cwd: str
    # The same for every start of this command in this folder.
    key: str
    started_at: float
    # `start` waits for it to be ready, and saw that nothing held this port before.
    awaits_ready: bool = False
    free_port: int = 0
    # It runs in a sandbox with a loopback of its own.
    hidden_ports: bool = False


@dataclass(frozen=True)
class Ending:
    at: float
    # Negative for a signal.
    code: int
    # It was asked to stop, so its code says nothing about the work.
    stopped: bool = False

    @property
    def status(self) -> Status:
        return "stopped" if self.stopped else "failed" if self.code else "succeeded"

    @property
    def words(self) -> str:
        return f"killed by {_signal_name(-self.code)}" if self.code < 0 else f"exit {self.code}"

    @property
    def sentence(self) -> str:
        """Without its subject."""
        if self.stopped:
            return f"was stopped on request ({self.words})"
        if self.code < 0:
            return f"was {self.words}"
        by_shell = f", which is how a shell reports {_signal_name(self.code - 128)}" if 128 < self.code <= 143 else ""
        return f"exited with status {self.code}{by_shell}"


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
