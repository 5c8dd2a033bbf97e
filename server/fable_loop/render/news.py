"""The words that promise to wake an agent, and those that wake it."""

import re

from fable_loop.core.jobs import JOB_ID
from fable_loop.core.text import count
from fable_loop.render.calls import tool_call
from fable_loop.render.job import job_text
from fable_loop.render.monitor import event_lines
from fable_loop.render.result import Record

PROMISE = "You will be woken when it ends, so end your turn or do other work. Do not poll."
SEEN_ENDING = re.compile(f"({JOB_ID.pattern}) has ended; its result follows")
_MOST_NAMED = 20


def promised(record: Record) -> Record:
    return {**record, "next_action": {"kind": "wait", "text": PROMISE}}


def seen_ending(job_id: str) -> str:
    """Where a transcript holds this, the agent has read the result."""
    return f"{job_id} has ended; its result follows."


def of_job(job: Record) -> str:
    more = f"\nMore: {tool_call('read_log', {'loop_id': job['job_id']})}" if job["status"] != "succeeded" else ""
    return job_text(job) + more


def of_events(events: list[Record]) -> str:
    return "\n".join(event_lines("News from your monitor", events[-3:]))


def in_brief(words: dict[str, str]) -> str:
    """Only fixed words and our ids, since Codex takes this as the user's own message."""
    if not words:
        return ""
    named = [f"{name} ({word})" for name, word in words.items()][:_MOST_NAMED]
    more = f", and {len(words) - len(named)} more that list_loops shows" if len(words) > len(named) else ""
    call = tool_call("get_record", {"loop_id": next(iter(words))})
    return f"fable-loop has news of {', '.join(named)}{more}. Read {'each' if len(words) > 1 else 'it'} with {call}."


def in_inbox(events: int) -> str:
    return f"Monitors have {count(events, 'unread event')}: list_loops shows the news." if events else ""
