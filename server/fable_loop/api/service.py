"""The one API that fronts call."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fable_loop.admission.credentials import take_out
from fable_loop.admission.policy import Admission
from fable_loop.admission.policy import Asker as Asker
from fable_loop.admission.policy import NeedsGrant as NeedsGrant
from fable_loop.admission.secrets import Secrets
from fable_loop.api import history, jobs
from fable_loop.api.groups import named_members
from fable_loop.api.logs import stored_log
from fable_loop.api.monitors import MonitorService
from fable_loop.api.news import News
from fable_loop.api.overview import everything
from fable_loop.api.people import People
from fable_loop.api.room import check_not_revoked, check_room
from fable_loop.api.viewer import Viewer
from fable_loop.config.files import read_table
from fable_loop.config.grants import Grant
from fable_loop.config.paths import Paths
from fable_loop.config.settings import Config, save_grants
from fable_loop.core.advice import monitor_call
from fable_loop.core.definition import LONGEST_IN_CHAT
from fable_loop.core.durations import show_duration
from fable_loop.core.enforce import enforce
from fable_loop.core.errors import Refusal
from fable_loop.core.events import Halt
from fable_loop.core.ids import is_job, is_monitor, plain_id
from fable_loop.core.jobs import JOB_ID
from fable_loop.core.model import fold
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.core.permit import Permit, may_see
from fable_loop.core.record import Record
from fable_loop.core.search import read_query
from fable_loop.core.targets.ci import CiChoice
from fable_loop.core.text import quote
from fable_loop.core.types import Json
from fable_loop.diagnosis.paging import piece_of
from fable_loop.probing.context import Environment
from fable_loop.probing.earlier import earlier_loop
from fable_loop.providers.group import with_presets
from fable_loop.providers.registry import admit, read_definition
from fable_loop.providers.registry import target_model as target_model
from fable_loop.providers.registry import target_models as target_models
from fable_loop.render.job import not_a_loop
from fable_loop.runtime.adding import LoopAdder
from fable_loop.runtime.engine import Engine
from fable_loop.runtime.machines import check_machine, is_for_another
from fable_loop.runtime.records import folded, record_of, summary_of
from fable_loop.store.conversations import Conversation
from fable_loop.store.job_folder import Jobs
from fable_loop.store.listing import list_loops
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store

# A definition, the path of a file that holds one ("-" for standard input), or a loop's id.
Source = Mapping[str, Any] | str | os.PathLike[str]


class TooLongForChat(Refusal):
    def __init__(self, reason: str, arguments: Json) -> None:
        super().__init__(f"{reason} create_monitor {json.dumps(arguments)}")
        self.reason = reason
        self.arguments = arguments


def _without_run(given: object) -> object:
    """It may be a whole `define_loop` call."""
    return (
        {key: given[key] for key in given if fold(key) not in ("run", "wait")} if isinstance(given, Mapping) else given
    )


@dataclass(frozen=True)
class Lifetime:
    # It has stopped, and its diagnosis is stored.
    finished: bool
    started_at: float | None
    updated_at: float
    # From its start until its record may be pruned.
    seconds_kept: float


class Service:
    def __init__(self, store: Store, environment: Environment, engine: Engine, paths: Paths, asker: Asker) -> None:
        self._store, self._environment, self._engine = store, environment, engine
        self.paths, self._asker = paths, asker
        # The holder of a token is remote: they see only their own loops, and are bound by `[http]`.
        self.person, self.remote = asker.person, asker.remote
        self.monitors = MonitorService(store, environment, engine, paths, person=asker.person)
        self.people = People(store, engine, self.monitors)

    def for_person(self, person: int) -> "Service":
        """The same engine and store, as the holder of a token sees them. Refused if that has been revoked."""
        check_not_revoked(self._store, person)
        return Service(self._store, self._environment, self._engine, self.paths, self.asker(person=person))

    @property
    def config(self) -> Config:
        return self._environment.config

    @property
    def environ(self) -> Mapping[str, str]:
        return self._environment.environ

    @property
    def secrets(self) -> Secrets:
        return self._environment.secrets

    def asker(self, **granted: Any) -> Asker:
        return replace(self._asker, **granted)

    def news(self, conversation: str) -> News:
        return News(self, self._store, Conversation(self.paths, self._asker.project, conversation))

    def keep_grants(self, grants: Iterable[Grant]) -> None:
        save_grants(self.paths.config, grants)

    async def define(self, arguments: object, asker: Asker | None = None) -> str:
        """Admit a definition and store it. Raises `Refusal`, or `NeedsGrant` if a person could allow it."""
        definition = read_definition(arguments)
        if definition.cron:
            raise Refusal("cron belongs to a monitor: define the loop without it, then call create_monitor.")
        definition = with_presets(definition, self.config.presets)
        for loop_id in named_members(definition):
            if not (member := self._runnable(loop_id)).finished:
                check_machine(self._store, member)
        definition, permit = admit(definition, Admission(asker or self._asker, self.config, self.environ, self.secrets))
        definition, permit = take_out(definition, permit, self.secrets)
        adder = LoopAdder(self._store, self._environment)
        definition = await adder.pinned(definition, permit)
        with self._store.database.transaction():
            loop_id = adder.add(definition, permit)
            check_room(self._store, self.person, self.config.http.max_live_loops)
        return loop_id

    async def loop_from(self, source: Source, asker: Asker, monitor: MonitorRequest | None = None) -> str:
        """The id of the loop that it names or defines."""
        if not isinstance(source, str | os.PathLike):
            return await self.define(_without_run(monitor.timed(source) if monitor else source), asker)
        path, stream = (Path("standard input"), sys.stdin.buffer) if source == "-" else (Path(source), None)
        if re.fullmatch(r"\s*(loop|monitor|job)_\w+\s*", str(source), re.IGNORECASE) and not path.exists():
            return str(source)
        table = read_table(path, stream)
        try:
            return await self.loop_from(table, asker, monitor)
        except Refusal as refusal:
            refusal.args = (f"{path}: {refusal}",)
            raise

    def most_looks(self, arguments: object) -> int:
        """How many times a definition's probe may run, for a person who is asked to grant it."""
        definition = enforce(read_definition(arguments))
        budget, sample = definition.budget, definition.sample
        return min(filter(None, (budget.max_polls, budget.request_limit, sample.runs if sample else None)))

    async def define_ci(self, choice: CiChoice, rest: Json) -> str:
        """`rest` is the other parts of the definition."""
        from fable_loop.providers.checkout import forge_of

        permit = Permit("", str(self._asker.project), remote=self.remote, token=self.person)
        find = partial(earlier_loop, self._store, person=self.person)
        forge = await forge_of(choice, self._environment.context(permit), find)
        stated = choice.model_dump(mode="json", exclude_unset=True, include=set(CiChoice.model_fields))
        return await self.define({**rest, "probe": {**rest.get("probe", {}), "type": forge, **stated}})

    def find(self, loop_id: str) -> StoredLoop:
        if is_job(loop_id):
            raise Refusal(not_a_loop(self._jobs().find(loop_id)[1].id))
        loop = self._store.loops.get(plain_id(loop_id))
        if not loop or not may_see(self.person, loop.permit.person):
            raise Refusal(f"There is no loop {quote(loop_id, 60)}. list_loops shows the live and recent ones.")
        return loop

    async def run(self, loop_id: str, window: float | None = None) -> Record:
        """Until it has finished or the window closes. It keeps running in this process afterwards."""
        loop = self._runnable(loop_id)
        attending = self._engine.attend(loop, window)
        del loop
        await attending
        return self.record(loop_id)

    def keep_attached(self, loop_id: str) -> None:
        """Like a call that stays open, this keeps a paid or granted loop from pausing."""
        self._engine.attend_in_background(self._runnable(loop_id))

    async def poll_once(self, loop_id: str, window: float | None = None) -> tuple[Record, bool]:
        """The record, and whether this call looked."""
        loop = self._runnable(loop_id)
        await self._engine.step_once(loop, window)
        record = self.record(loop_id)
        return record, record["polls"] > loop.state.polls

    async def cancel(self, loop_id: str) -> Record:
        await self._engine.halt(self._of_no_monitor(loop_id), Halt("user_cancelled"))
        return self.record(loop_id)

    async def settle(self, loop_id: str) -> None:
        """Close a loop that ran out of time, or stopped, while no process had it. It makes no look."""
        loop = self.find(loop_id)
        state = loop.state
        lapsed = state.started_at is not None and self._store.clock.now() >= state.deadline
        if not (loop.finished or loop.monitor or loop.parent or is_for_another(self._store, loop)) and (
            lapsed or state.stop_reason
        ):
            await self._engine.step_once(loop, None)

    def summary(self, loop_id: str) -> Record:
        return summary_of(self._store, self.find(loop_id))

    def record(self, loop_id: str, page: int | None = 1) -> Record:
        loop = self.find(loop_id)
        record = record_of(self._store, loop, page)
        return record if loop.state.stop_reason else {**record, "polling": self._engine.is_running(loop)}

    def job_record(self, job_id: str) -> Json:
        return jobs.record(self._jobs(), job_id, self.secrets.redact)

    def _jobs(self) -> Jobs:
        if self.remote:
            raise Refusal("Jobs belong to this machine's user, and are not read over HTTP.")
        return Jobs.of(self.paths, self._asker.project)

    def folded_iterations(self, loop_id: str) -> list[Json]:
        return folded(self._store, self.find(loop_id))

    def given(self, loop_id: str) -> Json:
        """The definition as it was admitted, with no defaults filled in."""
        return self.find(loop_id).given

    def lifetime(self, loop_id: str) -> Lifetime:
        loop = self.find(loop_id)
        seconds = loop.definition["budget"]["timeout"]
        # A slip in config.toml must not end a task that is running well.
        with suppress(Refusal):
            seconds += self.config.keep_records
        return Lifetime(loop.finished, loop.state.started_at, loop.state.updated_at, seconds)

    def list_loops(self) -> Json:
        return everything(self._store, self.paths, self._asker.project, person=self.person)

    def search(self, text: str | None, outcome: str | None, since: str | float | None, page: int) -> Json:
        query = read_query(text, outcome, since, page, self._store.clock.wall())
        found_jobs = [] if self.remote else jobs.matching(self._jobs(), query, self.secrets.redact)
        return history.find(self._store, query, found_jobs, person=self.person)

    def viewer(self) -> Viewer:
        return Viewer(self, self._store, self._jobs())

    def own_loops(self) -> list[Json]:
        return list(list_loops(self._store.database, self._store.clock.wall(), person=self.person)["loops"])

    def read_log(self, loop_id: str, job: str | None, search: str | None, lines: str | int | None) -> Json:
        if is_job(loop_id):
            folder, found = self._jobs().find(loop_id)
            about, text = piece_of(self.secrets.redact(folder.output()), search, lines)
            return {"job": found.id, "about": about, "text": text, "others": []}
        name, log, names = stored_log(self._store, self.find(loop_id), job or "")
        about, text = piece_of(log, search, lines)
        return {"job": name, "about": about, "text": text, "others": [other for other in names if other != name]}

    async def create_monitor(self, request: MonitorRequest, asker: Asker | None = None, source: Source = "") -> Json:
        """`source`, which may name a file, takes the place of the request's loop or definition."""
        asker = replace(asker or self._asker, unattended=True)
        source = source or request.definition or ""
        if isinstance(named := source or request.loop_id, str) and JOB_ID.fullmatch(plain_id(named)):
            source = {"probe": {"type": "job", "job": named}}
        loop_id = await self.loop_from(source, asker, request) if source else request.loop_id or ""
        await self.settle(loop_id)
        return await self.monitors.create(self.find(loop_id), request, asker, is_new=bool(source) and loop_id != source)

    def _of_no_monitor(self, loop_id: str) -> StoredLoop:
        if is_monitor(loop_id):
            raise Refusal("A monitor runs by itself: use get_record to read it, or cancel_loop to stop it.")
        loop = self.find(loop_id)
        if loop.parent and not loop.finished:
            raise Refusal(f"{loop.id} is a member of {loop.parent}: run or cancel that.")
        if loop.monitor and not loop.finished:
            raise Refusal(f"{loop.id} is run by {loop.monitor}: use get_record to read it, or cancel that monitor.")
        return loop

    def _runnable(self, loop_id: str) -> StoredLoop:
        loop = self._of_no_monitor(loop_id)
        if (timeout := loop.definition["budget"]["timeout"]) > LONGEST_IN_CHAT and not loop.finished:
            call = monitor_call(loop.id, read_definition(loop.definition), "")
            raise TooLongForChat(
                f"{loop.id} is defined, but a wait of {show_duration(timeout)} is longer than a chat can last "
                f"({show_duration(LONGEST_IN_CHAT)}). Hand it to a monitor:",
                call["arguments"],
            )
        return loop
