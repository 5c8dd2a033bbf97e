"""HTTP targets whose good status is not yet evidence."""

import json

from fable_loop.core.http_rules import Reply
from tests.simulation.targets import HOSTILE, HttpJob

SIGN_IN = b'<html><form><input name="user"><input type="password"></form></html>'


class _EndsOnce(HttpJob):
    """It ends at one moment, in one of its `endings`: (body, the verdict that it supports)."""

    endings = ()

    def __init__(self, rng, machine):
        super().__init__(rng, machine)
        self._ends_at, self._ending = rng.uniform(0, self.horizon), rng.choice(self.endings)

    def definition(self, rng):
        job = super().definition(rng)
        return {**{part: job[part] for part in ("probe", "budget", "pacing")}, **self.condition}

    async def reply_to(self, request):
        status, headers, body, supports = self.answer(request.url, self._machine.true_time >= self._ends_at)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        return Reply(status, headers, body, request.url), supports


class AcceptedJob(_EndsOnce):
    condition = {"states": {"preset": "http-202"}}
    judged_by_status = True
    endings = (
        ({"error": None, "report": HOSTILE}, "success"),
        (b"<job><status>Completed</status></job>", "success"),
        ({"error": HOSTILE}, "failure"),
        ({"job": {"phase": "Errored"}}, "failure"),
        ({"status": "completed", "conclusion": "cancelled"}, "cancelled"),
        (b"<job><runtimeStatus>Failed</runtimeStatus></job>", "failure"),
        (SIGN_IN, "sign-in"),
    )

    def answer(self, url, has_ended):
        return (200, {}, *self._ending) if has_ended else (202, {}, b"", None)


class StartingApp(_EndsOnce):
    condition = {"states": {"success": [200]}}
    judged_by_status = True
    endings = ((b"<html><h1>Dashboard</h1></html>", "success"), (SIGN_IN, "sign-in"))

    def answer(self, url, has_ended):
        if not has_ended:
            return 200, {}, {"status": "DOWN"}, None
        return (200, {}, *self._ending) if url.endswith("/start") else (302, {"location": "/start"}, b"", None)


class PagedJobs(_EndsOnce):
    condition = {
        "states": {"field": "jobs[].status", "success": ["done"], "pending": ["running"], "failure": ["failed"]}
    }
    endings = (("done", "success"), ("failed", "failure"))

    def answer(self, url, has_ended):
        if not url.endswith("page=2"):
            return 200, {"link": '<?page=2>; rel="next"'}, {"jobs": [{"status": "done"}]}, None
        status, supports = self._ending if has_ended else ("running", None)
        return 200, {}, {"jobs": [{"status": status}]}, supports


class DeletedThing(_EndsOnce):
    condition = {"until": "gone"}
    judged_by_status = True
    endings = ((404, "success"), (410, "success"))

    def answer(self, url, has_ended):
        return (self._ending[0], {}, b"", "success") if has_ended else (200, {}, {"name": "thing"}, None)


class ChangingPage(_EndsOnce):
    condition = {"until": "changed"}
    judged_by_status = True
    endings = ((b"version 2", "success"),)

    def answer(self, url, has_ended):
        return (200, {}, *self._ending) if has_ended else (200, {}, b"version 1", None)


KINDS = (AcceptedJob, StartingApp, PagedJobs, DeletedThing, ChangingPage)
