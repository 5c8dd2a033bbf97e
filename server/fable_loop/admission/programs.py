"""Finding the program that a command names, and telling an installed one from a look-alike."""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fable_loop.admission.files import below


@dataclass(frozen=True)
class Program:
    path: str
    # Why its name proves nothing about what it does. Empty for an installed program.
    doubt: str = ""
    found: bool = True


def program_name(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def find_program(word: str, cwd: str, project: Path, environ: Mapping[str, str]) -> Program:
    entries = environ.get("PATH", os.defpath).split(os.pathsep)
    if os.path.dirname(word):
        path = os.path.join(cwd, os.path.expanduser(word))
        usual = find_program(os.path.basename(word) or ".", cwd, project, environ)
        if usual.found and os.path.realpath(usual.path) == os.path.realpath(path) and not usual.doubt:
            return usual if os.path.dirname(usual.path) == os.path.dirname(path) else Program(path, "is a link")
        return Program(path, "is not the one installed on PATH")
    for entry in entries:
        if found := shutil.which(os.path.join(cwd, entry, word)):
            return Program(found, _doubt(found, project) if os.path.isabs(entry) else "is on a relative PATH entry")
    # A bare name would be searched for again at each look, and could then find a look-alike.
    places = (os.path.join(entry, word) for entry in (*entries, os.sep) if os.path.isabs(entry))
    return Program(next((place for place in places if not _doubt(place, project)), os.devnull), found=False)


def _doubt(path: str, project: Path) -> str:
    folder, name = os.path.split(path)
    for place in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
        if below(place, project) is not None:
            return "is in the project folder"
        with suppress(OSError):
            if os.name == "posix" and os.stat(os.path.dirname(place)).st_mode & stat.S_IWOTH:
                return "is in a folder that anyone can write to"
    return ""
