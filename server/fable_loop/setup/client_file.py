"""Reading and changing our entry in a client's own config file."""

import codecs
from dataclasses import dataclass
from typing import Any

import tomlkit

from fable_loop.errors import Refusal
from fable_loop.files import write_private
from fable_loop.setup import jsonc
from fable_loop.setup.entries import Entry, Place
from fable_loop.setup.skill import NAME

_KINDS: dict[str, type | tuple[type, ...]] = {
    "env": dict,
    "environment": dict,
    "env_vars": list,
    "timeout": (int, float),
    "tool_timeout_sec": (int, float),
}


@dataclass(frozen=True)
class ClientFile:
    place: Place
    text: str
    has_bom: bool
    entry: Entry | None

    @classmethod
    def read(cls, place: Place) -> "ClientFile":
        try:
            data = place.file.read_bytes() if place.file.exists() else b""
            text = data.decode("utf-8-sig")
            if not _is_toml(place) and not text.strip():
                text = "{}\n"
            found: Any = tomlkit.parse(text).unwrap() if _is_toml(place) else jsonc.loads(text)
            return cls(place, text, data.startswith(codecs.BOM_UTF8), _entry_in(found, place.table))
        except OSError as error:
            raise Refusal(f"Cannot read {place.file}: {error.strerror}.") from None
        except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
            raise Refusal(f"{place.file} is not valid, and was left as it is: {error}. Mend that first.") from None

    def write(self, entry: Entry | None) -> None:
        """With None, the entry is removed."""
        path, keys = self.place.file, (self.place.table, NAME)
        if _is_toml(self.place):
            text = self._toml_with(entry)
        else:
            text = jsonc.without(self.text, keys) if entry is None else jsonc.with_value(self.text, keys, entry)
        mode = path.stat().st_mode if path.exists() else None
        write_private(path, "\ufeff" * self.has_bom + text)
        if mode is not None:
            path.chmod(mode)

    def _toml_with(self, entry: Entry | None) -> str:
        document = tomlkit.parse(self.text)
        servers = document.setdefault(self.place.table, tomlkit.table(is_super_table=True))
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
