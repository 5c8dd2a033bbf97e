"""A command's part in waking the agent whose shell ran it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fable_loop.api.conversations import caller_of_command, conversation
from fable_loop.core.ids import plain_id
from fable_loop.core.types import Json
from fable_loop.fronts.cli.common import with_service
from fable_loop.render import news as words

if TYPE_CHECKING:
    from fable_loop.api.service import Service


def expect(some_id: str) -> bool:
    """Whether its ending will wake the agent."""
    caller = caller_of_command()
    return caller is not None and conversation(caller.key).add(some_id) and caller.is_woken


def expect_job(job_id: str, *, quietly: bool) -> None:
    if expect(job_id) and not quietly:
        print(f"{job_id}: {words.PROMISE}", file=sys.stderr, flush=True)


def expect_loop(record: Json) -> Json:
    return words.promised(record) if not record["stop_reason"] and expect(record["loop_id"]) else record


def expect_monitor(service: "Service", created: Json) -> Json:
    caller = caller_of_command()
    return {**created, "wakes": bool(caller and service.news(caller.key).expect_monitor(created) and caller.is_woken)}


def forget(some_id: str) -> None:
    if caller := caller_of_command():
        conversation(caller.key).forget(some_id)


def read(service: "Service", some_id: str) -> None:
    """Call it before the record is shown, so that nothing that happens meanwhile is lost."""
    if caller := caller_of_command():
        news = service.news(caller.key)
        news.take(item for item in news.unread() if item.id == plain_id(some_id))


def reading(make_text: Callable[[], str]) -> str:
    """News from before a listing was made, which it names, has now been read."""
    caller = caller_of_command()
    if not caller or not conversation(caller.key).awaited():
        return make_text()

    async def work(service: "Service") -> str:
        news = service.news(caller.key)
        before, text = news.unread(), make_text()
        news.take(item for item in before if item.id in text)
        return text

    return with_service(work)


@contextmanager
def waiting_on(service: "Service", loop_id: str) -> Iterator[None]:
    if caller := caller_of_command():
        with service.news(caller.key).waiting_on(loop_id):
            yield
    else:
        yield
