"""Serves the dashboard on loopback, behind a token."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from fable_loop.api.service import Service
from fable_loop.core.errors import Refusal, StoreError
from fable_loop.fronts.asgi import serving_app
from fable_loop.fronts.web.pages import ASSETS, Pages

_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    # The token is in the address.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serving(service: Service, port: int) -> AsyncIterator[str]:
    """Yields the address. The token is in its path: a cookie would also be sent to every other port."""
    token = secrets.token_urlsafe(24)
    pages = Pages(service, f"/{token}/")

    def answer(request: Request) -> tuple[int, str, str]:
        given, slash, name = request.scope["path"][1:].partition("/")
        if request.headers.get("host", "").partition(":")[0].lower() not in (_HOST, "localhost"):
            return 403, "text/plain", "The dashboard answers only at 127.0.0.1 and localhost."
        if not slash or not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            return 403, "text/plain", "Open the whole address that `fable-loop dashboard` printed."
        if request.method not in ("GET", "HEAD"):
            return 405, "text/plain", "The dashboard only reads."
        try:
            return 200, ASSETS.get(name, "text/html"), pages.named(name, request.query_params)
        except Refusal:
            return 404, "text/html", pages.not_found(name)
        except StoreError as error:
            return 500, "text/html", pages.problem(str(error))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        status, kind, text = answer(Request(scope))
        await Response(text.encode(errors="replace"), status, _HEADERS, kind)(scope, receive, send)

    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise Refusal(f"Port {port} cannot be used ({error}). Leave --port out for any free one.") from None
    async with serving_app(app, listener, lifespan="off"):
        yield f"http://{_HOST}:{listener.getsockname()[1]}/{token}/"
