"""`fable-loop worker`."""

from cyclopts import App

from fable_loop.api.overview import start_worker, stop_worker, worker_status
from fable_loop.fronts.cli.common import AsJson, print_json
from fable_loop.render.monitor import worker_text

_WORKER_HELP = """The process that runs monitors. Alone, this runs it in the foreground.

In the foreground, as in a container, it takes over from one that was started on demand, and stays when idle. A worker
with no heartbeat for 12 s counts as dead, and one of an older release is replaced. Its errors are in worker.log, beside
the store.
"""

worker = App(name="worker", help=_WORKER_HELP)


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
