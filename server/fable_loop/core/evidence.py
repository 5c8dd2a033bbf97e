"""What a probe knows beyond the verdict: which run it watched, and what a failure left behind."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Subject:
    # What ran, in words: "o/r main at 1a2b3c4".
    label: str
    # Results with one scope form a history: a branch of a repository, or a family of targets.
    scope: str
    # One execution. Loops that watched the same one count once in a streak.
    run: str
    commit: str = ""
    branch: str = ""
    link: str = ""


@dataclass(frozen=True)
class FailedJob:
    # With its workflow, if any: "CI / test (3.12)".
    name: str
    step: str = ""
    link: str = ""
    log: str = ""
    # Annotations, events or the reason that there is no log: outside text, one line each.
    notes: tuple[str, ...] = ()
    # Set when the provider itself names the cause, such as a lost runner.
    cause: Literal["code", "infrastructure"] | None = None


@dataclass(frozen=True)
class Evidence:
    jobs: tuple[FailedJob, ...] = ()
    # The command that a person or agent would use to run it again. We never run it.
    rerun: str = ""
    # Our sentences on what the provider remembers: "This job is already red on main."
    history: tuple[str, ...] = ()
    # The commit, where only a look after the stop can tell.
    commit: str = ""


@dataclass(frozen=True)
class PastResult:
    run: str
    commit: str
    # Empty when it passed.
    signatures: tuple[str, ...]
