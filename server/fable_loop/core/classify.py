"""From a document or a text to an observation, by the definition's `states`. Success is an allow-list."""

import codecs
import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fable_loop.core.definition import Definition
from fable_loop.core.durations import LONGEST, parse_duration
from fable_loop.core.expressions import Undecidable, find_last, is_true, last_match, select
from fable_loop.core.observation import Classification, Observation, unknown
from fable_loop.core.results import line_around, view
from fable_loop.core.states import ANY_OTHER, States
from fable_loop.core.text import digest, one_line, quote, strip_controls

MAX_BODY = 5 * 2**20
NO_STATES = States.model_construct()
_WORST_FIRST: tuple[Classification, ...] = (
    "terminal_failure",
    "unknown",
    "cancelled",
    "blocked",
    "pending",
    "success",
)
# Beyond this, a sum of squares overflows.
_LARGEST_NUMBER = 1e100
_MAX_STEPS = 4_000_000
# Each costs about a hundred bytes once parsed, and only two to write.
_MAX_CONTAINERS = 500_000
# Python has these codecs, but no server means them, and some take minutes on a large body.
_NO_WEB_CHARSETS = ("punycode", "idna", "utf-7", "unicode-escape", "raw-unicode-escape")
# Byte-order marks and white space, in any Unicode encoding.
_BEFORE_JSON = b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n"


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
        try:
            return parse_json(self.text)
        except RecursionError:
            raise Unreadable("The JSON is nested too deeply.") from None
        except ValueError:
            raise Unreadable(f"JSON was expected, but it reads {quote(self.text, 100)}.") from None

    def select(self, expression: str) -> Any:
        return select(expression, self.document, min(_MAX_STEPS, 5000 + 4 * len(self.data)))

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


def meaning(states: States, value: Any) -> Classification:
    if value is None:
        return "pending" if None in states.pending else "unknown"
    if isinstance(value, list):
        found = {meaning(states, item) for item in value} or {"pending"}
        return next(worst for worst in _WORST_FIRST if worst in found)
    listed = None if isinstance(value, dict) else states.listed_as(value)
    return listed or ("pending" if ANY_OTHER in states.meanings else "unknown")


def classify(definition: Definition, content: Content, code: int | None = None) -> Observation:
    """Judge a good look. `code` is the HTTP status or exit code. May raise `TooCostly`."""
    states = definition.states or NO_STATES
    try:
        seen = _classify_value(definition, states, content, code)
        if seen.classification == "success" and states.require:
            seen = _apply_require(states, states.require, content, seen)
    except Unreadable as error:
        return unknown(str(error))
    except RecursionError:
        return unknown("The JSON is nested too deeply.")
    return _with_extras(definition, states, content, seen)


def _classify_value(definition: Definition, states: States, content: Content, code: int | None) -> Observation:
    if states.pattern:
        return classify_match(definition, content.match(states.pattern))
    if not states.field:
        if definition.until:
            return replace(_classify_until(states, code), fingerprint=digest(content.data))
        return _explained(states, code, "The status or exit code")
    try:
        value, why = content.select(states.field), "is missing"
    except Undecidable as error:
        value, why = None, f"has no value: {error}"
    if value is None:
        detail = f"{quote(states.field, 80)} {why}. {_fields_of(content.document)}"
        if None not in states.pending and definition.until != "gone":
            return unknown(detail)
        return Observation("pending", "(absent)", detail=detail, absent=True)
    if definition.until:
        return _classify_until(states, value)
    seen = _explained(states, value, quote(states.field, 80))
    if seen.classification == "unknown":
        return replace(seen, detail=f"{seen.detail} {_fields_of(content.document)}")
    return seen


def classify_match(definition: Definition, value: str | None) -> Observation:
    states = definition.states or NO_STATES
    if value is None:
        return Observation("pending", "(no match)", absent=True)
    if definition.until:
        return _classify_until(states, value)
    if not states.meanings:
        return Observation("success", show(value))
    return _explained(states, value, "The pattern's match")


def _classify_until(states: States, value: Any) -> Observation:
    """With `until` the machine or the probe finds success, and the lists can only stop the loop."""
    items = value if isinstance(value, list) else [value]
    if None in items and value is not None and None not in states.pending:
        return replace(unknown("An item of the list lacks the field."), state=show(value))
    listed = {states.listed_as(item) for item in items if not isinstance(item, dict | list)}
    worst = next((worst for worst in _WORST_FIRST if worst in listed), None)
    mark = digest(
        json.dumps(value, sort_keys=True) if isinstance(value, dict | list) else str(value).strip().casefold()
    )
    shown = "present" if value is None else show(value)
    return Observation(worst or "pending", shown, fingerprint=mark, absent=bool(worst) or value == [])


def _explained(states: States, value: Any, source: str) -> Observation:
    classification = meaning(states, value)
    items = value if isinstance(value, list) else [value]
    if classification != "unknown":
        skipped = classification == "cancelled" and all(map(states.means_skipped, items))
        running = classification == "pending" and any(states.listed_as(item) == "pending" for item in items)
        return Observation(classification, show(value), running=running, stop="nothing_ran" if skipped else None)
    odd = next(item for item in items if meaning(states, item) == "unknown")
    what = "has an item without a value" if odd is None else f"is {quote(odd, 80)}, which no list names"
    return Observation("unknown", show(value), detail=f"{source} {what}.")


def _apply_require(states: States, test: str, content: Content, seen: Observation) -> Observation:
    if not states.field and not content.looks_like_json:
        # The status is the observed value and there is no JSON, so every field is missing.
        content = Content(b"null")
    try:
        holds = content.select(test)
    except Undecidable:
        holds = None
    if holds is None or (isinstance(holds, list) and None in holds):
        detail = f"require {quote(test, 80)} uses a missing or mistyped field. {_fields_of(content.document)}"
        return replace(seen, classification="unknown", detail=detail)
    if states.has_words_without_field and not isinstance(holds, bool):
        return _explained(states, holds, "The reply's state")
    if all(map(is_true, holds if isinstance(holds, list) and holds else [holds])):
        return seen
    return replace(seen, classification="pending", detail=f"require {quote(test, 80)} does not hold yet.")


def _with_extras(definition: Definition, states: States, content: Content, seen: Observation) -> Observation:
    by_pattern, sample = bool(states.pattern), definition.sample
    if states.progress and (progress := content.pick(states.progress, by_pattern=by_pattern)) is not None:
        seen = with_progress(seen, states.progress, progress)
    elif states.progress and not states.preset and seen.classification == "pending":
        note = f"progress {quote(states.progress, 80)} found nothing, so only the state can be seen to move."
        seen = replace(seen, detail=f"{seen.detail} {note}".strip())
    if states.wait_hint and (hint := content.pick(states.wait_hint, by_pattern=by_pattern)) is not None:
        seen = replace(seen, wait_at_least=_seconds(hint))
    if seen.classification == "success" and not sample:
        seen = _with_result(states, content, seen)
    if sample and (source := sample.pattern or sample.field):
        seen = replace(seen, measure=_number(content.pick(source, by_pattern=bool(sample.pattern))))
    return seen


def _with_result(states: States, content: Content, seen: Observation) -> Observation:
    if (chosen := content.pick(states.result, by_pattern=bool(states.pattern))) is not None:
        return replace(seen, result=view(chosen))
    if states.result and not states.preset:
        seen = replace(seen, detail=f"result {quote(states.result, 80)} found nothing.")
    if states.pattern:
        return replace(seen, result=content.matched_line(states.pattern))
    document = content.pick("@", by_pattern=False) if content.looks_like_json else None
    return replace(seen, result=view(document)) if document else seen


def with_progress(seen: Observation, source: str, progress: object) -> Observation:
    shown, fraction = show(progress), None
    if ratio := re.fullmatch(r"(\d{1,15}) ?(?:/|of) ?([1-9]\d{0,14})", shown):
        fraction = int(ratio[1]) / int(ratio[2])
    elif re.search(r"%|percent|pct|progress", f"{source} {shown}", re.IGNORECASE):
        percent = _number(shown.rstrip("% "))
        fraction = None if percent is None else percent / 100
    return replace(seen, progress=shown, fraction=fraction if fraction and 0 < fraction <= 1 else None)


def show(value: object) -> str:
    """A value as the record's `state`. One too long to show ends in a digest, so that movement is seen."""
    text = str(value).strip() if isinstance(value, str | float) else json.dumps(value, ensure_ascii=False)
    text = text or "(empty)"
    return one_line(text, 120) if len(text) <= 120 else f"{one_line(text, 110)} #{digest(text)[:6]}"


def _number(value: object) -> float | None:
    try:
        number = float(re.sub(r"(?<=\d),(?=\d{3}\b)", "", str(value)))
    except ValueError:
        return None
    return number if abs(number) < _LARGEST_NUMBER else None


def _seconds(hint: object) -> float:
    if (number := _number(hint)) is not None:
        return min(LONGEST, max(0.0, number))
    try:
        return parse_duration(hint)
    except ValueError:
        return 0.0


def _fields_of(document: Any) -> str:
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
