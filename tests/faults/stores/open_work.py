"""What was still going on when the stores in `open/` were written, and how it goes on. Its times never change."""

from tests.fakes import gitlab
from tests.fakes.github import Job

WRITTEN_AT = 100
# They stand for the addresses of the GitHub, GitLab and job fakes, which differ in each run.
ADDRESSES = "http://github.invalid", "http://gitlab.invalid", "http://jobs.invalid/jobs/42"
WORKFLOW = "jobs: {lint: {}, test: {}, nightly: {continue-on-error: true}}"
PROBES = {
    "green pull request": {"type": "github", "repo": "octo/app", "pr": 7},
    "red main": {"type": "github", "repo": "octo/app", "ref": "main"},
    "ejected": {"type": "github", "repo": "octo/app", "pr": 8},
    "red merge request": {"type": "gitlab", "repo": "group/sub/app", "pr": 3},
}


def replaced(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def script(hub, lab):
    hub.require("test")
    hub.history("CI", [300] * 10, event="pull_request")
    hub.pull(7, "feature")
    jobs = [Job("lint", 20), Job("nightly", 30, "failure"), Job("test", 300)]
    hub.run(hub.push("feature"), jobs=jobs, event="pull_request", conclusion="success", workflow=WORKFLOW)
    # Only its memory tells this loop that the green commit which follows is not its own.
    hub.run(hub.push("main"), jobs=[Job("test", 300, "failure", log="Error: boom")])
    hub.run(hub.push("main", at=WRITTEN_AT + 1), jobs=[Job("test", 110)], start=WRITTEN_AT + 1)
    # Likewise, that it was ever in the queue.
    queued = hub.pull(8, "queued", queue="AWAITING_CHECKS")
    hub.run(hub.push("queued"), jobs=[Job("test")], event="pull_request")
    hub.at(WRITTEN_AT + 1, lambda: setattr(queued, "queue", None))

    merged = lab.push(None, parent=lab.push("feature"))
    jobs = [gitlab.Job("lint", 20), gitlab.Job("test", 300, "failed", log="Error: boom")]
    pipeline = lab.pipeline(merged, jobs, source="merge_request_event", ref="refs/merge-requests/3/merge")
    lab.merge_request(3, "feature", head_pipeline=pipeline)
