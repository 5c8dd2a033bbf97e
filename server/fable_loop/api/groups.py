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
    group = definition.probe if isinstance(definition.probe, GroupTarget) else None
    if loop := next((loop for loop in named if repeat or loop.permit.granted), None):
        why = "ends only once" if repeat else "was not granted to run with nobody there"
        raise Refusal(f"{loop.id} {why}, so this monitor cannot have it as a member: give its definition instead.")
    for each in (group.leaves() if group else [definition.as_json()]) if repeat else ():
        if isinstance(each, str):
            continue
        if each["probe"]["type"] == "job" and each.get("states", {}).get("failure"):
            raise Refusal(
                "A job's output is read from one place on every run, so only its first failing line would be told. "
                "Leave out repeat, or have the job write a log and watch that with a file probe."
            )
        if group and (each["probe"].get("offset") or each.get("until") == "changed"):
            raise Refusal(
                "A member that follows a log, or waits for a change, would miss what happens between two runs. "
                "Give it a repeating monitor of its own."
            )
