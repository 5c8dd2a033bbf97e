"""No broken or hostile reply becomes success, holds up another loop, or fills the memory."""

import asyncio
import gzip
import itertools
import json
import sys
from pathlib import Path

import psutil
import pytest

from fable_loop.probing.context import Request
from fable_loop.probing.network import HttpNetwork
from tests.fakes.job import fake_job
from tests.faults.raw import DONE, STATES, bomb, definition, endless, head, raw_server, whole
from tests.support.clients import over_stdio
from tests.support.harness import wait

GZIP = "Content-Encoding: gzip"
MEGABYTE = 2**20


def dripping(start=None):
    return itertools.chain([start or head() + DONE], itertools.cycle([0.5, b" "]))


# Each would be success if it were read carelessly: (script, stop reason, words in the result).
BAD_REPLIES = {
    "endless": (lambda: endless(head() + DONE, b" " * 65536), "unknown_state", "over 5 MB"),
    "dripping body": (dripping, "deadline", "timeout"),
    "dripping head": (lambda: dripping(b"HTTP/1.1 200 OK\r\nX-Slow: a"), "deadline", "timeout"),
    "endless head": (lambda: endless(b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 999), "deadline", "broken reply"),
    "gzip bomb": (lambda: whole(bomb(), GZIP), "unknown_state", "over 5 MB"),
    "stacked gzip": (lambda: whole(gzip.compress(bomb()), f"{GZIP}, gzip"), "unknown_state", "only plain gzip"),
    "brotli": (lambda: whole(DONE, "Content-Encoding: br"), "unknown_state", "only plain gzip"),
    "not gzip": (lambda: whole(DONE, GZIP), "unknown_state", "not valid gzip"),
    "torn gzip": (lambda: whole(gzip.compress(DONE)[:-4], GZIP), "unknown_state", "middle of its gzip"),
    "short body": (lambda: [head("Content-Length: 99"), DONE], "deadline", "broken reply"),
    "torn chunks": (lambda: [head("Transfer-Encoding: chunked"), b"12\r\n%s\r\n" % DONE], "deadline", "broken reply"),
    "bad chunk": (
        lambda: [head("Transfer-Encoding: chunked"), b"12\r\n%s\r\n" % DONE, 0.1, b"zz\r\n"],
        "deadline",
        "broken reply",
    ),
    "torn JSON": (lambda: [head(), DONE[:-1]], "unknown_state", "JSON was expected"),
    "deep JSON": (lambda: whole(DONE[:-1] + b', "x": ' + b"[" * 200_000), "unknown_state", "nested too deeply"),
    "huge number": (lambda: whole(DONE[:-1] + b', "x": ' + b"9" * MEGABYTE + b"}"), "unknown_state", "JSON"),
    "HTML": (lambda: whole(b"<html>" + DONE + b"</html>"), "unknown_state", "JSON was expected"),
    "UTF-16": (lambda: whole(DONE.decode().encode("utf-16")), "unknown_state", "cannot be decoded"),
    "stray byte": (lambda: whole(DONE[:-1] + b', "x": "\xff"}'), "unknown_state", "cannot be decoded"),
    "no such charset": (lambda: whole(DONE, "Content-Type: text/plain; charset=x-9"), "unknown_state", "decoded"),
    "punycode": (lambda: whole(DONE + b"-", "Content-Type: text/plain; charset=punycode"), "unknown_state", "decoded"),
    "lone surrogate": (lambda: whole(b'{"status": "done\\ud800"}'), "unknown_state", "no list names"),
    "partial content": (lambda: whole(DONE, status=206), "unknown_state", "only part"),
    "not HTTP": (lambda: [b"SSH-2.0-OpenSSH\r\n" + DONE], "deadline", "broken reply"),
    "redirect loop": (lambda: whole(DONE, "Location: again", status=302), "probe_error", "more than 5 times"),
    "redirect to a file": (lambda: whole(DONE, "Location: file:///done", status=302), "probe_error", "not valid"),
    "redirect to nonsense": (lambda: whole(DONE, "Location: http://[", status=302), "probe_error", "invalid address"),
    "absurd wait": (lambda: whole(DONE, f"Retry-After: {'9' * 5000}", status=429), "rate_limited", "429"),
    "absurd date": (
        lambda: whole(DONE, "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT", status=503),
        "rate_limited",
        "503",
    ),
}


@pytest.mark.parametrize("name", BAD_REPLIES)
async def test_a_bad_reply_is_never_success_and_the_result_names_the_fault(tmp_path, name, caplog):
    script, reason, words = BAD_REPLIES[name]
    async with raw_server(lambda _: script()) as (url, _):
        record, text = await wait(definition(url), home=tmp_path)
    assert (record["stop_reason"], words in text, caplog.text) == (reason, True, ""), text


@pytest.mark.parametrize(
    "reply",
    [
        whole(gzip.compress(DONE + b" " * 3 * MEGABYTE), GZIP),
        whole(b"\xef\xbb\xbf" + DONE),
        whole(DONE.decode().encode("utf-16"), "Content-Type: application/json; charset=UTF-16"),
        whole(DONE, f"Content-Security-Policy: {'a' * 20_000}", "X-Name: caf\xe9"),
        [b"HTTP/1.1 103 Early Hints\r\n\r\n", *whole(DONE)],
    ],
    ids=["large gzip", "byte-order mark", "stated charset", "long and Latin-1 headers", "early hints"],
)
async def test_an_unusual_but_sound_reply_is_read(tmp_path, reply):
    async with raw_server(lambda _: reply) as (url, _):
        record, _ = await wait(definition(url), home=tmp_path)
    assert (record["outcome"], record["polls"]) == ("success", 1)


@pytest.mark.parametrize(
    "script",
    [
        lambda: [head("Retry-After: 40", "Content-Length: 99", status=429), b"Slow"],
        lambda: whole(b"Slow down", "Retry-After: 40", "Content-Encoding: br", status=429),
        lambda: dripping(head("Retry-After: 40", status=503)),
        lambda: [head("Retry-After: 40", "Content-Length: 99"), b"{"],
    ],
    ids=["torn", "brotli", "dripping", "torn 200"],
)
async def test_a_requested_wait_holds_even_if_the_body_cannot_be_read(tmp_path, script):
    async with raw_server(lambda _: script()) as (url, requests):
        record, _ = await wait(definition(url), home=tmp_path)
    assert (len(requests), record["iterations"][0]["next_wait_seconds"]) == (2, 40)


async def test_an_absurd_wait_does_not_shut_out_later_loops(tmp_path):
    # A time since 1970, where seconds were due.
    async with fake_job((429, {"Retry-After": "1800000060"}), "done") as job:
        first, _ = await wait(job.definition(), home=tmp_path)
        second, _ = await wait(job.definition(), home=tmp_path)
    assert (first["stop_reason"], second["stop_reason"]) == ("rate_limited", "condition_met")


async def test_a_slow_reply_does_not_count_towards_a_hold(tmp_path):
    async def slowly(job, request):
        await asyncio.sleep(25)
        return "done"

    async with fake_job("done", slowly, "failed") as job:
        record, _ = await wait(job.definition(hold_for=20, pacing={"interval": 1}), home=tmp_path)
    assert record["stop_reason"] == "terminal_failure"


async def test_of_a_long_log_the_end_is_kept():
    log, network = b"".join(b"line %d\n" % number for number in range(300_000)), HttpNetwork({})
    async with raw_server(lambda _: whole(log)) as (url, _):
        reply = await network.send(Request(url, max_bytes=200_000, keep_end=True), public_only=False)
        await network.close()
    assert reply.truncated and reply.body == log[-200_000:]


def filled(item, size=5 * MEGABYTE - 100):
    return b'{"status": "running", "x": [' + (item + b",") * (size // (len(item) + 1)) + b"0]}"


def peak_megabytes(pid):
    (line,) = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) / 1024


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
async def test_a_server_under_every_bad_reply_at_once_stays_under_300_mb_and_serves_a_sound_loop(tmp_path):
    bodies = {"plain": filled(b'"%s"' % (b"a" * 200)), "nested": filled(b"[" * 20 + b"]" * 20), "wide": filled(b"0")}
    bodies["most objects"] = filled(b'{"ab": "c"}')[: 5 * MEGABYTE]
    scripts = {name: script for name, (script, _, _) in BAD_REPLIES.items()}
    scripts |= {name: lambda body=body: whole(body) for name, body in bodies.items()}
    scripts["large drip"] = lambda: dripping(head() + DONE + b" " * MEGABYTE)
    crowd = [(name, STATES) for name in [*scripts, *["plain", "gzip bomb", "endless"] * 20, *["large drip"] * 8]]
    crowd += [("wide", {"field": "x[*].{a: @}", "success": ["done"]}), ("wide", {"pattern": "(.|\n)*done"})]
    names = list(scripts)
    (tmp_path / "config.toml").write_text(f'[[grants]]\ncommand = ["yes"]\ncwd = {json.dumps(str(tmp_path))}\n')
    flood = {"probe": {"type": "command", "argv": ["yes"]}, "states": {"success": [0]}}
    sound = {"status": "done", "padding": "a" * MEGABYTE}
    others = set(psutil.Process().children())
    async with (
        raw_server(lambda request: scripts[names[int(request.split("/")[1])]]()) as (url, _),
        fake_job(*["running"] * 20, sound) as job,
        over_stdio(tmp_path) as agent,
    ):
        (server,) = set(psutil.Process().children()) - others
        probes = [{"type": "http", "url": f"{url}/{names.index(name)}/{n}"} for n, (name, _) in enumerate(crowd)]
        bad = [
            {"probe": {**probe, "timeout": 200}, "states": each[1]} for probe, each in zip(probes, crowd, strict=True)
        ]
        ids = [await agent.define({**each, "budget": {"timeout": 200, "max_polls": 1}}) for each in [*bad, flood]]
        calls = [asyncio.create_task(agent.call("run_loop", {"loop_id": each, "wait": 200})) for each in ids]
        record, _ = await agent.wait(job.definition(pacing={"interval": 0.01}))
        hung = [number for number, (name, _) in enumerate(crowd) if "drip" in name]
        assert (record["outcome"], record["transient_errors"]) == ("success", [])
        assert not any(calls[number].done() for number in hung)
        for number in hung:
            await agent.call("cancel_loop", {"loop_id": ids[number]})
        assert not any("SUCCESS" in text for text in await asyncio.gather(*calls))
        assert peak_megabytes(server.pid) < 300
