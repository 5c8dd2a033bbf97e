"""What the rest of a reply says against a success: an error, a failed outcome, or work that still goes on."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from fable_loop.core.observation import WORST_FIRST, Classification
from fable_loop.core.states import States
from fable_loop.core.text import quote

# Names and words are compared in lower case, without spaces or punctuation.
_WORDS: dict[Classification, re.Pattern[str]] = {
    "success": re.compile(
        r"true|ok|done|ready|success(?:ful)?|succeeded|completed?|finished|passed|created|active|available|healthy|up"
        r"|published|processed|live|deployed|generated|delivered|(?:job|task)completed?|completedsuccessfully"
        r"|.*(?:no|without)errors?"
    ),
    "terminal_failure": re.compile(
        r"(?:failed|error).{0,24}|.{0,24}(?:fail|failed|failures?|errors?)|faulted|fatal|crashed|timed?out|rejected"
        r"|expired|unsuccessful|partial(?:ly)?(?:success|succeeded|completed?)"
    ),
    "cancelled": re.compile(r"cancell?ed|aborted|terminated|.*killed|revoked"),
    "pending": re.compile(
        r"accepted|submitted|(?:in|en)?queued?|pending|waiting|scheduled|not(?:started|ready)|starting|started|running"
        r"|processing|inprogress|working|building|creating|provisioning|initiali[sz]ing|retrying|down|unhealthy"
        r"|(?:trans|en)coding|uploading|rendering|deploying|generating|executing|(?:ex|im)porting"
    ),
}
# Prose of any length that begins so tells of a failure.
_TELLS_FAILURE = re.compile(
    r"\W*(?:(?:[\w.]*(?:error|exception)|fatal): |traceback \(|(?-i:ERROR|FATAL|FAILED)\s|could not |unable to "
    r"|something went wrong|an? (?:\w+ )?error (?:has )?occurred"
    r"|(?:[\w#'\"-]+ ){0,4}(?<!not )(?:failed|crashed|timed out)"
    r"(?:$|[.:!,]| [(-]| (?:to|with|because|due|after|at|on|while|during)\b))",
    re.IGNORECASE,
)
# A field of a form, or a line such as "status: failed".
_PAIR = re.compile(r"(?:^|[&;]|\s(?=\w+=))([A-Za-z][\w.-]*)(?:=|: +)(.*?)(?=$|[&;]|\s\w+=)", re.MULTILINE)
_ROW = re.compile(r"\S[,\t]\S")
_DENIES_FAILURE = re.compile(
    r"\b(?:no|0|zero|without) (?:errors?|failures?|failed)\b(?: \w+)?|\b(?:errors|failures|failed) ?[:=] ?0\b"
    r"|\berror.free\b|\b(?:errors?|failures?|failed) ?[:=] ?(?:none|null)$|\b(?:no \w+|nothing|none) failed",
    re.IGNORECASE,
)
# The title of what a job made, such as "Error handling guide". "Error generating report" is none.
_ABOUT_ERRORS = re.compile(
    r"(?:errors?|failed \w+s) (?:handling |tracking |\w+s )?(?:handling(?: in \w+)?|guide|tutorial|report|summary"
    r"|analysis|overview|budget|rate|pattern|(?:best )?practice)s?(?: (?:for|of) .*|\.\w+|[\W\d]*)"
    r"|.*(?:\bof|about|common|handle|handling) (?:errors|failures)",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:unauthori[sz]ed|unauthenticated|forbidden|denied|too many requests|throttled|rate limit"
    r"|please (?:log|sign) ?in|not (?:authenticated|authori[sz]ed|logged in|allowed|found|have permission))\b"
    r"|^(?=.*\b(?:credentials?|authentication|authori[sz]ation|token|api[ _-]?key|session|log ?in)\b)"
    r".*\b(?:not|no|missing|invalid|bad|expired|require[ds])\b",
    re.IGNORECASE,
)
# Where the errors would be written, if there were any.
_PLACE = re.compile(r"(?:\w+:/)?/\S+|[\w/-]+\.(?:csv|jsonl?|log|txt|err|xml|html|pdf|md|zip|xlsx|parquet)")
# A server says these of itself, where a job would say that it has failed. It may yet recover.
_UNWELL = re.compile(r"error|fail|down|unhealthy|starting|initiali[sz]ing|notready")
_JOB = r"(?:job|task|step|operation|run|runtime|execution|build|provisioning|processing|export|import|request)"
_VERDICT = r"(?:status|state|phase|conclusion|outcome|result|verdict)"
_ITS_WORDS = r"(?:details?|message|msg|text|reason|description|code|name|label)?"
_STATE = re.compile(rf".*{_VERDICT}{_ITS_WORDS}|stage")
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
_NO_ERROR = re.compile(
    r"0*|200|none|null|nil|undefined|false|ok|allgood|noerror|na|notapplicable|(?:error|failure).*(?:none|unspecified)"
    r"|(?:the)?(?:operation|request)?(?:completed)?(?:success(?:ful(?:ly)?)?|succeeded)"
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
    is_over = any(_JOB_STATE.fullmatch(_plain(each.path)) and _OVER.fullmatch(_plain(each.value)) for each in found)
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
    unwell = [each for each in found if each.meaning == "terminal_failure" or _UNWELL.fullmatch(_plain(each.value))]
    return _worst(ended or [each._replace(meaning="pending") for each in unwell if each.meaning != "success"])


def meaning_of_word(states: States, value: object) -> Classification | None:
    if listed := states.listed_as(value):
        return listed
    text = _DENIES_FAILURE.sub("", str(value)[:200])
    if _TELLS_FAILURE.match(text):
        return "terminal_failure"
    # What only denies a failure is good news.
    word = _plain(text) or ("ok" if _plain(value) else "")
    is_word = len(text) <= 60 and not _PLACE.fullmatch(text)
    return next((means for means, words in _WORDS.items() if is_word and words.fullmatch(word)), None)


def _meaning_of_message(states: States, value: object) -> Classification | None:
    """A reply that turns us away says nothing of the job."""
    is_refusal = isinstance(value, str) and len(value) <= 200 and _REFUSAL.search(value)
    return meaning_of_word(states, value) or ("unknown" if is_refusal else None)


def _is_aside(found: Objection) -> bool:
    """A job that is over may have made an order that is pending, or have skipped a step."""
    head = _plain(found.path.partition(".")[0])
    if found.meaning == "unknown":
        return _plain(found.value) == "skipped" and not _JOB_STATE.fullmatch(head)
    is_own = _JOB_PART.fullmatch(head) or head in ("data", "result", "outcome") or (head, False) in _FLAGS
    return found.meaning == "pending" and not is_own


def _in_text(states: States, text: str) -> Objection | None:
    """Of several lines, the last or else the first tells how it went, unless they are rows of data."""
    pairs = {key: unquote_plus(value.strip('\r"')) for key, value in _PAIR.findall(text)}
    if objection := in_job(states, {key: int(v) if v.isdecimal() else v for key, v in pairs.items()}):
        return objection
    lines = text.splitlines() or [""]
    if len(lines) == 1:
        said = [(_meaning_of_message(states, text), text)] if "=" not in text.partition(" ")[0] else []
    else:
        said = [(meaning_of_word(states, line), line) for line in (lines[-1], lines[0]) if not _ROW.search(line)]
    return _worst(
        [Objection(means, "", line) for means, line in said if means and not _ABOUT_ERRORS.fullmatch(line)][:1]
    )


def _in_list(states: States, items: list[Any]) -> Objection | None:
    """It may be of tasks, or be the job's data, such as orders of which some are shipped and some cancelled."""
    found = [each for n, item in enumerate(items) for each in _within(states, item, f"[{n}]", 0, is_job=True)]
    is_data = any(each.meaning == "unknown" for each in found)
    return _worst([each for each in found if not is_data or each.meaning == "terminal_failure"])


def _hints(states: States, root: Any) -> Iterator[Objection]:
    """A reply that gives no state may still be a mere envelope around a message, a status code or a percentage."""
    for key, value in root.items() if isinstance(root, dict) and len(root) <= _ENVELOPE_FIELDS else ():
        name, number = _plain(key), value if isinstance(value, int | float) else -1
        says_failed = _plain(value) in ("failed", "errored") and not _NOT_ITS_STATE.match(name)
        if name in ("message", "msg", "detail") and (means := _meaning_of_message(states, value)):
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
    if _plain(value) in _TRUTHS and (flag := _FLAGS.get((re.sub("^(?:is|has)", "", name), _TRUTHS[_plain(value)]))):
        return flag
    if name in ("exitcode", "exitstatus", "returncode") and re.fullmatch(r"-?[0-9]{1,15}", str(value)):
        return "terminal_failure" if int(value) else None
    if _is_error(name, value):
        return "terminal_failure"
    if not _STATE.fullmatch(name) or _ABOUT_ERRORS.fullmatch(str(value)[:200]):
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
        return "row" in item or _plain(item.get("severity") or item.get("level")) in ("warning", "warn", "info")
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
    if isinstance(value, dict) and _plain(value.get("code", "")) in ("none", "ok", "noerror", "success"):
        return False
    if isinstance(value, dict | list):
        items = [item for key, item in value.items() if key != "object"] if isinstance(value, dict) else value
        return not depth or any(_says_something(item, depth - 1) for item in items)
    text = _DENIES_FAILURE.sub("", str(value)[:200])
    return not (_NO_ERROR.fullmatch(_plain(text)) or _PLACE.fullmatch(text))


def _objects(value: Any) -> list[Any]:
    return [each for item in value for each in _objects(item)] if isinstance(value, list) else [value]


def _worst(found: list[Objection]) -> Objection | None:
    against = (each for each in found if each.meaning != "success")
    return min(against, key=lambda each: WORST_FIRST.index(each.meaning), default=None)


def _plain(word: object) -> str:
    return "" if isinstance(word, dict | list) else re.sub(r"[\W_]+", "", str(word)[:200]).casefold()
