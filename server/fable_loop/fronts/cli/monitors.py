"""`fable-loop monitor`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fable_loop.core.errors import Refusal
from fable_loop.core.stops import EXIT_CODES
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson, Idempotent, print_as, with_service
from fable_loop.render.calls import command_line
from fable_loop.render.monitor import created_text

if TYPE_CHECKING:
    from fable_loop.api.service import Service


def monitor(
    file_or_id: str,
    /,
    *,
    expires: str,
    every: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
    repeat: Annotated[bool | None, Parameter(negative="--no-repeat")] = None,
    notify: list[str] | None = None,
    every_time: bool = False,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Hand a definition file or a loop to the background worker.

    It exits 0 when the monitor is watching, 5 when the worker could not look, and with the loop's own code if the first
    look ended it. A bare date in --expires includes that whole day.

    - The first look is made at once. A time that daylight saving leaves out runs as the clocks change, and one that it
      repeats runs once; an hourly schedule follows real hours.
    - A run that lasts past the next time drops that time. One that was slept through or superseded is made again once,
      without an alert.
    - With --cron and --no-repeat, a look that hits a transient error is tried up to five more times.
    - Each repeated run resolves a branch or pull request anew, and reads a log on from the run before (unless `since`
      is `start`). Every run that reads a failing line is told.
    - The records of the latest 100 runs are kept, and those of runs that were news.
    - A monitor that the worker cannot run, as when config.toml is broken, is told as CANNOT SEE and tried every 30 s.

    Parameters
    ----------
    expires
        When it stops looking: a duration such as 7d, or a date.
    every
        The time between looks, or with --repeat between runs.
    cron
        A five-field cron expression, in place of --every.
    timezone
        An IANA time zone. By default, this machine's.
    repeat
        Run the loop afresh each time, and tell when its outcome changes. With a schedule, say which.
    notify
        A channel's name. Repeat the flag for more.
    every_time
        Tell after every run.
    """
    from fable_loop.api.service import NeedsGrant
    from fable_loop.core.monitor_request import MonitorRequest

    schedule = {"expires": expires, "every": every, "cron": cron, "timezone": timezone, "repeat": repeat}
    request = MonitorRequest.parse({"loop_id": "-", **schedule, "notify": notify, "every_time": every_time})

    async def work(service: "Service") -> dict[str, Any]:
        created = await service.create_monitor(request, service.asker(vouched=idempotent), file_or_id or ".")
        return waking.expect_monitor(service, created)

    try:
        created = with_service(work)
    except NeedsGrant as needed:
        raise Refusal(f"{needed}\nOr add --idempotent, if it is safe to repeat with nobody there.") from None
    print_as(as_json, created, partial(created_text, call=command_line))
    if created["stop_reason"]:
        return EXIT_CODES[created["outcome"]]
    look = created["first_look"]
    return EXIT_CODES["error"] if not look or "trouble" in created or look["outcome"] == "error" else 0
