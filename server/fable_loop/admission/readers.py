"""Recognising a status reader, and removing from its output what is no status."""

import json
import re
from collections.abc import Sequence
from typing import Any

from fable_loop.admission.programs import program_name
from fable_loop.admission.reader_table import READERS
from fable_loop.admission.shapes import Shape
from fable_loop.core.addresses import forbidden
from fable_loop.core.classify import Unreadable, parse_json

_LONGEST_LINE = 2000
# Environments, and the other places where deployments carry passwords: arguments, parameters and copies of the spec.
_PRIVATE_KEY = re.compile(
    r"env|envfrom|environment(?:_?variables)?|exportedenvironmentvariables|secrets?|secretenv|substitutions"
    r"|args|cmd|command|createcommand|entrypoint|httpheaders|(?:hyper)?parameters|outputs|variables|userdata|data"
    r"|.*last-applied-configuration|kapp\.k14s\.io/original|managedfields",
    re.IGNORECASE,
)
_WITHHELD = b"(Output withheld: only JSON can be cleared of environment variables. Ask the command for JSON.)"


def reader_for(argv: Sequence[str]) -> Shape | None:
    return next((shape for shape, _ in _matches(argv)), None)


def nearest_reader(argv: Sequence[str]) -> Shape | None:
    """The reader that this command would be, but for a flag or operand."""
    words = [program_name(argv[0]), *argv[1:]]
    return next((shape for shape in READERS if words[: len(shape.words.split())] == shape.words.split()), None)


def scrub(argv: Sequence[str], stdout: bytes) -> bytes:
    """A reader's output without environments, so that no `field` or `pattern` can select one."""
    shape, flags = next(iter(_matches(argv)), (None, {}))
    if (shape and not shape.scrubbed) or not stdout.strip():
        return stdout
    try:
        documents = _documents(stdout.decode("utf-8-sig"))
        kept = _without_private(documents)
    except (ValueError, RecursionError, Unreadable):
        return stdout if shape and _prints_only_status(shape, flags) else _WITHHELD
    if kept == documents:
        return stdout
    # A field on each line, as these tools print it, so that patterns still work.
    return "\n".join(json.dumps(document, separators=(",\n", ": ")) for document in kept).encode()


def _without_private(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_private(item) for key, item in value.items() if not _PRIVATE_KEY.fullmatch(key)}
    return [_without_private(item) for item in value] if isinstance(value, list) else value


def _matches(argv: Sequence[str]) -> list[tuple[Shape, dict[str, str]]]:
    if sum(map(len, argv)) > _LONGEST_LINE:
        return []
    name = program_name(argv[0])
    read = ((shape, shape.read(argv[1:])) for shape in READERS if shape.words.split()[0] == name)
    return [(shape, flags) for shape, flags in read if flags is not None and not forbidden(flags.get("--host", ""))]


def _documents(text: str) -> list[Any]:
    try:
        return [parse_json(text)]
    except ValueError:
        return [parse_json(line) for line in text.split("\n") if line.strip()]


def _prints_only_status(shape: Shape, flags: dict[str, str]) -> bool:
    """Whether the command asks for a table or for chosen fields, rather than for whole objects."""
    chosen = flags.get("--format") or flags.get("--output", "")
    if shape.words == "kubectl get" or shape.words.endswith(" ps"):
        return chosen != "json"
    return "--query" in flags or bool(re.search(r"\.\w|^value", flags.get("--format", "")))
