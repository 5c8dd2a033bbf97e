"""An HTTP job on a real loopback socket, answering from a script."""

import inspect
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.virtual import wall_time


@dataclass
class FakeJob:
    url: str = ""
    began: float = 0.0
    # (seconds since the fake started, the request)
    requests: list = field(default_factory=list)

    @property
    def age(self):
        return wall_time() - self.began

    @property
    def times(self):
        return [at for at, _ in self.requests]

    def definition(self, timeout="10m", **parts):
        states = {"field": "status", "success": ["done"], "pending": ["queued", "running"], "failure": ["failed"]}
        return {"probe": {"type": "http", "url": self.url}, "states": states, "budget": {"timeout": timeout}, **parts}


def _response(answer):
    if isinstance(answer, web.StreamResponse):
        return answer
    if isinstance(answer, str):
        return web.json_response({"status": answer})
    if isinstance(answer, int):
        return web.Response(status=answer)
    if isinstance(answer, tuple):
        return web.Response(status=answer[0], headers=answer[1], body=answer[2] if answer[2:] else None)
    return web.json_response(answer)


@asynccontextmanager
async def fake_job(*script, host="127.0.0.1", tls=None):
    """Gives the answers in turn and repeats the last.

    An answer is a status word, an HTTP status, a JSON document, (status, headers[, body]),
    or a function of (job, request) that returns one of these or a response.
    """
    job = FakeJob(began=wall_time())

    async def handle(request):
        answer = script[min(len(job.requests), len(script) - 1)]
        job.requests.append((job.age, request))
        if callable(answer):
            answer = answer(job, request)
        return _response(await answer if inspect.isawaitable(answer) else answer)

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, host, 0, ssl_context=tls).start()
    name = f"[{host}]" if ":" in host else host
    job.url = f"{'https' if tls else 'http'}://{name}:{runner.addresses[0][1]}/jobs/42"
    try:
        yield job
    finally:
        await runner.cleanup()
