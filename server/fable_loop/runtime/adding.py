"""How an admitted definition becomes a stored loop."""

from functools import partial
from itertools import chain, repeat
from pathlib import Path

from fable_loop.core.definition import Definition
from fable_loop.core.durations import MINUTE
from fable_loop.core.enforce import enforce
from fable_loop.core.permit import Permit
from fable_loop.core.targets.group import with_members
from fable_loop.core.text import one_line
from fable_loop.core.types import Json
from fable_loop.probing.context import Environment
from fable_loop.probing.earlier import earlier_loop
from fable_loop.providers.group import GroupMemory, admitted_members
from fable_loop.providers.registry import probe_for
from fable_loop.runtime.machines import placed
from fable_loop.store.job_folder import Jobs
from fable_loop.store.store import Store


class LoopAdder:
    def __init__(self, store: Store, environment: Environment) -> None:
        self._store, self._environment = store, environment

    async def pinned(self, definition: Definition, permit: Permit) -> Definition:
        if definition.probe.is_group:
            members = admitted_members(definition, permit)
            return with_members(definition, [m if isinstance(m, str) else await self.pinned(*m) for m in members])
        find = partial(earlier_loop, self._store, person=permit.person)
        definition = definition.changed(probe=probe_for(definition).continuing(find))
        return definition.changed(probe=await probe_for(definition).pin(self._environment.context(permit)))

    def add(
        self,
        definition: Definition,
        permit: Permit,
        *,
        monitor: str | None = None,
        parent: str | None = None,
        baseline: str = "",
        memory: Json | None = None,
    ) -> str:
        """Store an admitted, pinned definition. With `baseline` and `memory`, it carries on from what another saw."""
        store, probe, now = self._store, definition.probe, self._store.clock.now()
        # A monitor or a group was placed where it was admitted, and that holds wherever its loops are made.
        loop_id, permit = store.new_id("loop"), permit if monitor or parent else placed(store, definition, permit)
        columns = {
            "id": loop_id,
            "created": now,
            "label": one_line(definition.name or probe.describe(), 100),
            "monitor": monitor,
            "parent": parent,
            "target": probe.key,
            "family": probe.family,
            "given": definition.as_json(),
            "definition": enforce(definition).as_json(),
        }
        with store.database.transaction():
            key = store.loops.add(columns, permit, baseline, memory)
            if probe.is_group:
                store.loops.remember(key, self._add_members(loop_id, definition, permit, memory).model_dump_json())
            # Asking first, as even a claim that fails holds a lock.
            if prunes := not store.shared.get("prune") and store.shared.claim("prune", MINUTE):
                store.loops.prune(now, self._environment.config.keep_records)
        if prunes:
            Jobs(self._environment.state, Path(permit.project)).prune(now - self._environment.config.keep_records)
        return loop_id

    def _add_members(self, group_id: str, group: Definition, permit: Permit, memory: Json | None) -> GroupMemory:
        earlier = map(self._store.loops.get, GroupMemory.model_validate(memory or {}).members)
        ids = []
        for member, before in zip(admitted_members(group, permit), chain(earlier, repeat(None)), strict=False):
            baseline, memory = (before.state.baseline, before.memory) if before else ("", None)
            if not isinstance(member, str):
                member = self.add(*member, parent=group_id, baseline=baseline, memory=memory)
            ids.append(member)
        return GroupMemory(members=ids)
