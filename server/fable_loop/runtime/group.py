"""Running `all` or `first`. Its members are loops on the same engine, and its own look only reads their states."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, cast

import anyio

from fable_loop.core.errors import Refusal, StoreError
from fable_loop.core.events import Halt, LookNow
from fable_loop.core.grouping import Standing, awaits_first_looks, decider, judge_group
from fable_loop.core.observation import Observation, probe_error
from fable_loop.probing.context import Context
from fable_loop.probing.job import WatchedJob
from fable_loop.probing.look import Look
from fable_loop.probing.tasks import background_tasks
from fable_loop.providers.group import GroupMemory, dead_servers
from fable_loop.runtime.runner import Payer, Runner
from fable_loop.runtime.writer import Writer
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

_GLANCE = 0.02


class RunsLoops(Protocol):
    async def attend(self, loop: StoredLoop, window: float | None, payer: Payer | None = None) -> None: ...

    async def step_once(self, loop: StoredLoop, window: float | None, payer: Payer | None = None) -> None: ...

    async def halt(self, loop: StoredLoop, halt: Halt) -> None: ...

    def let_go(self, loop: StoredLoop) -> None: ...


class GroupRunner(Runner):
    def __init__(
        self, store: Store, writer: Writer, context: Context, loop: StoredLoop, fence: int, engine: RunsLoops
    ) -> None:
        super().__init__(store, writer, context, loop, fence)
        self._engine, self._group = engine, cast(GroupMemory, self._memory)
        self._polling, self._member_ended = anyio.CancelScope(), anyio.Event()

    async def _poll(self, *, once: bool, may_go_on: Callable[[], bool]) -> None:
        members = self._members()
        if self.state.stop_reason or not members:
            await super()._poll(once=once, may_go_on=may_go_on)
        else:
            await self._poll_with(members, once=once, may_go_on=may_go_on)
        await self._commit()
        if self.state.stop_reason:
            for member in self._own(members):
                await self._engine.halt(member, Halt("user_cancelled"))

    async def _poll_with(self, members: list[StoredLoop], *, once: bool, may_go_on: Callable[[], bool]) -> None:
        self._trouble: Exception | None = None
        try:
            with self._polling:
                if once and self.state.due_at <= self._now() < self.state.deadline:
                    await anyio.gather(*(self._engine.step_once(each, None, self._payer_of(each)) for each in members))
                async with background_tasks() as tasks:
                    for member in () if once else members:
                        tasks.start_soon(self._attend, member)
                    await super()._poll(once=once, may_go_on=may_go_on)
        finally:
            # Nobody would pay for their requests.
            for member in self._own(members):
                self._engine.let_go(member)
        if self._trouble:
            raise self._trouble

    async def _attend(self, member: StoredLoop) -> None:
        await self._engine.attend(member, None, self._payer_of(member))
        self._member_ended.set()

    def _payer_of(self, member: StoredLoop) -> Payer | None:
        return self._pay if member.parent == self._id else None

    async def _pay(self) -> None:
        try:
            if await self._charge():
                return
        except (LeaseLost, StoreError) as error:
            self._trouble = error
        self._polling.cancel()
        await anyio.sleep_forever()

    async def _seen_by(self, look: Look[Any], action: LookNow) -> Observation:
        kind, members = self.definition.probe.type, self._members()
        if not members:
            return probe_error("The record of a member has been pruned.", "not read")
        seen = judge_group(kind, standings := self._standings(members), self._now())
        if seen.classification == "success" and (death := next(dead_servers(self.definition, look.context), None)):
            return death
        if seen.classification != "pending":
            self._group.decided_by = members[decider(kind, standings) or 0].id
        return seen

    async def _news(self) -> None:
        kind = self.definition.probe.type
        while members := self._standings(self._members()):
            if judge_group(kind, members, self._now()).classification != "pending":
                return
            with anyio.move_on_after(_GLANCE if awaits_first_looks(kind, members, self._now()) else None):
                await self._member_ended.wait()
            self._member_ended = anyio.Event()

    def _members(self) -> list[StoredLoop]:
        """Empty if any is gone."""
        members = [self._store.loops.get(loop_id) for loop_id in self._group.members]
        return [member for member in members if member] if all(members) else []

    def _own(self, members: list[StoredLoop]) -> list[StoredLoop]:
        """A member given by its id was a loop before, and goes on being one."""
        return [member for member in members if member.parent == self._id]

    def _standings(self, members: list[StoredLoop]) -> list[Standing]:
        return [Standing(each.state, each.finished, each.parent == self._id, self._ended_at(each)) for each in members]

    def _ended_at(self, member: StoredLoop) -> float | None:
        given = member.definition
        if (
            member.state.stop_reason
            and given["probe"]["type"] == "job"
            and not (given.get("states") or given.get("until"))
        ):
            with suppress(Refusal):
                ending = WatchedJob.find(given["probe"]["job"], self._context).folder.status()[1]
                return ending.at if ending else None
        return None
