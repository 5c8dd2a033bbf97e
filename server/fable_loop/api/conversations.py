"""Which conversation a hook, command or server belongs to. Light to import: a hook runs at every stop."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from fable_loop.config.paths import Paths
from fable_loop.store.conversations import KEY as KEY
from fable_loop.store.conversations import ClientProcess
from fable_loop.store.conversations import Conversation as Conversation

CLAUDE_SESSION, CLAUDE_PID, CLAUDE_ATTENDED = "CLAUDE_CODE_SESSION_ID", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ATTENDED"
# A process's start time is known only to about this.
_CLOCK_SLACK = 2.0


@dataclass(frozen=True)
class Caller:
    key: str
    # News will start a turn. Otherwise it is mentioned in the next result.
    is_woken: bool = False


def conversation(key: str) -> Conversation:
    return Conversation(Paths.of_user(), Path.cwd(), key)


def claude_process() -> ClientProcess | None:
    """That of the Claude Code that ran this hook or command, if a person is there."""
    pid = os.environ.get(CLAUDE_PID, "")
    return (
        ClientProcess(Paths.of_user(), int(pid)) if os.environ.get(CLAUDE_ATTENDED) == "1" and pid.isdecimal() else None
    )


def caller_of_command() -> Caller | None:
    """Where one agent has run the other, both are named, and the inner one is the one that runs headless."""
    thread, session = os.environ.get("CODEX_THREAD_ID", ""), os.environ.get(CLAUDE_SESSION, "")
    if KEY.fullmatch(thread) and os.environ.get(CLAUDE_ATTENDED) != "0":
        return Caller(thread, conversation(thread).has_watcher())
    if KEY.fullmatch(session):
        client = claude_process()
        return Caller(session, client is not None and client.showing()[0] == session)
    return None


def caller_of_claude_server(paths: Paths, environ: Mapping[str, str]) -> Caller | None:
    """A server keeps its first session's id through /clear, so what the hooks last said comes first."""
    import psutil

    with suppress(psutil.Error):
        # A server is not told its client's pid. One that it inherits is of a Claude Code further out.
        for parent in takewhile(lambda each: str(each.pid) != environ.get(CLAUDE_PID), psutil.Process().parents()):
            if key := ClientProcess(paths, parent.pid).showing(parent.create_time() - _CLOCK_SLACK)[0]:
                return Caller(key, is_woken=True)
    return Caller(key) if KEY.fullmatch(key := environ.get(CLAUDE_SESSION, "")) else None
