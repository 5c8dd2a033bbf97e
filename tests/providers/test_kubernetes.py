import json

import pytest

from fable_loop.core.errors import Refusal
from tests.fakes.kubectl import FakeKubectl, recorded, scene
from tests.providers.kubernetes_objects import (
    ago,
    condition,
    controller_revision,
    crashing,
    custom,
    daemon_set,
    edited,
    event,
    pod,
    waiting,
    with_image,
)
from tests.support.harness import wait
from tests.support.virtual import run_virtual

CREATED, ROLLING, DONE, STALE, TIMED_OUT, REVERTED, ROLLED_BACK, PAUSED = (
    recorded(f"deployment-0{n}") for n in range(1, 9)
)
SETS = recorded("replicasets-after-rollback")
GOOD_PODS, BAD_PODS = (entry["metadata"]["labels"] for entry in SETS)
FIRST_SET = edited(SETS[0], metadata={"annotations": None})
SETS_BEFORE = [edited(FIRST_SET, metadata={"annotations": {"deployment.kubernetes.io/revision": "1"}}), SETS[1]]
BAD_ROLLOUT = edited(TIMED_OUT, status={"conditions": []})
FORBIDDEN = f"Error from server (Forbidden): {recorded('error-403')['message']}"


@pytest.fixture
def watch(tmp_path):
    def run(*scenes, resource="deployment/web", until=None, **probe):
        run.kubectl = FakeKubectl(tmp_path / "bin", [one if "objects" in one else scene(one) for one in scenes])
        definition = {
            "probe": {"type": "kubernetes", "resource": resource, **probe},
            "until": until,
            "budget": {"timeout": "3m"},
            "pacing": {"interval": "40s", "backoff": "fixed"},
        }
        record, run.text = run_virtual(wait(definition, home=tmp_path / "home", environ=run.kubectl.environ))
        run.record = record
        return record["stop_reason"], record["polls"]

    return run


def test_rollout_is_followed_to_success_in_the_context_that_it_began_in(watch):
    assert watch(scene(), CREATED, ROLLING, DONE) == ("condition_met", 4)
    assert 'image "app:1"' in watch.text
    reads = watch.kubectl.calls[1:]
    assert all(call[0] == "get" and call[-2:] == ["--context=staging", "--namespace=shop"] for call in reads)
    assert watch.record["requests"] == len(reads)


def test_stale_success_is_pending_and_a_failed_rollout_fails_although_available(watch):
    assert watch(STALE, TIMED_OUT) == ("terminal_failure", 2)
    assert "ProgressDeadlineExceeded" in watch.text


@pytest.mark.parametrize("image", [None, "app:bad"])
@pytest.mark.parametrize("after", [scene(REVERTED, *SETS_BEFORE), scene(REVERTED, *SETS), scene(ROLLED_BACK, *SETS)])
def test_rollback_is_a_failure(watch, after, image):
    assert watch(STALE, after, image=image) == ("terminal_failure", 2)
    assert 'rolled back to image "app:1"' in watch.text


def undone(seconds_ago):
    progressing = condition("Progressing", reason="NewReplicaSetAvailable", lastUpdateTime=ago(seconds_ago))
    return scene(edited(ROLLED_BACK, status={"conditions": [progressing]}), *SETS)


@pytest.mark.parametrize(("seconds_ago", "waited"), [(10, 80), (9000, 180)])
def test_rollback_that_ended_before_the_wait_fails_once_no_retry_has_come(watch, seconds_ago, waited):
    assert watch(undone(seconds_ago), image="app:bad")[0] == "terminal_failure"
    assert watch.record["elapsed_seconds"] == pytest.approx(waited, abs=5)
    assert "rolled back before this wait" in watch.text


@pytest.mark.parametrize("seconds_ago", [10, 9000])
def test_retry_of_an_image_that_was_once_rolled_back_is_followed(watch, seconds_ago):
    retried = with_image(DONE, "app:bad", metadata={"generation": 4}, status={"observedGeneration": 4})
    assert watch(undone(seconds_ago), scene(retried, *SETS), image="app:bad") == ("condition_met", 2)


def test_image_that_came_and_went_between_two_looks_fails_at_once(watch):
    assert watch(scene(DONE, FIRST_SET), undone(0), image="app:bad") == ("terminal_failure", 2)


NO_PODS = edited(
    DONE,
    spec={"replicas": 0},
    status=dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 0),
)


def test_scaling_to_zero_during_a_rollout_is_not_success(watch):
    assert watch(ROLLING, NO_PODS) == ("target_cancelled", 2)


@pytest.mark.parametrize(("image", "expected"), [(None, "condition_met"), ("app:1", "blocked")])
def test_scaling_to_zero_can_be_waited_for_but_makes_no_image_live(watch, image, expected):
    assert watch(NO_PODS, image=image) == (expected, 1)


def test_argo_rollout_that_is_undone_is_not_success(watch):
    rollout = edited(DONE, apiVersion="argoproj.io/v1alpha1", kind="Rollout", status={"phase": "Healthy"})
    canary = with_image(rollout, "app:2", status={"phase": "Progressing"})
    assert watch(canary, rollout, resource="rollout/web") == ("superseded", 2)


def test_healthy_old_version_is_not_success_while_the_image_is_awaited(watch):
    assert watch(scene(DONE, FIRST_SET), image="app:2")[0] == "deadline"
    assert 'It has image "app:1", not "app:2"' in watch.text


def test_wait_begun_before_the_deploy_follows_it_once_the_image_shows(watch):
    new = with_image(DONE, "registry.example/app:2", metadata={"generation": 2})
    assert watch(DONE, new, edited(new, status={"observedGeneration": 2}), image="app:2") == ("condition_met", 3)


def test_newer_rollout_supersedes(watch):
    assert watch(STALE, scene(with_image(DONE, "app:9"), *SETS_BEFORE)) == ("superseded", 2)


def test_newer_rollout_that_keeps_the_image_is_followed(watch):
    restarted = edited(DONE, spec={"template": {"metadata": {"annotations": {"restartedAt": "now"}}}})
    assert watch(ROLLING, scene(restarted, FIRST_SET), image="app:1") == ("condition_met", 2)


def test_changed_template_is_not_success_when_its_history_cannot_be_read(watch):
    assert watch(BAD_ROLLOUT, scene(ROLLED_BACK, errors={"replicasets.apps": FORBIDDEN})) == ("superseded", 2)
    assert "may be a rollback" in watch.text


def test_scaling_is_no_new_rollout(watch):
    scaled = edited(DONE, metadata={"generation": 5}, status={"observedGeneration": 5})
    assert watch(ROLLING, scaled) == ("condition_met", 2)


@pytest.mark.parametrize("healthy", [daemon_set(), recorded("statefulset-02")], ids=["daemonset", "statefulset"])
@pytest.mark.parametrize(("age", "expected"), [(900, "terminal_failure"), (1, "superseded")])
def test_other_workloads_tell_a_rollback_from_newer_work(watch, healthy, age, expected):
    history = [controller_revision(healthy, 2, 60, "app:bad"), controller_revision(healthy, 3, age, "app:1")]
    stale = edited(healthy, metadata={"generation": 2})
    resource = f"{healthy['kind']}/{healthy['metadata']['name']}"
    assert watch(with_image(stale, "app:bad"), stale, scene(healthy, *history), resource=resource) == (expected, 3)


def test_crash_loop_stops_early_with_events_and_the_log_and_without_the_environment(watch, tmp_path):
    password = "planted-value"
    containers = [{"name": "c", "image": "app:bad", "env": [{"name": "DB_PASSWORD", "value": password}]}]
    spec = {"template": {"spec": {"containers": containers}}}
    broken = edited(crashing(3, labels=BAD_PODS), spec={"containers": containers})
    logs = {"web-1/c previous": f"connecting with {password}\nfatal error: out of memory\n"}
    objects = [edited(BAD_ROLLOUT, spec=spec), edited(SETS[1], spec=spec), event(broken, "BackOff", "restarting it")]
    assert watch(scene(*objects, broken, logs=logs)) == ("terminal_failure", 1)
    assert all(words in watch.text for words in ("OOMKilled", "BackOff: restarting it", "fatal error: out of memory"))
    assert password not in json.dumps(watch.record)
    assert not any(password.encode() in path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())


def test_crashing_pod_of_the_old_revision_does_not_fail_the_new_one(watch):
    assert watch(scene(BAD_ROLLOUT, *SETS_BEFORE, crashing(9, labels=GOOD_PODS)))[0] == "deadline"


@pytest.mark.parametrize(
    ("owner", "labels"),
    [
        (daemon_set(numberReady=1), {"app": "agent", "controller-revision-hash": "hash-60"}),
        (recorded("statefulset-01"), {"app": "db", "controller-revision-hash": "db-fbfc8b6b8"}),
        (recorded("job-retrying"), recorded("job-retrying")["spec"]["selector"]["matchLabels"]),
    ],
    ids=["daemonset", "statefulset", "job"],
)
def test_workload_with_no_failure_state_fails_by_its_pods(watch, owner, labels):
    broken = scene(owner, controller_revision(owner, 1, 60, "app:1"), waiting("InvalidImageName", labels=labels))
    assert watch(broken, resource=f"{owner['kind']}/{owner['metadata']['name']}") == ("terminal_failure", 1)


def test_pod_that_is_ready_between_crashes_is_not_success(watch):
    briefly = pod(state={"running": {"startedAt": ago(2)}}, restarts=2, labels=GOOD_PODS)
    looping = crashing(3, labels=GOOD_PODS)
    assert watch(scene(DONE, FIRST_SET, briefly), scene(DONE, FIRST_SET, looping)) == ("terminal_failure", 2)


def test_image_that_cannot_be_pulled_fails_after_a_while(watch):
    assert watch(waiting("ErrImagePull"), waiting("ImagePullBackOff"), resource="pod/web-1")[0] == "terminal_failure"
    assert 90 <= watch.record["elapsed_seconds"] < 130
    assert len({iteration["state"] for iteration in watch.record["iterations"][:-1]}) == 1


def test_image_pull_may_heal(watch):
    ready = pod(conditions=[condition("Ready")])
    assert watch(waiting("ErrImagePull"), ready, resource="pod/web-1") == ("condition_met", 2)


def test_login_that_may_not_list_pods_still_gets_a_verdict_and_is_told(watch):
    assert watch(scene(DONE, FIRST_SET, errors={"pods": FORBIDDEN})) == ("condition_met", 1)
    assert "pods could not be listed" in watch.text


def test_outage_is_retried_and_counted(watch):
    outage = scene(errors={"*": "Unable to connect to the server: dial tcp 10.0.0.1:443: i/o timeout"})
    assert watch(outage, DONE) == ("condition_met", 2)
    assert len(watch.record["transient_errors"]) == 1


TERMINATING = edited(DONE, metadata={"deletionTimestamp": ago(1)})
ENDINGS = {
    "paused": ([PAUSED], "blocked"),
    "replaced": ([ROLLING, edited(DONE, metadata={"uid": "other"})], "superseded"),
    "terminating": ([ROLLING, TERMINATING], "target_cancelled"),
    "deleted": ([ROLLING, scene()], "target_cancelled"),
    "never there": ([scene()], "probe_error"),
    "forbidden": ([scene(errors={"*": FORBIDDEN})], "probe_error"),
    "same odd error": ([scene(errors={"*": "error: something new"})], "deterministic_failure"),
    "malformed": ([edited(DONE, status={"replicas": "many"})], "unknown_state"),
}


@pytest.mark.parametrize(("scenes", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_ending_has_its_stop_reason(watch, scenes, expected):
    assert watch(*scenes)[0] == expected


EXPIRING = edited(recorded("job-retrying"), metadata={"name": "a"}, spec={"ttlSecondsAfterFinished": 0})
LAST_GLIMPSE = edited(EXPIRING, metadata={"deletionTimestamp": ago(0)}, status={"conditions": [condition("Complete")]})


@pytest.mark.parametrize(("then", "expected"), [(scene(), "unknown_state"), (LAST_GLIMPSE, "condition_met")])
def test_job_that_expires_has_a_verdict_only_if_its_end_was_seen(watch, then, expected):
    assert watch(EXPIRING, then, resource="job/a") == (expected, 2)


def test_custom_resource_is_judged_by_the_named_condition(watch):
    scenes = custom(), custom(condition("Issued"))
    assert watch(*scenes, resource="certificate/web", condition="Issued") == ("condition_met", 2)


def test_gone_waits_through_termination(watch):
    assert watch(DONE, TERMINATING, scene(), until="gone") == ("condition_met", 3)
    assert "never seen" not in watch.text


def test_gone_is_not_met_by_a_mistyped_namespace(watch):
    missing = scene(errors={"*": 'Error from server (NotFound): namespaces "shpo" not found'})
    assert watch(missing, until="gone", namespace="shpo") == ("probe_error", 1)


def test_cron_job_is_refused(watch):
    with pytest.raises(Refusal, match="Wait on one of its Jobs"):
        watch(scene(), resource="cj/nightly")


@pytest.mark.parametrize("error", [FORBIDDEN, "error: unknown command", "Error from server (NotFound): no such list"])
def test_lists_that_cannot_be_read_leave_the_verdict_to_the_object(watch, error):
    assert watch(scene(DONE, errors={"replicasets.apps": error}))[0] == "condition_met"
    assert "could not be listed" in watch.text


@pytest.mark.parametrize(("first", "probe"), [((), {}), ((DONE,), {"image": "app:bad"})])
def test_rollback_to_the_set_that_served_before_is_seen_without_history(watch, first, probe):
    scenes = (scene(one, errors={"replicasets.apps": FORBIDDEN}) for one in (*first, STALE, REVERTED, ROLLED_BACK))
    assert watch(*scenes, **probe)[0] == "terminal_failure"
    assert "rolled back" in watch.text
