"""What a success made, in few enough characters to come back with the verdict."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from fable_loop.core.masking import REDACTED, SECRET_NAME
from fable_loop.core.text import CUT, one_line, shorten

# What fits a success beside its other lines.
MAX_LENGTH = 380
_MOST_FIELDS, _MOST_ITEMS, _LONGEST_TEXT, _SMALL_GROUP = 500, 3, 100, 6
_SECRET = re.compile(rf"(?:{SECRET_NAME}s?|authorization|cookies?|\.key|connection[-_]?strings?)$", re.IGNORECASE)
_LINK = re.compile(r"[a-z][a-z0-9+]*://\S+")
_TROUBLE = re.compile(r"fail|error|warn|reject|skip|invalid|expired\b", re.IGNORECASE)
_PRODUCT = re.compile(r"result|output|download|artifact|export|report|file|location", re.IGNORECASE)
_ROUTINE = re.compile(r"(?i:[_.]at|time|timestamp|date|input\w*)$|At$")

Field = tuple[str, Any]


def view(value: Any) -> str:
    """All of a small JSON value, else the fields that tell most, in their own order."""
    if not isinstance(value, dict | list):
        return one_line(value if isinstance(value, str) else _json(value), MAX_LENGTH)
    if len(whole := _json(_trimmed(value, MAX_LENGTH))) <= MAX_LENGTH:
        return one_line(whole, MAX_LENGTH)
    fields = list(islice(_fields(value), _MOST_FIELDS))
    kept, room = {}, MAX_LENGTH - len(f"{{{CUT}}}")
    for path, item in sorted(fields, key=_rank):
        if len(text := one_line(f"{_json(path)}: {_json(item)},", MAX_LENGTH)) < room:
            kept[path], room = text, room - len(text) - 1
    return "{" + " ".join([*(kept.pop(path) for path, _ in fields if path in kept), CUT]) + "}"


def line_around(text: str, start: int, end: int) -> str:
    """The whole line that holds a match, or of a very long line the part about it."""
    begins = text.rfind("\n", 0, start) + 1
    ends = text.find("\n", max(start, end - 1))
    line = text[begins : ends if ends >= 0 else None]
    if end - begins <= MAX_LENGTH:
        return one_line(line, MAX_LENGTH)
    # Cut after masking, so that the cut cannot part a secret from its label.
    before = one_line(text[max(begins, start - 4000) : start], 4000)[-MAX_LENGTH // 4 :].partition(" ")[2]
    return shorten(f"{CUT} {before} {one_line(line[start - begins :], MAX_LENGTH)}", MAX_LENGTH)


def _fields(document: Any) -> Iterator[Field]:
    """Outermost first. A few numbers that belong together, such as counts, stay together."""
    waiting: deque[Field] = deque([("", document)])
    while waiting:
        path, value = waiting.popleft()
        if _is_secret(path, value):
            continue
        if isinstance(value, dict) and not _is_tally(value):
            items = islice(value.items(), max(0, _MOST_FIELDS - len(waiting)))
            waiting += ((f"{path}.{key}".lstrip("."), item) for key, item in items if len(path + key) <= _LONGEST_TEXT)
        elif isinstance(value, list):
            if len(value) > _MOST_ITEMS:
                yield f"length({path or '@'})", len(value)
            waiting += ((f"{path}[{number}]", item) for number, item in enumerate(value[:_MOST_ITEMS]))
        elif isinstance(value, str) and not _LINK.fullmatch(value):
            yield path, one_line(value, _LONGEST_TEXT)
        elif value is not None and value != {}:
            yield path, value


def _is_tally(value: dict[str, Any]) -> bool:
    is_small = len(value) <= _SMALL_GROUP and sum(map(len, value)) <= MAX_LENGTH
    return is_small and all(isinstance(item, int | float) for item in value.values())


def _rank(field: Field) -> int:
    path, value = field
    is_link = isinstance(value, str) and bool(_LINK.fullmatch(value))
    names = [name for name, number in value.items() if number] if isinstance(value, dict) else []
    tests = (
        not isinstance(value, str) and bool(value) and _TROUBLE.search(" ".join([path, *names])),
        is_link and _PRODUCT.search(path),
        value and (_TROUBLE.search(path) or _PRODUCT.search(path)),
        is_link and not path.lower().endswith("_url"),
        value != "" and not is_link,
    )
    return len(tests) + 1 if _ROUTINE.search(path) else next((n for n, met in enumerate(tests) if met), len(tests))


def _is_secret(name: str, value: Any) -> bool:
    return bool(value and isinstance(value, str | list | dict) and _SECRET.search(name[-_LONGEST_TEXT:]))


def _trimmed(value: Any, room: int) -> Any:
    """Without its secrets, and without most of what could not be shown anyway."""
    if isinstance(value, dict | list) and (len(value) > room or room < 2):
        return " " * MAX_LENGTH
    if isinstance(value, dict):
        share = room - 2 * len(value)
        return {key: REDACTED if _is_secret(key, item) else _trimmed(item, share) for key, item in value.items()}
    return [_trimmed(item, room - 2 * len(value)) for item in value] if isinstance(value, list) else value


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
