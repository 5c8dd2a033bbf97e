"""Jobs that never end, in a process of their own, so that serving them is on no waiter's account.

The target also keeps the time: it notes the gap between two requests for the same job.
"""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager, suppress

_BODY = b'{"status":"running","percent":40}'
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(_BODY), _BODY)


@asynccontextmanager
async def child(*argv, **options):
    """A process that is spoken to in lines, and ends with the block."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, limit=2**26, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


class Target:
    def __init__(self, process, port):
        self._process, self.url = process, f"http://127.0.0.1:{port}/jobs/"

    async def take(self):
        """The gaps that closed since the last call, and how long each job has now gone without a request."""
        self._process.stdin.write(b"\n")
        return json.loads(await self._process.stdout.readline())


@asynccontextmanager
async def endless_jobs():
    async with child(sys.executable, __file__) as process:
        yield Target(process, int(await process.stdout.readline()))


async def _serve():
    latest, gaps = {}, []

    class Connection(asyncio.Protocol):
        unread = b""

        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
            for request in requests:
                path, now = request.split(b" ", 2)[1], time.monotonic()
                if path in latest:
                    gaps.append(round(now - latest[path], 4))
                latest[path] = now
                self.transport.write(_REPLY)

    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        now = time.monotonic()
        print(json.dumps([gaps, [round(now - at, 4) for at in latest.values()]]), flush=True)
        gaps.clear()


if __name__ == "__main__":
    asyncio.run(_serve())
