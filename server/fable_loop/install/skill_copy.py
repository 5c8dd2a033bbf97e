"""The copy of the skill in a client's folder. Only files that are still as we wrote them are replaced or deleted."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fable_loop.install.skill import files_under, skill_files

# A line for each file that we wrote, as sha256sum prints it.
_RECEIPT = ".installed"


@dataclass(frozen=True)
class SkillCopy:
    folder: Path
    wanted: dict[str, bytes]
    present: dict[str, bytes]
    untouched: set[str]

    @classmethod
    def read(cls, folder: Path | None) -> "SkillCopy | None":
        """None for a checkout or anything with links, which is a person's own arrangement."""
        if not folder or (folder / ".git").exists() or any(map(Path.is_symlink, (folder, *folder.rglob("*")))):
            return None
        wanted, present, receipt = skill_files(), files_under(folder), folder / _RECEIPT
        written = receipt.read_text("utf-8-sig", errors="replace").splitlines() if receipt.is_file() else []
        untouched = {name for name, data in present.items() if data == wanted.get(name) or _line(name, data) in written}
        return cls(folder, wanted, present, untouched)

    @property
    def edited(self) -> list[str]:
        return sorted((self.wanted.keys() & self.present.keys()) - self.untouched)

    @property
    def outdated(self) -> list[str]:
        names = (self.wanted.keys() | self.untouched) - set(self.edited)
        return [name for name in sorted(names) if self.present.get(name) != self.wanted.get(name)]

    def update(self) -> None:
        self._delete(self.untouched - self.wanted.keys())
        for name in self.wanted.keys() & self.outdated:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(self.wanted[name])
        (self.folder / _RECEIPT).write_text("".join(f"{_line(*file)}\n" for file in self.wanted.items()), "utf-8")

    def remove(self) -> None:
        self._delete([*self.untouched, _RECEIPT])

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
            # A folder that holds anything else stays.
            with suppress(OSError):
                for parent in Path(name).parents:
                    (self.folder / parent).rmdir()


def _line(name: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {name}"
