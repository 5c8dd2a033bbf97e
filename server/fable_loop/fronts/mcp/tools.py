"""One tool call: arguments in, a call on the service, text out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import anyio
from mcp.server import ServerRequestContext
from mcp_types import CallToolRequestParams

from fable_loop.api import records
from fable_loop.api.service import Asker, NeedsGrant, Service, target_model
from fable_loop.api.watching import watch
from fable_loop.core.errors import Refusal
from fable_loop.core.ids import is_monitor
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.core.text import count, quote
from fable_loop.fronts.mcp import arguments
from fable_loop.fronts.mcp.catalog import CATALOG
from fable_loop.fronts.mcp.consent import ask_for_grants
from fable_loop.fronts.mcp.resources import record_json
from fable_loop.fronts.mcp.tasks import accepts_tasks
from fable_loop.fronts.mcp.waking import Listener
from fable_loop.install.clients import Client, window_for
from fable_loop.render import monitor as monitor_text
from fable_loop.render import record as record_text
from fable_loop.render import result as text
from fable_loop.render.history import history_text

T = TypeVar("T")
# A wait that ends this soon is answered directly, which spares the agent the turn that a task costs.
_BEFORE_TASK = 3.0
# Some clients cut a call that is silent for a minute.
_KEEP_ALIVE = 10.0


class GoesOnAsTask(Exception):
    def __init__(self, loop_id: str) -> None:
        self.loop_id = loop_id


@dataclass
class ToolCall:
    service: Service
    context: ServerRequestContext[Any]
    call: CallToolRequestParams
    client: Client
    listener: Listener
    began: float = field(default_factory=anyio.current_time)

    async def answer(self) -> str:
        if not (entry := CATALOG.get(self.call.name)):
            raise Refusal(f"There is no tool {quote(self.call.name, 60)}. There are: {', '.join(CATALOG)}.")
        if self.call.name in ("define_loop", "wait_for_ci", "wait_for_pr"):
            # A mistyped window is refused before a loop is defined.
            self._window()
        handler: Callable[[Any], Awaitable[str]] = getattr(self, self.call.name)
        said = await handler(entry.arguments.parse(self.call.arguments or {}, target_model))
        return self.listener.with_news(self.call.name, said)

    async def define_loop(self, given: arguments.DefineLoop) -> str:
        definition = given.definition()
        loop_id = await self._with_consent(
            lambda asker: self.service.define(definition, asker),
            lambda: f"up to {count(self.service.most_looks(definition), 'time')}",
        )
        if given.run or given.wait is not None:
            return await self._wait(loop_id, given.wait)
        return text.result(self.service.record(loop_id))

    async def wait_for_ci(self, given: arguments.WaitForCi) -> str:
        loop_id = await self.service.define_ci(given, {"budget": {"timeout": given.timeout}, "until": given.until})
        return await self._wait(loop_id, given.wait)

    async def wait_for_pr(self, given: arguments.WaitForPr) -> str:
        rest = {"probe": {"reviews": True}, "budget": {"timeout": given.timeout}, "until": given.until}
        return await self._wait(await self.service.define_ci(given.choice(), rest), given.wait)

    async def run_loop(self, given: arguments.RunLoop) -> str:
        return await self._wait(given.loop_id, given.wait)

    async def poll_once(self, given: arguments.OneLoop) -> str:
        with self.listener.waiting_on(given.loop_id):
            return text.polled_once(*await self.service.poll_once(given.loop_id, self._window()))

    async def get_record(self, given: arguments.GetRecord) -> str:
        if given.format == "json":
            return await record_json(self.service, given.loop_id, given.page)
        return await records.as_text(self.service, given.loop_id)

    async def cancel_loop(self, given: arguments.OneLoop) -> str:
        self.listener.forget(given.loop_id)
        if is_monitor(given.loop_id):
            return monitor_text.monitor_text(await self.service.monitors.cancel(given.loop_id))
        return text.cancelled(await self.service.cancel(given.loop_id))

    async def list_loops(self, given: arguments.ListLoops) -> str:
        if given.search or given.outcome or given.since or given.page:
            return history_text(self.service.search(given.search, given.outcome, given.since, given.page or 1))
        return record_text.loops_text(self.service.list_loops())

    async def read_log(self, given: arguments.ReadLog) -> str:
        return text.log_piece(self.service.read_log(given.loop_id, given.job, given.search, given.lines))

    async def create_monitor(self, given: MonitorRequest) -> str:
        created = await self._with_consent(
            lambda asker: self.service.create_monitor(given, asker),
            lambda: "on every look, until the monitor ends or expires",
        )
        return monitor_text.created_text(self.listener.expect_monitor(created))

    async def _with_consent(self, act: Callable[[Asker], Awaitable[T]], how_often: Callable[[], str]) -> T:
        asker = self.service.asker()
        try:
            return await act(asker)
        except NeedsGrant as needed:
            # Whoever answers over HTTP is not the person whose machine this is.
            if self.service.remote:
                raise
            if kept := await ask_for_grants(self.context, self.call, needed, how_often()):
                self.service.keep_grants(kept)
            return await act(replace(asker, granted=needed.grants))

    async def _wait(self, loop_id: str, wait: float | None) -> str:
        with self.listener.waiting_on(loop_id):
            record = await self._run(loop_id, wait)
        return text.result(self.listener.expect(record))

    async def _run(self, loop_id: str, wait: float | None) -> dict[str, Any]:
        if wait is None and accepts_tasks(self.context):
            record = await self.service.run(loop_id, _BEFORE_TASK)
            if not self.service.lifetime(loop_id).finished:
                raise GoesOnAsTask(record["loop_id"])
            return record
        window = self._window() if wait is None else wait
        sent = 0

        async def report(message: str) -> None:
            nonlocal sent
            sent += 1
            await self.context.session.report_progress(sent, None, message)

        return await watch(self.service, loop_id, window, text.progress, report, _KEEP_ALIVE)

    def _window(self) -> float:
        """What is left of it: the client's clock has run since the call began."""
        service, has_progress = self.service, (self.context.meta or {}).get("progress_token") is not None
        window = window_for(self.client, service.environ, service.config.window, has_progress=has_progress)
        return max(0.0, self.began + window - anyio.current_time())
