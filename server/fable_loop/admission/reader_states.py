"""What the status readers' exit codes prove. Most exit 0 whenever they could read, whatever they read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fable_loop.admission.readers import usual_spelling


@dataclass(frozen=True)
class Reading:
    # Matched at the start of the command's usual spelling.
    command: str
    # What its output must say for exit 0 to be a success. None if only the caller can tell.
    states: dict[str, Any] | None = None
    # It has one obvious use, so these states serve a definition that gives none.
    is_default: bool = False
    # Error text which says that the work has failed, rather than the look.
    fails: str = ""
    # What to give, when exit 0 proves nothing.
    advice: str = "states.field (or states.pattern, for plain text), with the values that mean success"
    # A pattern for its output when it lists anything. It exits 0 with an empty list too, which means "gone".
    lists: str = ""


_UNIT_STARTING = ["activating", "reloading", "refreshing", "deactivating", "inactive", "maintenance"]
_OBJECTS = r'\A(?![\s\S]*^\s*"items": \[\]|\s*\[\]\s*\Z)\s*\S'
_CONTAINERS = r"^(?!CONTAINER ID|\[\]$)\S"
# As sacct cuts them, to nine letters and a plus.
_SLURM_STATES = {
    "pending": ["PENDING", "RUNNING", "REQUEUED", "RESIZING", "SUSPENDED"],
    "failure": ["FAILED", "TIMEOUT", "DEADLINE", "BOOT_FAIL", "NODE_FAIL", "OUT_OF_ME"],
    "cancelled": ["CANCELLED", "PREEMPTED", "REVOKED"],
}
_NOT_COMPLETED = "|".join(word for words in _SLURM_STATES.values() for word in words)
_RUN = {
    "success": ["success", "✓"],
    "pending": ["queued", "in_progress", "requested", "waiting", "pending"],
    "failure": ["failure", "timed_out", "startup_failure", "X"],
    "cancelled": ["cancelled"],
    "skipped": ["skipped", "-"],
}
_READINGS = (
    Reading("pg_isready", {"success": [0], "pending": [1, 2]}, is_default=True),
    Reading(
        "redis-cli",
        # It exits 0 on an error reply too.
        {
            "pattern": r"^(?:\(error\) )?([A-Z]+)\b",
            "success": ["PONG"],
            "pending": ["LOADING", "BUSY", "MASTERDOWN"],
            "pending_codes": [1],
        },
        is_default=True,
    ),
    Reading(
        "kubectl rollout status",
        {"pattern": "successfully rolled out|roll out complete|rolling update complete"},
        is_default=True,
        fails="exceeded its progress deadline",
    ),
    # Of several units, one that is active is enough for exit 0.
    Reading(r"systemctl is-active .*--quiet=.*operands=\S+ ", advice="the command without --quiet"),
    Reading(
        r"systemctl is-(?:active|system-running) .*--quiet=", {"success": [0], "pending": [1, 3, 4]}, is_default=True
    ),
    Reading(
        "systemctl is-(?:active|system-running)",
        {
            "pattern": r"\A(?:active\n)*(\S+)",
            "success": ["active", "running"],
            "pending": [*_UNIT_STARTING, "initializing", "starting"],
            "failure": ["failed", "degraded"],
        },
        is_default=True,
    ),
    Reading(
        r"dig .*[= ](?i:CNAME|NS|MX|PTR|SRV|SOA|ANY|HTTPS|SVCB)(?: |$)",
        {"pattern": r"^(?!.*\sIN\s)[^;\s].*|ANSWER: [1-9]", "pending_codes": [9]},
        is_default=True,
    ),
    # An alias that leads nowhere is no answer to these.
    Reading(
        "dig",
        {
            "pattern": r"^(?!.*\sIN\s)[^;\s].*(?<!\.)$|ANSWER SECTION:\n(?:.+\n)*?.*\sIN\s+(?![CD]NAME)\S.*",
            "pending_codes": [9],
        },
        is_default=True,
    ),
    # The first job that has not completed decides. A line such as 12.batch is only a step of one.
    Reading(
        "sacct",
        {
            "pattern": rf"\A(?:(?:.*\n)*?(?![\d_+]+\.).*?(?=\b(?:{_NOT_COMPLETED}))|(?s:.*?))"
            rf"\b({_NOT_COMPLETED}|COMPLETED)",
            "success": ["COMPLETED"],
            **_SLURM_STATES,
        },
        is_default=True,
    ),
    Reading("squeue", lists=r"^(?!\s*(?:JOBID\b|STATE$|ST$)).*\S", advice='"until": "gone", or use sacct'),
    # Even with --exit-status it exits 0 while the run goes on.
    Reading("gh run view (?!.*--json)", {"pattern": r"\A\s*([✓X-]) ", **_RUN}),
    Reading("gh run view (?!.*--jq)", {"field": "conclusion || status", **_RUN}),
    Reading("gh run |gh pr (?:checks .*--json|status)", advice="states.field, or use wait_for_ci"),
    Reading(r"gh api .*operands=.*/(?:actions/|status|check-|pages/)|gh (?:pr|issue) view .*--json"),
    Reading(r"kubectl get .*\.status\.(?:phase|conditions)", advice="states.pattern, or use a kubernetes probe"),
    # A field of an object that exists may be empty.
    Reading("kubectl get .*jsonpath=|gh pr list .*--jq=", {"pattern": _OBJECTS}),
    # These are asked whether something exists.
    Reading("kubectl get|gh pr list", {"pattern": _OBJECTS}, lists=_OBJECTS),
    Reading(r"\w+ ps", {"pattern": _CONTAINERS}, lists=_CONTAINERS),
    Reading(r"\w+ (?:container )?inspect .*\.State", advice='"preset": "docker-health", without --format'),
    Reading("helm", advice='"preset": "helm", with --output json'),
    Reading("aws batch", advice='"preset": "aws-batch"'),
    Reading("aws cloudformation", advice='"preset": "aws-cloudformation"'),
    Reading("aws ecs describe-service", advice='"preset": "aws-ecs"'),
    Reading("az", advice='"preset": "azure-operation"'),
    Reading("aws (?!s3api)|gcloud"),
)
# AWS answers for the ids that it knows, lists the others under these keys, and exits 0.
_LEFT_OUT = re.compile(rb'"(?:failures|buildsNotFound)": ?\[\s*[{"]')


def reading_of(argv: Sequence[str]) -> Reading | None:
    """None if its exit code means what it seems to."""
    spelling = usual_spelling(argv)
    return next((reading for reading in _READINGS if re.match(reading.command, spelling)), None)


def is_partial(stdout: bytes) -> bool:
    return bool(_LEFT_OUT.search(stdout))
