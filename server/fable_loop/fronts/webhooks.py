"""`/hooks/NAME`. A signature stands in for the bearer token, and for a known Host, which a tunnel would change."""

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fable_loop.api.webhooks import EVENTS_A_SECOND, BadSignature, TooManyEvents, Webhooks
from fable_loop.core.errors import Refusal, StoreError

PATH = "/hooks/"
# The most that GitHub sends.
MAX_BODY = 25 * 2**20
# Nobody is known until a whole body has been read, so all that are being read share these.
_MOST_BYTES_AT_ONCE, _READ_SECONDS = 4 * MAX_BODY, 10
_SOON = {"Retry-After": "1"}


class WithWebhooks:
    def __init__(self, app: ASGIApp, webhooks: Webhooks) -> None:
        self._app, self._webhooks = app, webhooks
        self._bytes_held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope["type"] == "http" and scope["path"].startswith(PATH)
        app = await self._answer(Request(scope, receive)) if is_ours else self._app
        await app(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        name = request.scope["path"].removeprefix(PATH).rstrip("/")
        if name not in self._webhooks.hooks:
            return PlainTextResponse("No such webhook. config.toml is read for them when the server starts.", 404)
        if request.method != "POST":
            return PlainTextResponse("Send events with POST.", 405, {"Allow": "POST"})
        body = bytearray()
        try:
            with anyio.fail_after(_READ_SECONDS):
                async for piece in request.stream():
                    body += piece
                    self._bytes_held += len(piece)
                    if len(body) > MAX_BODY:
                        return PlainTextResponse(f"The body is over {MAX_BODY // 2**20} MB.", 413)
                    if self._bytes_held > _MOST_BYTES_AT_ONCE:
                        return PlainTextResponse("Too much is being sent at once.", 429, _SOON)
        except (TimeoutError, ClientDisconnect):
            return PlainTextResponse(f"The body did not arrive within {_READ_SECONDS}s.", 408)
        finally:
            self._bytes_held -= len(body)
        return self._receive(name, request, bytes(body))

    def _receive(self, name: str, request: Request, body: bytes) -> Response:
        try:
            self._webhooks.receive(name, request.headers, body)
        except BadSignature:
            return PlainTextResponse("The signature is missing, wrong or old. Check the hook's kind and secret.", 401)
        except TooManyEvents:
            return PlainTextResponse(f"A webhook takes {EVENTS_A_SECOND} events a second.", 429, _SOON)
        except StoreError:
            return PlainTextResponse("The event could not be stored. `fable-loop doctor` shows why.", 503)
        except Refusal as refusal:
            return PlainTextResponse(str(refusal), 400)
        return PlainTextResponse("Accepted.", 202)
