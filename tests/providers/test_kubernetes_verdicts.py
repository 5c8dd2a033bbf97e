import pytest

from fable_loop.core.command_rules import Completed
from fable_loop.core.errors import Refusal
from fable_loop.providers.kubernetes.kubectl import judge_failure, says_missing
from fable_loop.providers.kubernetes.objects import has_image, is_stale, selector_of
from fable_loop.providers.kubernetes.pods import worst_trouble
from fable_loop.providers.kubernetes.target import KubernetesTarget
from fable_loop.providers.kubernetes.verdicts import judge_status
from tests.fakes.kubectl import recorded
from tests.providers.kubernetes_objects import ago, condition, crashing, custom, daemon_set, edited, pod, waiting
from tests.support.virtual import EPOCH

DONE, DB, JOB = recorded("deployment-03"), recorded("statefulset-02"), recorded("job-retrying")
READY = [condition("Ready")]
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
FAILED = "terminal_failure"


def verdict(item, goal=None, watched_for=600):
    return "stale" if is_stale(item) else judge_status(item, goal, watched_for).classification


def database(partition, **status):
    three = {"replicas": 3, "readyReplicas": 3, "updatedReplicas": 3, "updateRevision": "new", **status}
    return edited(DB, spec={"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}}, status=three)


@pytest.mark.parametrize(
    ("expected", "names"),
    {
        "stale": "deployment-01 deployment-04 deployment-06",
        "pending": "deployment-02 statefulset-01 job-retrying job-resumed",
        "success": "deployment-03 deployment-07 statefulset-02 job-complete",
        FAILED: "deployment-05 job-failed job-deadline",
        "blocked": "deployment-08 job-suspended",
    }.items(),
)
def test_recorded_object_has_its_verdict(expected, names):
    assert {name: verdict(recorded(name)) for name in names.split()} == dict.fromkeys(names.split(), expected)


STATES = {
    "too few updated": (edited(DONE, status={"updatedReplicas": 1}), "pending"),
    "old pods remain": (edited(DONE, status={"replicas": 3}), "pending"),
    "not available": (edited(DONE, status={"availableReplicas": 1}), "pending"),
    "scaling down": (edited(DONE, spec={"replicas": 1}), "pending"),
    "controller disagrees": (edited(DONE, status={"conditions": [condition("Progressing", reason="X")]}), "pending"),
    "paused once complete": (edited(DONE, spec={"paused": True}), "success"),
    "set not ready": (database(0, readyReplicas=2), "pending"),
    "set has a pod too many": (database(0, replicas=4), "pending"),
    "set not updated": (database(0, updatedReplicas=2), "pending"),
    "partition not reached": (database(1, updatedReplicas=1), "pending"),
    "partition reached": (database(1, updatedReplicas=2), "success"),
    "partition holds every pod": (database(3, updatedReplicas=0), "blocked"),
    "revisions differ": (database(None), "pending"),
    "minReadySeconds": (edited(DB, spec={"minReadySeconds": 9}, status={"availableReplicas": 0}), "pending"),
    "set on delete, old pods": (edited(database(0, updatedReplicas=0), spec=ON_DELETE), "blocked"),
    "set on delete, replaced": (edited(database(0), spec=ON_DELETE), "success"),
    "daemons ready": (daemon_set(), "success"),
    "daemons without a count": (daemon_set(desiredNumberScheduled=None), "pending"),
    **{
        name: (daemon_set(**{name: 1}), "pending")
        for name in ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady")
    },
    "daemons on delete": (edited(daemon_set(updatedNumberScheduled=0), spec=ON_DELETE), "blocked"),
    "failure decided": (edited(JOB, status={"conditions": [condition("FailureTarget")]}), FAILED),
    "criteria met": (edited(JOB, status={"conditions": [condition("SuccessCriteriaMet")]}), "pending"),
    "complete is false": (edited(JOB, status={"conditions": [condition("Complete", "False")]}), "pending"),
    "just resumed": (edited(recorded("job-suspended"), spec={"suspend": False}), "pending"),
    "queued": (edited(recorded("job-suspended"), metadata={"labels": {"kueue.x-k8s.io/queue-name": "a"}}), "pending"),
    "server pod ready": (pod(conditions=READY), "success"),
    "server pod not ready": (pod(), "pending"),
    "batch pod ready": (pod(conditions=READY, restart="Never"), "pending"),
    "batch pod done": (pod("Succeeded", restart="Never"), "success"),
    "pod failed": (pod("Failed", state={"terminated": {"exitCode": 2}}), FAILED),
    "pod lost": (pod("Unknown"), "unknown"),
    "custom ready": (custom(*READY), "success"),
    "custom not ready": (custom(condition("Ready", "False")), "pending"),
    "custom undecided": (custom(condition("Ready", "Unknown")), "pending"),
    "custom reconciling": (custom(*READY, condition("Reconciling")), "pending"),
    "custom stalled": (custom(*READY, condition("Stalled")), FAILED),
    "custom old condition": (custom(condition("Ready", observedGeneration=1)), "pending"),
    "custom old status, as a string": (custom(*READY, observedGeneration="1"), "stale"),
    "custom without Ready": (edited(custom(condition("Synced")), kind="Thing"), "unknown"),
    "custom kind named Job": (edited(JOB, apiVersion="batch.volcano.sh/v1alpha1", status={"failed": 0}), "unknown"),
}


@pytest.mark.parametrize(("item", "expected"), STATES.values(), ids=STATES)
def test_state_has_its_verdict(item, expected):
    assert verdict(item) == expected


def test_named_condition_or_goal_decides():
    assert verdict(pod("Succeeded"), "ready") == FAILED
    assert verdict(pod(conditions=READY), "completed") == "pending"
    assert verdict(custom(condition("Synced")), "synced") == "success"
    assert verdict(custom(*READY), "synced") == "pending"
    assert verdict(custom(condition("Degraded", "False")), "degraded=false") == "success"
    assert verdict(custom(), watched_for=5) == "pending"


def test_verdict_says_what_it_leaves_out():
    none = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 0)
    quota = [condition("ReplicaFailure", message="exceeded quota")]
    for item, words in [
        (edited(DONE, spec={"replicas": 0}, status=none), "scaled to zero"),
        (daemon_set(desiredNumberScheduled=0), "No node matches"),
        (database(1, updatedReplicas=2), "1 pod on the old revision"),
        (edited(DONE, status={**none, "conditions": quota}), "exceeded quota"),
    ]:
        assert words in judge_status(item, None, 0).detail


CRASH = {"exitCode": 1, "startedAt": ago(9), "finishedAt": ago(8)}
HEALING = "ErrImagePull ImagePullBackOff CreateContainerConfigError CreateContainerError RunContainerError"


@pytest.mark.parametrize(
    ("item", "severity"),
    [
        *((waiting(reason), None) for reason in ("ContainerCreating", "PodInitializing")),
        *((waiting(reason), "fatal") for reason in ("InvalidImageName", "ErrImageNeverPull")),
        *((waiting(reason), "may_heal") for reason in HEALING.split()),
        (crashing(2), "warning"),
        (crashing(3), "fatal"),
        (crashing(3, init=True), "fatal"),
        (pod(state={"terminated": CRASH}, restarts=3), "fatal"),
        (pod(state={"terminated": {**CRASH, "startedAt": ago(9000)}}, restarts=3), None),
        (pod(state={"terminated": {"exitCode": 0}}, restarts=3, init=True), None),
        (pod(state={"running": {"startedAt": ago(2)}}, restarts=1, last=CRASH), "settling"),
        (pod(state={"running": {"startedAt": ago(900)}}, restarts=9, last=CRASH), None),
        (pod("Pending", conditions=[condition("PodScheduled", "False", reason="Unschedulable")]), "warning"),
        (edited(crashing(5), metadata={"deletionTimestamp": ago(1)}), None),
    ],
)
def test_pod_trouble_has_its_severity(item, severity):
    assert getattr(worst_trouble([pod(), item], EPOCH), "severity", None) == severity


def test_job_decides_for_itself_how_many_crashes_are_too_many():
    assert worst_trouble([crashing(4)], EPOCH, may_retry=True) is None


@pytest.mark.parametrize(
    ("image", "same", "different"),
    [
        ("registry.example:5000/team/app:1.2", "app:1.2 team/app:1.2", "app:1 pp:1.2 app 1.2 other/app:1.2"),
        ("app:1@sha256:ab", "app:1 app@sha256:ab sha256:ab", "app:1@sha256:cd app"),
        ("nginx", "nginx:latest docker.io/library/nginx", "nginx:1"),
    ],
)
def test_image_matches_whole_names_only(image, same, different):
    spec = {"containers": [{"image": image}]}
    assert [wanted for wanted in f"{same} {different}".split() if has_image(spec, wanted)] == same.split()


def test_selector_keeps_its_expressions():
    terms = [{"key": "a", "operator": "In", "values": ["x", "y"]}, {"key": "b", "operator": "DoesNotExist"}]
    assert selector_of(edited(DONE, spec={"selector": {"matchExpressions": terms}})) == "app=web,a in (x,y),!b"


def failed(text):
    return Completed(1, b"", f"{text}\n".encode())


@pytest.mark.parametrize(
    "text",
    [
        "The connection to the server 127.0.0.1:6443 was refused - did you specify the right host or port?",
        "Unable to connect to the server: dial tcp 10.0.0.1:443: i/o timeout",
        "Error from server (TooManyRequests): slow down",
        "Error from server (InternalError): an error on the server has prevented the request from succeeding",
        "Error from server (ServiceUnavailable): the server is currently unable to handle the request",
        "Error from server: etcdserver: leader changed",
    ],
)
def test_passing_error_is_retried_for_the_whole_budget(text):
    seen = judge_failure(failed(text))
    assert (seen.classification, seen.failure) == ("retryable_error", "")


@pytest.mark.parametrize(
    "text",
    [
        f"error: You must be logged in to the server ({recorded('error-401')['message']})",
        f"Error from server (Forbidden): {recorded('error-403')['message']}",
        'Error from server (Forbidden): deployments.apps "rate-limiter" is forbidden',
        "Unable to connect to the server: x509: certificate signed by unknown authority",
        "Unable to connect to the server: getting credentials: exec: executable aws failed with exit code 255",
        'error: the server doesn\'t have a resource type "deplyoment"',
        'error: context "prod" does not exist',
        "Error in configuration: context was not found for specified context: prod",
        "Error from server (NotFound): the server could not find the requested resource",
        'Error from server (NotFound): namespaces "shpo" not found',
    ],
)
def test_lasting_error_stops_and_is_never_taken_for_a_deleted_object(text):
    assert judge_failure(failed(text)).stop == "probe_error"
    assert not says_missing(failed(text), "web")


@pytest.mark.parametrize("written", ["deploy/web", " Deployment web ", "deployments.apps/web"])
def test_resource_is_read_as_people_write_it(written):
    assert KubernetesTarget.parse({"resource": written}).resource == "deployment/web"


@pytest.mark.parametrize(
    "given",
    [
        *({"resource": text} for text in ("web", "--raw/x", "pod/--all", "pod/a -A", "pods,secrets/a", "pod/a/log")),
        *({"resource": text} for text in ("secret/db", "Secrets/db", "secrets.v1./db")),
        {"namespace": "--kubeconfig=x"},
        {"context": "--server=x"},
        {"context": "a\nb"},
        {"condition": "Available"},
        {"resource": "pod/a", "condition": "Initialized"},
    ],
    ids=str,
)
def test_value_that_is_no_name_is_refused(given):
    with pytest.raises(Refusal):
        KubernetesTarget.parse({"resource": "deployment/web", **given})
