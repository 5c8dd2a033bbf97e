"""What one look found: the only thing that probes tell the machine."""

from dataclasses import dataclass
from typing import Literal

from fable_loop.core.stops import StopReason

Classification = Literal["success", "pending", "retryable_error", "terminal_failure", "cancelled", "blocked", "unknown"]
WORST_FIRST: tuple[Classification, ...] = ("terminal_failure", "unknown", "cancelled", "blocked", "pending", "success")
# Kinds of failure that are given up on when they repeat unchanged: see `machine.GIVE_UP`.
Repeatable = Literal["command", "server", "lookup"]


@dataclass(frozen=True)
class Observation:
    classification: Classification
    # The observed value in a few words. It changes only when the target does.
    state: str = ""
    # How the look itself went: "HTTP 200", "exit 1", or one of `core.transports`.
    transport: str = ""
    # Our own sentences for the result. Outside text inside them has passed through `quote`.
    detail: str = ""
    # What a success made or said, such as the reply or the matched line: see `core.results`.
    result: str = ""
    # The target itself showed that work is going on. Pending for want of other news is not that.
    running: bool = False
    # A transient error that the look got past, as `transport` would name it.
    setback: str = ""
    # Stops the loop now, for a reason that the classification alone does not give.
    stop: StopReason | None = None
    # The value that should move, and how much of the work it says is done (0 to 1).
    progress: str = ""
    fraction: float | None = None
    # Seconds that the provider asked us to stay away.
    wait_at_least: float = 0.0
    # Seconds until something falls due that the probe knows of, such as the end of a quiet period.
    look_again_in: float | None = None
    # Webhooks are arriving that would tell of a change, so looks are only a safety net.
    announced: bool = False
    # How old the reply was, when it came from another loop's look.
    read_ago: float = 0.0
    # From the provider: how long the job has been going, and how long such jobs took before.
    age: float | None = None
    usual: tuple[float, ...] = ()
    # How long the step that it is at has been going, which may be since before our first look.
    still_for: float | None = None
    # When the target says that it reached this state, by its own clock.
    ended_at: float | None = None
    # False when nothing answered. `absent` is a definite answer that the thing is not there.
    reached: bool = True
    absent: bool = False
    # A digest of the observed value, for `until: changed`.
    fingerprint: str = ""
    # A digest of a failure that may be the same every time, and its kind.
    failure: str = ""
    failure_kind: Repeatable = "command"
    # For samples: the number picked from the output.
    measure: float | None = None
    # Output for diagnosis. It is stored apart from the journal, and only when needed.
    output: str = ""

    def changed(self, **fields: object) -> "Observation":
        # Several times quicker than `dataclasses.replace`, and this runs on every poll.
        copy = object.__new__(Observation)
        vars(copy).update(vars(self), **fields)
        return copy

    def noting(self, sentence: str) -> "Observation":
        return self.changed(detail=f"{self.detail} {sentence}".strip())


class LookFailed(Exception):
    """Ends a look early with this observation."""

    def __init__(self, observation: Observation) -> None:
        super().__init__(observation.detail)
        self.observation = observation


def probe_error(detail: str, transport: str = "") -> Observation:
    """We cannot look, and trying again will not help."""
    return Observation("terminal_failure", transport=transport, detail=detail, stop="probe_error")


def retryable(detail: str, transport: str, wait_at_least: float = 0.0) -> Observation:
    """We could not look this time."""
    return Observation(
        "retryable_error", transport=transport, detail=detail, wait_at_least=wait_at_least, reached=False
    )


def unknown(detail: str, transport: str = "") -> Observation:
    return Observation("unknown", transport=transport, detail=detail)
