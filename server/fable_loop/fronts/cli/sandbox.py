"""Commands in a client's sandbox: each works, or says what stands in its way."""

import sys
from typing import Any

from fable_loop.api import sandbox
from fable_loop.core.errors import FableLoopError, Refusal, StoreError

_NEED_THE_WORKER = ("monitor", "worker", "dashboard")
_CHANGE_SETTINGS = ("allow", "channel", "token", "install")
_FIND_A_LOOP = ("run", "poll", "record", "cancel", "log")


def refuse_if_confined(words: list[str]) -> None:
    if words and words[0] in _NEED_THE_WORKER and "--help" not in words and (note := sandbox.worker_note()):
        raise Refusal(note)


def explain_sandbox(words: list[str], error: FableLoopError | None) -> None:
    command = words[0] if words and sandbox.current_sandbox() else ""
    if error and command in _CHANGE_SETTINGS:
        _say(sandbox.settings_note())
    elif command in ("list", "doctor") or isinstance(error, StoreError) or (error and command in _FIND_A_LOOP):
        _say(sandbox.store_note())


def explain_network(record: dict[str, Any]) -> None:
    """When a wait that may have needed a connection, or another process, has no verdict."""
    kind = record["definition"]["probe"]["type"]
    if record["outcome"] in ("incomplete", "error") and kind not in ("job", "file"):
        _say(sandbox.process_note() if kind == "process" else sandbox.network_note())


def _say(note: str) -> None:
    if note:
        sys.stdout.flush()
        print(note, file=sys.stderr)
