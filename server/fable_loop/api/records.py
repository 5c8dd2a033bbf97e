"""The record of whatever an id names: a loop, a monitor or a job."""

from fable_loop.api.service import Service
from fable_loop.core.ids import is_job, is_monitor
from fable_loop.core.record import Record
from fable_loop.render.calls import CallStyle, tool_call
from fable_loop.render.job import job_text
from fable_loop.render.monitor import monitor_text
from fable_loop.render.record import record_text


async def as_json(service: Service, some_id: str, page: int | None = 1) -> Record:
    if is_monitor(some_id):
        return service.monitors.record(some_id)
    if is_job(some_id):
        return service.job_record(some_id)
    await service.settle(some_id)
    return service.record(some_id, page)


async def as_text(service: Service, some_id: str, call: CallStyle = tool_call) -> str:
    record = await as_json(service, some_id)
    if is_monitor(some_id):
        return monitor_text(record)
    return job_text(record) if is_job(some_id) else record_text(record, service.folded_iterations(some_id), call)
