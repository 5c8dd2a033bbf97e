"""The verdict for `until: merged`, which is a different wait from "the checks are green"."""

from dataclasses import dataclass, replace

from fable_loop.core.observation import Observation
from fable_loop.core.text import one_line, quote
from fable_loop.providers.forge.judge import QUIET, Verdict, conflict
from fable_loop.providers.forge.snapshot import Pull

_QUEUED = ("QUEUED", "AWAITING_CHECKS", "MERGEABLE", "LOCKED")


@dataclass(frozen=True)
class Queue:
    # The state of its entry in the merge queue, or the seconds since that entry vanished.
    state: str = ""
    gone_for: float | None = None


def judge_pull(pull: Pull, until_merged: bool) -> Observation | None:
    """What the pull request's own state settles, whatever its checks say."""
    if pull.state == "merged":
        detail = f"Merged into {quote(pull.base, 60)}. {one_line(pull.link)}".strip()
        return Observation("success", "merged", detail=detail) if until_merged else None
    if pull.state == "closed":
        return Observation(
            "cancelled", "closed", detail=f"It was closed without merging. {one_line(pull.link)}".strip()
        )
    if pull.state != "open":
        return Observation("unknown", "unknown state", detail=f"No verdict follows from the state {quote(pull.state)}.")
    return None


def judge_merge(pull: Pull, queue: Queue, checks: Verdict, waited: float) -> Verdict:
    """For a pull request that is still open. `checks` is the verdict on those that it needs."""
    if queue.state in _QUEUED:
        return Verdict(Observation("pending", f"in the merge queue ({queue.state.lower()})"))
    if queue.gone_for is not None and queue.gone_for < QUIET:
        # The entry also vanishes a moment before the merge shows.
        return Verdict(Observation("pending", "leaving the merge queue", look_again_in=QUIET - queue.gone_for))
    if queue.state == "UNMERGEABLE" or queue.gone_for is not None:
        detail = f"The merge queue rejected or dropped it, and it is not merged. {one_line(pull.link)}".strip()
        return Verdict(Observation("terminal_failure", "ejected from the merge queue", detail=detail))
    if queue.state:
        detail = f"No verdict follows from the merge queue's state {quote(queue.state)}."
        return Verdict(Observation("unknown", "unknown state", detail=detail))
    if pull.conflicts and waited >= QUIET:
        return Verdict(conflict(pull))
    seen = checks.observation
    if seen.classification == "success" or checks.no_checks or seen.stop == "nothing_ran":
        who = "Auto-merge is on; it may need a review." if pull.auto_merge else "Auto-merge is off: someone must merge."
        return Verdict(
            replace(seen, classification="pending", state="not merged yet", stop=None, detail=f"{who} {seen.detail}")
        )
    return checks
