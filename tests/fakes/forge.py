"""What the fake GitHub and the fake GitLab share: a socket, a script in time, ETags, pages, quota and faults."""

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate

from aiohttp import web

from tests.support.virtual import wall_time

NEVER = math.inf
# Storage checks a signature against the very bytes of the query, so a client must not tidy its escapes.
SIGNATURE = "rsct=text%2Fplain&se=2027-01-15T08%3A01%3A00Z&sig=signed-for%2bone%2Fminute%7E%3D&x=a+b~c"


@dataclass
class Served:
    at: float
    path: str
    status: int
    authorization: str | None


@dataclass
class Fault:
    pattern: str
    status: int
    body: object
    headers: dict
    times: float
    start: float
    end: float


class Refuse(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class FakeForge:
    """Times in a script are seconds since the fake started; negative ones are in the past."""

    limit_prefix = "X-RateLimit-"
    limited_status = 403

    def __init__(self, repo, token):
        self.repo, self.token = repo, token
        self.private = True
        self.limit = self.remaining = 5000
        self.reset_at = 3600
        # How far the server's clock is ahead.
        self.skew = 0
        # Every request to the API, and how many counted against quota. Log downloads are kept apart.
        self.requests, self.quota_used, self.downloads = [], 0, []
        self.branches, self.parents = {}, {}
        self.ids = itertools.count(1000)
        self._events, self._faults, self._logs = [], [], {}

    async def __aenter__(self):
        self.began = wall_time()
        self._runners = []
        self.url = await self._serve(self._handle)
        self._storage = await self._serve(self._download)
        return self

    async def __aexit__(self, *_):
        for runner in self._runners:
            await runner.cleanup()

    @property
    def now(self):
        return wall_time() - self.began

    def at(self, seconds, action):
        """Call `action()` before the first request at or after this time."""
        self._events = sorted([*self._events, (seconds, action)], key=lambda event: event[0])

    def catch_up(self):
        while self._events and self._events[0][0] <= self.now:
            self._events.pop(0)[1]()

    def fail(self, pattern, status, body=None, *, headers=None, times=NEVER, start=-NEVER, end=NEVER):
        """Answer so to requests whose path and query match `pattern`."""
        self._faults.append(Fault(pattern, status, body or {"message": "Failed"}, headers or {}, times, start, end))

    def count(self, pattern):
        return sum(bool(re.search(pattern, served.path)) for served in self.requests)

    def push(self, branch="main", *, sha=None, parent=None, at=None):
        """Add a commit, which becomes the branch's head now or `at` that time. Returns its SHA."""
        sha = sha or hashlib.sha1(str(next(self.ids)).encode()).hexdigest()
        self.parents.setdefault(sha, [parent or self.branches.get(branch)])
        if at is not None:
            self.at(at, lambda: self.branches.update({branch: sha}))
        elif branch:
            self.branches[branch] = sha
        return sha

    def is_ancestor(self, older, sha):
        return sha == older or any(self.is_ancestor(older, each) for each in self.parents.get(sha, ()) if each)

    def stamp(self, seconds):
        if seconds is None or seconds > self.now:
            return None
        return datetime.fromtimestamp(self.began + self.skew + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def page(self, request, items, path=None):
        size, number = min(100, int(request.query.get("per_page", 30))), int(request.query.get("page", 1))
        if number * size < len(items):
            following = request.rel_url.update_query(page=number + 1).raw_query_string
            request[_NEXT] = f'<{self.url}{path or request.rel_url.raw_path}?{following}>; rel="next"'
        return items[(number - 1) * size : number * size]

    def redirect_to_log(self, text):
        name = f"/{next(self.ids)}"
        self._logs[name] = text
        return web.Response(status=302, headers={"Location": f"{self._storage}{name}?{SIGNATURE}"})

    async def answer(self, request):
        """JSON, or a whole response. May raise `Refuse`."""
        raise NotImplementedError

    async def _serve(self, handler):
        runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self._runners.append(runner)
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def _download(self, request):
        self.downloads.append(dict(request.headers))
        if "Authorization" in request.headers or request.raw_path.partition("?")[2] != SIGNATURE:
            return web.Response(status=403)
        return web.Response(text=self._logs[request.path])

    async def _handle(self, request):
        self.catch_up()
        if self.now >= self.reset_at:
            self.remaining, self.reset_at = self.limit, self.now + 3600
        authorization = request.headers.get("Authorization")
        try:
            response = await self._respond(request, authorization)
        except Refuse as refusal:
            response = web.json_response({"message": refusal.message}, status=refusal.status, headers=refusal.headers)
        if self.remaining and not (response.status == 304 and authorization):
            self.remaining -= 1
            self.quota_used += 1
        quota = {"Limit": self.limit, "Remaining": self.remaining, "Reset": self.began + self.skew + self.reset_at}
        for name, value in quota.items():
            response.headers.setdefault(self.limit_prefix + name, str(math.ceil(value)))
        response.headers["Date"] = formatdate(wall_time() + self.skew, usegmt=True)
        self.requests.append(Served(self.now, request.path_qs, response.status, authorization))
        return response

    async def _respond(self, request, authorization):
        for fault in self._faults:
            if fault.times > 0 and fault.start <= self.now < fault.end and re.search(fault.pattern, request.path_qs):
                fault.times -= 1
                text = fault.body if isinstance(fault.body, str) else json.dumps(fault.body)
                return web.Response(status=fault.status, text=text, headers=fault.headers)
        if authorization and authorization.split()[-1] != self.token:
            raise Refuse(401, "Bad credentials")
        if not self.remaining:
            raise Refuse(self.limited_status, "API rate limit exceeded")
        if self.private and not authorization:
            raise Refuse(404, "Not Found")
        body = await self.answer(request)
        if isinstance(body, web.Response):
            return body
        text = json.dumps(body)
        headers = {"ETag": f'W/"{hashlib.sha1(text.encode()).hexdigest()}"', "Cache-Control": "private, max-age=60"}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        if _NEXT in request:
            headers["Link"] = request[_NEXT]
        return web.json_response(text=text, headers=headers)


_NEXT = web.RequestKey("next page", str)
