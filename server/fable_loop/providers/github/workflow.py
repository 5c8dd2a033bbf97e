"""What only a workflow's file says: whether a job may fail without failing its run, and which jobs are to come."""

import glob
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

_MAX_BYTES = 256 * 1024
_EXPRESSION = re.compile(r"\$\{\{.{0,1000}?\}\}", re.DOTALL)
# The patterns that an entry's jobs are named by, and its `continue-on-error`: None if only the run can tell.
Entry = tuple[list[str], bool | None]


def entries(source: bytes) -> list[Entry]:
    try:
        return [_entry(key, job) for key, job in _document(source)["jobs"].items()]
    except (LookupError, TypeError, AttributeError):
        return []


def name_of(source: bytes) -> str:
    name = _document(source).get("name")
    return name if isinstance(name, str) else ""


def may_fail(job_name: str, known: list[Entry]) -> bool | None:
    found = defining(job_name, known)
    return found[0][1] if len(found) == 1 else None


def defining(job_name: str, known: list[Entry]) -> list[Entry]:
    return [entry for entry in known if any(fnmatchcase(job_name, pattern) for pattern in entry[0])]


def upcoming(job_names: Collection[str], active: Collection[str], known: list[Entry]) -> tuple[str, ...] | None:
    """Entries with no job yet, and reusable workflows with an `active` one. None if the file is not this run's."""
    if not known or not all(defining(name, known) for name in job_names):
        return None

    def has_job(entry: Entry, names: Collection[str]) -> bool:
        return any(name == entry[0][0] or defining(name, known) == [entry] for name in names)

    return tuple(
        entry[0][0]
        for entry in known
        if not has_job(entry, job_names) or (entry[0][0].endswith(" / *") and has_job(entry, active))
    )


def _document(source: bytes) -> dict[str, Any]:
    import yaml

    try:
        # Every scalar stays a string, as a job may be called "on", "no" or "3.10".
        document = yaml.load(source, yaml.BaseLoader) if len(source) <= _MAX_BYTES else {}
    except (yaml.YAMLError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _entry(key: str, job: dict[str, object]) -> Entry:
    name = job.get("name") or key
    pattern = "*".join(map(glob.escape, _EXPRESSION.split(name.strip()))) if isinstance(name, str) else "*"
    patterns = [pattern, f"{pattern} (*"] if "strategy" in job else [pattern]
    if "uses" in job:
        # Its jobs are defined in another file. When it is skipped, it shows under its own name.
        return [*(f"{each} / *" for each in patterns), pattern], None
    setting = job.get("continue-on-error", None if "<<" in job else "false")
    return patterns, {"true": True, "false": False}.get(setting.lower()) if isinstance(setting, str) else None
