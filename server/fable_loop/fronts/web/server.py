"""Serves the dashboard on loopback, behind a token."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from fable_loop.errors import Refusal, StoreError
from fable_loop.fronts.web.pages import Pages
from fable_loop.service import Service

_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    # The token is in the address.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serving(service: Service, port: int) -> AsyncIterator[str]:
    """Yields the address. The token is in its path: a cookie would also be sent to every other port."""
    token, pages = secrets.token_urlsafe(24), Pages(service)

    def answer(request: web.BaseRequest) -> tuple[int, str, str]:
        given, slash, name = request.path[1:].partition("/")
        if request.host.partition(":")[0].lower() not in (_HOST, "localhost"):
            return 403, "text/plain", "The dashboard answers only at 127.0.0.1 and localhost."
        if not slash or not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            return 403, "text/plain", "Open the whole address that `fable-loop dashboard` printed."
        if request.method not in ("GET", "HEAD"):
            return 405, "text/plain", "The dashboard only reads."
        try:
            return 200, "text/css" if name == "style.css" else "text/html", pages.named(name)
        except (Refusal, StoreError) as error:
            return 404 if isinstance(error, Refusal) else 500, "text/html", pages.problem(str(error))

    async def handle(request: web.BaseRequest) -> web.Response:
        status, kind, text = answer(request)
        return web.Response(
            status=status, content_type=kind, charset="utf-8", body=text.encode(errors="replace"), headers=_HEADERS
        )

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except (OSError, OverflowError) as error:
            raise Refusal(f"Port {port} cannot be used ({error}). Leave --port out for any free one.") from None
        yield f"http://{_HOST}:{runner.addresses[0][1]}/{token}/"
    finally:
        await runner.cleanup()
