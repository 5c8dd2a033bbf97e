"""What an event says, and the message that carries it to a channel."""

import re
from collections.abc import Sequence

from fable_loop.core.durations import parse_instant, show_duration, show_instant
from fable_loop.core.monitor_state import Condition, Kind, Monitor, Plan
from fable_loop.core.record import Record
from fable_loop.core.text import count, one_line, quote
from fable_loop.core.transports import REFUSED
from fable_loop.core.types import Json
from fable_loop.render.group import member_lines
from fable_loop.render.result import HEADLINES, headline, split_headline

_TITLES: dict[Kind | Condition, str] = {
    "recovered": "RECOVERED",
    "changed": "CHANGED",
    "flapping": "FLAPPING",
    "expired": "EXPIRED",
    "exhausted": "BUDGET SPENT",
    "broken": "CANNOT SEE",
    "passing": "OK",
    "failing": "FAILED",
    "unmet": "NOT MET",
    "cancelled": "CANCELLED",
    "unseen": "CANNOT SEE",
}
_SAID: dict[Kind, str] = {
    "recovered": "It passes again.",
    "changed": "It differs from what was last seen.",
    "flapping": "It keeps switching between passing and not. You will be told once more, when that ends.",
    "settled": "It has settled.",
    "expired": "The monitor has expired, and nothing is watching this now.",
    "exhausted": "The monitor has spent its budget, and nothing is watching this now.",
    "broken": "The worker cannot run this monitor, so the target's state is not known. It keeps trying.",
}
_LEVELS = {
    split_headline(HEADLINES["condition_met"])[0]: "success",
    split_headline(HEADLINES["terminal_failure"])[0]: "failure",
    _TITLES["recovered"]: "success",
    _TITLES["passing"]: "success",
    _TITLES["changed"]: "info",
    _TITLES["failing"]: "failure",
}
_EXCERPT_LINES, _GROUPED_LINES, _MEMBERS = 6, 4, 2
_PLAIN_LINK = re.compile(r"https?://[\w.:\[\]-]+(?:/[\w./%?=&#:+-]*)?", re.ASCII)
# Look-alikes that no chat service takes for a mention, a tag, markup or an escape.
_INERT = str.maketrans("@<>*`~|[]#&\\", "\uff20\u2039\u203a\u2217\u02cb\u223c\u2223\uff3b\uff3d\uff03\uff06\u2216")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_EMOJI_OR_LINK = re.compile(r":(?=//|[a-z+][\w+-]*:)")


def event_of(event_id: str, kind: Kind, monitor: Monitor, record: Record | None, now: float) -> Json:
    """`monitor` is as the event leaves it, and `record` is that of the loop that caused it."""
    plan, state = monitor.plan, monitor.state
    event: Json = {"event_id": event_id, "monitor_id": monitor.id, "at": show_instant(now), "kind": kind}
    event |= {"label": plan.label, "title": _TITLES.get(kind), "text": _SAID.get(kind), "quoted": []}
    event |= {"stop_reason": state.stop_reason, "outcome": state.outcome, "link": _link(plan.definition, record)}
    if kind == "broken":
        return event | {"stop_reason": "probe_error", "outcome": "error", "quoted": [state.trouble]}
    if kind in ("expired", "exhausted") or not record:
        last = f" Last result: {_TITLES[state.latest]}." if state.latest else ""
        unwatched = _unwatched(plan, [(since, until) for since, until, _ in state.gaps])
        return event | {"text": f"{event['text']}{last}{unwatched}"}
    event |= {"loop_id": record["loop_id"], "stop_reason": record["stop_reason"], "outcome": record["outcome"]}
    event["quoted"] = _evidence(record)
    if "name" not in record:
        event["label"] = record["subject"]["label"]
    if kind == "ended" or record["stop_reason"] == "needs_attention":
        return event | _ending(plan, record)
    if kind in ("alert", "report") and state.latest:
        return event | {"title": _TITLES[state.latest], "text": _result(state.latest, record)}
    if kind == "settled" and state.latest:
        title = _TITLES["recovered" if state.latest == "passing" else state.latest]
        return event | {"title": title, "text": f"{_SAID[kind]} {_result(state.latest, record)}"}
    return event


def _ending(plan: Plan, record: Record) -> Json:
    title, text = split_headline(headline(record))
    if record["stop_reason"] != "deadline":
        return {"title": title, "text": text}
    gaps = [(since := parse_instant(gap["from"]), since + gap["seconds"]) for gap in record.get("gaps", ())]
    return {"title": _TITLES["expired"], "text": f"{text} {_SAID['expired']}{_unwatched(plan, gaps)}"}


def _result(condition: Condition, record: Record) -> str:
    if condition == "passing" and record["outcome"] != "success":
        return "It has not changed."
    if condition == "unseen":
        return split_headline(HEADLINES["probe_error"])[1]
    if condition == "unmet" and record.get("last_transport") == REFUSED:
        return "Nothing is listening there."
    return split_headline(headline(record))[1]


def _unwatched(plan: Plan, gaps: list[tuple[float, float]]) -> str:
    """So that an old result does not pass for how things stood at the expiry."""
    if not gaps or not gaps[-1][0] < plan.expires_at <= gaps[-1][1]:
        return ""
    return f" It was NOT WATCHED for its last {show_duration(plan.expires_at - gaps[-1][0])}."


def _link(definition: Json, record: Record | None) -> str | None:
    jobs = ((record or {}).get("diagnosis") or {}).get("jobs", ())
    links = [*(job["link"] for job in jobs), record and record["subject"].get("link"), definition["probe"].get("url")]
    return next((link for link in links if link and _PLAIN_LINK.fullmatch(link)), None)


def _evidence(record: Record) -> list[str]:
    """Lines that hold text from the target."""
    diagnosis, sample = record.get("diagnosis") or {}, record.get("sample")
    seen = record["final_state"]
    lines = [
        f"{sample['failures']} of {count(sample['runs'], 'run')} failed." if sample else "",
        f"Seen: {quote(seen, 140)}" if seen is not None and not sample else "",
        *(member_lines(record, _MEMBERS) if "members" in record else ()),
        record.get("detail", ""),
        f"Failed tests: {', '.join(diagnosis['failed_tests'])}" if diagnosis.get("failed_tests") else "",
        f"Likely cause: {diagnosis['cause']}, from {quote(line)}" if (line := diagnosis.get("cause_line")) else "",
        *diagnosis.get("excerpt", "").strip().splitlines()[:_EXCERPT_LINES],
    ]
    return [one_line(line) for line in lines if line.strip()]


def inert(text: str) -> str:
    return _EMPHASIS.sub("\uff3f", text.translate(_INERT))


def message_of(events: Sequence[Json]) -> Json:
    """Title, body and level for Apprise. Each event's id is in the body, so that a receiver can drop a repeat."""
    levels = {_LEVELS.get(event["title"], "warning") for event in events}
    level = next(level for level in ("failure", "warning", "info", "success") if level in levels)
    if len(events) == 1:
        return {"title": _heading(events[0]), "body": _body(events[0], None), "level": level}
    bodies = (f"{_heading(event)}\n{_body(event, _GROUPED_LINES)}" for event in events)
    return {"title": f"fable-loop: {len(events)} events", "body": "\n\n".join(bodies), "level": level}


def _heading(event: Json) -> str:
    return f"{event['title']}: {inert(event['label'])}"


def _body(event: Json, most_quoted: int | None) -> str:
    quoted = (_EMOJI_OR_LINK.sub("\u2236", inert(line)) for line in event["quoted"][:most_quoted])
    ids = filter(None, (event["event_id"], event["monitor_id"], event.get("loop_id"), event["at"]))
    lines = [
        f"{event['text']} Stop reason: {event['stop_reason']}.",
        event["link"],
        *(f"\u2502 {line}" for line in quoted),
        ", ".join(ids),
    ]
    return "\n".join(filter(None, lines))
