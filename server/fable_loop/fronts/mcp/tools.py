"""One tool call: arguments in, a call on the service, text out."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from mcp.server import ServerRequestContext
from mcp_types import CallToolRequestParams

from fable_loop.admission.policy import Asker, NeedsGrant
from fable_loop.admission.saving import save_grants
from fable_loop.core.text import count, quote
from fable_loop.errors import Refusal
from fable_loop.fronts import monitor_text, record_text, text
from fable_loop.fronts.mcp import arguments
from fable_loop.fronts.mcp.catalog import CATALOG
from fable_loop.fronts.mcp.consent import ask_for_grants
from fable_loop.fronts.watching import watch
from fable_loop.monitors.request import MonitorRequest
from fable_loop.service import Service, is_monitor

T = TypeVar("T")
UNKNOWN_CLIENT_WINDOW = 50.0
# Some clients cut a call that is silent for a minute.
_KEEP_ALIVE = 10.0


@dataclass
class ToolCall:
    service: Service
    context: ServerRequestContext[Any]
    call: CallToolRequestParams

    async def answer(self) -> str:
        if not (entry := CATALOG.get(self.call.name)):
            raise Refusal(f"There is no tool {quote(self.call.name, 60)}. There are: {', '.join(CATALOG)}.")
        handler: Callable[[Any], Awaitable[str]] = getattr(self, self.call.name)
        return await handler(entry.arguments.parse(self.call.arguments or {}))

    async def define_loop(self, given: arguments.DefineLoop) -> str:
        definition = given.definition()
        loop_id = await self._with_consent(
            lambda asker: self.service.define(definition, asker),
            lambda: f"up to {count(self.service.most_looks(definition), 'time')}",
        )
        return await self._wait(loop_id, None) if given.run else text.result(self.service.record(loop_id))

    async def wait_for_ci(self, given: arguments.WaitForCi) -> str:
        loop_id = await self.service.define_ci(given, {"budget": {"timeout": given.timeout}, "until": given.until})
        return await self._wait(loop_id, given.wait)

    async def run_loop(self, given: arguments.RunLoop) -> str:
        return await self._wait(given.loop_id, given.wait)

    async def poll_once(self, given: arguments.OneLoop) -> str:
        return text.polled_once(*await self.service.poll_once(given.loop_id, UNKNOWN_CLIENT_WINDOW))

    async def get_record(self, given: arguments.GetRecord) -> str:
        service = self.service
        if is_monitor(given.loop_id):
            record = service.monitor_record(given.loop_id)
            return json.dumps(record) if given.format == "json" else monitor_text.monitor_text(record)
        await service.settle(given.loop_id)
        if given.format == "json":
            return json.dumps(service.record(given.loop_id, given.page), separators=(",", ":"))
        return record_text.record_text(service.record(given.loop_id), service.folded_iterations(given.loop_id))

    async def cancel_loop(self, given: arguments.OneLoop) -> str:
        if is_monitor(given.loop_id):
            return monitor_text.monitor_text(await self.service.cancel_monitor(given.loop_id))
        return text.cancelled(await self.service.cancel(given.loop_id))

    async def list_loops(self, given: arguments.NoArguments) -> str:
        return record_text.loops_text(self.service.list_loops())

    async def read_log(self, given: arguments.ReadLog) -> str:
        return text.log_piece(self.service.read_log(given.loop_id, given.job, given.search, given.lines))

    async def create_monitor(self, given: MonitorRequest) -> str:
        created = await self._with_consent(
            lambda asker: self.service.create_monitor(given, asker),
            lambda: "on every look, until the monitor ends or expires",
        )
        return monitor_text.created_text(created)

    async def _with_consent(self, act: Callable[[Asker], Awaitable[T]], how_often: Callable[[], str]) -> T:
        asker = self.service.asker()
        try:
            return await act(asker)
        except NeedsGrant as needed:
            # Whoever answers over HTTP is not the person whose machine this is.
            if self.service.remote:
                raise
            if await ask_for_grants(self.context, self.call, needed, how_often()):
                save_grants(self.service.world.paths.config, needed.grants)
            return await act(replace(asker, granted=needed.grants))

    async def _wait(self, loop_id: str, wait: float | None) -> str:
        window = self._window() if wait is None else wait
        sent = 0

        async def report(message: str) -> None:
            nonlocal sent
            sent += 1
            await self.context.session.report_progress(sent, None, message)

        return text.result(await watch(self.service, loop_id, window, text.progress, report, _KEEP_ALIVE))

    def _window(self) -> float | None:
        return self.service.world.config.window or UNKNOWN_CLIENT_WINDOW
