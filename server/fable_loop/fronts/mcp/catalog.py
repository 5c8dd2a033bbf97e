"""What a model reads about the tools. Every byte is paid for in each conversation."""

from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from mcp_types import Tool, ToolAnnotations

from fable_loop.api.service import target_models
from fable_loop.core.model import Model
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.fronts.mcp import arguments
from fable_loop.fronts.mcp.schemas import Schema, compact_schema, with_probes

_DURATION = 'Such as "20m".'
_WAIT = "Longest that this call blocks. Leave it out, or 0 to be told later."


@dataclass(frozen=True)
class Entry:
    arguments: type[Model]
    description: str
    hints: ToolAnnotations
    fields: dict[str, str] = field(default_factory=dict)


_READS_OUTSIDE = ToolAnnotations(read_only_hint=True, open_world_hint=True)
_READS_STORE = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# A probe only reads, but it can be a granted command or a paid request.
_ACTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)

CATALOG = {
    "wait_for_ci": Entry(
        arguments.WaitForCi,
        "Wait for a commit's CI (GitHub, GitLab, Gitea) after a push, instead of sleeping "
        "and polling. Only timeout is needed: repository, commit and pull request come from the checkout. Returns "
        "green, red with the log lines that explain it, or why there is no verdict.",
        _READS_OUTSIDE,
        {
            "timeout": f"The whole budget. {_DURATION}",
            "cwd": "The checkout that you pushed from.",
            "repo": "[HOST/]OWNER/REPO, if not the checkout's.",
            "ref": "Branch, tag or commit.",
            "url": "Link to a pull request, run, pipeline or commit.",
            "checks": "Only these, by name.",
            "after": "After a re-run: the loop id whose result is now old.",
            "follow": "Follow a newer push.",
            "grace": "How long checks may take to appear. Default 2m.",
            "until": "Wait on for auto-merge or the merge queue.",
            "wait": _WAIT,
        },
    ),
    "wait_for_pr": Entry(
        arguments.WaitForPr,
        "See the checkout's pull request through to ready (CI green, approved, no conflict), following new pushes. "
        "Returns early for review feedback, red CI or a conflict.",
        _READS_OUTSIDE,
        {"after": "Last result's loop id: tell only what is new."},
    ),
    "define_loop": Entry(
        arguments.DefineLoop,
        "Wait for something already running (a deploy, rollout, batch job, server, port, file, log line or process) "
        "to succeed or fail, or measure flakiness with sample. The probe is repeated, so it must only read: start "
        "the work yourself first. Do not use it when one look is enough, or to retry a failure that always repeats. "
        "Pass run: true to wait in this call. Example: "
        '{"probe":{"type":"http","url":"https://example.com/jobs/42"},"states":{"field":"status","success":["done"],'
        '"pending":["queued","running"],"failure":["failed"]},"budget":{"timeout":"10m"},"run":true}',
        _ACTS,
        {
            "served_by": "Its server: fail at once, with its output, if that ends first.",
            "probe.timeout": "For one look.",
            "states": "For http and command (or give until), a file or a log. The value is from field or pattern, "
            "else the HTTP status or exit code. A value in no list stops the loop.",
            "states.preset": "Ready-made states: jenkins, buildkite, circleci, azure-operation, google-operation, "
            "http-202, aws-batch, aws-cloudformation, aws-ecs, helm, docker-health.",
            "states.field": "JMESPath over JSON. In a list, the worst item decides.",
            "states.pattern": "Regular expression: the last match's first group. Alone, any match is success.",
            "states.pending": '"*" is any other value, and needs failure stated (even as []). null is "absent".',
            "states.require": "A JMESPath test that must also hold for success.",
            "states.pending_codes": 'HTTP statuses or exit codes that mean "not yet", such as 404.',
            "states.progress": "JMESPath to a value that should move.",
            "states.wait_hint": "JMESPath to seconds to wait.",
            "states.result": "JMESPath to what a success shows.",
            "until": "In place of states.success: it is gone (404, port closed, deleted), or differs from the "
            "first look.",
            "budget.timeout": f"{_DURATION} Over 6h needs create_monitor.",
            "pacing": "Leave it out: the default adapts.",
            "pacing.expected": "How long the job usually takes.",
            "stall_after": "Stop if state and progress do not move for this long.",
            "hold_for": "Success must last this long.",
            "sample": "Make exactly this many runs and report the failure rate. A command needs no states.",
            "sample.pattern": "Picks a number from each output.",
            "sample.junit": "XML report that each run writes.",
            "sample.limit": "Highest p95 of that number, else of the seconds.",
        },
    ),
    "run_loop": Entry(
        arguments.RunLoop,
        "Wait on a defined loop until it stops. If the reply says STILL WAITING, call this again: it is safe to "
        "repeat, and the budget never restarts.",
        _ACTS,
        {"wait": _WAIT},
    ),
    "poll_once": Entry(
        arguments.OneLoop,
        "Make one look, if it is due, and return. To wait, use run_loop.",
        _ACTS,
    ),
    "create_monitor": Entry(
        MonitorRequest,
        'For "tell me when…" and "check every weekday at 9": hand a loop to a background worker that outlives this '
        "chat. News goes to the inbox in list_loops, and to notify.",
        _ACTS,
        {
            "definition": "define_loop's arguments. Or give loop_id.",
            "expires": 'When to give up, such as "7d" or "2030-01-31".',
            "every": 'Such as "15m". Or give cron.',
            "cron": 'Five fields, such as "0 9 * * 1-5".',
            "timezone": "IANA name.",
            "repeat": "State it with every or cron. false: look until the loop ends, and tell once. true: run it "
            "afresh each time, and tell when the outcome changes.",
            "notify": "Names of the user's channels, never URLs.",
            "every_time": "With repeat: tell of every result, not only of changes.",
        },
    ),
    "get_record": Entry(
        arguments.GetRecord,
        "The record of a loop, monitor or job: definition, every poll, transient errors, stop reason and diagnosis.",
        _READS_STORE,
        {"page": "For json: 100 iterations a page."},
    ),
    "read_log": Entry(
        arguments.ReadLog,
        "Read or search a failed loop's log, when the excerpt is not enough, or a job_… id's output.",
        _READS_STORE,
        {
            "job": "Part of a job's name.",
            "search": "Plain text.",
            "lines": 'A range such as "120-180", or how many last lines.',
        },
    ),
    "list_loops": Entry(
        arguments.ListLoops,
        "Live and recent loops, jobs, monitors, unread news from monitors, and the worker's health.",
        _READS_STORE,
        {"search": "In any record's name, target or failure.", "since": '"6h" or a date.'},
    ),
    "cancel_loop": Entry(
        arguments.OneLoop,
        "Stop a loop or a monitor. The job that it watches is not touched.",
        ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False),
    ),
}


def _schema(entry: Entry) -> Schema:
    if "probe" not in entry.arguments.model_fields:
        return compact_schema(entry.arguments.model_json_schema(), entry.fields)
    targets = target_models()
    alike = groupby(targets, lambda kind: targets[kind].help)
    fields = {"probe": "By type. " + " ".join(f"{', '.join(kinds)}: {words}." for words, kinds in alike)}
    fields |= {f"probe.{name}": words for model in targets.values() for name, words in model.field_help.items()}
    return compact_schema(with_probes(entry.arguments, targets), fields | entry.fields)


@cache
def tool_list() -> list[Tool]:
    return [
        Tool(
            name=name,
            description=entry.description,
            input_schema=_schema(entry),
            annotations=entry.hints,
            # Claude Code spends a model turn on finding any other tool. This one is small, and the most used.
            _meta={"anthropic/alwaysLoad": True} if name == "wait_for_ci" else None,
        )
        for name, entry in CATALOG.items()
    ]
