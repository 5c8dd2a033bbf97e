"""Who may send an event, how much, and that it reaches another process."""

import asyncio
import hmac
import json
from urllib.parse import urlencode

import aiohttp
import pytest

from fable_loop.api.webhooks import BadSignature, TooManyEvents, webhooks_on
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.core.webhook_signatures import IS_SIGNED, Delivery
from fable_loop.fronts.webhooks import MAX_BODY
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.fakes.webhooks import SECRET, github_event, receiver, signed
from tests.fronts.test_http_server import team_server
from tests.support.clients import eventually, run_command, start_command
from tests.support.harness import store_at
from tests.support.virtual import run_virtual

CONFIG = '[webhooks.ci]\nkind = "GitHub"\nsecret = "${HOOK}"\n'
# The examples that GitHub and the Standard Webhooks project publish.
HUB_SECRET, HUB_BODY = "It's a Secret to Everybody", b"Hello, World!"
HUB_DIGEST = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
STANDARD_SECRET, STANDARD_BODY, SENT = (
    "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
    b'{"test": 2432232314}',
    1614265330,
)
STANDARD = {
    "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
    "webhook-timestamp": str(SENT),
    "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
}


@pytest.mark.parametrize(
    ("kind", "secret", "headers", "body"),
    [
        ("github", HUB_SECRET, {"x-hub-signature-256": f"sha256={HUB_DIGEST}"}, HUB_BODY),
        ("gitea", HUB_SECRET, {"x-gitea-signature": HUB_DIGEST}, HUB_BODY),
        ("gitea", HUB_SECRET, {"x-gitea-signature": HUB_DIGEST}, b"payload=Hello%2C+World%21"),
        ("gitea", HUB_SECRET, {"x-forgejo-signature": HUB_DIGEST}, HUB_BODY),
        ("standard", STANDARD_SECRET, STANDARD, STANDARD_BODY),
        ("standard", STANDARD_SECRET, {k.replace("webhook", "svix"): v for k, v in STANDARD.items()}, STANDARD_BODY),
        ("gitlab", STANDARD_SECRET, STANDARD, STANDARD_BODY),
    ],
)
def test_a_published_signature_passes_and_any_change_to_it_fails(kind, secret, headers, body):
    assert IS_SIGNED[kind](Delivery(headers, body, SENT), secret)
    assert not IS_SIGNED[kind](Delivery(headers, body + b"!", SENT), secret)
    assert not IS_SIGNED[kind](Delivery(headers, body, SENT), secret[:-4])
    for name in headers:
        for wrong in ("", "é²", headers[name][:-1], "9" * 5000):
            assert not IS_SIGNED[kind](Delivery({**headers, name: wrong}, body, SENT), secret)


@pytest.mark.parametrize(("age", "passes"), [(299, True), (-299, True), (301, False), (-301, False)])
def test_a_signed_time_is_good_for_five_minutes(age, passes):
    assert IS_SIGNED["standard"](Delivery(STANDARD, STANDARD_BODY, SENT + age), STANDARD_SECRET) is passes


def test_gitlabs_secret_token_must_match_whole():
    given = [{"x-gitlab-token": token} for token in (SECRET, SECRET[:-1], "")] + [{}]
    assert [IS_SIGNED["gitlab"](Delivery(each, b"{}", 0), SECRET) for each in given] == [True, False, False, False]


@pytest.mark.parametrize(
    ("hook", "said"),
    [
        ({"kind": "github"}, "Give it secret"),
        ({"kind": "github", "secret": "written-out"}, "Give it secret"),
        ({"kind": "gitlab", "secret": "${UNSET}"}, "Set UNSET"),
        ({"kind": "gitea", "secret": "${BLANK}"}, "Set BLANK"),
        ({"kind": "standard", "secret": "${NO_KEY}"}, "base64"),
    ],
)
async def test_a_hook_without_a_usable_secret_is_refused(tmp_path, hook, said):
    store = store_at(tmp_path)
    with pytest.raises(Refusal, match=said) as refusal:
        await webhooks_on(store, Config.parse({"webhooks": {"ci": hook}}), {"BLANK": " ", "NO_KEY": "whsec_"})
    store.close()
    assert "written-out" not in str(refusal.value)


def test_the_rate_is_limited_and_unsigned_events_use_none_of_it(tmp_path):
    async def play():
        async with receiver(tmp_path) as hooks:
            for _ in range(600):
                with pytest.raises(BadSignature):
                    hooks.receive("ci", {}, b"{}")
            for _ in range(500):
                hooks.receive("ci", *signed({}))
            with pytest.raises(TooManyEvents):
                for _ in range(2):
                    hooks.receive("ci", *signed({}))
            await asyncio.sleep(1)
            hooks.receive("ci", *signed({}))

    run_virtual(play())


@pytest.mark.real_time
async def test_a_server_with_a_hook_that_has_no_secret_does_not_start(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    ran = await run_command(tmp_path, "serve", "--http", "--port", 0)
    assert ran.code and "Set HOOK" in ran.err and "Serving" not in ran.err


@pytest.mark.real_time
@pytest.mark.usefixtures("on_both_databases")
async def test_an_event_that_the_server_takes_wakes_a_loop_in_another_process(tmp_path):
    async def post(headers, body, path="/hooks/ci", method="POST"):
        url = team.url.replace("/mcp", path)
        async with aiohttp.request(method, url, data=body, headers={**headers, "Host": "tunnel.example"}) as reply:
            return reply.status

    def raw(body):
        return {"x-hub-signature-256": f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}"}, body

    (tmp_path / "config.toml").write_text(CONFIG)
    async with FakeGitHub() as hub, team_server(tmp_path, {"HOOK": SECRET}) as team:
        run = hub.run(hub.branches["main"], jobs=[job := Job("test", end=NEVER)], start=-60)
        event = github_event(hub.repo, "workflow_run", run.sha)
        probe = {"type": "github", "repo": hub.repo, "run_id": run.id}
        definition = {"probe": probe, "budget": {"timeout": "2h"}, "pacing": {"interval": "10m"}}
        (tmp_path / "loop.json").write_text(json.dumps(definition))
        waiter = await start_command(tmp_path, "run", "loop.json", environ=hub.environ)
        try:
            await eventually(lambda: hub.requests and hub.now - hub.requests[-1].at > 1.2)
            job.end, asked = hub.now, len(hub.requests)
            assert await post(*signed(event, "another-secret")) == 401
            assert await post({"Authorization": f"Bearer {team.token}"}, b"{}") == 401
            assert await post(*signed(event), path="/hooks/other") == 404
            assert await post({}, None, method="GET") == 405
            assert await post(*raw(b"{")) == 400
            assert await post(*raw(b" " * (MAX_BODY + 1))) == 413
            await asyncio.sleep(0.3)
            assert len(hub.requests) == asked
            assert await post(*raw(urlencode({"payload": json.dumps(event)}).encode())) == 202
            out, _ = await asyncio.wait_for(waiter.communicate(), 30)
            assert out.decode().startswith("SUCCESS")
        finally:
            if waiter.returncode is None:
                waiter.kill()
                await waiter.communicate()
