"""The server's part in telling a conversation its news: Codex's queue, or a line in the next result."""

import uuid
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from fable_loop.api.conversations import KEY, Caller, caller_of_claude_server
from fable_loop.api.news import GLANCE, Item, News, in_brief
from fable_loop.api.service import Service
from fable_loop.core.errors import FableLoopError
from fable_loop.core.types import Json
from fable_loop.install.clients import Client
from fable_loop.render import news as words

if TYPE_CHECKING:
    from fable_loop.install.codex_thread import CodexThread

_RETRY = 10.0


class Listener:
    """The conversation that makes one call. Over HTTP there is none, and this does nothing."""

    def __init__(self, news: News | None = None, *, is_woken: bool = False, is_first: bool = False) -> None:
        self._news, self._is_woken, self._is_first = news, is_woken, is_first
        self._before = self._unread()

    def waiting_on(self, loop_id: str) -> AbstractContextManager[None]:
        return self._news.waiting_on(loop_id) if self._news else nullcontext()

    def expect(self, record: Json) -> Json:
        """The record of a loop that a call leaves running, with the promise of a wake-up if one will come."""
        noted = self._news and not record["stop_reason"] and self._news.expect_loop(record["loop_id"])
        return words.promised(record) if noted and self._is_woken else record

    def expect_monitor(self, created: Json) -> Json:
        return {**created, "wakes": bool(self._news and self._news.expect_monitor(created) and self._is_woken)}

    def forget(self, some_id: str) -> None:
        if self._news:
            self._news.conversation.forget(some_id)

    def with_news(self, tool: str, text: str) -> str:
        """News from before the call that its result names has now been read. Other news is added, if no wake will."""
        if not self._news:
            return text
        self._news.take(item for item in self._before if item.id in text and tool != "read_log")
        if text.startswith("{"):
            # JSON must stay JSON.
            return text
        lines = [text, "" if self._is_woken else in_brief(self._news.take(self._unread()))]
        if self._is_first and tool not in ("list_loops", "create_monitor", "get_record"):
            with suppress(FableLoopError):
                lines.append(words.in_inbox(self._news.others_in_inbox()))
        return "\n".join(filter(None, lines))

    def _unread(self) -> list[Item]:
        with suppress(FableLoopError):
            return self._news.unread() if self._news else []
        return []


class Waking:
    def __init__(self, service: Service, tasks: TaskGroup) -> None:
        self._service, self._tasks = service, tasks
        # Most clients name no conversation, and run a server for each.
        self._unnamed = Caller(uuid.uuid4().hex)
        self._threads: dict[str, CodexThread] = {}
        self._called: set[str] = set()
        self._attending: set[str] = set()

    def listener(self, client: Client, meta: Json) -> Listener:
        if self._service.remote:
            return Listener()
        caller = self._caller(client, meta) or self._unnamed
        is_first = caller.key not in self._called
        self._called.add(caller.key)
        return Listener(self._service.news(caller.key), is_woken=caller.is_woken, is_first=is_first)

    def follow_own_thread(self) -> None:
        """For a job that Codex starts from its shell before it has called any tool."""
        from fable_loop.install.codex_thread import opened_with_this_server

        if not self._service.remote and (thread_id := opened_with_this_server(self._service.environ)):
            self._thread(thread_id)

    def _caller(self, client: Client, meta: Json) -> Caller | None:
        if client.key == "codex" and KEY.fullmatch(thread_id := str(meta.get("threadId", ""))):
            return Caller(thread_id, self._thread(thread_id).is_attended())
        caller = self._claude() if client.key == "claude-code" else None
        if caller and caller.is_woken and caller.key not in self._attending:
            self._attending.add(caller.key)
            self._tasks.start_soon(self._attend_for_hook, caller)
        return caller

    def _claude(self) -> Caller | None:
        return caller_of_claude_server(self._service.paths, self._service.environ)

    async def _attend_for_hook(self, caller: Caller) -> None:
        """The agent may work on for long before it stops, and only then does the hook start."""
        news = self._service.news(caller.key)
        while self._claude() == caller:
            await news.attend()
            await anyio.sleep(_RETRY)
        self._attending.remove(caller.key)

    def _thread(self, thread_id: str) -> "CodexThread":
        from fable_loop.install.codex_thread import CodexThread

        if thread_id not in self._threads:
            news = self._service.news(thread_id)
            self._threads[thread_id] = CodexThread(thread_id, self._service.environ, news.conversation.project)
            self._tasks.start_soon(_keep_waking, self._threads[thread_id], news)
        return self._threads[thread_id]


async def _keep_waking(thread: "CodexThread", news: News) -> None:
    while True:
        with suppress(FableLoopError, OSError):
            if thread.is_attended():
                with news.conversation.watching():
                    await _wake_while_attended(thread, news)
        await anyio.sleep(GLANCE)


async def _wake_while_attended(thread: "CodexThread", news: News) -> None:
    """Nothing is queued during a turn: the agent may yet read the news, and a queued message cannot be recalled."""
    while thread.is_attended():
        items = news.take(news.unread()) if thread.is_idle else []
        items = [item for item in items if item.id not in thread.seen_endings]
        if items and not await thread.queue(in_brief(items)):
            news.put_back(items)
            await anyio.sleep(_RETRY)
        await news.attend()
        await anyio.sleep(GLANCE)
