"""What a client's hooks run: `python -m fable_loop.fronts.hook start|stop|shell [STATE_FOLDER]`.

They run at every stop or shell command, so they import little, and say nothing unless there is something to say.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress

# The exit code with which Claude Code starts a turn, and shows the agent our standard error.
_WAKE = 2


def main(event: str, home: str = "") -> int:
    if home:
        os.environ["FABLE_LOOP_HOME"] = home
    try:
        given = json.loads(sys.stdin.buffer.read())
        return _shell(given["tool_input"]["command"]) if event == "shell" else _session(event, given["session_id"])
    except (ValueError, LookupError, TypeError, OSError):
        # What we cannot read or note must not get in the agent's way. No reply then promises a wake-up.
        return 0


def _shell(command: str) -> int:
    from fable_loop.core.shell_polling import better_way

    if reason := better_way(command):
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": decision}))
    return 0


def _session(event: str, key: str) -> int:
    from fable_loop.api.conversations import KEY, claude_process, conversation

    if not (client := claude_process()) or not KEY.fullmatch(key):
        return 0
    if event == "start":
        # Compaction starts the same session again, and its hook must wait on.
        shown, waiting = client.showing()
        client.show(key, waiting if shown == key else "")
        return 0
    # Every stop starts a hook. The one before sees this, and leaves.
    client.show(key, me := str(os.getpid()))
    if not conversation(key).awaited():
        return 0
    import anyio
    import psutil

    text = anyio.run(_next_news, key, lambda: client.showing() == (key, me) and psutil.pid_exists(client.pid))
    sys.stderr.buffer.write(text.encode(errors="replace"))
    return _WAKE if text else 0


async def _next_news(key: str, is_wanted: Callable[[], bool]) -> str:
    import anyio

    from fable_loop.api.news import GLANCE
    from fable_loop.api.wiring import open_service
    from fable_loop.core.errors import StoreError
    from fable_loop.fronts.signals import Interrupted, until_signal

    async def wait() -> str:
        async with open_service() as service:
            news = service.news(key)
            while is_wanted() and news.conversation.awaited():
                with suppress(StoreError):
                    if items := news.take(news.unread()):
                        return news.in_full(items)
                await news.attend()
                await anyio.sleep(GLANCE)
        return ""

    with suppress(Interrupted):
        return await until_signal(wait())
    return ""


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
