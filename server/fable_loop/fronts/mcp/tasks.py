"""The MCP Tasks extension. A task is a started loop under the same id, so any later server can answer for it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mcp import Method
from mcp.server import Extension, MethodBinding, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, MISSING_REQUIRED_CLIENT_CAPABILITY, RequestParams, Result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict

from fable_loop.core.durations import show_instant
from fable_loop.errors import Refusal
from fable_loop.fronts.mcp.failures import as_protocol_error

if TYPE_CHECKING:
    from fable_loop.service import Service
    from fable_loop.store.loops import StoredLoop

TASKS = "io.modelcontextprotocol/tasks"
_POLL_MILLISECONDS = 1000
Context = ServerRequestContext[Any]


class TaskParams(RequestParams):
    task_id: str


class TaskResult(Result):
    model_config = ConfigDict(extra="allow")


def accepts_tasks(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    return is_modern and bool(capabilities and TASKS in (capabilities.extensions or {}))


class Tasks(Extension):
    identifier = TASKS

    def __init__(self, service: Callable[[], "Service"]) -> None:
        self._service = service
        self._attached: dict[str, asyncio.Task[object]] = {}

    def methods(self) -> Sequence[MethodBinding]:
        handlers = {"tasks/get": self._get, "tasks/update": self._update, "tasks/cancel": self._cancel}
        return [
            Method(name, TaskParams, TaskResult, name_param="taskId").server_binding(handler)
            for name, handler in handlers.items()
        ]

    def create(self, loop_id: str) -> dict[str, Any]:
        self._attach(loop_id)
        return {"resultType": "task", **self._describe(self._service().find(loop_id))}

    async def close(self) -> None:
        for waiting in (attached := list(self._attached.values())):
            waiting.cancel()
        await asyncio.gather(*attached, return_exceptions=True)

    async def _get(self, context: Context, params: TaskParams) -> TaskResult:
        with as_protocol_error():
            loop = self._find(context, params)
            if not loop.finished and loop.id not in self._attached:
                # Resumed within the request first, so that what stands in its way is this request's error.
                await self._service().run(loop.id, 0)
                self._attach(loop.id)
            return TaskResult.model_validate(self._describe(loop) | self._ending(loop))

    async def _update(self, context: Context, params: TaskParams) -> TaskResult:
        """Grants are asked for before a task exists, so there is never a question to answer."""
        with as_protocol_error():
            self._find(context, params)
        return TaskResult()

    async def _cancel(self, context: Context, params: TaskParams) -> TaskResult:
        with as_protocol_error():
            await self._service().cancel(self._find(context, params).id)
        return TaskResult()

    def _find(self, context: Context, params: TaskParams) -> "StoredLoop":
        if not accepts_tasks(context):
            needed: dict[str, Any] = {"requiredCapabilities": {"extensions": {TASKS: {}}}}
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, f"This request must declare {TASKS}.", needed)
        loop = self._service().find(params.task_id)
        if loop.state.started_at is None:
            raise MCPError(INVALID_PARAMS, f"{loop.id} is not a task: it has not been run.")
        return loop

    def _attach(self, loop_id: str) -> None:
        """Like a call that stays open, this keeps a paid or granted loop from pausing."""

        def detach(waiting: asyncio.Task[object]) -> None:
            del self._attached[loop_id]
            if not waiting.cancelled():
                # The engine has logged it, and the next tasks/get tries again.
                waiting.exception()

        if loop_id not in self._attached:
            self._attached[loop_id] = asyncio.create_task(self._service().run(loop_id))
            self._attached[loop_id].add_done_callback(detach)

    def _describe(self, loop: "StoredLoop") -> dict[str, Any]:
        from fable_loop.fronts import text

        service, state = self._service(), loop.state
        summary = service.summary(loop.id)
        lifetime = loop.definition["budget"]["timeout"]
        # A slip in config.toml must not end a task that is running well.
        with suppress(Refusal):
            lifetime += service.world.config.keep_records
        return {
            "taskId": loop.id,
            "status": "working",
            "statusMessage": text.headline(summary) if loop.finished else text.progress(summary),
            "createdAt": show_instant(state.started_at or 0),
            "lastUpdatedAt": show_instant(state.updated_at),
            "ttlMs": round(lifetime * 1000),
            "pollIntervalMs": _POLL_MILLISECONDS,
        }

    def _ending(self, loop: "StoredLoop") -> dict[str, Any]:
        from fable_loop.fronts import text

        if not loop.finished:
            return {}
        if loop.state.stop_reason == "user_cancelled":
            return {"status": "cancelled"}
        # "failed" is for protocol errors: a red build is a result.
        content = [{"type": "text", "text": text.result(self._service().record(loop.id))}]
        return {"status": "completed", "result": {"resultType": "complete", "content": content, "isError": False}}
