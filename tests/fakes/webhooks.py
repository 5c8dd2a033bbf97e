"""Sends signed events as a forge would, straight to the receiver of a home's store."""

import asyncio
import hmac
import json
from contextlib import asynccontextmanager, closing

from fable_loop.api.webhooks import webhooks_on
from fable_loop.config.settings import Config
from tests.support.harness import store_at

SECRET = "a-secret-that-the-sender-has"


def signed(payload, secret=SECRET):
    """Headers and body, as GitHub sends them."""
    body = json.dumps(payload).encode()
    return {"x-hub-signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}, body


def github_event(repo, kind, sha, status="completed"):
    conclusion = "success" if status == "completed" else None
    about = {"head_sha": sha, "status": status, "conclusion": conclusion, "app": {"slug": "github-actions"}}
    return {"action": status, kind: about, "repository": {"full_name": repo}}


def events_of(hub, run):
    """(time, payload) for each step of a scripted run that passes, and of its jobs."""
    steps = [(run.start, "workflow_run", "in_progress")]
    for job in run.jobs:
        times = {"queued": job.appears, "in_progress": job.start or job.appears, "completed": job.end}
        steps += [(at, kind, status) for status, at in times.items() for kind in ("workflow_job", "check_run")]
    steps += [(run.ends, "workflow_run", "completed"), (run.ends, "check_suite", "completed")]
    return [(at, github_event(hub.repo, kind, run.sha, status)) for at, kind, status in steps]


@asynccontextmanager
async def receiver(home, kind="github", secret=SECRET):
    """It has one hook, named "ci", and a connection of its own to the store."""
    config = Config.parse({"webhooks": {"ci": {"kind": kind, "secret": "${HOOK}"}}})
    with closing(store_at(home)) as store:
        yield await webhooks_on(store, config, {"HOOK": secret})


@asynccontextmanager
async def sending(hub, home, events, *, late=0.0):
    """Each event arrives `late` seconds after its time on the hub's clock."""

    async def send():
        for at, payload in sorted(events, key=lambda event: event[0]):
            await asyncio.sleep(at + late - hub.now)
            webhooks.receive("ci", *signed(payload))

    async with receiver(home) as webhooks, asyncio.TaskGroup() as tasks:
        sender = tasks.create_task(send())
        yield
        sender.cancel()
