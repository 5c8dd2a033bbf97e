"""Reading the JSON and TOML files that people write, and writing private ones."""

import json
import os
import tempfile
import tomllib
from pathlib import Path
from typing import Any, BinaryIO

from fable_loop.core.errors import Refusal

MAX_FILE = 2**20


def read_table(path: Path, stream: BinaryIO | None = None) -> dict[str, Any]:
    """Parse a JSON or TOML file, or a stream of that name. A syntax error gives the file and line."""
    try:
        with stream or path.open("rb") as file:
            data = file.read(MAX_FILE + 1)
        if len(data) > MAX_FILE:
            raise Refusal(f"{path} is over {MAX_FILE // 2**20} MB, the limit for a definition or config file.")
        text = data.decode("utf-8-sig")
        is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
        table = json.loads(text, object_pairs_hook=_without_repeats) if is_json else tomllib.loads(text)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except RecursionError:
        raise Refusal(f"{path} is nested too deeply.") from None
    except ValueError as error:
        where = f"at line {len(text.splitlines())}, the end"
        raise Refusal(
            f"{path} is not valid {'JSON' if is_json else 'TOML'}: {str(error).replace('at end of document', where)}."
        ) from None
    if not isinstance(table, dict):
        raise Refusal(f"{path} must hold one object.")
    return table


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"{key!r} is given twice")
        table[key] = value
    return table


def write_private(path: Path, text: str) -> None:
    """Replace a file whole or not at all. A new file is readable by its owner alone."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
