"""The fake against GitHub's schema, the product against real recorded replies, and workflow files."""

import json
from pathlib import Path

import aiohttp
import pytest

from fable_loop.providers.github.workflow import entries, may_fail
from tests.fakes.github import NEVER, FakeGitHub, Job
from tests.providers.forges import scripted

github = scripted(FakeGitHub)
DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="GitHub's schema and recordings are not in ../shared/data")


def recorded(name):
    return json.loads((DATA / "github-recorded-lgpl" / f"{name}.json").read_text())


def replay(hub, pattern, name, **options):
    reply = recorded(name)
    hub.fail(pattern, reply["status"], reply["body"], headers=options.pop("headers", {}), **options)
    return reply


@needs_data
@github
async def test_the_fakes_replies_fit_githubs_schema(hub, wait):
    from openapi_schema_validator import OAS30Validator

    document = json.loads((DATA / "github-openapi" / "ci-subset.openapi.json").read_text())
    sha = hub.push("feature")
    hub.pull(7, "feature", auto_merge=True, source="guest/app")
    hub.require("a")
    hub.require("b", app=1, ruleset=True)
    jobs = [Job("a", 0, "failure", annotations=["Boom"]), Job("b", NEVER), Job("c", NEVER, start=NEVER)]
    run = hub.run(sha, jobs=jobs, gates={"production": ["octo"]})
    hub.run(sha, "Done")
    hub.check(sha, Job("scan"), summary="Fine")
    hub.status(sha, "jenkins")
    values = {"owner": "octo", "repo": "app", "ref": sha, "run_id": run.id, "branch": "main", "pull_number": 7}
    unserved = ("check-suites", "attempts", "{job_id}", "{deployment_id}")
    paths = [path for path in document["paths"] if not any(word in path for word in unserved)]
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {hub.token}"}, raise_for_status=True) as client:
        for path in paths:
            body = await (await client.get(hub.url + path.format(**values, check_run_id=jobs[0].id))).json()
            schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
            validator = OAS30Validator({**schema, "components": document["components"]})
            # The schema calls `conclusion` nullable, but leaves null out of its enum.
            found = (e for e in validator.iter_errors(body) if e.instance is not None or not e.schema.get("nullable"))
            errors = [f"{error.json_path}: {error.message[-200:]}" for error in found]
            assert body and not errors, (path, errors)
    assert len(paths) == 10


@needs_data
@pytest.mark.parametrize(
    ("pattern", "name", "reason"),
    [
        ("commits/.*/check-runs", "check-runs-one-failure", "terminal_failure"),
        ("commits/.*/check-runs", "check-runs-page1-hides-failure", "deadline"),
        ("/status", "combined-status-success", "condition_met"),
        ("check-suites", "check-suites-three-queued-forever", "condition_met"),
        (".", "bad-credentials-401", "probe_error"),
        (".", "rate-limit-403", "rate_limited"),
    ],
)
@github
async def test_recorded_replies_give_the_right_verdict(hub, wait, pattern, name, reason):
    hub.check(hub.push(), Job("cla"))
    replay(hub, pattern, name)
    ended = await wait(timeout=50)
    assert ended.reason == reason
    assert name != "combined-status-success" or "7 checks passed" in ended.text


@needs_data
@github
async def test_a_recorded_second_attempt_passes_with_its_recorded_jobs(hub, wait):
    replay(hub, r"runs/\d+/jobs", "jobs-success")
    run = replay(hub, r"runs/\d+\?", "run-attempt-2-success")["body"]
    hub.fail("check-runs", 403)
    ended = await wait(run_id=run["id"], min_attempt=2)
    assert ended.reason == "condition_met" and "5 checks passed" in ended.text and "attempt 2" in ended.text


@needs_data
@github
async def test_recorded_warnings_are_not_shown_as_the_failure(hub, wait):
    hub.run(hub.push(), jobs=[Job("test", 0, "failure")])
    replay(hub, "annotations", "annotations")
    ended = await wait()
    assert ended.reason == "terminal_failure" and hub.count("annotations") and "banaas" not in ended.text


@pytest.mark.parametrize(
    ("jobs", "name", "tolerated"),
    [
        ("a: {}", "a", False),
        ("a: {continue-on-error: False}", "a", False),
        ("a: {steps: [{continue-on-error: true}]}", "a", False),
        ("a: {continue-on-error: true}", "a", True),
        ("a: {continue-on-error: '${{ matrix.new }}'}", "a", None),
        ("a: {name: 'Py [${{ matrix.v }}]', strategy: {}}", "Py [3.12]", False),
        ("3.10: {strategy: {}}", "3.10 (linux, a very long list that is cu...", False),
        ("a: {}, b: {name: '${{ matrix.name }}'}", "a", None),
        ("a: {uses: ./other.yml}", "a / inner", None),
        ("a: &x {continue-on-error: true}, b: *x", "b", True),
        ("a: &x {continue-on-error: true}, b: {<<: *x}", "b", None),
        ("a: {name: Build}", "a", None),
        ("a: [", "a", None),
        ("a: text", "a", None),
    ],
)
def test_a_job_cannot_fail_only_if_exactly_one_entry_says_so(jobs, name, tolerated):
    assert may_fail(name, entries(f"\ufeffjobs: {{{jobs}}}\r\n".encode())) is tolerated
