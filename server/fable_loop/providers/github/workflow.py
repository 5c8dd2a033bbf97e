"""Whether a job may fail without failing its run. Only the workflow file says."""

import glob
import re
from fnmatch import fnmatchcase

_MAX_BYTES = 256 * 1024
_EXPRESSION = re.compile(r"\$\{\{.{0,1000}?\}\}", re.DOTALL)
# The patterns that an entry's jobs are named by, and its `continue-on-error`: None if only the run can tell.
Entry = tuple[list[str], bool | None]


def entries(source: bytes) -> list[Entry]:
    import yaml

    try:
        # Every scalar stays a string, as a job may be called "on", "no" or "3.10".
        jobs = yaml.load(source, yaml.BaseLoader)["jobs"] if len(source) <= _MAX_BYTES else {}
        return [_entry(key, job) for key, job in jobs.items()]
    except (yaml.YAMLError, RecursionError, LookupError, TypeError, AttributeError):
        return []


def may_fail(job_name: str, known: list[Entry]) -> bool | None:
    found = [tolerated for patterns, tolerated in known if any(fnmatchcase(job_name, each) for each in patterns)]
    return found[0] if len(found) == 1 else None


def _entry(key: str, job: dict[str, object]) -> Entry:
    name = job.get("name") or key
    pattern = "*".join(map(glob.escape, _EXPRESSION.split(name.strip()))) if isinstance(name, str) else "*"
    patterns = [pattern, f"{pattern} (*"] if "strategy" in job else [pattern]
    if "uses" in job:
        # Its jobs are defined in another file.
        return [f"{each} / *" for each in patterns], None
    setting = job.get("continue-on-error", None if "<<" in job else "false")
    return patterns, {"true": True, "false": False}.get(setting.lower()) if isinstance(setting, str) else None
