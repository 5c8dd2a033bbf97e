"""How much one token may keep going, so that it cannot starve the rest."""

from fable_loop.core.errors import Refusal
from fable_loop.core.permit import LOCAL
from fable_loop.store.store import Store


def check_not_revoked(store: Store, person: int) -> None:
    if person != LOCAL and store.tokens.is_revoked(person):
        raise Refusal("This token has been revoked, and its loops and monitors cancelled.")


def live_loop_count(store: Store, person: int) -> int:
    """Each member of a group is one. A loop that was left to lapse is none."""
    now = store.clock.now()
    return sum(state.started_at is None or now < state.deadline for state in store.loops.open_of(person).values())


def check_room(store: Store, person: int, most: int, adding: int = 0) -> None:
    """Call it in the transaction that adds, so that neither a burst of calls nor a revocation is missed."""
    check_not_revoked(store, person)
    if person != LOCAL and live_loop_count(store, person) + store.monitors.live_count(person) + adding > most:
        raise Refusal(
            f"A token may have {most} live loops and monitors, counting each member of a group. "
            "Cancel some (list_loops shows yours), or ask for a higher http.max_live_loops in the server's config."
        )
