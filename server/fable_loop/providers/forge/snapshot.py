"""A commit's CI in terms that suit every forge."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Result = Literal["passed", "skipped", "running", "failed", "cancelled", "blocked", "unknown"]
# Our words, and the outside names that they are about.
Note = tuple[str, tuple[str, ...]]
SUPERSEDED = "was cancelled as a run began for a newer commit"


@dataclass(frozen=True)
class Unit:
    """A workflow run or pipeline, one of its jobs, an app's check, or a commit status."""

    kind: Literal["run", "job", "check", "status"]
    id: int
    name: str
    result: Result
    # The forge's own word for the result, and our clause that explains it.
    raw: str = ""
    why: str = ""
    link: str = ""
    began: float | None = None
    ended: float | None = None
    app: int | None = None
    # A job's workflow, or what triggered a pipeline. Whether a job may fail without failing its run: None if unknown.
    parent: str = ""
    may_fail: bool | None = None
    # Cancelled to make way for newer work.
    replaced: bool = False
    jobs: tuple["Unit", ...] = ()
    attempt: int = 1
    # The run that it is or belongs to: where that is defined, what started it, and how long it took before.
    run_id: int = 0
    path: str = ""
    event: str = ""
    usual: tuple[float, ...] = ()
    # What an outside check says of itself.
    says: str = ""
    # What tells this result from the next under the same key.
    version: str = ""
    # For one that is unfinished although it has a conclusion or its run is over: its result if it stays so.
    if_stuck: Result | None = None
    # Why it is left out, if not for its event.
    excuse: str = ""
    # The workflow's own name, where its runs go by another; or the app of an outside check.
    workflow: str = ""
    # An unfinished run's jobs that have no check yet. None if they are not known.
    upcoming: tuple[str, ...] | None = ()

    @property
    def title(self) -> str:
        return f"{self.parent} / {self.name}" if self.parent else self.name

    @property
    def passes(self) -> bool:
        return self.result in ("passed", "skipped")

    @property
    def is_unfinished(self) -> bool:
        return self.result in ("running", "blocked")

    @property
    def is_red(self) -> bool:
        return self.result in ("failed", "cancelled")

    @property
    def is_harmless(self) -> bool:
        """To its run."""
        return self.passes or (self.is_red and bool(self.may_fail))

    @property
    def key(self) -> str:
        # A status gets a new id with every update.
        return f"status {self.title}" if self.kind == "status" else f"{self.kind} {self.id}.{self.attempt}"


@dataclass(frozen=True)
class Requirement:
    name: str
    app: int | None = None
    # Then `name` is the path of its file.
    is_workflow: bool = False

    def is_met_by(self, unit: Unit) -> bool:
        if self.is_workflow or unit.kind == "run":
            # The path of one from another repository has that in front, and a ref behind.
            return (
                self.is_workflow and unit.kind == "run" and f"/{unit.path.partition('@')[0]}".endswith(f"/{self.name}")
            )
        # A status is the same in any letter case.
        is_same = unit.name.lower() == self.name.lower() if unit.kind == "status" else unit.name == self.name
        return is_same and (self.app is None or unit.app in (None, self.app))


@dataclass(frozen=True)
class Pull:
    """A pull request or merge request."""

    number: int
    state: str
    head: str
    branch: str
    base: str
    # None while the forge is working it out.
    conflicts: bool | None = None
    auto_merge: bool = False
    link: str = ""
    # The repository that holds its branch, if known.
    source: str = ""
    # The commit that merging it would make.
    trial: str = ""
    # The forge says that some check is not passing.
    unstable: bool = False


@dataclass(frozen=True)
class Snapshot:
    """Whatever is on the commit goes in `units`, and decides, unless something that was read excuses it."""

    units: tuple[Unit, ...] = ()
    # Such as runs that the push did not start. They count only when named.
    left_out: tuple[Unit, ...] = ()
    required: tuple[Requirement, ...] = ()
    # What usually comes and has not: with the push, and at any time until shortly after the rest.
    awaited: tuple[Unit, ...] = ()
    trailing: tuple[Unit, ...] = ()
    # The forge says that something is not passing, and nothing that can be read accounts for it.
    contradicted: bool = False
    pull: Pull | None = None
    # Whether CI was started for the pull request, which a conflict prevents.
    pull_was_tested: bool = False
    # The token cannot see apps' checks.
    checks_forbidden: bool = False
    notes: tuple[Note, ...] = ()


def leaves(units: Iterable[Unit]) -> list[Unit]:
    """The checks as people count them: a run is its jobs, once it has any."""
    return [leaf for unit in units for leaf in unit.jobs or (unit,)]


def titles(units: Iterable[Unit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(unit.title for unit in units))


def having(result: Result, units: Iterable[Unit]) -> list[Unit]:
    return [unit for unit in units if unit.result == result]


def was_superseded(ended: datetime | None, successors: Iterable[datetime | None]) -> bool:
    """Whether a run was cancelled just as one for a newer commit began. No field says so."""
    return any(not (ended and began) or -5 <= (ended - began).total_seconds() <= 120 for began in successors)


def epoch(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
