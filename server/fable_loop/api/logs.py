"""The logs that a loop stored when it ended badly. A group's are those of the member that decided it."""

from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote
from fable_loop.runtime.records import decider_of
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store


def stored_log(store: Store, loop: StoredLoop, like: str) -> tuple[str, str, list[str]]:
    """The name and text of the one that is most `like` that, and the names of all."""
    loop = decider_of(store, loop)
    if not (names := store.loops.log_names(loop.key)):
        raise Refusal(f"{loop.id} has no stored log: one is kept only when a loop ends badly with output.")
    wanted = like.strip().casefold()
    if not (matches := [name for name in names if wanted in name.casefold()]):
        raise Refusal(f"No log is named like {quote(like, 60)}. There are: {quote(names, 600)}.")
    name = min(matches, key=lambda name: (name != like, name.casefold() != wanted))
    return name, store.loops.log(loop.key, name), names
