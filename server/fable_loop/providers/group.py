"""`all` and `first`: each member is admitted by itself. Their looks are made by `runtime/group.py`."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from fable_loop.admission.credentials import take_out
from fable_loop.admission.policy import Admission, NeedsGrant
from fable_loop.core.definition import Definition
from fable_loop.core.enforce import check_pace
from fable_loop.core.errors import Refusal
from fable_loop.core.model import Memory
from fable_loop.core.observation import Observation
from fable_loop.core.permit import Permit
from fable_loop.core.targets.group import GroupTarget, member_definitions, with_members
from fable_loop.core.text import quote
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.served_by import Served
from fable_loop.providers.presets import with_preset
from fable_loop.providers.registry import admit, probe_for, read_definition


class GroupMemory(Memory):
    # The members' loop ids, in the order given.
    members: list[str] = []
    decided_by: str | None = None


def members_of(group: Definition) -> list[str | Definition]:
    return [member if isinstance(member, str) else read_definition(member) for member in member_definitions(group)]


def admitted_members(group: Definition, permit: Permit) -> list[str | tuple[Definition, Permit]]:
    pairs = zip(members_of(group), permit.members, strict=True)
    return [member if isinstance(member, str) else (member, Permit(**own or {})) for member, own in pairs]


def with_presets(definition: Definition, presets: dict[str, dict[str, object]]) -> Definition:
    """Checked again, since a preset brings states of its own."""
    if definition.probe.is_group:
        members = [each if isinstance(each, str) else with_presets(each, presets) for each in members_of(definition)]
        return with_members(definition, members)
    definition = read_definition(with_preset(definition, presets).as_json())
    check_pace(definition)
    return definition


def dead_servers(group: Definition, context: Context) -> Iterator[Observation]:
    """A member of `all` is looked at no more once it is ready, but its server must still be there at the end."""
    for member in members_of(group) if group.probe.type == "all" else ():
        if isinstance(member, str):
            continue
        yield from dead_servers(member, context)
        if isinstance(probe := probe_for(member), Served) and (death := probe.has_died(context)):
            name = quote(member.name or member.probe.describe(), 60)
            detail = f"{name} was ready, but its server, {probe.server.describe()}, has ended since. {death.detail}"
            yield Observation("terminal_failure", "a server has ended", "read", detail)


class GroupProbe(Probe[GroupTarget, GroupMemory]):
    target_model, memory_model = GroupTarget, GroupMemory

    def admit(self, admission: Admission) -> tuple[GroupTarget, Permit]:
        members, permits, needs = members_of(self.definition), list[Permit | None](), list[NeedsGrant]()
        for index, member in enumerate(members):
            permit = None
            try:
                if not isinstance(member, str):
                    own = replace(admission, used_grants=[], used_settings=[])
                    members[index], permit = take_out(*admit(member, own), admission.secrets)
            except NeedsGrant as needed:
                needs.append(needed)
            except Refusal as refusal:
                raise Refusal(f"Member {index + 1}: {refusal}") from None
            permits.append(permit)
        if needs:
            # A person is asked once, for all of them.
            grants = dict.fromkeys(grant for needed in needs for grant in needed.grants)
            raise NeedsGrant(" ".join(dict.fromkeys(needed.reason for needed in needs)), tuple(grants))
        return self._with(members), replace(
            admission.permit("each member was admitted by itself"),
            granted=any(permit and permit.granted for permit in permits),
            members=[asdict(permit) if permit else None for permit in permits],
        )

    def hears_news(self, context: Context) -> bool:
        """Of a member's ending, which its runner waits for."""
        return True

    def unpinned(self) -> GroupTarget:
        members = members_of(self.definition)
        return self._with([m if isinstance(m, str) else m.changed(probe=probe_for(m).unpinned()) for m in members])

    def _with(self, members: list[str | Definition]) -> GroupTarget:
        return GroupProbe(with_members(self.definition, members)).target
