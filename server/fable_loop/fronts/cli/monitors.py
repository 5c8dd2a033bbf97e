"""`fable-loop monitor`, `worker`, `channel` and `dashboard`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from fable_loop.api.overview import start_worker, stop_worker, worker_status
from fable_loop.core.errors import Refusal
from fable_loop.core.stops import EXIT_CODES
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson, Idempotent, print_as, print_json, with_service
from fable_loop.render.calls import command_line
from fable_loop.render.monitor import created_text, worker_text

if TYPE_CHECKING:
    from fable_loop.api.service import Service

_WORKER_HELP = """The process that runs monitors. Alone, this runs it in the foreground.

In the foreground, as in a container, it takes over from one that was started on demand, and stays when idle. A worker
with no heartbeat for 12 s counts as dead, and one of an older release is replaced. Its errors are in worker.log, beside
the store.
"""

worker = App(name="worker", help=_WORKER_HELP)
channel = App(name="channel", help="Where monitors send their news.")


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


@worker.default
def foreground() -> int:
    from fable_loop.api.worker import run_worker

    return run_worker(resident=True)


@worker.command
def start(*, as_json: AsJson = False) -> int:
    """Start it in the background. It exits when it has nothing to do."""
    start_worker()
    return status(as_json=as_json)


@worker.command
def stop() -> None:
    """Stop it. While monitors are live, the next server or command starts it again."""
    print("The worker has stopped." if stop_worker() else "No worker was running.")


@worker.command
def status(*, as_json: AsJson = False) -> int:
    """Show its health. The exit code is 1 if it is needed and not running."""
    health = worker_status()
    if as_json:
        print_json(health)
    else:
        print(worker_text(health))
        print(f"It is {'' if health['survives_reboot'] else 'not '}installed to start after a reboot.")
    return int(health["status"] == "dead")


@worker.command
def install() -> None:
    """Make it survive a reboot: a systemd user unit, a launchd agent or a scheduled task."""
    from fable_loop.install import system_service

    service, paths = system_service.users_service()
    system_service.install(service, paths)
    print(f"Installed {service.file}. The worker now starts when you log in. {service.note}".strip())
    print("It does not have this shell's secrets: name each secret's source under [secrets] in config.toml.")


@worker.command
def uninstall() -> None:
    """Undo install. The worker then starts on demand again."""
    from fable_loop.install import system_service

    service, paths = system_service.users_service()
    print(f"Removed {service.file}." if system_service.uninstall(service, paths) else "It was not installed.")


@channel.command
def add(name: str, url: str | None = None, /) -> None:
    """Name an Apprise URL in config.toml.

    A message holds the stop reason, the link, the start of the diagnosis and the event's id. Characters from the target
    that could mention or format are replaced by look-alikes. Events within 2 s of each other share a message. A channel
    that fails is tried again less and less often, down to every 10 minutes, and delays no other.

    Parameters
    ----------
    url
        May hold ${NAME} for a secret. Leave it out to be asked, which keeps it out of your shell's history.
    """
    import getpass

    from fable_loop.api.settings import config_path

    address = url or (getpass.getpass("Apprise URL: ") if sys.stdin.isatty() else sys.stdin.readline())
    added = with_service(lambda service: service.monitors.add_channel(name, address))
    print(f"Added {added} to {config_path()}. Try it: `fable-loop channel test {added}`")


@channel.command
def test(name: str, /) -> None:
    """Send a test message."""
    print(f"Sent a test message to {with_service(lambda service: service.monitors.try_channel(name))}.")


@channel.command(name="list")
def list_channels() -> None:
    """Show the channels' names."""
    from fable_loop.api.settings import user_config

    print("\n".join(user_config().channels) or "No channels.")


def dashboard(*, port: int = 0, open_browser: Annotated[bool, Parameter(name="--open")] = False) -> None:
    """Serve a read-only page of loops and monitors on this machine.

    Parameters
    ----------
    port
        By default, any free one.
    open_browser
        Open it in your browser.
    """
    import webbrowser

    import anyio

    from fable_loop.fronts.web.server import serving

    async def work(service: "Service") -> None:
        async with serving(service, port) as address:
            print(f"{address}\nThe address holds this run's token. Ctrl-C stops the dashboard.", flush=True)
            if open_browser:
                await anyio.to_thread.run_sync(webbrowser.open, address, abandon_on_cancel=True)
            await anyio.sleep_forever()

    with_service(work)
