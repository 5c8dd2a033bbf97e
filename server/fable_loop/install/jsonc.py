"""Changing one value in a JSON file that may have comments, and leaving every other character as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")
_BETWEEN = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Member:
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    return json.loads(_plain(text))


def with_an_object(text: str) -> str:
    """A file of nothing but comments means an empty object."""
    if _plain(text).strip():
        return text
    return f"{text.rstrip()}{_break(text, 0)}{{}}{_break(text, 0)}".lstrip()


def with_value(text: str, keys: Sequence[str], value: object) -> str:
    """Missing objects along the way are made. Those that are there must be objects."""
    plain = _plain(text)
    opening = plain.index("{")
    for depth, key in enumerate(keys):
        members = _members(plain, opening)
        if key not in members:
            for inner in reversed(keys[depth + 1 :]):
                value = {inner: value}
            # First in its object, where no comment can stand between a value and its comma.
            added = _laid_out(f"\n{json.dumps(key)}: ", value, text, depth + 1)
            ending = (
                "," if members else "" if "\n" in plain[opening : plain.index("}", opening)] else _break(text, depth)
            )
            return text[: opening + 1] + added + ending + text[opening + 1 :]
        opening, end = members[key].value_start, members[key].end
    return text[:opening] + _laid_out("", value, text, len(keys)) + text[end:]


def without(text: str, keys: Sequence[str]) -> str:
    plain = _plain(text)
    opening = plain.index("{")
    for key in keys:
        member = _members(plain, opening)[key]
        opening = member.value_start
    before, after = text[: member.start].rstrip(" \t"), text[member.end :]
    following = _blank(_COMMENT, after)
    if following.lstrip().startswith(","):
        comma = following.index(",")
        after = after[:comma] + after[comma + 1 :]
    elif (preceding := plain[: member.start].rstrip()).endswith(","):
        before = before[: len(preceding) - 1] + before[len(preceding) :]
    return (before.removesuffix("\n").removesuffix("\r") if after.startswith(("\r", "\n")) else before) + after


def _plain(text: str) -> str:
    """Strict JSON of the same length, so that positions in it hold for the original."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _members(plain: str, opening: int) -> dict[str, _Member]:
    members, end = {}, opening + 1
    while plain[start := _skip(plain, end)] != "}":
        key, end = _decode(plain, start)
        _, end = _decode(plain, value_start := _skip(plain, end))
        members[key] = _Member(start, value_start, end)
    return members


def _skip(plain: str, position: int) -> int:
    found = _BETWEEN.match(plain, position)
    return found.end() if found else position


def _laid_out(prefix: str, value: object, text: str, depth: int) -> str:
    return (prefix + json.dumps(value, indent=_indent(text), ensure_ascii=False)).replace("\n", _break(text, depth))


def _break(text: str, depth: int) -> str:
    return ("\r\n" if "\r\n" in text else "\n") + _indent(text) * depth


def _indent(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "
