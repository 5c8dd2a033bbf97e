"""One HTTP request, with its redirects and pages, judged by the definition's states."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple
from urllib.parse import quote as percent_encode

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.core import pagination, web_pages
from fable_loop.core.addresses import is_loopback
from fable_loop.core.classify import NO_STATES, classify, is_good_code
from fable_loop.core.content import MAX_BODY, Content
from fable_loop.core.http_rules import NOT_FOUND, Reply, is_rate_limited, judge_error, requested_wait
from fable_loop.core.model import Memory
from fable_loop.core.observation import LookFailed, Observation, retryable, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.results import view
from fable_loop.core.states import ANY_OTHER, States
from fable_loop.core.targets.plain import HttpTarget
from fable_loop.core.text import digest
from fable_loop.core.topics import Topics, topics_of_url
from fable_loop.core.transports import NOT_SENT, REFUSED
from fable_loop.probing.context import Request
from fable_loop.probing.look import Look, origin
from fable_loop.probing.slow_lane import read_content
from fable_loop.probing.subscriber import Subscriber, answers_events

_CHARSET = re.compile(r"charset=\"?([\w-]+)", re.IGNORECASE)
_VERSION_HEADERS = ("etag", "last-modified", "content-length")
_DENIED = (401, 403, 407, 511)
_KEPT_BODY = 64 * 1024
_MOST_PAGES, _MISSES_EXCUSED = 100, 2
_GLANCE_SECONDS = 5
# Development servers answer 404 to a client that does not ask for HTML.
_ANY_PAGE = "text/html;q=0.9, */*"


class HttpMemory(Memory):
    has_answered: bool = False
    # How many times in a row it has not been found since.
    misses: int = 0


class _Unfinished(NamedTuple):
    next_page: str
    so_far: Any


class HttpProbe(Subscriber[HttpTarget, HttpMemory]):
    target_model = HttpTarget
    memory_model = HttpMemory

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

    @cached_property
    def _needs_body(self) -> bool:
        return bool(self._states.reads_content or self._states.require or self.definition.until == "changed")

    @cached_property
    def _is_paged(self) -> bool:
        return pagination.reads_whole_list(self._states)

    def topics(self, memory: HttpMemory) -> Topics:
        return topics_of_url(self.target.url)

    @answers_events
    async def look(self, look: Look[HttpMemory]) -> Observation:
        request, quota = await self._request(look)
        if paused := look.context.shared.paused_for(quota):
            if not self.definition.sample:
                return retryable("It rate-limited another loop, and asked for a pause.", NOT_SENT, paused)
            await anyio.sleep(paused)
        try:
            reply = await look.fetch(request, self._verdict_redirects)
        except LookFailed as failed:
            if failed.observation.transport != REFUSED or not is_loopback(self.target.host):
                raise
            return Observation("pending", "not listening", REFUSED, reached=False, absent=True)
        asked = requested_wait(reply, look.now())
        seen = web_pages.in_its_place(self._states, request.url, reply)
        seen = seen or self._by_status(reply, look) or self._if_partial(reply)
        if not seen:
            seen, reply = await self._by_content(reply, request, look)
        if reply.status == 303 and reply.location and seen.classification == "success" and self._states.is_job_status:
            seen = await self._against_result(reply, request, look) or seen
        _note_presence(look.memory, reply)
        wait = max(seen.wait_at_least, asked, requested_wait(reply, look.now()) if self._is_paged else 0)
        if wait and is_rate_limited(reply):
            look.context.shared.pause(quota, wait)
        output = "" if seen.classification == "success" else reply.body[:_KEPT_BODY].decode(errors="replace")
        return seen.changed(transport=reply.transport, wait_at_least=wait, output=output)

    async def _against_result(self, reply: Reply, request: Request, look: Look[HttpMemory]) -> Observation | None:
        """A job's 303 points at its result, but a gateway's at a sign-in. The result need not be ours to read."""
        there = None
        with anyio.move_on_after(_GLANCE_SECONDS), suppress(LookFailed):
            onward = look.onward(request, reply, reply.location)
            there = await look.fetch(replace(onward, max_bytes=web_pages.START, start_only=True))
        if not there:
            return None
        if stand_in := web_pages.in_its_place(self._states, request.url, replace(there, redirect=reply.status)):
            return stand_in
        if there.status != 200:
            return None
        seen = await read_content(self._content(there), partial(classify, self.definition, code=there.status))
        return seen if seen.classification == "terminal_failure" else None

    async def _request(self, look: Look[HttpMemory]) -> tuple[Request, str]:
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
        target, states = self.target, self._states
        is_status_check = not (self._needs_body or states.is_job_status or states.result)
        takes_html = (is_status_check or states.pattern) and not target.body
        defaults = {
            "Content-Type": "application/json" if target.body else "",
            "Accept": _ANY_PAGE if takes_html else "",
        }
        named = {name.lower() for name in target.headers}
        headers = {name: value for name, value in defaults.items() if value and name.lower() not in named}
        request = Request(target.url, target.method, headers | target.headers, (target.body or "").encode() or None)
        # A sample times the whole reply.
        if self.definition.sample or not is_status_check:
            return request
        return replace(request, max_bytes=web_pages.START, start_only=True)

    @cached_property
    def _plain_quota(self) -> str:
        return digest(self.target.url)

    @cached_property
    def _has_secrets(self) -> bool:
        return "${" in " ".join((self.target.url, self.target.body or "", *self.target.headers.values()))

    def _by_status(self, reply: Reply, look: Look[HttpMemory]) -> Observation | None:
        """None when the lists, and perhaps the body, are to decide."""
        states, status, memory = self._states, reply.status, look.memory
        if self.definition.until == "gone" and status in NOT_FOUND:
            return Observation("success", "gone", absent=True)
        if status in states.pending_codes:
            return Observation("pending", str(status), absent=status != 202, running=status == 202)
        if is_good_code(status) or (not states.reads_content and states.listed_as(status)):
            return None
        if status == 404 and memory.has_answered and memory.misses < _MISSES_EXCUSED:
            return retryable("It was there before, and is not found now.", reply.transport)
        seen = judge_error(reply, look.now())
        # "*" never covers a failure to look.
        is_answer = status not in _DENIED and seen.classification != "retryable_error"
        if is_answer and ANY_OTHER in states.meanings and not states.reads_content:
            return None
        if status == 404 and not memory.has_answered:
            return seen.noting("If it has yet to appear, add 404 to pending_codes.")
        return Observation("pending", "not modified") if status == 304 else seen

    def _if_partial(self, reply: Reply) -> Observation | None:
        if reply.truncated and self._needs_body:
            return unknown(f"The body is over {MAX_BODY // 2**20} MB. A status check, or HEAD, needs none of it.")
        if reply.status == 206 and (self._needs_body or self.definition.until):
            return unknown("The reply is only part of the body.")
        return None

    async def _by_content(self, reply: Reply, request: Request, look: Look[HttpMemory]) -> tuple[Observation, Reply]:
        """The observation, and the last page that was asked for."""
        content = self._content(reply)
        if request.method == "HEAD" and self.definition.until == "changed" and not content.data:
            detail = "It sends no ETag, Last-Modified or Content-Length, so HEAD shows no change. Use GET."
            return unknown(detail), reply
        for _ in range(_MOST_PAGES):
            read = await read_content(content, partial(self._read_page, reply))
            if isinstance(read, Observation):
                return read, reply
            request = look.onward(request, reply, read.next_page)
            reply = await look.fetch(request)
            if reply.status in NOT_FOUND:
                return retryable("A later page of the list is gone.", reply.transport), reply
            if reply.status != 200:
                return judge_error(reply, look.now()), reply
            size = content.earlier_bytes + len(content.data)
            if reply.truncated or size + len(reply.body) > MAX_BODY:
                break
            content = replace(self._content(reply), earlier=read.so_far, earlier_bytes=size)
        return unknown(f"The list has over {_MOST_PAGES} pages or {MAX_BODY // 2**20} MB: ask for less."), reply

    def _content(self, reply: Reply) -> Content:
        if self.target.method == "HEAD" and self.definition.until == "changed":
            version = " ".join(reply.headers.get(name, "") for name in _VERSION_HEADERS)
            return Content(version.strip().encode(errors="replace"))
        # Of a page, `web_pages` has read all that bears on a status, and of a job's page the headline is its state.
        body = reply.body
        if not self._needs_body and web_pages.is_html(reply):
            body = web_pages.headline(reply).encode() if self._states.is_job_status else b""
        return Content(body, _encoding(reply), is_cut=reply.truncated)

    def _read_page(self, reply: Reply, content: Content) -> Observation | _Unfinished:
        states = self._states
        further: str | bool = False
        if self._is_paged and content.document_if_any is not None and not self._has_first_match(content):
            further = pagination.next_page(states, reply, content)
            if isinstance(further, str) and self.target.method == "GET":
                return _Unfinished(further, content.document)
        seen = classify(self.definition, content, reply.status)
        is_problem = "application/problem+" in reply.headers.get("content-type", "").lower()
        if is_problem and seen.classification == "success" and states.is_job_status and is_good_code(reply.status):
            return unknown("The reply is a problem report (RFC 9457), whatever its status says.")
        if reply.status == 202 and (states.reads_content or "202" not in states.meanings):
            return _accepted(seen, states)
        if seen.classification != "success":
            return seen
        if further and not pagination.is_met_by_a_part(states):
            return unknown("This is one page of a longer list, with no address for the next. Ask for a larger page.")
        return seen if seen.result or not (made := reply.location) else seen.changed(result=view(made))

    def _has_first_match(self, content: Content) -> bool:
        states = self._states
        return pagination.wants_first_match(states) and content.pick(states.field, by_pattern=False) is not None


def _accepted(seen: Observation, states: States) -> Observation:
    if states.reads_content and seen.classification not in ("success", "unknown", "pending"):
        return seen
    said = {"state": seen.state or "202", "detail": "HTTP 202 says that it is not finished."}
    return seen.changed(classification="pending", running=True, fingerprint="", result="", **said)


def _note_presence(memory: HttpMemory, reply: Reply) -> None:
    if is_good_code(reply.status) and (memory.misses or not memory.has_answered):
        memory.has_answered, memory.misses = True, 0
    elif reply.status == 404 and memory.has_answered and memory.misses < _MISSES_EXCUSED:
        memory.misses += 1


def _encoding(reply: Reply) -> str:
    charset = _CHARSET.search(reply.headers.get("content-type", ""))
    return charset[1] if charset and charset[1].lower() not in ("utf-8", "utf8") else "utf-8-sig"
