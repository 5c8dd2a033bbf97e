"""A search of what happened: what may be asked, and the text of a record that answers it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from fable_loop.core.durations import parse_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.stops import EXIT_CODES
from fable_loop.core.text import quote

Json = Mapping[str, Any]
PER_PAGE = 20
_LONGEST, _LAST_PAGE = 500, 10**6
_OTHER_WORDS = {
    **dict.fromkeys(("failed", "fail"), "failure"),
    **dict.fromkeys(("succeeded", "passed"), "success"),
    "canceled": "cancelled",
}
# A number or a letter or two means something only after its word, as in "exit 1" or "shard b".
_TERM = re.compile(r"\S+(?: (?:\S\S?|[#v]?[\d.]+)(?!\S))*")
_DAYS_BACK = {"today": 0, "this morning": 0, "yesterday": 1}
# What a probe sends, or where it runs, does not say what it watches.
_NOT_THE_TARGET = ("headers", "body", "env", "cwd", "born", "offset", "states", "pacing")


@dataclass(frozen=True)
class Query:
    text: str = ""
    outcome: str | None = None
    since: float | None = None
    page: int = 1
    # Leave out what is still open, monitors' runs and members.
    only_ended: bool = False

    @property
    def terms(self) -> list[str]:
        """A match holds all of them, in any order."""
        return _TERM.findall(self.text)

    def is_in(self, lines: list[str]) -> bool:
        text = searchable(lines)
        return all(term in text for term in self.terms)

    def admits(self, outcome: str, active_until: float) -> bool:
        is_left_out = self.only_ended and outcome == "running"
        return self.outcome in (None, outcome) and active_until >= (self.since or 0) and not is_left_out


def read_query(search: str | None, outcome: str | None, since: str | float | None, page: int, now: float) -> Query:
    """A blank value is no filter."""
    if len(search or "") > _LONGEST:
        raise Refusal(f"search: at most {_LONGEST} characters.")
    if not 1 <= page <= _LAST_PAGE:
        raise Refusal(f"page: give a number from 1 to {_LAST_PAGE}.")
    word = (outcome or "").strip().lower()
    word = _OTHER_WORDS.get(word, word)
    if word and word not in EXIT_CODES:
        raise Refusal(f"outcome: {quote(outcome, 40)} is none of {', '.join(EXIT_CODES)}. A timeout is incomplete.")
    written = "" if since is None else str(since).strip()
    return Query(comparable(search or ""), word or None, _moment(written, now) if written else None, page)


def _moment(written: str, now: float) -> float:
    """Without a zone, a date or time is this machine's."""
    try:
        if (days := _DAYS_BACK.get(written.lower())) is not None:
            return datetime.combine(datetime.fromtimestamp(now).date() - timedelta(days), time()).timestamp()
        if re.match(r"\d{4}-\d\d-", written):
            return datetime.fromisoformat(written.upper()).timestamp()
        return now - parse_duration(written.lower().removesuffix(" ago"))
    except (ValueError, OverflowError, OSError):
        how = 'a duration ("6h"), "today", "yesterday", a date ("2030-01-31") or a time ("2030-01-31 09:00")'
        raise Refusal(f"since: {quote(written, 60)} is not {how}.") from None


def comparable(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().replace("\0", " ").casefold().split())


def searchable(lines: list[str]) -> str:
    return "\n".join(dict.fromkeys(map(comparable, lines)))


def target_lines(label: str, given: Json, diagnosis: Json | None) -> list[str]:
    """A name takes the address's place in the label, so the probe is read too. A diagnosis knows branch and commit."""
    found = diagnosis or {}
    probe = " ".join(_values([given["probe"], given.get("served_by")]))
    return list(filter(None, [label, given.get("name"), probe, found.get("ran"), found.get("commit")]))


def _values(part: object) -> Iterator[str]:
    if isinstance(part, Mapping):
        if "port" in part:
            yield f"{part.get('host', '')}:{part['port']}"
        part = [value for key, value in part.items() if key not in _NOT_THE_TARGET]
    if isinstance(part, list):
        yield from (value for each in part for value in _values(each))
    elif type(part) in (str, int):
        yield str(part)


def ending_lines(state: Json, diagnosis: Json | None) -> list[str]:
    """The most telling come first."""
    if state["outcome"] == "success":
        return []
    found = diagnosis or {}
    lines = [found.get("cause_line"), *found.get("failed_tests", ()), *state["detail"].splitlines()]
    lines += found.get("excerpt", "").splitlines()
    for job in found.get("jobs", ()):
        # Only a CI job has a name of its own.
        lines += [*job["notes"], job["step"], *(job["names"] if job["link"] else ())]
    return list(filter(None, [*lines, state["value"], state["stop_reason"]]))


def telling_line(lines: list[str], query: Query) -> str | None:
    """The first of those that hold the most terms."""
    return max(lines, key=lambda line: sum(term in comparable(line) for term in query.terms), default=None)
