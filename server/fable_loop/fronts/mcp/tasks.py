"""The MCP Tasks extension. A task is a started loop under the same id, so any later server can answer for it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from mcp import Method
from mcp.server import Extension, MethodBinding, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, MISSING_REQUIRED_CLIENT_CAPABILITY, RequestParams, Result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict

from fable_loop.core.durations import show_instant
from fable_loop.fronts.mcp.failures import as_protocol_error
from fable_loop.render import result as text

if TYPE_CHECKING:
    from fable_loop.api.service import Service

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

    def __init__(self, service: Callable[[Context], Awaitable["Service"]]) -> None:
        self._service = service

    def methods(self) -> Sequence[MethodBinding]:
        handlers = {"tasks/get": self._get, "tasks/update": self._update, "tasks/cancel": self._cancel}
        return [
            Method(name, TaskParams, TaskResult, name_param="taskId").server_binding(handler)
            for name, handler in handlers.items()
        ]

    def create(self, service: "Service", loop_id: str) -> dict[str, Any]:
        service.keep_attached(loop_id)
        return {"resultType": "task", **_describe(service, loop_id)}

    async def _get(self, context: Context, params: TaskParams) -> TaskResult:
        with as_protocol_error():
            service = await self._service_of(context, params)
            answer = _describe(service, params.task_id)
            if answer["status"] == "working":
                # Resumed within the request first, so that what stands in its way is this request's error.
                await service.run(params.task_id, 0)
                service.keep_attached(params.task_id)
            return TaskResult.model_validate(answer)

    async def _update(self, context: Context, params: TaskParams) -> TaskResult:
        """Grants are asked for before a task exists, so there is never a question to answer."""
        with as_protocol_error():
            await self._service_of(context, params)
        return TaskResult()

    async def _cancel(self, context: Context, params: TaskParams) -> TaskResult:
        with as_protocol_error():
            await (await self._service_of(context, params)).cancel(params.task_id)
        return TaskResult()

    async def _service_of(self, context: Context, params: TaskParams) -> "Service":
        """Once the request is known to name a task."""
        if not accepts_tasks(context):
            needed: dict[str, Any] = {"requiredCapabilities": {"extensions": {TASKS: {}}}}
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, f"This request must declare {TASKS}.", needed)
        service = await self._service(context)
        if service.lifetime(params.task_id).started_at is None:
            raise MCPError(INVALID_PARAMS, f"{params.task_id} is not a task: it has not been run.")
        return service


def _describe(service: "Service", loop_id: str) -> dict[str, Any]:
    lifetime, summary = service.lifetime(loop_id), service.summary(loop_id)
    task = {
        "taskId": summary["loop_id"],
        "status": "working",
        "statusMessage": text.headline(summary) if lifetime.finished else text.progress(summary),
        "createdAt": show_instant(lifetime.started_at or 0),
        "lastUpdatedAt": show_instant(lifetime.updated_at),
        "ttlMs": round(lifetime.seconds_kept * 1000),
        "pollIntervalMs": _POLL_MILLISECONDS,
    }
    if not lifetime.finished:
        return task
    if summary["stop_reason"] == "user_cancelled":
        return task | {"status": "cancelled"}
    # "failed" is for protocol errors: a red build is a result.
    content = [{"type": "text", "text": text.result(service.record(loop_id))}]
    return task | {"status": "completed", "result": {"resultType": "complete", "content": content, "isError": False}}
