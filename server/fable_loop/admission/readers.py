"""Recognising a status reader, and removing from its output what is no status."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fable_loop.admission.programs import Program, program_name
from fable_loop.admission.reader_table import HARMLESS_VARIABLE, READERS
from fable_loop.admission.shapes import Shape
from fable_loop.core.addresses import forbidden
from fable_loop.core.content import Unreadable, parse_json
from fable_loop.core.text import quote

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


def steering_variable(env: Mapping[str, str]) -> str | None:
    """Any but the few that are known to be harmless, since one such as PATH or GH_HOST changes what runs or where."""
    return next((name for name, value in env.items() if not re.fullmatch(HARMLESS_VARIABLE, f"{name}={value}")), None)


def why_no_reader(argv: Sequence[str], program: Program, env: Mapping[str, str]) -> str:
    if shape := reader_for(argv):
        if name := steering_variable(env):
            return f"With {name} set, `{shape.words}` may do more than read a status, so it needs a grant."
        return f"{quote(program.path)} {program.doubt}, so it is not taken for the status reader of that name."
    words = [program_name(argv[0]), *argv[1:]]
    for near in READERS:
        if words[: len(near.words.split())] == near.words.split():
            flags = ", ".join(names.split()[-1] for names in near.flags) or "no flags"
            return f"`{near.words}` is a status reader only for plain status values, and with {flags}."
    return f"{quote(argv[0], 80)} is not a known status reader, so repeating it needs a grant."


def usual_spelling(argv: Sequence[str]) -> str:
    """A reader's subcommand, its flags under their long names, and its operands. Empty for any other command."""
    for shape, flags in _matches(argv):
        return " ".join([shape.words, *(f"{name}={value}" for name, value in flags.items())])
    return ""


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
