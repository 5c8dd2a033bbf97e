"""What a search found, as text."""

from collections.abc import Callable

from fable_loop.core.text import quote
from fable_loop.render.job import job_line
from fable_loop.render.record import loop_line
from fable_loop.render.result import Record


def newest_first(found: Record) -> list[Record]:
    return sorted(found["loops"] + found["jobs"], key=lambda each: each["created_at"], reverse=True)


def history_text(found: Record, page_argument: Callable[[int], str] = '"page": {}'.format) -> str:
    lines = [_line(each) for each in newest_first(found)]
    if not lines:
        return (
            "Nothing matches." if found["page"] == 1 else f"There is no page {found['page']}: the matches end sooner."
        )
    if found["next_page"]:
        lines.append(f"For older ones, add {page_argument(found['next_page'])}.")
    return "\n".join(lines)


def _line(found: Record) -> str:
    parts = [
        f"{found['created_at'][:16]}Z {job_line(found) if 'job_id' in found else loop_line(found)}",
        found.get("monitor_id") and f"run by {found['monitor_id']}",
        found.get("member_of") and f"member of {found['member_of']}",
        found["why"] and quote(found["why"], 160),
    ]
    return "; ".join(filter(None, parts))
