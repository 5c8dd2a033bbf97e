"""Naming the process that keeps the store locked, which SQLite does not tell."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from fable_loop.core.text import quote

_MOST_NAMED = 5


def who_holds(store: Path) -> str:
    """The end of a sentence that begins "The store is locked by"."""
    stopped, running = list[str](), list[str]()
    real = os.path.realpath(store)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and any(file.path == real for file in process.open_files()):
                is_stopped = process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
                (stopped if is_stopped else running).append(f"process {process.pid} ({quote(process.name(), 40)})")
    if stopped:
        names = " or ".join(stopped[:_MOST_NAMED])
        return f"{names}, which is stopped, as by Ctrl-Z. Resume it (`fg`, or `kill -CONT`) or end it, and try again"
    names = " or ".join(running[:_MOST_NAMED]) or "another process"
    return f"{names}, which is not letting go. Stop that process and try again"
