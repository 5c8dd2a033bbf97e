"""The subcommands that act on a loop that exists."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from fable_loop.api import records
from fable_loop.api.service import Service
from fable_loop.core.ids import is_monitor
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson, print_as, print_json, with_service
from fable_loop.fronts.cli.waiting import show
from fable_loop.render import result as text
from fable_loop.render.calls import command_line
from fable_loop.render.monitor import monitor_text


def poll(loop_id: str, /, *, as_json: AsJson = False) -> int:
    """Make one look if it is due. Exits 4 while the loop goes on."""

    async def work(service: Service) -> tuple[dict[str, Any], bool]:
        with waking.waiting_on(service, loop_id):
            return await service.poll_once(loop_id)

    found, looked = with_service(work)
    return show(found, as_json, text.polled_once(found, looked, command_line))


def record(
    loop_id: str, /, *, format: Literal["text", "json"] = "text", page: int | None = None, as_json: AsJson = False
) -> None:
    """Print the record of a loop, monitor or job.

    Parameters
    ----------
    page
        With JSON: only this hundred of the iterations.
    """
    as_json = as_json or format == "json"

    async def work(service: Service) -> None:
        waking.read(service, loop_id)
        if as_json:
            print_json(await records.as_json(service, loop_id, page))
        else:
            print(await records.as_text(service, loop_id, command_line))

    with_service(work)


def cancel(loop_id: str, /, *, as_json: AsJson = False) -> None:
    """Stop a loop or a monitor. The job that it watches is not touched."""
    waking.forget(loop_id)
    if is_monitor(loop_id):
        print_as(as_json, with_service(lambda service: service.monitors.cancel(loop_id)), monitor_text)
    else:
        found = with_service(lambda service: service.cancel(loop_id))
        show(found, as_json, text.cancelled(found, command_line))


def log(
    loop_id: str,
    /,
    *,
    job: str | None = None,
    search: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    lines: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Read or search a failed loop's stored log, or a job's output.

    Parameters
    ----------
    job
        Part of a job's name.
    search
        Plain text, in any letter case.
    lines
        A range such as 120-180, or how many last lines.
    """

    async def work(service: Service) -> None:
        print_as(as_json, service.read_log(loop_id, job, search, lines), text.log_piece)

    with_service(work)
