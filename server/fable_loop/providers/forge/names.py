"""Names of checks as people give them, in `checks` and `ignore`."""

import glob
import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from fable_loop.providers.forge.snapshot import Unit

# What tells one job of a matrix or of a parallel set from another.
_VARIANT = re.compile(r"(?: \(.*|: \[.*| \d+/\d+)$")


def without_variant(name: str) -> str:
    return _VARIANT.sub("", name)


def answers_to(name: str, unit: Unit) -> bool:
    """Letter case is ignored, and "*" matches any text."""
    pattern = "*".join(map(glob.escape, _folded(name).split("*")))
    return any(fnmatchcase(_folded(alias), pattern) for alias in _aliases(unit) if alias)


def is_named(unit: Unit, names: Iterable[str]) -> bool:
    return any(answers_to(name, unit) for name in names)


def covers_a_group(name: str, job: Unit) -> bool:
    """Whether the name suggests more jobs than this one, which need not appear together."""
    called = job.name.split(" / ")[-1]
    return "*" in name or (called != job.name and not _folded(name).endswith(_folded(without_variant(called))))


def may_answer_to(name: str, run: Unit, upcoming: str) -> bool:
    """For a job that has no check yet. In `upcoming`, "*" stands for what only the run can fill in."""
    job = replace(run, kind="job", name=upcoming, parent=run.name)
    if answers_to(name, job) or fnmatchcase(_folded(name), _folded(upcoming)):
        return True
    ours = _folded(name).partition("*")[0]
    theirs = (_folded(each).partition("*")[0] for each in (job.name, job.title))
    return "*" in name and "*" in upcoming and any(ours.startswith(each) or each.startswith(ours) for each in theirs)


def _aliases(unit: Unit) -> set[str]:
    if unit.kind == "run":
        # A triggered pipeline goes by the name of each job that led to it.
        triggers = unit.title.split(" / ") if unit.parent else []
        own = {unit.name, unit.title, unit.workflow, unit.path, unit.path.rpartition("/")[2]}
        return {*own, *triggers, *map(without_variant, triggers)}
    # A reusable workflow's jobs are called "caller / job".
    parts = unit.name.split(" / ")
    names = {" / ".join(parts[:end]) for end in range(1, len(parts) + 1)} | {parts[-1]}
    names |= {*map(without_variant, names), *(name.rpartition(" (")[0] for name in names)} - {""}
    titles = {f"{parent} / {name}" for parent in (unit.parent, unit.workflow) if parent for name in names}
    # A pull request's page adds the event.
    return {*names, *titles, f"{unit.title} ({unit.event})" if unit.event else ""}


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
