import json
import re
from pathlib import Path

import pytest

from fable_loop.core.classify import Content, classify
from fable_loop.core.errors import Refusal
from fable_loop.core.record import expectation
from fable_loop.providers.presets import built_in_presets, with_preset
from fable_loop.providers.registry import read_definition
from tests.admission.asking import program
from tests.fakes.job import fake_job
from tests.support.harness import wait
from tests.support.virtual import run_virtual

FAILED = "terminal_failure"


def expanded(states, user_presets=None, **more):
    probe = {"type": "http", "url": "http://localhost/status"}
    definition = read_definition({"probe": probe, "states": states, "budget": {"timeout": "1m"}, **more})
    return with_preset(definition, user_presets or {})


def verdict(preset, document, code=200):
    return classify(expanded({"preset": preset}), Content(json.dumps(document).encode()), code).classification


def docker(status, health=None):
    return [{"State": {"Status": status, **({"Health": {"Status": health}} if health else {})}}]


def ecs(rollout="COMPLETED", *, status="ACTIVE", running=2, old=(), events=(), reason="ECS deployment ecs-svc/1"):
    primary = {"status": "PRIMARY", "createdAt": "2027-01-04T10:00:00+00:00"}
    primary |= {"rolloutState": rollout, "rolloutStateReason": reason} if rollout else {}
    service = {"status": status, "desiredCount": 2, "runningCount": running, "deployments": [*old, primary]}
    return {"services": [{**service, "events": list(events)}], "failures": []}


def helm(*statuses, description="Upgrade complete"):
    return [{"revision": n, "status": status, "description": description} for n, status in enumerate(statuses, 1)]


def stages(status, *each, **more):
    return {"status": status, "stages": [{"status": one} for one in each], **more}


def jobs(*statuses):
    return listed(*({"name": "a", "type": "build", "status": status} for status in statuses))


def rolling_back(hour):
    return [{"createdAt": f"2027-01-04T{hour}:00:00+00:00", "message": "(service web) rolling back to deployment 1."}]


def workflow(name, status, hour=10, **more):
    return {"name": name, "status": status, "created_at": f"2027-01-04T{hour}:00:00Z", **more}


def listed(*items, token=None):
    return {"items": items, "next_page_token": token}


# For each form of reply: the preset, how to write a value into it, and the values of each verdict.
VALUES = {
    "jenkins build": (
        "jenkins",
        lambda value: {"building": False, "inProgress": False, "result": value},
        {"success": "SUCCESS", FAILED: "FAILURE UNSTABLE", "cancelled": "ABORTED NOT_BUILT"},
    ),
    "jenkins stages": (
        "jenkins",
        lambda value: {"status": value, "stages": []},
        {
            "success": "SUCCESS",
            "pending": "IN_PROGRESS NOT_EXECUTED",
            FAILED: "FAILED UNSTABLE",
            "cancelled": "ABORTED",
            "blocked": "PAUSED_PENDING_INPUT",
        },
    ),
    "buildkite build": (
        "buildkite",
        lambda value: {"state": value, "blocked": False, "jobs": [{"state": "broken"}]},
        {
            "success": "passed",
            "pending": "creating scheduled running waiting failing canceling",
            FAILED: "failed waiting_failed",
            "cancelled": "canceled skipped not_run",
            "blocked": "blocked",
        },
    ),
    "circleci workflow": (
        "circleci",
        lambda value: workflow("test", value),
        {
            "success": "success",
            "pending": "queued running failing",
            FAILED: "failed error unauthorized",
            "cancelled": "canceled not_run",
            "blocked": "on_hold",
        },
    ),
    "circleci pipeline": (
        "circleci",
        lambda value: {"state": value},
        {"pending": "setup-pending setup pending", FAILED: "errored", "unknown": "created"},
    ),
    "circleci jobs": (
        "circleci",
        lambda value: listed(*({"name": "a", "type": "build", "status": status} for status in ("success", value))),
        {
            "success": "success retried",
            "pending": "queued running not_running blocked",
            FAILED: "failed infrastructure_fail timedout terminated-unknown unauthorized",
            "cancelled": "canceled not_run",
            "blocked": "on_hold",
        },
    ),
    "circleci v3 phase": (
        "circleci",
        lambda value: {"data": {"attributes": {"phase": value, "current_outcome": "succeeded"}}},
        {"pending": "created queued started", "success": "ended"},
    ),
    "circleci v3 outcome": (
        "circleci",
        lambda value: {"data": {"attributes": {"phase": "ended", "outcome": value}}},
        {
            "success": "succeeded",
            FAILED: "failed errored infrastructure_fail timedout unauthorized",
            "cancelled": "canceled not_run",
        },
    ),
    "azure operation": (
        "azure-operation",
        lambda value: {"status": value},
        {"success": "Succeeded SUCCEEDED", "pending": "InProgress Novel", FAILED: "Failed", "cancelled": "Canceled"},
    ),
    "batch job": (
        "aws-batch",
        lambda value: {"jobs": [{"status": "SUCCEEDED"}, {"status": value}]},
        {"success": "SUCCEEDED", "pending": "SUBMITTED PENDING RUNNABLE STARTING RUNNING", FAILED: "FAILED"},
    ),
    "stack": (
        "aws-cloudformation",
        lambda value: {"Stacks": [{"StackStatus": value}]},
        {
            "success": "CREATE_COMPLETE UPDATE_COMPLETE IMPORT_COMPLETE",
            "pending": "CREATE_IN_PROGRESS UPDATE_IN_PROGRESS UPDATE_COMPLETE_CLEANUP_IN_PROGRESS IMPORT_IN_PROGRESS "
            "REVIEW_IN_PROGRESS DELETE_IN_PROGRESS",
            FAILED: "CREATE_FAILED UPDATE_FAILED DELETE_FAILED UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS "
            + " ".join(
                f"{start}ROLLBACK_{end}"
                for start in ("", "UPDATE_", "IMPORT_")
                for end in ("IN_PROGRESS", "FAILED", "COMPLETE")
            ),
            "cancelled": "DELETE_COMPLETE",
        },
    ),
    "ecs rollout": ("aws-ecs", ecs, {"success": "COMPLETED", "pending": "IN_PROGRESS", FAILED: "FAILED"}),
    "ecs service": ("aws-ecs", lambda value: ecs(status=value), {"cancelled": "DRAINING INACTIVE"}),
    "ecs deployment": (
        "aws-ecs",
        lambda value: {"serviceDeployments": [{"status": value}], "failures": []},
        {
            "success": "SUCCESSFUL",
            "pending": "PENDING IN_PROGRESS STOP_REQUESTED",
            FAILED: "STOPPED ROLLBACK_REQUESTED ROLLBACK_IN_PROGRESS ROLLBACK_SUCCESSFUL ROLLBACK_FAILED",
        },
    ),
    "helm revision": (
        "helm",
        lambda value: helm("superseded", value),
        {
            "success": "deployed",
            "pending": "pending-install pending-upgrade",
            FAILED: "failed pending-rollback",
            "cancelled": "uninstalling uninstalled",
        },
    ),
    "docker health": (
        "docker-health",
        lambda value: docker("running", value),
        {"success": "healthy", "pending": "starting", FAILED: "unhealthy", "unknown": "none"},
    ),
    "docker state, last healthy": (
        "docker-health",
        lambda value: docker(value, "healthy"),
        {"pending": "created restarting", FAILED: "exited dead", "cancelled": "removing", "blocked": "paused"},
    ),
    "podman state": (
        "docker-health",
        lambda value: [{"State": {"Status": value, "Healthcheck": {"Status": "healthy"}}}],
        {"success": "running", "pending": "configured initialized stopping", FAILED: "stopped"},
    ),
}


@pytest.mark.parametrize(("preset", "reply", "verdicts"), VALUES.values(), ids=VALUES)
def test_every_value_has_its_verdict(preset, reply, verdicts):
    expected = {"Novel": "unknown"} | {value: found for found, values in verdicts.items() for value in values.split()}
    assert {value: verdict(preset, reply(value)) for value in expected} == expected


TRAPS = {
    "early result": ("jenkins", {"building": True, "result": "SUCCESS"}, "pending"),
    "post-build steps": ("jenkins", {"building": False, "inProgress": True, "result": "SUCCESS"}, "pending"),
    "tree without building": ("jenkins", {"result": "SUCCESS"}, "unknown"),
    "no result": ("jenkins", {"building": False, "result": None}, "unknown"),
    "queued": ("jenkins", {"why": "Waiting for an executor", "blocked": True}, "pending"),
    "cancelled in the queue": ("jenkins", {"why": None, "cancelled": True}, "cancelled"),
    "left the queue": ("jenkins", {"cancelled": False, "executable": {"number": 12}}, "unknown"),
    "passed but blocked": ("buildkite", {"state": "passed", "blocked": True}, "blocked"),
    "failed and blocked": ("buildkite", {"state": "failed", "blocked": True}, FAILED),
    "one job, not the build": ("buildkite", {"type": "script", "state": "passed"}, "unknown"),
    "no build yet": ("buildkite", [], "pending"),
    "newest build": ("buildkite", [{"state": "passed", "blocked": False}, {"state": "failed"}], "success"),
    "no workflow yet": ("circleci", listed(), "pending"),
    "setup workflow alone": ("circleci", listed(workflow("setup", "success", tag="setup")), "pending"),
    "setup failed": ("circleci", listed(workflow("setup", "failed", tag="setup")), FAILED),
    "rerun": ("circleci", listed(workflow("a", "failed"), workflow("a", "success", 11)), "success"),
    "rerun of one of two": (
        "circleci",
        listed(workflow("a", "failed"), workflow("b", "success"), workflow("a", "success", 11)),
        "success",
    ),
    "rerun that fails": (
        "circleci",
        listed(workflow("a", "failed", 11), workflow("b", "success"), workflow("a", "success")),
        FAILED,
    ),
    "rerun of the setup": (
        "circleci",
        listed(workflow("setup", "failed", tag="setup"), workflow("setup", "success", 11, tag="setup")),
        "pending",
    ),
    "workflow without a name": ("circleci", listed(workflow("a", "success"), workflow(None, "success")), "unknown"),
    "one of two failed": ("circleci", listed(workflow("a", "failed"), workflow("b", "success", 11)), FAILED),
    "one of two not run": ("circleci", listed(workflow("a", "not_run"), workflow("b", "success")), "cancelled"),
    "more pages": ("circleci", listed(workflow("a", "success"), token="x"), "unknown"),
    "resource": ("azure-operation", {"properties": {"provisioningState": "Succeeded"}}, "success"),
    "done left out": ("google-operation", {"name": "operations/1"}, "pending"),
    "not done": ("google-operation", {"name": "operations/1", "done": False}, "pending"),
    "done": ("google-operation", {"name": "operations/1", "done": True, "response": {}}, "success"),
    "done with an error": ("google-operation", {"done": True, "error": {"code": 13}}, FAILED),
    "done with an empty error": ("google-operation", {"done": True, "error": {}}, FAILED),
    "done by cancelling": ("google-operation", {"done": True, "error": {"code": 1}}, "cancelled"),
    "done is not a boolean": ("google-operation", {"done": "false"}, "unknown"),
    "compute pending": ("google-operation", {"name": "a", "status": "PENDING"}, "pending"),
    "compute running": ("google-operation", {"name": "a", "status": "RUNNING"}, "pending"),
    "compute done": ("google-operation", {"name": "a", "status": "DONE"}, "success"),
    "compute failed": ("google-operation", {"status": "DONE", "error": {"errors": [{"code": "QUOTA"}]}}, FAILED),
    "no such job": ("aws-batch", {"jobs": []}, "pending"),
    "job cancelled": ("aws-batch", {"jobs": [{"status": "FAILED", "isCancelled": True}]}, "cancelled"),
    "rolling back": ("aws-ecs", ecs("IN_PROGRESS", reason="circuit breaker: rolling back to deploymentId 1"), FAILED),
    "rolled back between looks": ("aws-ecs", ecs(events=rolling_back(11)), FAILED),
    "rollback before this deployment": ("aws-ecs", ecs(events=rolling_back("09")), "success"),
    "earlier failure draining": ("aws-ecs", ecs(old=[{"status": "ACTIVE", "rolloutState": "FAILED"}]), "pending"),
    "tasks missing": ("aws-ecs", ecs(running=1), "pending"),
    "classic load balancer": ("aws-ecs", ecs(None), "success"),
    "one service missing": ("aws-ecs", {**ecs(), "failures": [{"reason": "MISSING"}]}, "unknown"),
    "not begun": ("jenkins", stages("NOT_EXECUTED", endTimeMillis=0, durationMillis=0), "pending"),
    "ended with nothing run": ("jenkins", stages("NOT_EXECUTED", endTimeMillis=9, durationMillis=4), "cancelled"),
    "every stage skipped": ("jenkins", stages("SUCCESS", "NOT_EXECUTED"), "cancelled"),
    "one stage skipped": ("jenkins", stages("SUCCESS", "SUCCESS", "NOT_EXECUTED"), "success"),
    "a stage still runs": ("jenkins", stages("SUCCESS", "IN_PROGRESS"), "pending"),
    "no job ran": ("circleci", jobs("not_run"), "cancelled"),
    "not run beside running": ("circleci", jobs("not_run", "running"), "pending"),
    "not run beside failed": ("circleci", jobs("not_run", "failed"), FAILED),
    "completed": ("azure-operation", {"status": "Completed", "error": None}, "success"),
    "completed with an error": ("azure-operation", {"status": "Completed", "error": {"code": "Quota"}}, FAILED),
    "succeeded with an error": ("azure-operation", {"status": "Succeeded", "error": {"message": "no"}}, FAILED),
    "running after an error": ("azure-operation", {"status": "Running", "error": {"code": "Retry"}}, "pending"),
    "work failed": ("azure-operation", {"properties": {"provisioningState": "Succeeded", "status": "Failed"}}, FAILED),
    "aborting": ("google-operation", {"name": "a", "status": "ABORTING"}, "cancelled"),
    "gke error": ("google-operation", {"name": "a", "status": "DONE", "statusMessage": "no quota"}, FAILED),
    "compute remark": (
        "google-operation",
        {"kind": "compute#operation", "status": "DONE", "statusMessage": "a"},
        "success",
    ),
    "no tasks wanted": ("aws-ecs", {"services": [{**ecs(running=0)["services"][0], "desiredCount": 0}]}, "cancelled"),
    "helm rolled back": ("helm", helm("failed", "deployed", description="Rollback to 1"), FAILED),
    "helm upgrade failed": ("helm", helm("deployed", "failed"), FAILED),
    "helm status": ("helm", {"info": {"status": "deployed", "description": "Install complete"}}, "success"),
    "error that is none": ("azure-operation", {"status": "Succeeded", "error": {"code": "None"}}, "success"),
    "no health check": ("docker-health", docker("running"), "unknown"),
    "one of two containers": ("docker-health", docker("running", "healthy") + docker("exited"), FAILED),
}


@pytest.mark.parametrize(("preset", "document", "expected"), TRAPS.values(), ids=TRAPS)
def test_trap_has_its_verdict(preset, document, expected):
    assert verdict(preset, document) == expected


@pytest.mark.parametrize("preset", sorted(built_in_presets().keys() - {"http-202"}))
def test_reply_of_another_kind_is_never_success(preset):
    assert {verdict(preset, document) for document in ({}, {"message": "ok"}, [{}], "success", True, None)} == {
        "unknown"
    }


@pytest.mark.parametrize(
    ("code", "body", "expected"),
    [
        (202, b"", "pending"),
        *((code, b"", "success") for code in (200, 201, 204, 303)),
        (200, b"%PDF-\xff", "success"),
        (200, b'{"rows": 3}', "success"),
        (200, b'{"status": "Succeeded"}', "success"),
        (200, b'{"state": "running"}', "pending"),
        (200, b'{"status": "failed"}', "terminal_failure"),
        (200, b'{"state": "ERROR"}', "terminal_failure"),
        (200, b'{"status": "Canceled"}', "cancelled"),
        (200, b'{"status": "melted"}', "unknown"),
        (200, b'{"status": {"state": "FAILED"}}', "terminal_failure"),
        (200, b'{"status": {"phase": "Failed"}}', "terminal_failure"),
        (200, b'{"status": {"code": 3}}', "unknown"),
        (200, b'{"status": false}', "unknown"),
        (200, b'{"status": true}', "success"),
        (200, b'{"status": 200}', "success"),
        (200, b'{"status": 202}', "pending"),
        (200, b'{"status": 500}', "unknown"),
        (200, b'{"Status": "Failed"}', "terminal_failure"),
        (200, b'{"status": ["failed"]}', "terminal_failure"),
        (200, b'{"status": "ok", "state": "failed"}', "terminal_failure"),
        (200, b'{"status": "success", "state": "running"}', "pending"),
        (200, '{"status": "failed"}'.encode("utf-16"), "unknown"),
    ],
)
def test_http_202_ends_with_another_status_unless_the_body_disagrees(code, body, expected):
    assert classify(expanded({"preset": "http-202"}), Content(body), code).classification == expected


@pytest.mark.parametrize(
    ("own", "code", "document", "expected"),
    [
        ({"success": [200], "pending": [202], "failure": [410], "cancelled": [409]}, 200, {"status": "failed"}, FAILED),
        ({"success": [200]}, 200, {"status": "done"}, "success"),
        ({"success": [200]}, 201, {}, "unknown"),
        ({"success": ["finished"]}, 200, {"status": "finished"}, "success"),
        ({"failure": ["ready"]}, 200, {"status": "ready"}, FAILED),
        ({"require": "url"}, 200, {"url": "https://example.com/result"}, "success"),
        ({"field": "job.phase"}, 200, {"job": {"phase": "failed"}}, FAILED),
        (
            {"require": "jobs[].status", "success": [200, "done"], "failure": ["x"]},
            200,
            {"jobs": [{"status": "x"}]},
            FAILED,
        ),
    ],
)
def test_http_202_still_reads_the_body_when_its_lists_are_replaced(own, code, document, expected):
    content = Content(json.dumps(document).encode())
    assert classify(expanded({"preset": "http-202", **own}), content, code).classification == expected


def test_words_without_a_field_need_both_a_code_and_a_word_for_success():
    job = {"probe": {"type": "http", "url": "https://example.com/job"}, "budget": {"timeout": 60}}
    for states in (
        {"success": [200], "failure": ["failed"]},
        {"success": ["done"], "require": "count > `1`"},
        {"success": [200], "failure": ["failed"], "require": "count > `1`"},
    ):
        with pytest.raises(Refusal, match="never equal a word"):
            read_definition({**job, "states": states})
    gone = with_preset(read_definition({**job, "until": "gone", "states": {"preset": "http-202"}}), {})
    assert gone.states.pending == (202,)


def test_a_preset_is_described_by_its_name_and_values_and_not_by_its_expressions():
    assert expectation(expanded({"preset": "jenkins"})) == 'the jenkins preset reads "SUCCESS"'


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ([], "pending"),
        ([{"building": True, "result": "SUCCESS"}], "pending"),
        ([{"building": False, "inProgress": True, "result": "SUCCESS"}], "pending"),
        ([{"building": False, "result": None}], "unknown"),
        ([{"building": False, "result": "UNSTABLE"}], FAILED),
        ([{"building": False, "result": "SUCCESS"}], "success"),
    ],
)
def test_the_documented_way_to_follow_a_jenkins_queue_item(ours, expected):
    manual = (Path(__file__).parents[2] / "examples/jenkins-queue-item.md").read_text("utf-8")
    (states,) = (
        json.loads(block)["states"] for block in re.findall(r"(?s)```json(.*?)```", manual) if "queueId" in block
    )
    builds = [*({"queueId": 123, **build} for build in ours), {"queueId": 99, "building": False, "result": "SUCCESS"}]
    assert classify(expanded(states), Content(json.dumps({"builds": builds}).encode()), 200).classification == expected


def test_wrong_name_lists_the_right_ones():
    with pytest.raises(Refusal, match=r'no preset "jenkin".*aws-batch, .*jenkins, mine'):
        expanded({"preset": "jenkin"}, {"Mine": {"success": [200]}})


def test_own_fields_win_and_take_their_values_out_of_other_lists():
    states = expanded({"preset": " Jenkins ", "success": ["success", "unstable"], "pending_codes": 404}).states
    assert [states.listed_as(value) for value in ("UNSTABLE", "FAILURE")] == ["success", FAILED]
    assert (states.preset, states.pending_codes) == ("jenkins", (404,))


def stack(status):
    return {"Stacks": [{"StackStatus": status}]}


@pytest.mark.parametrize(
    ("preset", "replies", "expected"),
    [
        ("aws-ecs", [ecs("FAILED"), ecs(status="DRAINING"), ecs(status="INACTIVE")], "condition_met"),
        ("aws-ecs", [{"services": [*ecs(status="INACTIVE")["services"], *ecs()["services"]]}], "deadline"),
        ("aws-cloudformation", [stack("ROLLBACK_COMPLETE"), stack("DELETE_COMPLETE")], "condition_met"),
        ("aws-cloudformation", [stack("DELETE_IN_PROGRESS"), stack("DELETE_FAILED")], FAILED),
        ("helm", [helm("uninstalling"), helm("uninstalled")], "condition_met"),
        ("docker-health", [docker("exited"), docker("removing"), 404], "condition_met"),
    ],
)
async def test_under_until_gone_being_deleted_is_the_goal(tmp_path, preset, replies, expected):
    async with fake_job(*replies) as job:
        record, text = await wait(job.definition(states={"preset": preset}, until="gone"), home=tmp_path)
    assert record["stop_reason"] == expected, text


def test_a_deletion_can_be_defined_again_from_its_record():
    once = expanded({"preset": "aws-ecs"}, until="gone")
    assert (
        with_preset(
            read_definition(
                once.model_dump(mode="json", exclude_defaults=True) | {"probe": {"type": "http", "url": once.probe.url}}
            ),
            {},
        ).states
        == once.states
    )


def test_until_keeps_only_the_endings_of_a_preset():
    states = expanded({"preset": "aws-cloudformation"}, until="gone").states
    assert (states.listed_as("CREATE_COMPLETE"), states.listed_as("DELETE_FAILED")) == (None, FAILED)


@pytest.mark.parametrize("table", [{"field": "a"}, {"sucess": [1]}, {"preset": "jenkins"}, {"success": ["done"]}])
def test_faulty_preset_of_the_user_is_refused_by_name(table):
    with pytest.raises(Refusal, match='With preset "mine"'):
        expanded({"preset": "mine"}, {"mine": table})


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ({"preset": "docker-health"}, "condition_met"),
        ({"preset": "mine"}, "terminal_failure"),
        ({"field": "[0].Config.Env[0]", "success": ["DB=planted-value"]}, "unknown_state"),
    ],
)
def test_preset_decides_a_real_loop_over_a_reader_whose_environment_is_gone(tmp_path, states, expected):
    container = [{**docker("running", "healthy")[0], "RestartCount": 1, "Config": {"Env": ["DB=planted-value"]}}]
    program(tmp_path / "bin/docker").write_text(f"#!/bin/sh\necho '{json.dumps(container)}'\n")
    (home := tmp_path / "home").mkdir()
    (home / "config.toml").write_text('[presets.mine]\nfield = "[].RestartCount"\nsuccess = [0]\nfailure = [1]\n')
    probe = {"type": "command", "argv": ["docker", "inspect", "db"]}
    definition = {"probe": probe, "states": states, "budget": {"timeout": "5m"}}
    record, _ = run_virtual(wait(definition, home=home, environ={"PATH": str(tmp_path / "bin")}))
    assert record["stop_reason"] == expected
