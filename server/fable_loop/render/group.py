"""A line for each member of `all` or `first`."""

from collections.abc import Iterator
from typing import Any

from fable_loop.core.durations import show_duration
from fable_loop.core.text import count, one_line, quote


def member_lines(record: dict[str, Any], most: int = 12) -> Iterator[str]:
    members = list(enumerate(record["members"], 1))
    # In a long list, those that have passed give way to the rest.
    kept = sorted(members, key=lambda each: (not each[1]["decided"], each[1]["outcome"] == "success"))[:most]
    for number, member in sorted(kept, key=lambda each: each[0]):
        yield f"{number}. {one_line(member['label'], 60)}: {_standing(member)}"
    if more := len(members) - len(kept):
        yield f"… and {count(more, 'more member')}, in the JSON record."


def _standing(member: dict[str, Any]) -> str:
    seen = "no answer" if member["final_state"] is None else quote(member["final_state"], 50)
    if member["outcome"] == "running":
        parts = ["not ended", f"last seen {seen}" if member["final_state"] else seen]
    else:
        ending = "success" if member["outcome"] == "success" else member["stop_reason"]
        parts = [f"{ending} after {show_duration(member['elapsed_seconds'])}", seen]
    if errors := member["transient_error_count"]:
        parts.append(count(errors, "transient error"))
    decided = ", which decided" if member["decided"] else ""
    return f"{', '.join(parts)} ({member['loop_id']}{decided})."
