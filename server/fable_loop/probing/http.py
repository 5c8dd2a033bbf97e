"""One HTTP request, judged by the definition's states."""

import re
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote as percent_encode
from urllib.parse import urlsplit

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.core.addresses import is_loopback
from fable_loop.core.classify import MAX_BODY, NO_STATES, Content, classify
from fable_loop.core.http_rules import NOT_FOUND, Reply, is_rate_limited, judge_error, requested_wait
from fable_loop.core.model import Memory
from fable_loop.core.observation import LookFailed, Observation, probe_error, retryable, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.states import ANY_OTHER, States
from fable_loop.core.targets.plain import HttpTarget
from fable_loop.core.text import digest, quote
from fable_loop.probing.base import Probe
from fable_loop.probing.connecting import REFUSED
from fable_loop.probing.context import Request
from fable_loop.probing.look import Look, origin, read_content

_LOGIN_PAGE = re.compile(r"(?:^|[/._])(?:log[-_]?in|sign[-_]?in|sso|saml2?|oauth2?|authorize)\b|commenceLogin", re.I)
_CHARSET = re.compile(r"charset=\"?([\w-]+)", re.IGNORECASE)
_VERSION_HEADERS = ("etag", "last-modified", "content-length")
_DENIED = (401, 403, 407, 511)
_KEPT_BODY = 64 * 1024


class HttpProbe(Probe[HttpTarget, Memory]):
    target_model = HttpTarget

    def admit(self, admission: Admission) -> tuple[HttpTarget, Permit]:
        return self.target, admission.request(self.target)

    @cached_property
    def _states(self) -> States:
        return self.definition.states or NO_STATES

    @cached_property
    def _verdict_redirects(self) -> list[int]:
        """Redirects that the states give a meaning, and so are not followed."""
        states = self._states
        listed = [] if states.reads_content else [code for code in range(301, 309) if states.listed_as(code)]
        return [*listed, *states.pending_codes]

    async def look(self, look: Look[Memory]) -> Observation:
        request, quota = await self._request(look)
        if paused := look.context.shared.paused_for(quota):
            if not self.definition.sample:
                return retryable("It rate-limited another loop, and asked for a pause.", "not sent", paused)
            await anyio.sleep(paused)
        try:
            reply = await look.fetch(request, self._verdict_redirects)
        except LookFailed as failed:
            if failed.observation.transport != REFUSED or not is_loopback(self.target.host):
                raise
            return Observation("pending", "not listening", REFUSED, reached=False, absent=True)
        seen = await self._judge(reply, request, look)
        wait = max(seen.wait_at_least, requested_wait(reply, look.now()))
        if wait and is_rate_limited(reply):
            look.context.shared.pause(quota, wait)
        output = "" if seen.classification == "success" else reply.body[:_KEPT_BODY].decode(errors="replace")
        return seen.changed(transport=reply.transport, wait_at_least=wait, output=output)

    async def _request(self, look: Look[Memory]) -> tuple[Request, str]:
        """The request with its secrets filled in, and the name of the quota that it draws on."""
        target, fill = self.target, look.context.fill_secrets
        request = self._plain_request
        if not self._has_secrets:
            return request, self._plain_quota
        request = replace(
            request,
            url=await fill(target.url, lambda secret: percent_encode(secret, safe="")),
            headers={name: await fill(value) for name, value in request.headers.items()},
            body=(await fill(target.body)).encode() if target.body else None,
        )
        # A quota belongs to a credential, so loops that send the same one share their pauses.
        sent = [request.headers[name] for name, value in target.headers.items() if "${" in value]
        return request, digest(repr((origin(request.url), sent or request.url)))

    @cached_property
    def _plain_request(self) -> Request:
        target = self.target
        named = {name.lower() for name in target.headers}
        defaults = {"Content-Type": "application/json"} if target.body and "content-type" not in named else {}
        body = target.body.encode() if target.body else None
        return Request(target.url, target.method, {**defaults, **target.headers}, body)

    @cached_property
    def _plain_quota(self) -> str:
        return digest(self.target.url)

    @cached_property
    def _has_secrets(self) -> bool:
        return "${" in " ".join((self.target.url, self.target.body or "", *self.target.headers.values()))

    async def _judge(self, reply: Reply, request: Request, look: Look[Memory]) -> Observation:
        states, status = self._states, reply.status
        if reply.url != request.url and _is_login(reply.url) and not _is_login(request.url):
            return probe_error(f"Authentication is needed: it redirects to {quote(reply.url.partition('?')[0], 120)}.")
        if self.definition.until == "gone" and status in NOT_FOUND:
            return Observation("success", "gone", absent=True)
        if status in states.pending_codes:
            return Observation("pending", str(status), absent=True)
        if status == 304 and not self._states_cover(reply):
            return Observation("pending", "not modified")
        if not 200 <= status < 300 and not self._states_cover(reply):
            return judge_error(reply, look.now())
        if reply.truncated:
            return unknown(f"The body is over {MAX_BODY // 2**20} MB. If only the status matters, use HEAD.")
        if status == 206 and (states.reads_content or self.definition.until):
            return unknown("The reply is only part of the body.")
        content = Content(reply.body, _encoding(reply))
        if request.method == "HEAD" and self.definition.until == "changed":
            content = Content(" ".join(reply.headers.get(name, "") for name in _VERSION_HEADERS).strip().encode())
            if not content.data:
                return unknown("It sends no ETag, Last-Modified or Content-Length, so HEAD shows no change. Use GET.")
        seen = await read_content(content, lambda content: classify(self.definition, content, status))
        said_so = not states.reads_content and states.listed_as(status)
        if status == 202 and not said_so and seen.classification in ("success", "unknown", "pending"):
            detail = "HTTP 202 says that it is not finished."
            return seen.changed(classification="pending", state=seen.state or "202", detail=detail, fingerprint="")
        return seen

    def _states_cover(self, reply: Reply) -> bool:
        """Whether the lists give this error status a meaning. "*" never covers a failure to look."""
        states = self._states
        if states.reads_content:
            return False
        if states.listed_as(reply.status):
            return True
        is_answer = reply.status not in _DENIED and judge_error(reply, 0).classification != "retryable_error"
        return ANY_OTHER in states.meanings and is_answer


def _is_login(url: str) -> bool:
    parts = urlsplit(url)
    return bool(_LOGIN_PAGE.search(f"{parts.hostname}{parts.path}"))


def _encoding(reply: Reply) -> str:
    charset = _CHARSET.search(reply.headers.get("content-type", ""))
    return charset[1] if charset and charset[1].lower() not in ("utf-8", "utf8") else "utf-8-sig"
