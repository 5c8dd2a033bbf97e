"""The loop that `after` names."""

from collections.abc import Callable

from fable_loop.core.errors import Refusal
from fable_loop.core.ids import plain_id
from fable_loop.core.permit import may_see
from fable_loop.core.text import quote
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

FindEarlier = Callable[[str], StoredLoop]


def earlier_loop(store: Store, loop_id: str, *, person: int) -> StoredLoop:
    """One that has stopped, and that this caller may see."""
    loop = store.loops.get(plain_id(loop_id))
    if not loop or not may_see(person, loop.permit.person):
        raise Refusal(f"after: there is no loop {quote(loop_id, 60)}. list_loops shows the live and recent ones.")
    if not loop.state.stop_reason:
        raise Refusal(f"after: {loop.id} has no result yet. Wait on it with run_loop, or cancel it.")
    return loop
