"""What can happen to a loop, what the machine can ask for, and how events are written in the journal."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from fable_loop.core.observation import Observation
from fable_loop.core.stops import StopReason


@dataclass(frozen=True)
class Start:
    seed: int
    # How long loops on such targets took before.
    usual: tuple[float, ...] = ()
    # A wait that the provider asked of an earlier loop on this target.
    floor_until: float = 0.0
    # For `until: changed`, the first look of the loop that this one carries on from.
    baseline: str = ""


@dataclass(frozen=True)
class Wake:
    """May a look begin? With `on_request` a caller chose the moment, so being late is no gap."""

    on_request: bool = False


@dataclass(frozen=True)
class News:
    """Something says that the target has changed. It can bring the next look forward, and decides nothing."""


@dataclass(frozen=True)
class Charge:
    """The open look is about to send a request."""


@dataclass(frozen=True)
class Observed:
    observation: Observation


@dataclass(frozen=True)
class Resume:
    cause: str


@dataclass(frozen=True)
class Halt:
    reason: Literal["user_cancelled", "handed_off"]


@dataclass(frozen=True)
class LookNow:
    cut_at: float


@dataclass(frozen=True)
class Sleep:
    until: float


@dataclass(frozen=True)
class Stop:
    reason: StopReason


Event = Start | Wake | News | Charge | Observed | Resume | Halt
Action = LookNow | Sleep | Stop
# An event in the journal: [time, kind, fields].
Entry = tuple[float, str, dict[str, Any]]

_KINDS = {kind.__name__: kind for kind in (Start, Wake, News, Charge, Resume, Halt)}
_DEFAULTS = {field.name: field.default for field in fields(Observation)}


def to_entry(event: Event, now: float) -> Entry:
    if not isinstance(event, Observed):
        return now, type(event).__name__, vars(event)
    seen = vars(event.observation)
    return now, "Observed", {name: seen[name] for name in seen if seen[name] != _DEFAULTS[name] and name != "output"}


def from_entry(entry: Entry) -> tuple[Event, float]:
    now, kind, values = entry
    event: Event = Observed(Observation(**values)) if kind == "Observed" else _KINDS[kind](**values)
    return event, now
