"""The short forms for a port, a file and a process."""

from fable_loop.fronts.cli.common import AsJson, Idempotent
from fable_loop.fronts.cli.flags import NO_LIMITS, NO_STATES, Limits, StateFlags
from fable_loop.fronts.cli.waiting import define_and_wait


def port(address: str, /, *, until: str | None = None, limits: Limits = NO_LIMITS, as_json: AsJson = False) -> int:
    """Wait for a port to accept connections.

    Parameters
    ----------
    address
        PORT, or HOST:PORT.
    until
        gone: wait for it to close.
    """
    host, _, number = address.strip().removeprefix("tcp://").rpartition(":")
    return define_and_wait(
        limits.definition({"type": "tcp", "host": host or None, "port": number}, until=until), as_json
    )


def file(
    path: str,
    /,
    *,
    since: str | None = None,
    states: StateFlags = NO_STATES,
    limits: Limits = NO_LIMITS,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Wait for a file to be there and finished, or for a line or a field in it.

    A file or folder is finished when it is unchanged for 1 s. On Linux that is 10 s while it is open for writing, and
    at once if it is closed and was renamed into place, or is an empty marker such as build.done. A socket must accept a
    connection. With --since now, the file must be written again: touching or trimming it renews nothing.

    A log is UTF-8, or UTF-16 with a byte-order mark. The latest match counts, but nothing undoes a failure written
    during the wait. Each redrawing of a line is a line, and one with no newline counts after a second. Rotation is
    followed within the folder and a subfolder such as old/, also into gzip copies of up to 8 MB. A log that is
    rewritten whole counts as new, unless it begins with just the old one's last lines.

    In a glob, `*` and `?` match names and `**` crosses folders. Matches that would need a grant are left out. The worst
    verdict among the matches counts, and a log with no matching line gives none.

    Parameters
    ----------
    path
        A path, or a glob in quotes.
    since
        now: only what is written from now on counts. start: so does what is there.
    """
    probe = {"type": "file", "path": path, "since": since}
    return define_and_wait(limits.definition(probe, **states.optional_parts()), as_json, idempotent)


def process(
    pid: int,
    /,
    *,
    log: str | None = None,
    since: str | None = None,
    states: StateFlags = NO_STATES,
    limits: Limits = NO_LIMITS,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Wait for a process's log to show how it went, or with --until gone, for it to end.

    Only its parent can know its exit status. So with no verdict from the log, the wait stops as `ended`, and names any
    child that works on. The process is pinned by its start time, since ids are reused.

    Parameters
    ----------
    log
        The file that it writes to.
    since
        now: only what is written from now on counts. start: so does what is there.
    """
    probe = {"type": "process", "pid": pid, "log": log, "since": since}
    return define_and_wait(limits.definition(probe, **states.optional_parts()), as_json, idempotent)
