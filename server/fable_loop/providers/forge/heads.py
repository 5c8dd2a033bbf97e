"""A branch whose head is not our commit: the forge lags behind our push, or a newer one has come."""

from fable_loop.core.observation import Observation
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.memory import Relation
from fable_loop.providers.forge.reader import Reader
from fable_loop.providers.forge.snapshot import Pull

USUAL_DEFAULTS = ("main", "master")


async def track_head(reader: Reader, head: str | None, pull: Pull | None, forge: str) -> Observation | None:
    """An answer if the head alone settles this look. Following a newer push changes `memory.sha`."""
    memory, commit, now = reader.memory, reader.memory.commit, reader.api.look.now()
    if not head or head == memory.sha:
        commit.was_head = bool(head) or commit.was_head
        return None
    relations = commit.relations
    never_head = not commit.was_head
    if head not in relations or (never_head and relations[head] == "unknown"):
        relations[head] = await reader.relation(head)
    commit.differs_since = commit.differs_since or now
    if await _lags(reader, head, relations[head], now - commit.differs_since):
        detail = f"{forge} still shows {head[:7]} as the head, not {memory.sha[:7]}."
        return Observation("pending", "the push is not shown yet", detail=detail)
    if reader.target.follow or (memory.provisional and never_head):
        memory.followed = memory.followed or ("" if never_head else memory.sha)
        memory.sha, memory.commit, memory.provisional = head, type(commit)(), False
        return None
    # Others push to the default branch all day, and that replaces nobody's commit.
    defaults = (memory.default_branch,) if memory.default_branch else USUAL_DEFAULTS
    if not pull and relations[head] in ("newer", "unknown") and memory.branch in defaults:
        return None
    detail = f"A newer push replaced this commit: the head is now {head[:7]}. Wait on that, or set follow."
    return Observation("cancelled", "superseded", detail=detail, stop="superseded")


async def _lags(reader: Reader, head: str, relation: Relation, waited: float) -> bool:
    """Whether `head` is what the forge showed before our push."""
    if reader.memory.commit.was_head:
        return relation == "older" and waited < LAG
    if relation in ("older", "newer"):
        return relation == "older"
    ours, theirs = await reader.run_ids(reader.memory.sha), await reader.run_ids(head)
    return not (ours and theirs and min(theirs) > min(ours)) and waited < max(LAG, reader.target.grace)
