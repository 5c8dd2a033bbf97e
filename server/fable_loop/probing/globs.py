"""The files that a path with * or ? stands for. Each is admitted by itself. These calls block."""

import glob
import os
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from fable_loop.admission.files import check_file
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote


def is_glob(path: str) -> bool:
    """Brackets alone make none, since many projects have files such as [id].js."""
    return "*" in path or "?" in path


def fixed_folder(pattern: str) -> str:
    return str(Path(*takewhile(lambda part: not is_glob(part), Path(pattern).parts)))


def permit_for_matches(permit: Permit) -> Permit:
    """A grant opens the folder that the glob starts from as a project is open: not its keys or hidden files."""
    return replace(permit, project=fixed_folder(permit.resolved), granted=False) if permit.granted else permit


def matches(pattern: str, permit: Permit, limit: int) -> tuple[list[str], int]:
    """Those that may be read, and how many more there are."""
    forms = {pattern, pattern.replace("[", "[[]")}
    found = {path for form in forms for path in islice(glob.iglob(form, recursive=True), limit + 1)}
    if len(found) > limit:
        detail = f"{quote(pattern)} matches more than {limit:,} files. Narrow it."
        raise LookFailed(probe_error(detail, "not read"))
    admitted = sorted(path for path in found if not check_file(os.path.realpath(path), permit))
    return admitted, len(found) - len(admitted)
