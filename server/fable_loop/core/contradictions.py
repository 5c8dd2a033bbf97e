"""What the rest of a reply says against a success: an error, a failed outcome, or work that still goes on."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fable_loop.core.observation import WORST_FIRST, Classification
from fable_loop.core.states import States
from fable_loop.core.text import quote

# Names and words are compared in lower case, without spaces or punctuation.
_WORDS: dict[Classification, re.Pattern[str]] = {
    "success": re.compile(
        r"true|ok|done|ready|success(?:ful)?|succeeded|completed?|finished|passed|created|active|available|healthy|up"
        r"|published|processed|live|.*(?:no|without)errors?"
    ),
    "terminal_failure": re.compile(
        r"(?:failed|error).{0,24}|.{0,24}(?:fail|failed|failures?|errors?)|faulted|fatal|crashed|timed?out|rejected"
        r"|expired|unsuccessful"
    ),
    "cancelled": re.compile(r"cancell?ed|aborted|terminated|killed|revoked"),
    "pending": re.compile(
        r"accepted|submitted|(?:in|en)?queued?|pending|waiting|scheduled|not(?:started|ready)|starting|started|running"
        r"|processing|inprogress|working|building|creating|provisioning|initiali[sz]ing|retrying|down|unhealthy"
    ),
}
# A server says these of itself, where a job would say that it has failed. It may yet recover.
_UNWELL = re.compile(r"error|fail|down|unhealthy|starting|initiali[sz]ing|notready")
_JOB = r"(?:job|task|step|operation|run|runtime|execution|build|provisioning|processing|export|import|request)"
_STATE = re.compile(r".*(?:status|state|phase)|conclusion|outcome|result|verdict")
_JOB_STATE = re.compile(rf"{_JOB}?(?:status|state|phase)|conclusion")
_PART_STATE = re.compile(rf"(?!{_JOB}(?:status|state|phase)).+(?:status|state|phase)")
_JOB_PART = re.compile(rf"{_JOB}s?|{_JOB_STATE.pattern}")
_PAST = re.compile(r"last|prev|prior|old|desired|expected|target")
_ERROR = re.compile(r"(?:err|error|exception|fault|failure)(?:message|msg|code|result|reason|description|details?)?")
_NO_ERROR = ("", "0", "none", "null", "nil", "false", "ok", "success", "noerror", "na")
_FLAGS: dict[tuple[str, bool], Classification] = {
    **{(name, False): "pending" for name in ("done", "finished", "complete", "completed", "ready")},
    **{(name, False): "terminal_failure" for name in ("ok", "success", "succeeded", "successful")},
    **{(name, True): "cancelled" for name in ("cancelled", "canceled", "aborted")},
    ("failed", True): "terminal_failure",
}
_DEEPEST, _MOST_FIELDS = 4, 1000


class Objection(NamedTuple):
    meaning: Classification
    path: str
    value: Any

    def __str__(self) -> str:
        unlisted = ", which no list names" if self.meaning == "unknown" else ""
        return f"{quote(self.path, 80) if self.path else 'its text'} is {quote(self.value, 160)}{unlisted}"


def in_job(states: States, document: Any) -> Objection | None:
    """For a job's status, whose shape is not known: any state in it must be a good one."""
    if isinstance(document, str):
        return _worst([Objection(meaning_of_word(states, document) or "success", "", document)])
    root = document[0] if isinstance(document, list) and len(document) == 1 else document
    return _worst(list(_within(states, root, "", _DEEPEST, is_job=True)))


def beside_value(states: States, holders: Any) -> Objection | None:
    """For the objects that hold a successful value: only a bad ending outweighs the field that was asked for."""
    found = [each for holder in _objects(holders) for each in _of_itself(states, holder)]
    return _worst([each for each in found if each.meaning in ("terminal_failure", "cancelled")])


def beside_code(states: States, document: Any) -> Objection | None:
    """For a good status or exit code, which may be a job's or a server's."""
    found = _of_itself(states, document)
    ended = [each for each in found if each.meaning in ("terminal_failure", "cancelled") and _tells_ending(each)]
    unwell = [each for each in found if each.meaning == "terminal_failure" or _UNWELL.fullmatch(_plain(each.value))]
    return _worst(ended or [each._replace(meaning="pending") for each in unwell if each.meaning != "success"])


def meaning_of_word(states: States, value: object) -> Classification | None:
    word = _plain(value) if len(str(value)) <= 60 else ""
    return states.listed_as(value) or next((means for means, words in _WORDS.items() if words.fullmatch(word)), None)


def _of_itself(states: States, holder: Any) -> list[Objection]:
    """Not what it says of its parts, such as a cache_status."""
    found = _within(states, holder, "", 0, is_job=False)
    return [each for each in found if not _PART_STATE.fullmatch(_plain(each.path))]


def _tells_ending(found: Objection) -> bool:
    is_state = isinstance(found.value, str) and _STATE.fullmatch(_plain(found.path))
    return bool(is_state) and not _UNWELL.fullmatch(_plain(found.value))


def _within(states: States, holder: Any, path: str, depth: int, *, is_job: bool) -> Iterator[Objection]:
    if not isinstance(holder, dict):
        return
    # Until it is done, `"success": false` only means "not yet".
    is_going = any(_FLAGS.get((key, False)) == "pending" for key, value in holder.items() if value is False)
    for key, value in list(holder.items())[:_MOST_FIELDS]:
        name, where = _plain(key), f"{path}.{key[:200]}".lstrip(".")
        if value is None or _PAST.match(name) or states.tests(key):
            continue
        if means := _field_meaning(states, name, value, is_job=is_job):
            yield Objection("pending" if is_going and value is False else means, where, value)
        elif depth:
            yield from _below(states, name, value, where, depth - 1, is_job=is_job)


def _below(states: States, name: str, value: Any, path: str, depth: int, *, is_job: bool) -> Iterator[Objection]:
    """Any other list than one of jobs is data, such as orders of which some were cancelled."""
    of_job = bool(_JOB_PART.fullmatch(name))
    holders = _objects(value) if of_job else [value]
    found = [each for holder in holders for each in _within(states, holder, path, depth, is_job=of_job)]
    yield from found or [Objection("unknown", path, value)] * bool(is_job and value and _JOB_STATE.fullmatch(name))


def _field_meaning(states: States, name: str, value: Any, *, is_job: bool) -> Classification | None:
    if (_ERROR.fullmatch(name) or (name == "errors" and not _is_count(value))) and _says_something(value):
        return "terminal_failure"
    if name in ("exitcode", "returncode") and _is_count(value):
        return "terminal_failure" if int(value) else None
    if isinstance(value, bool) and (name, value) in _FLAGS:
        return _FLAGS[name, value]
    if not _STATE.fullmatch(name):
        return None
    return _state_meaning(states, value, "unknown" if is_job and _JOB_STATE.fullmatch(name) else None)


def _state_meaning(states: States, value: Any, unlisted: Classification | None) -> Classification | None:
    items = value[:_MOST_FIELDS] if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        return None
    # Lists of status codes say nothing of a number that is called "result".
    meanings = {meaning_of_word(states, item) or unlisted for item in items if isinstance(item, str) or unlisted}
    return next((worst for worst in WORST_FIRST if worst in meanings), None)


def _says_something(value: Any, depth: int = _DEEPEST) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return not depth or any(_says_something(item, depth - 1) for item in items)
    return _plain(value) not in _NO_ERROR


def _is_count(value: Any) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,15}", str(value))) if isinstance(value, int | str) else False


def _objects(value: Any) -> list[Any]:
    return [each for item in value for each in _objects(item)] if isinstance(value, list) else [value]


def _worst(found: list[Objection]) -> Objection | None:
    against = (each for each in found if each.meaning != "success")
    return min(against, key=lambda each: WORST_FIRST.index(each.meaning), default=None)


def _plain(word: object) -> str:
    return "" if isinstance(word, dict | list) else re.sub(r"[\W_]+", "", str(word)[:200]).casefold()
