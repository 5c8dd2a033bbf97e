"""Several things waited for as one. Each member is a loop of its own, under the group's budget."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, WithJsonSchema, field_validator, model_validator

from fable_loop.core.definition import Definition
from fable_loop.core.durations import LONGEST
from fable_loop.core.errors import Refusal
from fable_loop.core.ids import is_job, plain_id
from fable_loop.core.model import part_of
from fable_loop.core.targets.base import Target

MOST_MEMBERS, DEEPEST = 50, 3
# A loop's id, or a definition without its budget.
Member = str | dict[str, Any]
# What a group does not use itself, and hands to each member that does not state its own.
_HANDED_DOWN = ("stall_after", "hold_for", "cron")
_OWN = {"probe", "states", "served_by", "name"}
_MEMBERS = {"type": "array", "items": {"type": ["string", "object"]}}


class GroupTarget(Target):
    type: Literal["all", "first"]
    of: Annotated[tuple[Any, ...], Field(min_length=1), WithJsonSchema(_MEMBERS)]

    has_own_states = is_group = resolves_anew = True
    untils = ()
    default_success = "its members succeed"
    help = "of (loop ids, or definitions without budget)"

    @field_validator("of", mode="before")
    @classmethod
    def _members(cls, given: object, parsing: ValidationInfo) -> list[Member]:
        if not isinstance(given, list | tuple) or len(given) > MOST_MEMBERS:
            raise ValueError(f"must be a list of at most {MOST_MEMBERS} loop ids or definitions")
        return [_checked(number, member, parsing.context) for number, member in enumerate(given, 1)]

    @model_validator(mode="before")
    @classmethod
    def _not_too_deep(cls, given: Any) -> Any:
        level = [given]
        for _ in range(DEEPEST + 1):
            lists = (part_of(part_of(each, "probe") or each, "of") for each in level)
            level = [member for members in lists if isinstance(members, list | tuple) for member in members]
        if level:
            raise ValueError(f"all and first nest at most {DEEPEST} deep")
        return given

    @model_validator(mode="after")
    def _not_too_many(self) -> Self:
        if sum(1 for _ in self.leaves()) > MOST_MEMBERS:
            raise ValueError(f"a group has at most {MOST_MEMBERS} members, nested ones included")
        return self

    def leaves(self) -> Iterator[Member]:
        """Its members, with those of a nested group in that group's place."""
        unseen = list(self.of)
        for member in unseen:
            nested = [] if isinstance(member, str) else member["probe"].get("of", [])
            unseen += nested
            if not nested:
                yield member

    @property
    def is_local(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{self.type} of {len(self.of)}"


def member_definitions(group: Definition) -> list[Member]:
    """Requests are counted by the group, so that its limits cover all members together."""
    given = group.as_json()
    budget = {name: given["budget"][name] for name in ("timeout", "max_polls") if name in given["budget"]}
    handed = {name: given[name] for name in _HANDED_DOWN if name in given}
    return [
        member
        if isinstance(member, str)
        else {**handed, **member, "pacing": member["pacing"] or given["pacing"], "budget": budget}
        for member in given["probe"]["of"]
    ]


def with_members(group: Definition, members: Sequence[str | Definition]) -> Definition:
    """With the members as admitted or pinned. What the group handed down stays the group's."""
    of = [
        given if isinstance(member, str) else given | member.model_dump(mode="json", exclude_none=True, include=_OWN)
        for given, member in zip(group.probe.as_json()["of"], members, strict=True)
    ]
    return group.changed(probe=group.probe.changed(of=tuple(of)))


def _checked(number: int, member: object, context: object) -> Member:
    if isinstance(member, str) and is_job(member):
        member = {"type": "job", "job": member}
    if isinstance(member, str):
        return plain_id(member)
    if not isinstance(member, dict):
        raise ValueError(f"member {number} must be a loop's id or a definition")
    if part_of(member, "budget"):
        raise ValueError(f"member {number} has a budget, but one budget covers them all: remove it")
    # A bare probe has one meaning.
    member = {"probe": member} if part_of(member, "type") else member
    try:
        definition = Definition.parse({**member, "budget": {"timeout": LONGEST}}, context)
    except Refusal as refusal:
        raise ValueError(f"member {number}: {refusal}") from None
    return {key: value for key, value in definition.as_json().items() if key != "budget"}
