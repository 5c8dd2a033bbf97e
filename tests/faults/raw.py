"""A loopback server that writes whatever bytes it is told to, HTTP or not."""

import asyncio
import gzip
import itertools
from contextlib import asynccontextmanager, suppress
from functools import cache

DONE = b'{"status": "done"}'
STATES = {"field": "status", "success": ["done"], "pending": ["running"], "failure": ["failed"]}


def head(*lines, status=200):
    return "\r\n".join([f"HTTP/1.1 {status} X", "Connection: close", *lines, "", ""]).encode("latin-1")


def whole(body, *lines, status=200):
    return [head(f"Content-Length: {len(body)}", *lines, status=status), body]


def endless(start, piece):
    return itertools.chain([start], itertools.repeat(piece))


@cache
def bomb():
    """A valid document of 64 MB, in 64 KB."""
    return gzip.compress(DONE + b" " * 2**26)


def definition(url, timeout=60, **states):
    return {
        "probe": {"type": "http", "url": url, "timeout": min(timeout, 20)},
        "states": states or STATES,
        "budget": {"timeout": timeout},
        "pacing": {"interval": 1},
    }


@asynccontextmanager
async def raw_server(script):
    """`script(request)` gives bytes to write and seconds to pause for. Yields the address and the requests."""
    requests, serving = [], set()

    async def serve(reader, writer):
        serving.add(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            requests.append((await reader.readuntil(b"\r\n\r\n")).decode("latin-1"))
            for step in script(requests[-1]):
                if isinstance(step, bytes):
                    writer.write(step)
                    await writer.drain()
                await asyncio.sleep(0 if isinstance(step, bytes) else step)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", requests
    finally:
        server.close()
        for task in serving:
            task.cancel()
        await asyncio.gather(*serving)
