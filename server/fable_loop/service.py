"""The one API that fronts call."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from fable_loop.admission.policy import Asker, admit
from fable_loop.core.advice import monitor_call
from fable_loop.core.definition import LONGEST_IN_CHAT, Definition
from fable_loop.core.durations import MINUTE, show_duration
from fable_loop.core.enforce import check_pace, enforce
from fable_loop.core.events import Halt
from fable_loop.core.permit import Permit
from fable_loop.core.record import Record
from fable_loop.core.targets.ci import CiChoice
from fable_loop.core.text import one_line, quote
from fable_loop.diagnosis.paging import piece_of
from fable_loop.engine import Engine
from fable_loop.errors import Refusal
from fable_loop.probes.base import probe_for
from fable_loop.providers.presets import with_preset
from fable_loop.records import folded, record_of, summary_of
from fable_loop.store.loops import Json, StoredLoop
from fable_loop.world import World

if TYPE_CHECKING:
    from fable_loop.monitors.request import MonitorRequest


class TooLongForChat(Refusal):
    def __init__(self, reason: str, arguments: Json) -> None:
        super().__init__(f"{reason} create_monitor {json.dumps(arguments)}")
        self.reason = reason
        self.arguments = arguments


def is_monitor(some_id: str) -> bool:
    return some_id.strip().lower().startswith("monitor_")


@dataclass
class Service:
    world: World
    project: Path
    # Serving holders of the HTTP token, who see only their own loops and are bound by `[http]`.
    remote: bool = False
    engine: Engine = field(init=False)

    def __post_init__(self) -> None:
        self.engine = Engine(self.world)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await self.engine.close()
        await self.world.close()

    def asker(self, **granted: Any) -> Asker:
        return Asker(self.project, remote=self.remote, **granted)

    async def define(self, arguments: object, asker: Asker | None = None) -> str:
        """Admit a definition and store it. Raises `Refusal`, or `NeedsGrant` if a person could allow it."""
        definition = Definition.parse(arguments)
        if definition.cron:
            raise Refusal("cron belongs to a monitor: define the loop without it, then call create_monitor.")
        world = self.world
        # Again through the checks, since a preset brings states of its own.
        definition = Definition.parse(with_preset(definition, world.config.presets).as_json())
        check_pace(definition)
        definition, permit = admit(definition, asker or self.asker(), world.config, world.environ, world.secrets)
        return self.add(await self.pinned(definition, permit), permit)

    def most_looks(self, arguments: object) -> int:
        """How many times a definition's probe may run, for a person who is asked to grant it."""
        definition = enforce(Definition.parse(arguments))
        budget, sample = definition.budget, definition.sample
        return min(filter(None, (budget.max_polls, budget.request_limit, sample.runs if sample else None)))

    async def define_ci(self, choice: CiChoice, rest: Json) -> str:
        """`rest` is the other parts of the definition."""
        from fable_loop.providers.checkout import forge_of

        permit = Permit("", str(self.project), remote=self.remote)
        forge = await forge_of(choice, self.world.surroundings(permit))
        stated = choice.model_dump(mode="json", exclude_unset=True, include=set(CiChoice.model_fields))
        return await self.define({**rest, "probe": {**rest.get("probe", {}), "type": forge, **stated}})

    async def pinned(self, definition: Definition, permit: Permit) -> Definition:
        return definition.changed(probe=await probe_for(definition).pin(self.world.surroundings(permit)))

    def add(
        self,
        definition: Definition,
        permit: Permit,
        *,
        monitor: str | None = None,
        baseline: str = "",
        memory: Json | None = None,
    ) -> str:
        """Store an admitted, pinned definition. With `baseline` and `memory`, it carries on from what another saw."""
        world, probe, now = self.world, definition.probe, self.world.clock.now()
        loop_id = world.new_id("loop")
        columns = {
            "id": loop_id,
            "created": now,
            "label": one_line(definition.name or probe.describe(), 100),
            "monitor": monitor,
            "target": probe.key,
            "family": probe.family,
            "given": definition.as_json(),
            "definition": enforce(definition).as_json(),
        }
        with world.database.transaction():
            world.loops.add(columns, permit, baseline, memory)
            if world.shared.claim("prune", MINUTE):
                world.loops.prune(now, world.config.keep_records)
        return loop_id

    def find(self, loop_id: str) -> StoredLoop:
        loop = self.world.loops.get(loop_id.strip().lower())
        if not loop or (self.remote and not loop.permit.remote):
            raise Refusal(f"There is no loop {quote(loop_id, 60)}. list_loops shows the live and recent ones.")
        return loop

    async def run(self, loop_id: str, window: float | None = None) -> Record:
        """Until it has finished or the window closes. It keeps running in this process afterwards."""
        loop = self._runnable(loop_id)
        attending = self.engine.attend(loop, window)
        del loop
        await attending
        return self.record(loop_id)

    async def poll_once(self, loop_id: str, window: float | None = None) -> tuple[Record, bool]:
        """The record, and whether this call looked."""
        loop = self._runnable(loop_id)
        await self.engine.step_once(loop, window)
        record = self.record(loop_id)
        return record, record["polls"] > loop.state.polls

    async def cancel(self, loop_id: str) -> Record:
        await self.engine.halt(self._of_no_monitor(loop_id), Halt("user_cancelled"))
        return self.record(loop_id)

    async def settle(self, loop_id: str) -> None:
        """Close a loop that ran out of time, or stopped, while no process had it. It makes no look."""
        loop = self.find(loop_id)
        state = loop.state
        lapsed = state.started_at is not None and self.world.clock.now() >= state.deadline
        if not loop.finished and not loop.monitor and (lapsed or state.stop_reason):
            await self.engine.step_once(loop, None)

    def summary(self, loop_id: str) -> Record:
        return summary_of(self.world, self.find(loop_id))

    def record(self, loop_id: str, page: int | None = 1) -> Record:
        loop = self.find(loop_id)
        record = record_of(self.world, loop, page)
        return record if loop.state.stop_reason else {**record, "polling": self.engine.is_running(loop)}

    def folded_iterations(self, loop_id: str) -> list[Json]:
        return folded(self.world, self.find(loop_id))

    def list_loops(self) -> Json:
        from fable_loop.overview import everything

        return everything(self.world.database, self.world.paths, self.world.clock.wall(), remote=self.remote)

    def read_log(self, loop_id: str, job: str | None, search: str | None, lines: str | int | None) -> Json:
        loop = self.find(loop_id)
        names = self.world.loops.log_names(loop.key)
        if not names:
            raise Refusal(f"{loop.id} has no stored log: one is kept only when a loop ends badly with output.")
        wanted = (job or "").strip().casefold()
        matches = [name for name in names if name.casefold() == wanted] or [n for n in names if wanted in n.casefold()]
        if not matches:
            raise Refusal(f"No log is named like {quote(job, 60)}. There are: {quote(names, 600)}.")
        about, text = piece_of(self.world.loops.log(loop.key, matches[0]), search, lines)
        return {"job": matches[0], "about": about, "text": text, "others": [n for n in names if n != matches[0]]}

    async def create_monitor(self, request: "MonitorRequest", asker: Asker | None = None) -> Json:
        from fable_loop.monitors import api

        return await api.create_monitor(self, request, replace(asker or self.asker(), unattended=True))

    async def cancel_monitor(self, monitor_id: str) -> Json:
        from fable_loop.monitors import api

        return await api.cancel_monitor(self, monitor_id)

    def monitor_record(self, monitor_id: str) -> Json:
        from fable_loop.monitors import api

        return api.monitor_record(self, monitor_id)

    def _of_no_monitor(self, loop_id: str) -> StoredLoop:
        if is_monitor(loop_id):
            raise Refusal("A monitor runs by itself: use get_record to read it, or cancel_loop to stop it.")
        loop = self.find(loop_id)
        if loop.monitor and not loop.finished:
            raise Refusal(f"{loop.id} is run by {loop.monitor}: use get_record to read it, or cancel that monitor.")
        return loop

    def _runnable(self, loop_id: str) -> StoredLoop:
        loop = self._of_no_monitor(loop_id)
        if (timeout := loop.definition["budget"]["timeout"]) > LONGEST_IN_CHAT and not loop.finished:
            call = monitor_call(loop.id, Definition.model_validate(loop.definition), "")
            raise TooLongForChat(
                f"{loop.id} is defined, but a wait of {show_duration(timeout)} is longer than a chat can last "
                f"({show_duration(LONGEST_IN_CHAT)}). Hand it to a monitor:",
                call["arguments"],
            )
        return loop
