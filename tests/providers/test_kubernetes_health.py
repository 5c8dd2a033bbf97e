import jmespath
import pytest

from fable_loop.providers.kubernetes.kinds import known_kinds
from fable_loop.providers.kubernetes.objects import is_stale
from fable_loop.providers.kubernetes.verdicts import judge_status
from tests.benchmarks import kubernetes_health as benchmark
from tests.providers.kubernetes_objects import condition

FAILED = "terminal_failure"
READY, AVAILABLE = condition("Ready"), condition("Available")


def thing(name, *conditions, spec=None, **status):
    group, _, kind = name.partition("/")
    return {
        "apiVersion": f"{group}/v1".lstrip("/"),
        "kind": kind,
        "metadata": {"generation": 2},
        "spec": spec or {},
        "status": {"conditions": list(conditions), **status},
    }


def other(*conditions, **parts):
    return thing("example.com/Thing", *conditions, **parts)


def rollout(phase, *conditions, pause=None, **status):
    spec = {"strategy": {"canary": {"steps": [{"pause": {"duration": 60}}, {"pause": {}}]}}}
    paused = {} if pause is None else {"currentStepIndex": pause, "pauseConditions": [{"reason": "CanaryPauseStep"}]}
    return thing("argoproj.io/Rollout", AVAILABLE, *conditions, spec=spec, phase=phase, **paused, **status)


def application(health="Healthy", sync="Synced", phase="Succeeded", synced="b"):
    operation = {"phase": phase, "syncResult": {"revision": synced}}
    status = {"health": {"status": health}, "sync": {"status": sync, "revision": "b"}, "operationState": operation}
    return thing("argoproj.io/Application", **status)


def route(*generations):
    parents = [{"conditions": [condition("Accepted", observedGeneration=number)]} for number in generations]
    return thing("gateway.networking.k8s.io/HTTPRoute", spec={"parentRefs": [{}, {}]}, parents=parents)


def task_run(status, reason):
    return thing("tekton.dev/TaskRun", condition("Succeeded", status, reason=reason, message="step build exited 2"))


BALANCED, ADDRESS = {"type": "LoadBalancer"}, {"ingress": [{"hostname": "lb.example.com"}]}
CASES = {
    "success": [
        other(READY, condition("Active", "False"), condition("Fallback", "Unknown"), condition("NoErrors")),
        other(READY, condition("Progressing", reason="NewReplicaSetAvailable"), condition("UpgradeAvailable", "False")),
        other(READY, atProvider={"activityStreamStatus": "stopped"}, history=[{"status": "failed"}]),
        other(phase="Succeeded"),
        other(condition("Ready", reason="RecoveredFromFailure"), condition("Audit", reason="NoViolations")),
        thing("apiextensions.k8s.io/CustomResourceDefinition", condition("Established")),
        thing("/Service", spec=BALANCED, loadBalancer=ADDRESS),
        thing("/Service", spec={"type": "ClusterIP"}),
        thing("networking.k8s.io/Ingress", loadBalancer=ADDRESS),
        thing("/PersistentVolumeClaim", phase="Bound"),
        thing("argoproj.io/Workflow", phase="Succeeded", nodes={"first try": {"phase": "Failed"}}),
        thing("source.toolkit.fluxcd.io/HelmRepository", spec={"type": "oci"}),
        rollout("Healthy"),
        application(),
        route(2, 2),
        task_run("True", "Succeeded"),
    ],
    "pending": [
        other(READY, condition("Synced", "False")),
        other(READY, condition("Degraded")),
        other(READY, condition("Issuing")),
        other(READY, condition("Backup", "False", reason="UploadFailed")),
        other(READY, condition("LooseSchema", reason="Violations")),
        other(READY, phase="Provisioning"),
        other(READY, tasks=[{"state": "FAILED"}]),
        other(READY, failureMessage="no such machine"),
        other(READY, spec={"replicas": 3}, readyReplicas=2),
        other(condition("Ready", observedGeneration=1), phase="Ready"),
        thing("/Service", spec=BALANCED, loadBalancer={}),
        thing("networking.k8s.io/Ingress"),
        thing("/PersistentVolumeClaim", condition("FileSystemResizePending"), phase="Bound"),
        rollout("Progressing"),
        rollout("Paused", condition("Paused"), pause=0),
        application(health="Degraded"),
        application(sync="OutOfSync", phase="Failed", synced="a"),
        route(2, 1),
        task_run("Unknown", "Running"),
    ],
    FAILED: [
        rollout("Degraded", abort=True),
        application(phase="Failed"),
        task_run("False", "Failed"),
        thing("flagger.app/Canary", phase="Failed"),
        thing("/PersistentVolumeClaim", phase="Lost"),
        thing("cert-manager.io/Certificate", READY, condition("Issuing", "False", reason="Failed")),
    ],
    "blocked": [other(READY, spec={"suspend": True}), other(READY, condition("Paused")), rollout("Paused", pause=1)],
    "cancelled": [task_run("False", "TaskRunCancelled")],
    "unknown": [other(AVAILABLE), other(phase="Running")],
}


@pytest.mark.parametrize("expected", CASES)
def test_status_has_its_verdict(expected):
    assert [item for item in CASES[expected] if judge_status(item, None, 600).classification != expected] == []


@pytest.mark.parametrize(
    ("item", "named", "expected"),
    [
        (rollout("Progressing"), "available", "pending"),
        (rollout("Degraded", abort=True), "available", FAILED),
        (rollout("Healthy"), "available", "success"),
        (rollout("Paused", condition("Paused"), pause=1), "paused", "success"),
        (other(AVAILABLE, condition("Progressing", "False", reason="UpdateFailed")), "available", "pending"),
        (other(AVAILABLE, condition("Ready", "False")), "available", "pending"),
        (other(AVAILABLE), "available", "success"),
        (other(condition("Ready", "False")), "ready=false", "success"),
        (other(phase="Running"), "running", "success"),
    ],
)
def test_named_condition_does_not_hide_a_status_that_contradicts_it(item, named, expected):
    assert judge_status(item, named, 600).classification == expected


def test_final_failure_comes_with_its_message():
    assert "step build exited 2" in judge_status(task_run("False", "Failed"), None, 0).detail
    assert "metric failed" in judge_status(rollout("Degraded", message="metric failed"), None, 0).detail


def test_advice_suggests_no_condition():
    assert "Available" not in judge_status(other(AVAILABLE), None, 600).detail


def test_canary_result_counts_once_flagger_has_had_time_to_start_another():
    canary = thing("flagger.app/Canary", spec={"analysis": {"interval": "20s"}}, phase="Succeeded")
    assert [judge_status(canary, None, seconds).classification for seconds in (0, 30)] == ["pending", "success"]


def test_status_that_flux_has_not_written_yet_is_stale():
    assert is_stale(other(READY, observedGeneration=-1))


def test_every_kind_has_valid_tests_and_none_takes_an_empty_status_for_a_failure():
    for kind in known_kinds():
        for expression in filter(None, (kind.ready, kind.state, kind.shows, kind.lags)):
            jmespath.search(expression, {})
        assert not any(jmespath.search(test, {}) for test in (kind.failed, kind.cancelled, kind.blocked) if test)


@pytest.mark.skipif(not benchmark.CASES.exists(), reason="Argo CD's fixtures are not here")
def test_argo_cd_fixtures_meet_the_targets():
    cases = benchmark.read_cases()
    wrong, recognised, healthy = benchmark.score([case for case in cases if case["popular"]], benchmark.succeeds)
    assert wrong == 0
    assert recognised >= 0.9 * healthy
    assert benchmark.score(cases, benchmark.succeeds)[0] < 0.01 * len(cases)
