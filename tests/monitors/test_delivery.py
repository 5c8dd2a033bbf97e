import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fable_loop.monitors.delivery import Undelivered, retry_wait
from fable_loop.monitors.news import inert, message_of
from fable_loop.render.monitor import overview_text
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, configure, suspend, watching, webhook, working
from tests.support.clients import eventually, run_command
from tests.support.harness import open_service

HOSTILE = "@everyone <@U1> <!channel> *b* _i_ __u__ `c` ~s~ ||p|| [x](https://evil.example) <b>h</b> &lt; #ops :fire:"


async def test_a_receiver_that_fails_at_first_gets_the_same_message_later(home):
    async with webhook(503, 503, 200) as hook, fake_job("failed") as job, watching(home) as rig:
        configure(home, team=hook.url)
        monitor = await rig.monitor(job.definition(), notify="team")
        await eventually(lambda: rig.overview()["worker"]["failing_channels"])
        assert '"team" is FAILING, with 1 event waiting: it answered HTTP 503' in overview_text(rig.overview())
        record = await rig.until(monitor, lambda record: record["events"][0]["deliveries"] == {"team": "sent"})
        await asyncio.sleep(60)
        (first, _, body), (second, _, again), (_, _, last) = hook.posts
        assert second - first < 10 and body == again == last and body["type"] == "failure"
        for words in ("FAILED", "terminal_failure", job.url, record["events"][0]["event_id"]):
            assert words in hook.messages[0]
        assert not record["worker"]["failing_channels"]
    assert not any(b"s3cret-path" in path.read_bytes() for path in home.iterdir() if path.name != "config.toml")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_message_counts_as_sent_only_if_a_redirect_passed_it_on(home, status):
    def moved(job, request):
        return 200 if "moved" in request.query else (status, {"Location": f"{job.url}?moved=s3cret"}, b"")

    async with fake_job(moved) as hook, open_service(home) as service:
        configure(home, team=hook.url.replace("http:", "json:"))
        if status >= 307:
            await service.monitors.try_channel("team")
        else:
            with pytest.raises(Undelivered, match=f"HTTP {status}, a redirect that drops the message"):
                await service.monitors.try_channel("team")
        assert len(hook.requests) == 1 + (status >= 307)


def test_retries_back_off_to_ten_minutes():
    assert [retry_wait(failures) for failures in (1, 2, 3, 10, 10**6)] == [2, 4, 8, 600, 600]


async def test_a_channel_that_hangs_delays_no_other(home):
    async with webhook(None) as dead, webhook() as hook, fake_job("failed") as job, watching(home) as rig:
        configure(home, dead=f"{dead.url}?rto=50", team=hook.url)
        monitor = await rig.monitor(job.definition(), notify=["dead", "team"])
        record = await rig.until(monitor, lambda record: record["events"][0]["deliveries"]["team"] == "sent", 40)
        assert record["events"][0]["deliveries"]["dead"] == "waiting" and not record["worker"]["failing_channels"]


async def test_alerts_within_two_seconds_are_one_message_and_target_text_is_inert(home):
    states = {"field": "status", "success": "done", "failure": HOSTILE}
    async with webhook() as hook, fake_job(HOSTILE) as job, watching(home) as rig:
        configure(home, team=hook.url)
        monitors = [await rig.monitor(job.definition(states=states), notify="team") for _ in range(3)]
        await eventually(lambda: hook.posts)
        await asyncio.sleep(30)
        (message,) = hook.messages
        assert all(monitor["monitor_id"] in message for monitor in monitors) and "everyone" in message
        assert not re.search(r"[@<>*`~|\[\]&#]|\b_|_\b|://evil|:fire:", message)


@given(st.text("@<>*_`~|[]&#\\ a\n:/"))
def test_no_quoted_text_can_mention_or_format(text):
    event = {"title": "FAILED", "label": "job", "text": "", "stop_reason": "", "link": None, "at": ""}
    body = message_of([{**event, "quoted": [text], "event_id": "", "monitor_id": ""}])["body"]
    assert not re.search(r"[@<>*`~|\[\]&#\\]|__|\b_|_\b|://", body)


def test_names_from_code_stay_readable():
    assert inert("test_login.py::test_retry failed (exit 1)") == "test_login.py::test_retry failed (exit 1)"


async def test_a_message_whose_sending_was_cut_short_is_sent_again(home):
    async with webhook(None, 200) as hook, fake_job("done") as job, open_service(home) as service:
        configure(home, team=hook.url)
        async with working(home):
            await Rig(service).monitor(job.definition(), notify="team")
            await eventually(lambda: hook.posts)
        async with working(home):
            await eventually(lambda: hook.messages)
        assert hook.posts[0][2] == hook.posts[1][2]


async def test_a_channel_that_stays_dead_is_given_up_and_the_inbox_keeps_the_news(home):
    configure(home, team="json://127.0.0.1/${UNSET}")
    async with fake_job("done") as job, watching(home) as rig:
        monitor = await rig.monitor(job.definition(), notify="team")
        await suspend(8 * 86400)
        assert rig.record(monitor)["events"][0]["deliveries"] == {"team": "waiting"}
        for _ in range(10):
            await suspend(600)
        assert rig.record(monitor)["events"][0]["deliveries"] == {"team": "given up"}
        assert len(rig.overview()["events"]) == 1


@pytest.mark.real_time
async def test_a_channel_is_added_and_tried_without_its_address_being_shown(home):
    (home / "config.toml").write_text('# mine\nwindow = "40s"\n')
    environ = {"HOOK_PATH": "s3cret-path"}
    async with webhook(200, 404) as hook:
        address = hook.url.replace("s3cret-path", "${HOOK_PATH}")
        runs = [
            await run_command(home, "channel", *words, environ=environ)
            for words in (("add", "team", address), ("test", "Team"), ("test", "team"), ("add", "x", "odd://s3cret"))
        ]
    assert [ran.code for ran in runs] == [0, 0, 5, 2] and len(hook.messages) == 1
    assert "HTTP 404" in runs[2].err and not any("s3cret" in ran.out + ran.err for ran in runs)
    config = (home / "config.toml").read_text()
    assert config.startswith("# mine") and address in config and "s3cret" not in config
