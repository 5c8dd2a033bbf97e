import pytest
from mcp_types import Implementation

from tests.fakes.job import fake_job
from tests.support.clients import connected, loop_id_in, over_stdio


def named(name):
    return {"client_info": Implementation(name=name, version="1")}


async def ignore(*progress):
    pass


async def blocked_for(home, name, environ=None, progress=True, mode="auto", takes=700):
    async with (
        fake_job(lambda job, _: "running" if job.age < takes else "done") as job,
        connected(home, environ, mode=mode, **named(name)) as agent,
    ):
        definition = job.definition("1h", pacing={"interval": 50, "backoff": "fixed"}, run=True)
        text = await agent.call("define_loop", definition, progress_callback=ignore if progress else None)
        return job.age, text


@pytest.mark.parametrize(
    ("name", "environ", "progress", "mode", "seconds"),
    [
        ("some-new-client", {}, True, "auto", 50),
        ("codex-mcp-client", {}, True, "auto", 280),
        ("gemini-cli-mcp-client", {}, True, "legacy", 570),
        ("cursor-vscode", {}, True, "legacy", 50),
        ("claude-ai", {}, True, "legacy", 50),
        ("opencode", {}, False, "legacy", 50),
        ("claude-code", {"CLAUDE_CODE_ENTRYPOINT": "claude-desktop"}, True, "auto", 50),
        ("claude-code", {"MCP_TOOL_TIMEOUT": "100000"}, True, "auto", 80),
        ("codex-mcp-client", {"FABLE_LOOP_WINDOW": " 2 Min "}, True, "auto", 120),
    ],
)
async def test_a_call_returns_before_its_client_would_cut_it(tmp_path, name, environ, progress, mode, seconds):
    age, text = await blocked_for(tmp_path, name, environ, progress, mode)
    assert age == pytest.approx(seconds, abs=1)
    assert text.startswith("STILL WAITING") and "not a timeout" in text
    assert text.endswith(f'run_loop {{"loop_id": "{loop_id_in(text)}"}}')


@pytest.mark.parametrize(
    ("name", "environ"),
    [("claude-code", {}), ("opencode", {}), ("Visual Studio Code", {}), ("codex", {"FABLE_LOOP_WINDOW": "6h5m"})],
)
async def test_a_patient_client_gets_the_verdict_in_one_call(tmp_path, name, environ):
    _, text = await blocked_for(tmp_path, name, environ, mode="legacy")
    assert text.startswith("SUCCESS")


async def test_config_overrides_the_client_and_the_environment_overrides_config(tmp_path):
    (tmp_path / "config.toml").write_text('window = "20s"')
    assert (await blocked_for(tmp_path, "claude-code"))[0] == pytest.approx(20, abs=1)
    assert (await blocked_for(tmp_path, "claude-code", {"FABLE_LOOP_WINDOW": "30"}))[0] == pytest.approx(30, abs=1)


async def test_a_blocked_call_is_never_silent_for_fifteen_seconds(tmp_path):
    async with fake_job("running") as job, connected(tmp_path, **named("opencode")) as agent:
        heard = [0]

        async def note(*progress):
            heard.append(job.age)

        await agent.call("define_loop", job.definition("2m", run=True), progress_callback=note)
    assert max(later - earlier for earlier, later in zip(heard, [*heard[1:], job.age], strict=True)) < 15


@pytest.mark.parametrize("window", ["soon", "0", "-5"])
async def test_a_mistyped_window_is_refused_by_name_before_any_request(tmp_path, window):
    async with fake_job("done") as job, connected(tmp_path, {"FABLE_LOOP_WINDOW": window}) as agent:
        assert "FABLE_LOOP_WINDOW" in await agent.refused("define_loop", job.definition(run=True))
    assert not job.requests


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("codex-mcp-client", "fable-loop install codex --env JOB_KEY"),
        ("gemini-cli-mcp-client", "fable-loop install gemini --env JOB_KEY"),
        ("claude-code", "export JOB_KEY"),
        ("claude-ai", "source of JOB_KEY under [secrets]"),
        ("some-new-client", "If JOB_KEY is set"),
    ],
)
async def test_a_withheld_variable_is_named_with_the_fix_for_that_client(tmp_path, name, fix):
    (tmp_path / "config.toml").write_text('[[grants]]\nsecret = "JOB_KEY"\nhost = "127.0.0.1"')
    async with fake_job("done") as job, connected(tmp_path, **named(name)) as agent:
        definition = job.definition(run=True)
        definition["probe"]["headers"] = {"Authorization": "Bearer ${JOB_KEY}"}
        assert fix in await agent.call("define_loop", definition)


@pytest.mark.real_time
async def test_a_reference_that_the_client_did_not_expand_is_not_sent_as_the_secret(tmp_path):
    (tmp_path / "config.toml").write_text('[[grants]]\nsecret = "JOB_KEY"\nhost = "127.0.0.1"')
    async with fake_job("done") as job, over_stdio(tmp_path, {"JOB_KEY": "${env:JOB_KEY}"}) as agent:
        definition = job.definition(run=True)
        definition["probe"]["headers"] = {"X-Key": "${JOB_KEY}"}
        assert "JOB_KEY is not set" in await agent.call("define_loop", definition)
    assert not job.requests
