"""The network between the processes and a target: it breaks on schedule, and notes every exchange."""

import asyncio
import json
import math
from dataclasses import dataclass, replace

from fable_loop.core.http_rules import Reply
from fable_loop.core.observation import LookFailed, retryable
from fable_loop.core.state import LoopState
from fable_loop.store.loops import decode_state
from tests.simulation.processes import PROCESS, WATCHED
from tests.simulation.targets import HOSTILE, HttpJob

TROUBLES = ("outage", "overload", "rate limit", "slow", "hang", "torn", "html", "crash page", "expired login")
_WEIGHTS = (4, 4, 5, 4, 2, 3, 2, 2, 1)


@dataclass
class Exchange:
    method: str
    sent: float
    # What the store said of the loop when the request left.
    state: LoopState
    fence: int
    from_holder: bool
    trouble: str | None
    supports: str | None = None
    asked_wait: float = 0.0
    status: int | None = None
    # None if the process never got the reply.
    received: float | None = None


class Wire:
    def __init__(self, rng, machine, database, target):
        self._rng, self._machine, self._database, self._target = rng, machine, database, target
        starts = [rng.uniform(-3, target.horizon) for _ in range(rng.randint(0, 5))]
        self._spells = [(at, at + rng.expovariate(1 / 5), rng.choices(TROUBLES, _WEIGHTS)[0]) for at in starts]
        # Once, a proxy answers for a target that has been seen.
        self._stray_at = rng.uniform(0, 2 * target.horizon) if isinstance(target, HttpJob) else math.inf

    async def close(self):
        pass

    async def send(self, request, *, public_only):
        now, watched, process = self._machine.true_time, WATCHED.get(), PROCESS.get()
        if process.is_dead:
            raise asyncio.CancelledError
        owner, fence, state = self._database.one("SELECT owner, fence, state FROM states WHERE loop = ?", watched.key)
        trouble = next((kind for since, until, kind in self._spells if since <= now < until), None)
        state = decode_state(state)
        if now >= self._stray_at and state.value is not None and "sample" not in watched.given:
            trouble, self._stray_at = "stray reply", math.inf
        # A GraphQL query only reads, although it is posted.
        method = "GET" if (request.body or b"").startswith(b'{"query": "query(') else request.method
        exchange = Exchange(method, now, state, fence, owner == process.store.leases.owner, trouble)
        watched.exchanges.append(exchange)
        reply = await self._reply(request, exchange)
        await asyncio.sleep({"slow": self._rng.uniform(1, 12), "hang": 1e6}.get(trouble, self._rng.uniform(0.01, 0.2)))
        exchange.received = self._machine.true_time
        if not reply:
            raise LookFailed(retryable("Cannot connect.", "connection failed"))
        exchange.status = reply.status
        return reply

    async def _reply(self, request, exchange):
        trouble, rng = exchange.trouble, self._rng
        # Where any body will do, only the framing shows that one is torn, and only its words that a page is an error.
        by_status = getattr(self._target, "judged_by_status", False)
        if trouble == "outage" or (trouble == "torn" and by_status):
            return None
        if trouble == "html" and by_status:
            return Reply(200, {}, b"<html><title>502 Bad Gateway</title></html>", request.url)
        if trouble == "stray reply":
            if until := WATCHED.get().given.get("until"):
                # By chance it may agree with the truth.
                _, exchange.supports = await self._target.reply_to(request)
            return Reply(200 if until == "changed" else 404, {}, b"<html>Oops</html>", request.url)
        if trouble == "rate limit" or (trouble == "overload" and rng.random() < 0.5):
            exchange.asked_wait = rng.choice([1, 3, 8, 20, 45, 1000])
        headers = {"retry-after": str(exchange.asked_wait)} if exchange.asked_wait else {}
        if status := {"rate limit": 429, "overload": 503, "crash page": 500, "expired login": 401}.get(trouble):
            # An error page that holds the awaited word is still an error page.
            return Reply(status, headers, json.dumps({"status": "done", "message": HOSTILE}).encode(), request.url)
        if trouble == "html":
            return Reply(200, {}, f"<html>done {HOSTILE}</html>".encode(), request.url)
        reply, supports = await self._target.reply_to(request)
        if trouble == "torn" and reply.body:
            return replace(reply, body=reply.body[: rng.randrange(len(reply.body))])
        exchange.supports = supports
        return reply
