"""A Codex thread, as its MCP server can see it: whether a person is there, whether it is idle, and its queue.

Codex tells a server none of this, and its daemon runs a queued turn even after the person has quit. So it is read
from Codex's processes and its transcript, and whatever cannot be seen counts as nobody being there.

The daemon does not say which terminal shows a thread, so the last one opened in that folder is taken for it, even just
after /new. With --no-daemon, Codex takes up to 10 s to read its queue.
"""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import anyio
import psutil

from fable_loop.core.durations import DAY
from fable_loop.probing.process_tree import is_running
from fable_loop.render.news import SEEN_ENDING

_HEADLESS = {"exec", "e", "review", "app-server", "mcp-server", "queue", "sandbox"}
# A thread starts its servers within this long of being opened.
_STARTS_WITHIN = 5.0
_PATIENCE = 20.0
_OF_NOTE = (b"session_meta", b"task_started", b"task_complete", b"turn_aborted", b"job_")


def codex_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CODEX_HOME") or Path(environ.get("HOME") or Path.home()) / ".codex")


def opened_with_this_server(environ: Mapping[str, str]) -> str | None:
    """The thread, before any call has named it: the one opened just then, or after a restart the only one."""
    with suppress(OSError, psutil.Error, ValueError):
        born = psutil.Process().create_time()
        locks = list((codex_home(environ) / "thread-writer-locks").glob("[!.]*.lock"))
        (lock,) = [lock for lock in locks if abs(born - lock.stat().st_mtime) < _STARTS_WITHIN] or locks
        return lock.stem
    return None


def has_queue(program: str) -> bool:
    with suppress(OSError, subprocess.SubprocessError):
        asked = [program, "queue", "--help"]
        return b"--thread" in subprocess.run(asked, input=b"", capture_output=True, timeout=_PATIENCE).stdout
    return False


class CodexThread:
    def __init__(self, thread_id: str, environ: Mapping[str, str], project: Path) -> None:
        self.id, self._environ, self._project = thread_id, environ, project
        self.is_idle = False
        # Jobs whose result a command has shown in it.
        self.seen_endings: set[str] = set()
        self._transcript: Path | None = None
        self._read = self._turns = 0
        self._is_main = self._is_headless = False
        self._terminal: psutil.Process | None = None

    def is_attended(self) -> bool:
        turns = self._turns
        self._read_on()
        if self._turns > turns and not _is_alive(self._terminal):
            # A later turn may come from a new terminal, after `codex resume`.
            with suppress(psutil.Error):
                self._terminal = self._find_terminal(is_first=self._terminal is None)
        return self._is_main and not self._is_headless and _is_alive(self._terminal) and bool(self._program)

    async def queue(self, message: str) -> bool:
        command = [self._program, "queue", "--thread", self.id, "--message", message]
        with anyio.move_on_after(_PATIENCE), suppress(OSError):
            ran = await anyio.run_process(command, stdin=subprocess.DEVNULL, env=self._environ, check=False)
            return ran.returncode == 0
        return False

    @cached_property
    def _program(self) -> str:
        with suppress(psutil.Error):
            if self._terminal and has_queue(program := self._terminal.exe()):
                return program
        return ""

    def _read_on(self) -> None:
        self._transcript = self._transcript or self._find_transcript()
        if not self._transcript:
            return
        with suppress(OSError), self._transcript.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._read += len(line)
                if any(word in line for word in _OF_NOTE):
                    with suppress(ValueError, LookupError, AttributeError, TypeError):
                        self._note(line)

    def _find_transcript(self) -> Path | None:
        """It is filed under the day, in some time zone, with which the thread's id begins."""
        with suppress(ValueError, OverflowError, OSError):
            opened = int(self.id.replace("-", "")[:12], 16) / 1000
            for day in (time.strftime("%Y/%m/%d", time.gmtime(opened + shift)) for shift in (0, -DAY, DAY)):
                for found in (codex_home(self._environ) / "sessions" / day).glob(f"rollout-*-{self.id}.jsonl"):
                    return found
        return None

    def _note(self, line: bytes) -> None:
        entry = json.loads(line)
        payload = entry["payload"]
        kind = payload.get("type", entry["type"])
        if kind == "session_meta" and payload["id"] == self.id:
            self._is_main = payload.get("thread_source", "user") == "user"
        elif kind == "task_started":
            self.is_idle, self._turns = False, self._turns + 1
            self._is_headless = payload.get("turn_attribution", {}).get("turn_trigger") == "exec"
        elif kind in ("task_complete", "turn_aborted"):
            self.is_idle = True
        elif kind.endswith("_call_output"):
            self.seen_endings.update(SEEN_ENDING.findall(line.decode()))

    def _find_terminal(self, *, is_first: bool) -> psutil.Process | None:
        """The Codex that runs this server. Under the daemon, the last one to have been opened in this folder."""
        me = psutil.Process()
        host = next((parent for parent in me.parents() if _words(parent) is not None), None)
        if not host or _is_terminal(host):
            return host
        if "--managed-daemon" not in (_words(host) or ()):
            return None
        here = [each for each in psutil.process_iter() if _is_terminal(each) and self._works_here(each)]
        earlier = [each for each in here if not is_first or each.create_time() <= me.create_time()]
        return max(earlier, key=psutil.Process.create_time, default=None)

    def _works_here(self, terminal: psutil.Process) -> bool:
        words = [part for word in _words(terminal) or () for part in word.split("=", 1)]
        chosen = next((words[at + 1] for at, word in enumerate(words[:-1]) if word in ("-C", "--cd")), ".")
        with suppress(psutil.Error, OSError):
            return Path(terminal.cwd(), chosen).samefile(self._project)
        return False


def _words(process: psutil.Process) -> list[str] | None:
    """None unless it is Codex."""
    with suppress(psutil.Error):
        return process.cmdline()[1:] if process.name() == "codex" else None
    return None


def _is_terminal(process: psutil.Process) -> bool:
    if sys.platform != "win32" and (words := _words(process)) is not None:
        with suppress(psutil.Error):
            return not _HEADLESS & set(words) and bool(process.terminal())
    return False


def _is_alive(process: psutil.Process | None) -> bool:
    return process is not None and is_running(process)
