"""What may be a member of `all` or `first`, beyond what admission says of each."""

from fable_loop.core.definition import Definition
from fable_loop.core.errors import Refusal
from fable_loop.core.targets.group import GroupTarget
from fable_loop.store.loops import StoredLoop


def named_members(definition: Definition) -> list[str]:
    """The loops that it names by id."""
    group = definition.probe
    named = [member for member in group.leaves() if isinstance(member, str)] if isinstance(group, GroupTarget) else []
    if named and definition.budget.request_limit:
        raise Refusal(
            f"{named[0]} keeps its own budget, so this limit could not cover it: give its definition instead."
        )
    return named


def check_for_monitor(definition: Definition, named: list[StoredLoop], *, repeat: bool) -> None:
    if not isinstance(definition.probe, GroupTarget):
        return
    if loop := next((loop for loop in named if repeat or loop.permit.granted), None):
        why = "ends only once" if repeat else "was not granted to run with nobody there"
        raise Refusal(f"{loop.id} {why}, so this monitor cannot have it as a member: give its definition instead.")
    for member in definition.probe.leaves() if repeat else ():
        if not isinstance(member, str) and (member["probe"].get("offset") or member.get("until") == "changed"):
            raise Refusal(
                "A member that follows a log, or waits for a change, would miss what happens between two runs. "
                "Give it a repeating monitor of its own."
            )
