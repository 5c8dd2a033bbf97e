"""A body, output or file as text, JSON or XML, within limits."""

import codecs
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fable_loop.core.expressions import Undecidable, select
from fable_loop.core.patterns import find_last, last_match
from fable_loop.core.results import line_around
from fable_loop.core.text import quote, strip_controls

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_BODY = 5 * 2**20
_MAX_STEPS = 4_000_000
# Each costs about a hundred bytes once parsed, and only two to write.
_MAX_CONTAINERS = 500_000
# Python has these codecs, but no server means them, and some take minutes on a large body.
_NO_WEB_CHARSETS = ("punycode", "idna", "utf-7", "unicode-escape", "raw-unicode-escape")
# Byte-order marks and white space, in any Unicode encoding.
_BEFORE_JSON = b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n"
_MAX_ROW, _SHORT_TEXT = 64 * 1024, 2000
_ROWS = re.compile(rb'\{[^\n]*\}\r?\n\{|\[(?![\s{\["])[^\n\]]*\] ')
_XML = re.compile(rb"[\xef\xbb\xbf\xfe\xff\s]*<(?:\?xml|[A-Za-z_])")


class Unreadable(Exception):
    """The content is not what the definition expects."""


def parse_json(text: str) -> Any:
    if text.count("[") + text.count("{") > _MAX_CONTAINERS:
        raise Unreadable(f"The JSON holds more than {_MAX_CONTAINERS:,} lists and objects.")
    return json.loads(text, parse_float=_read_float)


class _WrittenNumber(float):
    """Keeps its spelling, since the version 2.10 is not 2.1."""

    written: str

    def __str__(self) -> str:
        return self.written


# JMESPath tells types by their names.
_WrittenNumber.__name__ = "float"


def _read_float(written: str) -> float:
    if not written.endswith("0") or "e" in written.lower() or float(written).is_integer():
        return float(written)
    number = _WrittenNumber(written)
    number.written = written
    return number


@dataclass
class Content:
    """A body, output or file, decoded only as far as the definition needs."""

    data: bytes
    encoding: str = "utf-8-sig"
    # Logs and command output may hold stray bytes; an HTTP body may not.
    errors: str = "strict"
    pattern_seconds: float = 2.0
    is_cut: bool = False
    # The pages before this one, already parsed, and their size.
    earlier: Any = None
    earlier_bytes: int = 0

    @cached_property
    def text(self) -> str:
        try:
            if codecs.lookup(self.encoding).name in _NO_WEB_CHARSETS:
                raise LookupError
            return self.data.decode(self.encoding, self.errors).replace("\r\n", "\n")
        except (ValueError, LookupError):
            raise Unreadable(f"The reply cannot be decoded as {quote(self.encoding, 30)}.") from None

    @cached_property
    def document(self) -> Any:
        return self.last_page if self.earlier is None else joined(self.earlier, self.last_page)

    @cached_property
    def last_page(self) -> Any:
        try:
            return parse_json(self.text)
        except RecursionError:
            raise Unreadable("The JSON is nested too deeply.") from None
        except ValueError:
            raise Unreadable(f"JSON was expected, but it reads {quote(self.text, 100)}.") from None

    @cached_property
    def any_document(self) -> Any:
        """JSON or XML as data, a short text as it is, and of a longer one its first line."""
        if self.looks_like_json and not self.is_cut:
            try:
                return self.document
            except Unreadable:
                # Rows of JSON, or a log whose lines begin with a bracket.
                if not _ROWS.match(self.data[:_MAX_ROW]):
                    raise
                if self.data.startswith(b"{"):
                    return None
        elif self.looks_like_json or (_XML.match(self.data[:1000]) and self.is_cut):
            raise Unreadable(f"The body is over {MAX_BODY // 2**20} MB.")
        if _XML.match(self.data[:1000].replace(b"\0", b"")):
            return _parse_xml(self.data)
        text = self.data[:_SHORT_TEXT].decode("utf-8-sig", errors="replace").strip()
        return text if len(self.data) <= _SHORT_TEXT else text.partition("\n")[0]

    @cached_property
    def document_if_any(self) -> Any:
        """For what only adds to a verdict."""
        try:
            return self.any_document if isinstance(self.any_document, dict | list) else None
        except (Unreadable, RecursionError):
            return None

    def select(self, expression: str) -> Any:
        return select(expression, self.document, min(_MAX_STEPS, 5000 + 4 * (len(self.data) + self.earlier_bytes)))

    def match(self, pattern: str) -> str | None:
        """Colour codes are no part of the text, and a group that caught nothing is no value."""
        found = last_match(pattern, self._plain, self.pattern_seconds)
        return found if found and found.strip() else None

    def matched_line(self, pattern: str) -> str:
        found = find_last(pattern, self._plain, self.pattern_seconds)
        return line_around(self._plain, *found.span()) if found else ""

    @property
    def looks_like_json(self) -> bool:
        return self.data.lstrip(_BEFORE_JSON)[:1] in (b"{", b"[")

    @cached_property
    def _plain(self) -> str:
        return strip_controls(self.text)

    def pick(self, source: str | None, *, by_pattern: bool) -> Any:
        """An optional value, whose absence decides nothing."""
        try:
            return source and (self.match(source) if by_pattern else self.select(source))
        except (Undecidable, Unreadable):
            return None


def joined(first: Any, later: Any) -> Any:
    """One document, as if the service had no pages."""
    if isinstance(first, list) and isinstance(later, list):
        return first + later
    if not (isinstance(first, dict) and isinstance(later, dict)):
        raise Unreadable("A later page is not of the same shape as the first.")
    if "error" in later.keys() - first.keys():
        raise Unreadable(f"A later page gives the error {quote(later['error'], 100)}.")
    parts = {
        key for key, value in later.items() if isinstance(value, list | dict) and type(first.get(key)) is type(value)
    }
    return later | first | {key: joined(first[key], later[key]) for key in parts}


def _parse_xml(data: bytes) -> Any:
    from xml.etree import ElementTree

    if data.count(b"<") > _MAX_CONTAINERS or b"<!ENTITY" in data.replace(b"\0", b""):
        raise Unreadable("The XML defines entities, or has too many elements.")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        raise Unreadable("The XML cannot be parsed.") from None
    name, value = root.tag.rpartition("}")[2], _from_xml(root)
    # The root's name tells nothing, unless it is all there is or it announces an error.
    return value if isinstance(value, dict) and name.lower() not in ("error", "errors", "fault") else {name: value}


def _from_xml(element: "Element") -> Any:
    """As JSON would have it. Of an element with text, the text is the value."""
    if not len(element) and ((text := (element.text or "").strip()) or not element.attrib):
        return {"true": True, "false": False, "": None}.get(text, text)
    parts: dict[str, list[Any]] = {name: [value] for name, value in element.attrib.items() if name[0] != "{"}
    for child in element:
        parts.setdefault(child.tag.rpartition("}")[2], []).append(_from_xml(child))
    return {name: values[0] if len(values) == 1 else values for name, values in parts.items()} or None


def fields_of(document: Any) -> str:
    return f"Fields in the reply: {quote(', '.join(_paths(document, '', 2)[:40]) or 'none', 300)}."


def _paths(value: Any, path: str, depth: int) -> list[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return _paths(value[0], f"{path}[]", depth)
    if not (isinstance(value, dict) and value and depth):
        return [path] if path else []
    # A wide object would crowd out its siblings, so only its own keys are named.
    deeper = depth - 1 if len(value) <= 12 else 0
    keys = list(value)[:40]
    return [found for key in keys for found in _paths(value[key], f"{path}.{key}".lstrip("."), deeper)]
