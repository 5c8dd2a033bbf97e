"""A planted token shows up nowhere, however the target sends it back."""

import base64
import html
import json
import sys
import zlib
from urllib.parse import quote

import aiohttp
import pytest

from fable_loop.admission.secrets import Secrets
from fable_loop.core.masking import REDACTED, mask_credentials
from fable_loop.fronts.web.server import serving
from fable_loop.monitors.launch import stop_worker
from tests.fakes.job import fake_job
from tests.support.clients import connected, eventually, loop_id_in, run_command
from tests.support.harness import open_service

# It has no known shape, and characters that every encoding changes.
TOKEN = "Qz7pLm4Xv9Rt/2Kd+8Wn&5Hs=Jc3Yb6Fg1Ve0Ua"
SHAPED = "ghp_" + "Zx81" * 9
ENVIRON = {"JOB_KEY": TOKEN}
ECHOES = [
    TOKEN,
    quote(TOKEN, safe=""),
    html.escape(TOKEN),
    TOKEN.replace("/", r"\/"),
    base64.b64encode(f"me:{TOKEN}".encode()).decode(),
    f"{TOKEN[:9]}\x1b[0m{TOKEN[9:]}",
    TOKEN[:20],
    TOKEN[-20:],
    SHAPED,
]
TRACES = [TOKEN[:9], TOKEN[-9:], ECHOES[4][8:24], SHAPED[:12]]


def allow(home, more=""):
    (home / "config.toml").write_text(f'[[grants]]\nsecret = "JOB_KEY"\nhost = "127.0.0.1"\n{more}')


def with_token(job, **parts):
    definition = job.definition(**parts)
    definition["probe"]["headers"] = {"X-Api-Key": "${JOB_KEY}"}
    return definition


async def all_that_is_kept(home):
    """Every file of ours, the logs in the store unpacked, and every page of the dashboard."""
    kept = [path.read_bytes().decode("latin-1") for path in home.iterdir() if path.is_file()]
    async with open_service(home) as service, serving(service, 0) as address, aiohttp.ClientSession() as browser:
        rows = service.store.database.all
        kept += [zlib.decompress(log).decode() for (log,) in rows("SELECT log FROM logs")]
        for (name,) in [("",), *rows("SELECT id FROM loops UNION SELECT id FROM monitors")]:
            async with browser.get(address + name, raise_for_status=True) as page:
                kept.append(await page.text())
    return kept


def assert_hidden(texts):
    assert [trace for trace in TRACES if trace in "\n".join(texts)] == []
    assert any(REDACTED in text for text in texts)


async def all_that_is_shown(agent, definition):
    record, text = await agent.wait(definition)
    asked = {"loop_id": record["loop_id"]}
    shown = [text, json.dumps(record), await agent.call("get_record", asked), await agent.call("list_loops")]
    return shown + ([await agent.call("read_log", asked)] if record.get("logs") else [])


@pytest.mark.parametrize("ending", ["failed", 401, "echo"])
async def test_a_token_that_the_target_echoes_is_hidden_everywhere(tmp_path, ending, caplog):
    allow(tmp_path)
    script = [(503, {}, "x" * at + echo) for echo in ECHOES for at in (0, 145)]
    script += [{"status": "running", "note": echo} for echo in ECHOES if "\x1b" not in echo and "\\" not in echo]
    last = {"failed": {"status": "failed", "note": TOKEN}, 401: (401, {}, TOKEN), "echo": {"status": TOKEN, TOKEN: 1}}
    async with fake_job(*script, last[ending]) as job, connected(tmp_path, ENVIRON) as agent:
        definition = with_token(job, timeout="1h")
        definition["states"]["progress"] = "note"
        shown = await all_that_is_shown(agent, definition)
    assert len(job.requests) > len(script) and job.requests[0][1].headers["X-Api-Key"] == TOKEN
    assert_hidden([*shown, caplog.text, *await all_that_is_kept(tmp_path)])


@pytest.mark.real_time
@pytest.mark.parametrize("kind", ["command", "sample", "file"])
async def test_a_token_printed_in_a_log_is_hidden_everywhere(tmp_path, kind):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "build.log").write_text("".join(f"Error: {echo} was refused\n" for echo in ECHOES) + "FAILED\n")
    command = {"type": "command", "argv": ["sh", "-c", "cat build.log >&2; exit 1"]}
    allow(home, f"[[grants]]\ncommand = {json.dumps(command['argv'])}\ncwd = {json.dumps(str(tmp_path))}\n")
    log_states = {"pattern": "^(OK|FAILED)$", "success": "OK", "failure": "FAILED", "progress": "Error: .*"}
    definition = {
        "command": {"probe": command, "states": {"success": [0], "failure": [1]}},
        "sample": {"probe": command, "sample": {"runs": 2}},
        "file": {"probe": {"type": "file", "path": "build.log", "since": "start"}, "states": log_states},
    }[kind]
    async with connected(home, ENVIRON, tmp_path) as agent:
        shown = await all_that_is_shown(agent, {**definition, "budget": {"timeout": 60}})
    assert "was refused" in shown[-1]
    assert_hidden([*shown, *await all_that_is_kept(home)])


@pytest.mark.real_time
async def test_neither_a_token_nor_a_channels_address_is_in_a_notification_or_the_workers_log(tmp_path):
    messages = []

    async def receive(_, request):
        messages.append(await request.text())
        return 200

    async with fake_job((401, {}, f"Bad key {TOKEN}")) as job, fake_job(receive) as chat:
        allow(tmp_path, '[channels]\nteam = "${TEAM_HOOK}"\n')
        environ = {**ENVIRON, "TEAM_HOOK": chat.url.replace("http:", "json:") + "/Hook4Path"}
        (tmp_path / "loop.json").write_text(json.dumps(with_token(job)))
        try:
            words = ("monitor", "loop.json", "--expires", "1h", "--notify", "team")
            made = await run_command(tmp_path, *words, environ=environ)
            await eventually(lambda: messages)
        finally:
            async with open_service(tmp_path) as service:
                stop_worker(service.store)
    everything = [made.out, made.err, *messages, *await all_that_is_kept(tmp_path)]
    assert "Bad key" in messages[0] and loop_id_in("".join(everything))
    assert_hidden(everything)
    assert "Hook4Path" not in "".join(everything)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_no_header_crosses_a_redirect_to_another_origin(tmp_path, status):
    allow(tmp_path)
    async with (
        fake_job("done") as other,
        fake_job((status, {"Location": "/moved"}), (status, {"Location": other.url, "Set-Cookie": "a=b"})) as job,
        connected(tmp_path, ENVIRON) as agent,
    ):
        record, _ = await agent.wait(with_token(job))
    assert record["outcome"] == "success" and job.requests[1][1].headers["X-Api-Key"] == TOKEN
    assert set(other.requests[0][1].headers) == {"Host", "Accept", "Accept-Encoding", "User-Agent"}


@pytest.mark.parametrize("spelling", [quote(TOKEN, safe=""), quote(TOKEN).replace("%2B", "%2b")])
async def test_a_redirect_that_carries_the_token_in_its_address_is_not_followed(tmp_path, spelling):
    allow(tmp_path)
    async with (
        fake_job("done") as other,
        fake_job((302, {"Location": f"{other.url}?k={spelling}"})) as job,
        connected(tmp_path, ENVIRON) as agent,
    ):
        record, _ = await agent.wait(with_token(job))
    assert (record["stop_reason"], other.requests) == ("probe_error", [])


KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Authorization: Bearer {}", "abcdefghij"),
        ('{{"authorization": "{}"}}', "a1b2c3d4e5"),
        ("Cookie: {}", "session=abcdef"),
        ("DB_PASSWORD={} make", "swordfish"),
        ('"api_key": "{}"', "abcdefgh"),
        ("postgres://app:{}@db/main", "swordfish"),
        ("https://store.test/log?sig={}&x=1", "abcdefgh"),
        ("got {}.", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
        ("using {}", "sk-proj-" + "aB3" * 12),
        ("-----BEGIN PRIVATE KEY-----\n{}\nAA==\n-----END PRIVATE KEY-----", KEY_BODY),
        ("10:00:01 -----BEGIN RSA PRIVATE KEY-----\n10:00:01 {0}\n10:00:01 {0}", KEY_BODY),
    ],
)
def test_what_has_the_shape_of_a_credential_is_masked_wherever_it_falls_in_a_long_log(text, secret):
    for before in (0, *range(16_340, 16_390, 5)):
        assert secret not in mask_credentials("." * before + f" {text.format(secret)}\n" + "a line\n" * 9)


@pytest.mark.parametrize(
    "text",
    [
        "FAILED tests/test_authorization.py::test_denied - AssertionError: assert 403 == 200",
        "test auth::authorization::rejects_expired ... FAILED",
        "error[E0432]: unresolved import `cookie::CookieJar`",
        'SyntaxError: Unexpected token: "function"',
        "    client = Client(token=self.token, password=read_password(path), secret=None)",
        "    assert token == expected_token",
        "src/token.c:12:5: error: expected ';' before '}' token",
        "test_cookie: AssertionError",
        "--- FAIL: TestToken/expired (0.00s)",
        "ValueError: no -----BEGIN PRIVATE KEY----- line\nFAILED test_load\n1 failed",
        "pull sk-learn-with-a-rather-long-name failed",
        "connect to postgres://db:5432/main as postgres failed",
        "Cache not found for key: Linux-node-9f86d081884c7d659a2feaa0c55ad015",
        "e.token=i}else n=0",
        "CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015",
        "pull registry/token-service:9f86d081884c7d659a2feaa0c55ad015",
        "GET /browse?key=PROJ-12345678&code=US",
        "SSH_KEY_PATH=/home/runner/.ssh/id_ed25519",
        "secret_store_version: 1.24.0-rc.1+build5",
    ],
)
def test_ordinary_failures_are_not_garbled(text):
    assert Secrets({"POSTGRES_PASSWORD": "postgres", "TOKENIZERS_PARALLELISM": "FAILED ..."}).redact(text) == text


@pytest.mark.parametrize(
    "unit", ["eyJaaaaaaaaa-", "token: ", "://a:", "-----BEGIN PRIVATE KEY-----", "a…", "sk-", "key", "?key="]
)
def test_text_made_to_slow_redaction_down_comes_back_whole(unit):
    """At this size, a search that is not linear would not end."""
    text = unit * (2**19 // len(unit))
    assert Secrets(ENVIRON).redact(text) == text


def written_out(job):
    definition = job.definition(timeout="1h")
    url = f"{job.url}?code={quote(TOKEN, safe='')}&key=PROJ-12"
    return {**definition, "name": url, "probe": {"type": "http", "url": url, "headers": {"X-Master-Key": TOKEN}}}


async def test_a_credential_written_into_a_request_is_sent_and_kept_nowhere(tmp_path, caplog):
    async with fake_job("running", (401, {}, f"Bad key {TOKEN}")) as job, connected(tmp_path) as agent:
        shown = await all_that_is_shown(agent, written_out(job))
    sent = job.requests[-1][1]
    assert (sent.headers["X-Master-Key"], dict(sent.query)) == (TOKEN, {"code": TOKEN, "key": "PROJ-12"})
    assert "key=PROJ-12" in shown[1]
    assert_hidden([*shown, caplog.text, *await all_that_is_kept(tmp_path)])


@pytest.mark.real_time
async def test_a_credential_written_into_a_command_reaches_it_and_is_kept_nowhere(tmp_path):
    script = 'echo "Error: $2 has ${#2} characters"; exit 1'
    words = ("cmd", "--idempotent", "--success", "0", "--failure", "1", "--timeout", "1m", "--json")
    done = await run_command(tmp_path, *words, "--", "sh", "-c", script, "sh", "--password", TOKEN)
    assert f"has {len(TOKEN)} characters" in done.out
    assert_hidden([done.out, done.err, *await all_that_is_kept(tmp_path)])


@pytest.mark.real_time
async def test_where_a_written_credential_must_outlive_its_process_the_named_form_is_shown(tmp_path):
    (home := tmp_path / "home").mkdir()
    async with fake_job("running") as job, connected(home) as agent:
        (file := tmp_path / "loop.json").write_text(json.dumps(written_out(job)))
        loop_id = loop_id_in(await agent.call("define_loop", {**written_out(job), "run": False}))
        calls = [("define", str(file)), ("monitor", loop_id, "--expires", "1h"), ("run", loop_id)]
        said = [await run_command(home, *words) for words in calls]
    assert ["${NAME}" in done.out + done.err for done in said] == [True] * 3 and not job.requests
    assert_hidden([*(done.out + done.err for done in said), *await all_that_is_kept(home)])


@pytest.mark.parametrize(
    "line",
    [
        "SECRET_KEY_BASE={}",
        "  STRIPE_KEY_LIVE: {}",
        '{{"tokenForDeploys":"{}"}}',
        "fatal: unable to access 'https://{}@example.com/web.git'",
        "GET /api/status?id=7&code={} 401",
        "> X-Acme-Key: {}",
        '[{{"name": "GIT_SHA", "value": "9f86d081884c7d65"}}, {{"name": "DB_PASSWORD",\n "value": "{}"}}]',
    ],
)
def test_a_secret_that_another_machine_printed_is_masked_by_its_name_or_place(line):
    assert mask_credentials(line.format("9f86d081884c7d659a2feaa0")) == line.format(REDACTED)


def test_a_password_is_hidden_by_itself_unless_it_is_also_a_public_word():
    environ = {"DATABASE_URL": "postgres://app:swordfish@db/main", "DB_PASSWORD": "mastodon", "USER": "mastodon"}
    assert Secrets(environ).redact("swordfish in /home/mastodon") == f"{REDACTED} in /home/mastodon"


@pytest.mark.real_time
@pytest.mark.skipif(sys.platform == "win32", reason="runs sh")
async def test_a_jobs_stored_output_has_no_token_nor_a_secret_that_came_in_two_writes(tmp_path):
    script = f'echo Error: {SHAPED[:4]}""{SHAPED[4:]}; printf %.10s "$JOB_KEY"; sleep 0.6; echo "$JOB_KEY" | cut -c11-'
    done = await run_command(tmp_path, "start", "--timeout", "1m", "--", "sh", "-c", script, environ=ENVIRON)
    (output,) = tmp_path.glob("jobs/*/output.0")
    assert (done.code, output.read_text()) == (0, f"Error: {REDACTED}\n{REDACTED}\n")


async def test_a_secret_is_stored_neither_in_a_name_nor_in_states(tmp_path):
    async with fake_job("done") as job, connected(tmp_path, ENVIRON) as agent:
        shown = await all_that_is_shown(agent, {**job.definition(), "name": f"deploy {TOKEN} {SHAPED}"})
        refusal = await agent.refused("define_loop", {**job.definition(), "states": {"require": f"key == '{TOKEN}'"}})
    assert "holds a credential" in refusal
    assert_hidden([*shown, refusal, *await all_that_is_kept(tmp_path)])
