"""Reading and changing our entry in a client's own config file."""

import codecs
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from fable_loop.config.files import write_private
from fable_loop.core.errors import Refusal
from fable_loop.install import jsonc
from fable_loop.install.entries import Entry, Place
from fable_loop.install.skill import NAME

_KINDS: dict[str, type | tuple[type, ...]] = {
    "env": dict,
    "environment": dict,
    "env_vars": list,
    "timeout": (int, float),
    "tool_timeout_sec": (int, float),
}


@contextmanager
def read_config(path: Path) -> Iterator[tuple[str, bool]]:
    """Its text, and whether it has a byte-order mark. A ValueError in the block means that the file is not valid."""
    try:
        data = path.read_bytes() if path.exists() else b""
        text = data.decode("utf-8-sig")
        yield text if path.suffix == ".toml" else jsonc.with_an_object(text), data.startswith(codecs.BOM_UTF8)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise Refusal(f"{path} is not valid, and was left as it is: {error}. Mend that first.") from None


def cannot_edit(path: Path) -> Refusal:
    return Refusal(f"{path} is laid out in a way that cannot be edited safely: make the change by hand.")


def write_config(path: Path, text: str, *, has_bom: bool) -> None:
    mode = path.stat().st_mode if path.exists() else None
    write_private(path, "\ufeff" * has_bom + text)
    if mode is not None:
        path.chmod(mode)


@dataclass(frozen=True)
class ClientFile:
    place: Place
    text: str
    has_bom: bool
    entry: Entry | None

    @classmethod
    def read(cls, place: Place) -> "ClientFile":
        with read_config(place.file) as (text, has_bom):
            return cls(place, text, has_bom, _entry_in(_parsed(place, text), place.table))

    def write(self, entry: Entry | None) -> None:
        """With None, the entry is removed."""
        path = self.place.file
        text = next((draft for draft in self._drafts(entry) if self._changes_only(draft, entry)), None)
        if text is None:
            raise cannot_edit(path)
        write_config(path, text, has_bom=self.has_bom)

    def _drafts(self, entry: Entry | None) -> Iterator[str]:
        keys = (self.place.table, NAME)
        if not _is_toml(self.place):
            yield jsonc.without(self.text, keys) if entry is None else jsonc.with_value(self.text, keys, entry)
            return
        if self.entry is None:
            # A table at the end can take in no keys that follow it, as one that tomlkit places can.
            added = "\n" * bool(self.text) + tomlkit.dumps({self.place.table: {NAME: entry}})
            yield self.text + (added.replace("\n", "\r\n") if "\r\n" in self.text else added)
        with suppress(ValueError, tomlkit.exceptions.TOMLKitError):
            yield self._toml_with(entry)

    def _changes_only(self, draft: str, entry: Entry | None) -> bool:
        try:
            before, after = _parsed(self.place, self.text), _parsed(self.place, draft)
        except ValueError:
            return False
        before.setdefault(self.place.table, {}).pop(NAME, None)
        return bool(after.setdefault(self.place.table, {}).pop(NAME, None) == entry and after == before)

    def _toml_with(self, entry: Entry | None) -> str:
        document = tomlkit.parse(self.text)
        servers = document.setdefault(self.place.table, {})
        if entry is None:
            del servers[NAME]
        elif self.entry is None:
            servers[NAME] = entry
        else:
            # Key by key, which keeps the comments on the others.
            servers[NAME].update({key: value for key, value in entry.items() if self.entry.get(key) != value})
        return tomlkit.dumps(document)


def _is_toml(place: Place) -> bool:
    return place.file.suffix == ".toml"


def _parsed(place: Place, text: str) -> Any:
    return tomllib.loads(text) if _is_toml(place) else jsonc.loads(text)


def _entry_in(document: Any, table: str) -> Entry | None:
    if not isinstance(document, dict) or not isinstance(servers := document.get(table, {}), dict):
        raise ValueError(f"the file and its {table} must be objects")
    if NAME not in servers:
        return None
    if not isinstance(entry := servers[NAME], dict):
        raise ValueError(f"{table}.{NAME} must be an object")
    for key, kind in _KINDS.items():
        if key in entry and not isinstance(entry[key], kind):
            raise ValueError(f"{table}.{NAME}.{key} has a value of the wrong type")
    return entry


def is_remote(entry: Entry) -> bool:
    return bool({"url", "httpUrl"} & set(entry))
