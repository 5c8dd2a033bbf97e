"""What the rest of a reply says against a success: an error, a failed outcome, or work that still goes on."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from fable_loop.core.observation import WORST_FIRST, Classification
from fable_loop.core.state_words import is_about_errors, meaning_of_message, meaning_of_word, names_no_error, plain
from fable_loop.core.states import States
from fable_loop.core.text import quote

# A field of a form, or a line such as "status: failed".
_PAIR = re.compile(r"(?:^|[&;]|\s(?=\w+=))([A-Za-z][\w.-]*)(?:=|: +)(.*?)(?=$|[&;]|\s\w+=)", re.MULTILINE)
_ROW = re.compile(r"\S[,\t]\S")
# A server says these of itself, where a job would say that it has failed. It may yet recover.
_UNWELL = re.compile(r"error|fail|down|unhealthy|starting|initiali[sz]ing|notready")
_JOB = r"(?:job|task|step|operation|run|runtime|execution|build|provisioning|processing|export|import|request)"
_VERDICT = r"(?:status|state|phase|conclusion|outcome|verdict)"
_ITS_WORDS = r"(?:details?|message|msg|text|reason|description|code|name|label)?"
_STATE = re.compile(rf"(?:.*{_VERDICT}|(?:{_JOB}|final|overall)?result){_ITS_WORDS}|stage")
_JOB_STATE = re.compile(rf"{_JOB}?(?:status|state|phase)|conclusion")
_PART_STATE = re.compile(rf"(?!(?:{_JOB}|result|final|overall|exit){_VERDICT}).+{_VERDICT}{_ITS_WORDS}")
_JOB_PART = re.compile(rf"{_JOB}s?|{_JOB_STATE.pattern}")
# Its past, and what it was asked to do.
_NOT_ITS_STATE = re.compile(r"last|prev|prior|old|desired|expected|target|(?:input|config|option|setting|param)s?$")
_OVER = re.compile(r"done|completed?|finished|succeeded")
_ERROR = re.compile(
    r"(?:err|error|exception|fault|failure)(?:message|msg|code|type|result|reason|description|details?)?"
    r"|fail(?:ed)?reason|traceback|stacktrace"
)
_FLAGS: dict[tuple[str, bool], Classification] = {
    **{(name, False): "pending" for name in ("done", "finished", "complete", "completed", "ready")},
    **{(name, False): "terminal_failure" for name in ("ok", "success", "succeeded", "successful", "passed")},
    **{(name, True): "cancelled" for name in ("cancelled", "canceled", "aborted")},
    **{(name, True): "terminal_failure" for name in ("failed", "error", "errors", "timedout")},
}
_TRUTHS = {"true": True, "false": False}
_DEEPEST, _MOST_FIELDS, _ENVELOPE_FIELDS = 4, 1000, 4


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
        return _in_text(states, document)
    if isinstance(document, list) and len(document) > 1:
        return _in_list(states, document)
    root = document[0] if isinstance(document, list) and document else document
    found = list(_within(states, root, "", _DEEPEST, is_job=True)) or list(_hints(states, root))
    is_over = any(_JOB_STATE.fullmatch(plain(each.path)) and _OVER.fullmatch(plain(each.value)) for each in found)
    return _worst([each for each in found if not (is_over and _is_aside(each))])


def beside_value(states: States, holders: Any) -> Objection | None:
    """For the objects that hold a successful value: only a bad ending outweighs the field that was asked for."""
    found = [
        each for holder in _objects(holders) for each in (*_of_itself(states, holder), *_of_result(states, holder))
    ]
    return _worst([each for each in found if each.meaning in ("terminal_failure", "cancelled")])


def beside_code(states: States, document: Any) -> Objection | None:
    """For a good status or exit code, which may be a job's or a server's."""
    # A reply that holds data as well has answered, or is itself a page of errors.
    has_data = isinstance(document, dict) and any(map(document.get, ("data", "total", "count", "page")))
    found = [each for each in _of_itself(states, document) if not (has_data and each.path == "errors")]
    ended = [each for each in found if each.meaning in ("terminal_failure", "cancelled") and _tells_ending(each)]
    unwell = [each for each in found if each.meaning == "terminal_failure" or _UNWELL.fullmatch(plain(each.value))]
    return _worst(ended or [each._replace(meaning="pending") for each in unwell if each.meaning != "success"])


def _is_aside(found: Objection) -> bool:
    """A job that is over may have made an order that is pending, or have skipped a step."""
    head = plain(found.path.partition(".")[0])
    if found.meaning == "unknown":
        return plain(found.value) == "skipped" and not _JOB_STATE.fullmatch(head)
    is_own = _JOB_PART.fullmatch(head) or head in ("data", "result", "outcome") or (head, False) in _FLAGS
    return found.meaning == "pending" and not is_own


def _in_text(states: States, text: str) -> Objection | None:
    """Of several lines, the last or else the first tells how it went, unless they are rows of data."""
    pairs = {key: unquote_plus(value.strip('\r"')) for key, value in _PAIR.findall(re.sub(r"\S*\?\S+", "", text))}
    if objection := in_job(states, {key: _typed(key, value) for key, value in pairs.items()}):
        return objection
    lines = text.splitlines() or [""]
    if len(lines) == 1:
        said = [(meaning_of_message(states, text), text)] if not re.match(r"\S*=", text) else []
    else:
        said = [(meaning_of_word(states, line), line) for line in (lines[-1], lines[0]) if not _ROW.search(line)]
    return _worst([Objection(means, "", line) for means, line in said if means and not is_about_errors(line)][:1])


def _typed(key: str, value: str) -> object:
    """A form writes a flag as 0 or 1."""
    if key.lower() in ("ok", "success") and value == "0":
        return False
    return int(value) if value.isdecimal() else value


def _in_list(states: States, items: list[Any]) -> Objection | None:
    """It may be of tasks, or be the job's data, such as orders of which some are shipped and some cancelled."""
    found = [each for n, item in enumerate(items) for each in _within(states, item, f"[{n}]", 0, is_job=True)]
    is_data = any(each.meaning == "unknown" for each in found)
    return _worst([each for each in found if not is_data or each.meaning == "terminal_failure"])


def _hints(states: States, root: Any) -> Iterator[Objection]:
    """A reply that gives no state may still be a mere envelope around a message, a status code or a percentage."""
    for key, value in root.items() if isinstance(root, dict) and len(root) <= _ENVELOPE_FIELDS else ():
        name, number = plain(key), value if isinstance(value, int | float) else -1
        says_failed = plain(value) in ("failed", "errored") and not _NOT_ITS_STATE.match(name)
        if name in ("message", "msg", "detail") and (means := meaning_of_message(states, value)):
            yield Objection(means, key, value)
        elif (name in ("code", "statuscode") and 400 <= number < 600) or says_failed or _is_all_it_made(root, name):
            yield Objection("terminal_failure", key, value)
        elif re.fullmatch(r"progress|percent\w*", name) and 0 <= number < 100 and number != 1:
            yield Objection("pending", key, value)


def _is_all_it_made(root: dict[str, Any], name: str) -> bool:
    """With no state and nothing else beside them, bad rows are why the work was turned down."""
    return name == "errors" and all(isinstance(value, list) and _says_something(value) for value in root.values())


def _of_result(states: States, holder: Any) -> Iterator[Objection]:
    """A status in there is not the field that the definition judges, even if it has the same name."""
    for key in ("result", "outcome"):
        if isinstance(holder, dict) and isinstance(inner := holder.get(key), dict):
            found = _of_itself(states.changed(field=None), inner)
            yield from (each._replace(path=f"{key}.{each.path}") for each in found)


def _of_itself(states: States, holder: Any) -> list[Objection]:
    """Not what it says of its parts, such as a cache_status."""
    found = _within(states, holder, "", 0, is_job=False)
    return [each for each in found if not _PART_STATE.fullmatch(plain(each.path))]


def _tells_ending(found: Objection) -> bool:
    is_state = isinstance(found.value, str) and _STATE.fullmatch(plain(found.path))
    return bool(is_state) and not _UNWELL.fullmatch(plain(found.value))


def _within(states: States, holder: Any, path: str, depth: int, *, is_job: bool) -> Iterator[Objection]:
    if not isinstance(holder, dict):
        return
    # Until it is done, `"success": false` only means "not yet".
    is_going = any(_FLAGS.get((key, False)) == "pending" for key, value in holder.items() if value is False)
    for key, value in list(holder.items())[:_MOST_FIELDS]:
        name, where = plain(key), f"{path}.{key[:200]}".lstrip(".")
        if value is None or _NOT_ITS_STATE.match(name) or states.tests(key):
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
    # XML has only text.
    if plain(value) in _TRUTHS and (flag := _FLAGS.get((re.sub("^(?:is|has)", "", name), _TRUTHS[plain(value)]))):
        return flag
    if name in ("exitcode", "exitstatus", "returncode") and re.fullmatch(r"-?[0-9]{1,15}", str(value)):
        return "terminal_failure" if int(value) else None
    if _is_error(name, value):
        return "terminal_failure"
    if not _STATE.fullmatch(name) or is_about_errors(value):
        return None
    return _state_meaning(states, value, "unknown" if is_job and _JOB_STATE.fullmatch(name) else None)


def _is_error(name: str, value: Any) -> bool:
    if name == "errors":
        items = list(value.values()) if isinstance(value, dict) else [value]
        return not all(map(_is_finding, items)) and _says_something(value)
    is_measure = isinstance(value, float) and not value.is_integer()
    return bool(_ERROR.fullmatch(name)) and not is_measure and _says_something(value)


def _is_finding(item: Any) -> bool:
    """A count or rate of errors, a warning or a bad row is what the work found, and no verdict on the work."""
    if isinstance(item, list):
        return all(isinstance(each, dict) and _is_finding(each) for each in item)
    if isinstance(item, dict):
        return "row" in item or plain(item.get("severity") or item.get("level")) in ("warning", "warn", "info")
    return bool(re.fullmatch(r"-?[\d.]+%?", str(item)))


def _state_meaning(states: States, value: Any, unlisted: Classification | None) -> Classification | None:
    items = value[:_MOST_FIELDS] if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        return None
    # Lists of status codes say nothing of a number that is called "result".
    meanings = {meaning_of_word(states, item) or unlisted for item in items if isinstance(item, str) or unlisted}
    return next((worst for worst in WORST_FIRST if worst in meanings), None)


def _says_something(value: Any, depth: int = _DEEPEST) -> bool:
    # Not a code of 0, which many exceptions have.
    if isinstance(value, dict) and plain(value.get("code", "")) in ("none", "ok", "noerror", "success"):
        return False
    if isinstance(value, dict | list):
        items = [item for key, item in value.items() if key != "object"] if isinstance(value, dict) else value
        return not depth or any(_says_something(item, depth - 1) for item in items)
    return not names_no_error(value)


def _objects(value: Any) -> list[Any]:
    return [each for item in value for each in _objects(item)] if isinstance(value, list) else [value]


def _worst(found: list[Objection]) -> Objection | None:
    against = (each for each in found if each.meaning != "success")
    return min(against, key=lambda each: WORST_FIRST.index(each.meaning), default=None)
