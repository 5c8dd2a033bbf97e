"""The subcommands that start, stop and wait on a job."""

import signal
import sys
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fable_loop.api import jobs
from fable_loop.api.sandbox import Sandbox, current_sandbox, network_note
from fable_loop.core.addresses import host_of, is_loopback, port_of
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.fronts.cli import waking
from fable_loop.fronts.cli.common import AsJson, print_as, print_json
from fable_loop.fronts.cli.flags import NO_LIMITS, Limits, Values, stated
from fable_loop.fronts.cli.waiting import define_and_wait, wait_on
from fable_loop.render import job as text
from fable_loop.render.news import seen_ending

if TYPE_CHECKING:
    from fable_loop.api.service import Service

# A server that is starting may say anything else.
_ANSWERS = {"success": [200, 204], "pending": ["*"], "failure": [], "pending_codes": [404, 500, 502, 503, 504]}


def start(
    *argv: str,
    cwd: str = ".",
    port: int | None = None,
    url: str | None = None,
    pattern: str | None = None,
    limits: Limits = NO_LIMITS,
    as_json: AsJson = False,
) -> int:
    """Run a command, given after `--`, once, as a job. Prints its id; with --timeout, waits for its exit status.

    Exit codes are fable-loop's own: a job that exits 2 gives 1. A stopped job is `target_cancelled`, and one whose
    supervisor was killed or whose machine restarted is `ended`. Starting a command that still runs in this folder joins
    that job, and a --port that is already held is refused.

    About the first 2 MB and the last 2 to 4 MB of output are kept, and redacted when read. Output goes to a pipe, where
    some programs hold lines back; PYTHONUNBUFFERED is set for that reason.

    Parameters
    ----------
    cwd
        The folder to run it in.
    port
        Wait until it listens on this port, or dies, and leave it running.
    url
        The same, until this address answers 200 or 204.
    pattern
        The same, until its output matches this regular expression.
    """
    readiness = [given for given in (port, url, pattern) if given is not None]
    if not argv:
        raise Refusal("Give the command last, after --.")
    if len(readiness) > 1:
        raise Refusal("Give one of --port, --url and --pattern.")
    waits = bool(readiness or stated(limits))
    if waits:
        limits.check()
    sandbox = current_sandbox()
    if sandbox and sandbox.refuses_sockets and (port or url):
        raise Refusal(network_note())
    with jobs.launching(argv, cwd, awaits_ready=bool(readiness), port=_local_port(port, url)) as launch:
        holder = sandbox if sandbox and sandbox.kills_detached and not launch.is_repeat else None
        if waits:
            code = _run_and_wait(launch, _awaited(launch.job.id, limits, port, url, pattern), holder, as_json)
        else:
            code = _run(launch, holder, as_json)
    if waits and launch.folder.has_ending():
        return code
    if not (holder and holder.tells_of_endings):
        waking.expect_job(launch.job.id, quietly=bool(readiness))
    return _hold(launch, as_json) if holder else code


def job(
    job_id: str,
    /,
    *,
    pattern: str | None = None,
    success: Values = None,
    failure: Values = None,
    since: str | None = None,
    until: str | None = None,
    limits: Limits = NO_LIMITS,
    as_json: AsJson = False,
) -> int:
    """Wait for a job's exit status, or for a line of its output.

    Parameters
    ----------
    pattern
        A regular expression: the last match's first group is the value. Alone, any match is success.
    success
        A value that means success. Repeat the flag for more.
    failure
        A value that means the job failed.
    since
        now: only what it prints from now on.
    until
        ready: until the `start` that runs it has seen its port, address or pattern.
    """
    states = {"pattern": pattern, "success": success, "failure": failure} if pattern or success or failure else None
    probe = {"type": "job", "job": job_id, "since": since}
    return define_and_wait(limits.definition(probe, states=states, until=until), as_json)


def stop(job_id: str, /, *, as_json: AsJson = False) -> None:
    """End a job and every process that it started: SIGTERM, and SIGKILL after 5 s."""
    waking.forget(job_id)
    print_as(as_json, jobs.stop(job_id), text.stopped)


def _local_port(port: int | None, url: str | None) -> int:
    """The port that must be free, or 0. A value that is not valid is refused with the definition."""
    try:
        if url and is_loopback(host_of(url)):
            return port_of(urlsplit(url.strip() if "//" in url else f"//{url.strip()}"))
    except ValueError:
        return 0
    return port if port and 0 < port < 2**16 else 0


def _awaited(job_id: str, limits: Limits, port: int | None, url: str | None, pattern: str | None) -> dict[str, Any]:
    if port is not None:
        return limits.definition({"type": "tcp", "port": port}, served_by={"job": job_id})
    if url is not None:
        return limits.definition({"type": "http", "url": url}, states=_ANSWERS, served_by={"job": job_id})
    return limits.definition({"type": "job", "job": job_id}, states=None if pattern is None else {"pattern": pattern})


def _run(launch: "jobs.Launch", holder: Sandbox | None, as_json: bool) -> int:
    launch.run()
    if as_json:
        print_json({**jobs.summary(launch), "already_running": launch.is_repeat})
    else:
        print(launch.job.id, flush=True)
    _announce(launch, holder, text.how_to_wait(launch.job.id))
    return 0


def _run_and_wait(launch: "jobs.Launch", definition: dict[str, Any], holder: Sandbox | None, as_json: bool) -> int:
    from fable_loop.core.definition import LONGEST_IN_CHAT

    async def define(service: "Service") -> str:
        loop_id = await service.define(definition)
        try:
            if service.given(loop_id)["budget"]["timeout"] > LONGEST_IN_CHAT:
                longest = show_duration(LONGEST_IN_CHAT)
                raise Refusal(f"--timeout is at most {longest}. Start it without one, and give the job to a monitor.")
            launch.run()
        except Refusal:
            await service.cancel(loop_id)
            raise
        _announce(launch, holder, f"Started {launch.job.id}.")
        return loop_id

    try:
        code = wait_on(define, as_json)
    except KeyboardInterrupt:
        if not holder and launch.lock is None and not launch.folder.has_ending():
            print(f"The job runs on until it exits, or `fable-loop stop {launch.job.id}`.", file=sys.stderr)
        raise
    if code == 0 and launch.job.awaits_ready:
        jobs.mark_ready(launch)
    return code


def _announce(launch: "jobs.Launch", holder: Sandbox | None, otherwise: str) -> None:
    """On stderr, so that a script can take the id, or the result, from stdout."""
    if launch.is_repeat:
        otherwise = text.already_running(jobs.summary(launch))
    elif holder:
        otherwise = text.in_foreground(launch.job, holder.client)
    print(otherwise, file=sys.stderr, flush=True)


def _hold(launch: "jobs.Launch", as_json: bool) -> int:
    """Stay until it ends, and print its result."""
    sys.stdout.flush()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: launch.folder.ask_to_stop())
    while launch.folder.status()[0] == "running":
        time.sleep(0.05)
    print(seen_ending(launch.job.id), file=sys.stderr, flush=True)
    definition = Limits(timeout="1m").definition({"type": "job", "job": launch.job.id})
    return wait_on(lambda service: service.define(definition), as_json, is_read=False)
