"""Why something on a GitHub commit may not count. What no rule here knows of, counts."""

import re
from collections.abc import Iterable, Mapping, Sequence

from fable_loop.providers.forge.snapshot import epoch
from fable_loop.providers.github.shapes import Check, Run

PULL_EVENTS = ("pull_request", "pull_request_target")
# These start with the push itself, and those when its preview is deployed.
PUSH_EVENTS, DEPLOYMENT_EVENTS = ("push", "merge_group", *PULL_EVENTS), ("deployment", "deployment_status")
CI_EVENTS = (*PUSH_EVENTS, *DEPLOYMENT_EVENTS, "pull_request_review", "dynamic")
OTHER_EVENTS = frozenset(
    "branch_protection_rule check_run check_suite create delete discussion discussion_comment fork gollum "  # noqa: SIM905
    "image_version issue_comment issues label milestone page_build project project_card project_column public "
    "pull_request_review_comment registry_package release repository_dispatch schedule status watch "
    "workflow_dispatch workflow_run".split()
)
# GitHub's own features all run with the event "dynamic". Its scans of a push are CI; its bots and weekly scans are not.
_BOT_PATH = re.compile(r"dynamic/.*(dependabot|copilot|agent)")
_BOT_NAME = re.compile(r"Dependabot|Copilot|Running Copilot|(.*: )?Scheduled$|.* - Update #\d+$")
_JOB_LINK = re.compile(r"/actions/runs/(\d{1,18})/jobs?/")
_CHECK_LINK = re.compile(r"(?<!/actions)/runs/\d+$")


def is_left_out(run: Run) -> bool:
    if run.event == "dynamic":
        return bool(_BOT_PATH.match(run.path) or _BOT_NAME.match(run.name or ""))
    # An event that we have never heard of can keep a commit from green, but cannot make it so.
    return run.event in OTHER_EVENTS or (run.event not in CI_EVENTS and run.passes)


def latest_runs(runs: Iterable[Run]) -> list[Run]:
    """One run for each workflow, event and branch."""
    latest: dict[object, Run] = {}
    for run in sorted(runs, key=lambda run: run.id):
        if run.series not in latest or not _outlasts(latest[run.series], run):
            latest[run.series] = run
    return sorted(latest.values(), key=lambda run: run.id)


def cleared_by_a_skip(runs: Iterable[Run], checks: Mapping[int | None, Sequence[Check]]) -> list[Run]:
    """Those that went wrong, where the run that replaced them was skipped or skipped a job that had."""
    counted = [run for run in runs if not is_left_out(run)]
    latest = {run.series: run for run in latest_runs(counted)}

    def is_cleared(run: Run, newer: Run) -> bool:
        skipped = {check.name for check in checks.get(newer.id, ()) if check.is_skipped}
        wrong = {check.name for check in checks.get(run.id, ()) if not check.passes}
        return newer.conclusion == "skipped" or bool(skipped & wrong)

    replaced = latest_runs(run for run in counted if run not in latest.values() and run.conclusion != "skipped")
    return [run for run in replaced if not run.passes and is_cleared(run, latest[run.series])]


def _outlasts(older: Run, newer: Run) -> bool:
    if older.conclusion == "skipped":
        return False
    if older.run_attempt > 1 and (epoch(older.run_started_at) or 0) > (epoch(newer.run_started_at) or 0):
        return True
    went_on = older.status != "completed" or (epoch(older.updated_at) or 0) > (epoch(newer.updated_at) or 0)
    if newer.conclusion == "skipped":
        # A label such as "skip changelog" clears a failure, but stands in for no pass and no run that is under way.
        return went_on or older.passes
    # Of two that start together, a concurrency group may cancel either.
    return newer.conclusion == "cancelled" and went_on


def linked_run(check: Check) -> int | None:
    found = _JOB_LINK.search(f"{check.details_url} {check.html_url}")
    return int(found[1]) if found else None


def looks_posted(check: Check) -> bool:
    """A check that a step makes through the API joins some run's suite, but has a report or a link of its own."""
    has_report = bool(check.output and check.output.title not in (None, "", check.name))
    links = () if _JOB_LINK.search(check.details_url or "") else (check.details_url, check.html_url)
    return has_report or any(_CHECK_LINK.search(link or "") for link in links)
