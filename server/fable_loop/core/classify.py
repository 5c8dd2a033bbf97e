"""From a document or a text to an observation, by the definition's `states`. Success is an allow-list."""

import json
import re
from dataclasses import replace
from typing import Any

from fable_loop.core import contradictions
from fable_loop.core.content import Content, Unreadable, fields_of
from fable_loop.core.definition import Definition
from fable_loop.core.durations import LONGEST, parse_duration
from fable_loop.core.endings import instant_of
from fable_loop.core.expressions import Undecidable, is_true
from fable_loop.core.observation import WORST_FIRST, Classification, Observation, unknown
from fable_loop.core.results import view
from fable_loop.core.state_words import meaning_of_word
from fable_loop.core.states import ANY_OTHER, States
from fable_loop.core.text import digest, one_line, quote

NO_STATES = States.model_construct()
# A path of names and lists: all before its last name selects the objects that hold the value.
_PLAIN_PATH = re.compile(r"(?:([\w.*\[\]-]+)\.)?\w+")
# Beyond this, a sum of squares overflows.
_LARGEST_NUMBER = 1e100


def meaning(states: States, value: Any) -> Classification:
    if value is None:
        return "pending" if None in states.pending else "unknown"
    if isinstance(value, list):
        found = {meaning(states, item) for item in value} or {"pending"}
        return next(worst for worst in WORST_FIRST if worst in found)
    listed = None if isinstance(value, dict) else states.listed_as(value)
    return listed or states.meanings.get(ANY_OTHER, "unknown")


def classify(definition: Definition, content: Content, code: int | None = None) -> Observation:
    """Judge a good look. `code` is the HTTP status or exit code. May raise `TooCostly`."""
    states = definition.states or NO_STATES
    try:
        seen = _classify_value(definition, states, content, code)
        if seen.classification == "success" and states.require:
            seen = _apply_require(states, states.require, content, seen)
        if seen.classification == "success" and not (states.pattern or definition.sample):
            seen = _unless_contradicted(states, content, seen, code)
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
        if states.success_is_require and not states.listed_as(code) and is_good_code(code):
            return Observation("success", "read" if code is None else str(code))
        return _explained(states, code, "The status or exit code")
    try:
        value, why = content.select(states.field), "is missing"
    except Undecidable as error:
        value, why = None, f"has no value: {error}"
    if value is None:
        detail = f"{quote(states.field, 80)} {why}. {fields_of(content.document)}"
        if None not in states.pending and definition.until != "gone":
            return unknown(detail)
        return Observation("pending", "(absent)", detail=detail, absent=True)
    if definition.until:
        return _classify_until(states, value)
    seen = _explained(states, value, "The state" if states.preset else quote(states.field, 80))
    if seen.classification == "unknown":
        return seen.noting(fields_of(content.document))
    return seen


def is_good_code(code: int | None) -> bool:
    """Exit 0, HTTP 2xx, or a file, which has no code."""
    return not code or 200 <= code < 300


def _unless_contradicted(states: States, content: Content, seen: Observation, code: int | None) -> Observation:
    objection = None
    if states.is_job_status and is_good_code(code):
        objection = contradictions.in_job(states, content.any_document)
    elif not states.field and is_good_code(code):
        objection = contradictions.beside_code(states, content.document_if_any)
    elif (path := _PLAIN_PATH.fullmatch(states.field or "")) and not states.preset and not _expects_bad_endings(states):
        objection = contradictions.beside_value(states, content.select(path[1]) if path[1] else content.document)
    if not objection:
        return seen
    state = seen.state if states.field else f"{seen.state}, {show(objection.value)}"
    running = objection.meaning == "pending" and states.is_job_status
    return Observation(objection.meaning, state, detail=f"The same reply says that {objection}.", running=running)


def _expects_bad_endings(states: States) -> bool:
    """Whoever lists "failed" as a success waits for any ending."""
    meanings = {meaning_of_word(NO_STATES, word) for word in states.success}
    return not meanings.isdisjoint(("terminal_failure", "cancelled")) or states.listed_as(False) == "success"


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
    """With `until` the machine or the probe finds success, unless a preset lists what counts as gone."""
    items = value if isinstance(value, list) else [value]
    if None in items and value is not None and None not in states.pending:
        return replace(unknown("An item of the list lacks the field."), state=show(value))
    listed = {states.listed_as(item) for item in items if not isinstance(item, dict | list)}
    worst = next((worst for worst in WORST_FIRST if worst in listed), None)
    if worst == "success" and None in listed:
        worst = None
    mark = digest(
        json.dumps(value, sort_keys=True) if isinstance(value, dict | list) else str(value).strip().casefold()
    )
    shown = "present" if value is None else show(value)
    return Observation(worst or "pending", shown, fingerprint=mark, absent=bool(worst) or value == [])


def _explained(states: States, value: Any, source: str) -> Observation:
    classification = meaning(states, value)
    items = value if isinstance(value, list) else [value]
    by_star = classification == "terminal_failure" and "terminal_failure" not in map(states.listed_as, items)
    if classification != "unknown" and not by_star:
        skipped = classification == "cancelled" and all(map(states.means_skipped, items))
        running = classification == "pending" and any(states.listed_as(item) == "pending" for item in items)
        return Observation(classification, show(value), running=running, stop="nothing_ran" if skipped else None)
    odd = next(item for item in items if meaning(states, item) == classification)
    what = "has an item without a value" if odd is None else f"is {quote(odd, 80)}, which no list names"
    why = ', so "*" counts it as a failure' if by_star else ""
    return Observation(classification, show(value), detail=f"{source} {what}{why}.")


def _apply_require(states: States, test: str, content: Content, seen: Observation) -> Observation:
    if not states.field and not content.looks_like_json:
        # The status is the observed value and there is no JSON, so every field is missing.
        content = Content(b"null")
    try:
        holds = content.select(test)
    except Undecidable:
        holds = None
    if holds is None or (isinstance(holds, list) and None in holds):
        detail = f"require {quote(test, 80)} uses a missing or mistyped field. {fields_of(content.document)}"
        return replace(seen, classification="unknown", detail=detail)
    if states.has_words_without_field and not states.preset and not isinstance(holds, bool):
        return _explained(states, holds, "The reply's state")
    items = holds if isinstance(holds, list) and holds else [holds]
    # To JMESPath any word is true, even "running".
    words = {meaning_of_word(NO_STATES, item) for item in items if isinstance(item, str)}
    if all(map(is_true, items)) and "false" not in items and (states.is_job_status or words <= {None, "success"}):
        return seen
    return replace(seen, classification="pending", detail=f"require {quote(test, 80)} does not hold yet.")


def _with_extras(definition: Definition, states: States, content: Content, seen: Observation) -> Observation:
    by_pattern, sample = bool(states.pattern), definition.sample
    if states.progress and (progress := content.pick(states.progress, by_pattern=by_pattern)) is not None:
        seen = with_progress(seen, states.progress, progress)
    elif states.progress and not states.preset and seen.classification == "pending":
        note = f"progress {quote(states.progress, 80)} found nothing, so only the state can be seen to move."
        seen = seen.noting(note)
    if states.wait_hint and (hint := content.pick(states.wait_hint, by_pattern=by_pattern)) is not None:
        seen = replace(seen, wait_at_least=_seconds(hint))
    if states.ended_at:
        seen = replace(seen, ended_at=instant_of(content.pick(states.ended_at, by_pattern=by_pattern)))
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
    return replace(seen, result=view(content.document_if_any)) if content.document_if_any else seen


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
