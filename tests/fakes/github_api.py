"""The routes and replies of the fake GitHub. Its script is in `github.py`."""

import base64
import re

from tests.fakes import github_bodies as bodies
from tests.fakes import github_graphql as graph
from tests.fakes.forge import FakeForge, Refuse

ACTIONS = 15368
# An app that shows its owner's avatar.
NO_LOGO = 78
REPOSITORY_ID = 4242


class GitHubApi(FakeForge):
    async def answer(self, request):
        path = request.path.removeprefix("/api/v3")
        if path in ("/graphql", "/api/graphql"):
            return self.graphql(await request.json())
        found = re.fullmatch(rf"/(?:repos/([^/]+/[^/]+)|repositories/{REPOSITORY_ID})(/.*)?", path)
        name, rest = (found[1] or self.repo, found[2] or "") if found else ("", "")
        if name in self.old_names:
            moved = f"{self.url}/repositories/{REPOSITORY_ID}{rest}?{request.rel_url.raw_query_string}"
            raise Refuse(301, "Moved Permanently", {"Location": moved})
        if name in self.forks and rest in ("", "/pulls"):
            return [] if rest else {**bodies.repository(name, 2), "fork": True, "parent": self._repository()}
        for pattern, handler in _ROUTES if name.lower() == self.repo.lower() else ():
            if match := re.fullmatch(pattern, rest):
                return handler(self, request, *match.groups())
        raise Refuse(404, "Not Found")

    def graphql(self, body):
        return graph.answer({"repository": self.repository_node}, body["query"], body["variables"])

    def repository_node(self, owner, name, **_):
        def commit(oid):
            return {"__typename": "Commit", "statusCheckRollup": graph.rollup(self.contexts(oid))}

        is_ours = f"{owner}/{name}".lower() in (self.repo.lower(), *self.old_names)
        return {"object": commit, "pullRequest": lambda number: self.pull_node(self.pulls[number])} if is_ours else None

    def pull_node(self, pull):
        entry = pull.queue and {"state": pull.queue, "headCommit": pull.queue_sha and {"oid": pull.queue_sha}}
        return {"mergeQueueEntry": entry}

    def contexts(self, sha):
        """What the page of a pull request with this head lists."""
        required = {name for rules in (*self._classic.values(), *self._rules.values()) for name, _ in rules}
        runs = {run.id + 10**6: run for run in self.runs}
        checks = [(check, runs.get(check["check_suite"]["id"])) for check in self._check_bodies(False, sha)]
        shown = [(check, run) for check, run in checks if not run or run.event in graph.SHOWN_EVENTS.split()]
        return [
            *(graph.check_node(check, run, check["name"] in required) for check, run in shown),
            *(graph.status_node(status, status["context"] in required) for status in self._latest_statuses(sha)),
        ]

    def _listing(self, request, key, items):
        path = re.sub(r"/repos/[^/]+/[^/]+", f"/repositories/{REPOSITORY_ID}", request.path)
        return {"total_count": len(items), key: self.page(request, items, path)}

    def _repository(self, *_, busy=False):
        return bodies.repository(self.repo, REPOSITORY_ID, len(self.requests) if busy and self.churn else 0)

    def _sha(self, ref, status=422):
        found = self.branches.get(ref) or next((sha for sha in self.parents if sha.startswith(ref)), None)
        if not found:
            raise Refuse(status, f"No commit found for SHA: {ref}")
        return found

    def _find(self, items, number):
        if not (found := next((item for item in items if item.id == int(number)), None)):
            raise Refuse(404, "Not Found")
        return found

    def _all_jobs(self):
        return [*(job for run in self.runs for job in run.jobs), *(job for _, job, _, _ in self._checks)]

    def _shown(self, jobs, every=False):
        shown = [job for job in jobs if (job.appears or 0) <= self.now]
        return shown if every else list({job.name: job for job in shown}.values())

    def _job_state(self, job):
        start = (job.appears or 0) if job.start is None else job.start
        status = (
            "completed" if job.end <= self.now else job.status or ("in_progress" if start <= self.now else "queued")
        )
        return {
            **bodies.links("html"),
            "id": job.id,
            "name": job.name,
            "status": "in_progress" if job.stuck else status,
            "conclusion": job.conclusion if status == "completed" else None,
            "started_at": self.stamp(start) or self.stamp(job.appears or 0),
            "completed_at": self.stamp(job.end),
        }

    def _job_link(self, run, job):
        if job.posted and job.title:
            return f"https://github.com/{self.repo}/runs/{job.id}"
        return f"https://github.com/{self.repo}/actions/runs/{run.id}/job/{job.id}"

    def _check_body(self, sha, job, suite, app, link, summary=None):
        output = {"title": job.title, "summary": summary, "text": job.log if summary else None}
        return {
            **self._job_state(job),
            "head_sha": sha,
            "html_url": link,
            "details_url": link,
            "external_id": "",
            "check_suite": {"id": suite},
            "app": bodies.app(app, "github-actions" if app == ACTIONS else f"app-{app}"),
            "output": {**output, "annotations_count": len(job.annotations), "annotations_url": bodies.LINK},
            "pull_requests": [],
        }

    def _check_bodies(self, every, of=None):
        for run in [run for run in self.runs if of in (None, run.sha)][-1000:]:
            for job in self._shown(run.jobs, every):
                yield self._check_body(run.sha, job, run.id + 10**6, ACTIONS, self._job_link(run, job))
        shown = [entry for entry in self._checks if self._shown([entry[1]]) and of in (None, entry[0])]
        for sha, job, app, summary in shown if every else {(e[0], e[1].name, e[2]): e for e in shown}.values():
            yield self._check_body(sha, job, app, app, f"https://ci.example/{job.id}", summary)

    def _check_runs(self, request, ref):
        sha, every = self._sha(ref), request.query.get("filter") == "all"
        checks = [check for check in self._check_bodies(every, sha) if check["name"] not in self.unlisted]
        wanted = [check for check in checks if request.query.get("status") in (None, check["status"])]
        return self._listing(request, "check_runs", wanted)

    def _check_run(self, request, number):
        self._find(self._all_jobs(), number)
        return next(check for check in self._check_bodies(True) if check["id"] == int(number))

    def _latest_statuses(self, sha):
        latest = {}
        for at, number, of, context, state, description, app in sorted(self._statuses):
            if of == sha and at <= self.now:
                times = {"created_at": self.stamp(at), "updated_at": self.stamp(at)}
                about = {"id": number, "context": context, "state": state, "description": description}
                avatar = (
                    f"https://avatars.githubusercontent.com/{f'in/{app}' if app not in (None, NO_LOGO) else 'u/1'}?v=4"
                )
                latest[context] = {**bodies.links("target"), **times, **about, "avatar_url": avatar}
        return list(latest.values())

    def _combined_status(self, request, ref):
        sha = self._sha(ref, 404)
        latest = [status for status in self._latest_statuses(sha) if status["context"] not in self.unlisted]
        states = {status["state"] for status in latest}
        state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        listing = self._listing(request, "statuses", latest)
        return {**bodies.links("commit"), **listing, "state": state, "sha": sha, "repository": self._repository()}

    def _status_history(self, request, ref):
        def creator(app):
            bot = {**bodies.user(f"{'github-actions' if app == ACTIONS else f'app-{app}'}[bot]"), "type": "Bot"}
            return bot if app else bodies.user("author")

        creators = {number: creator(app) for _, number, *_, app in self._statuses}
        return [{**status, "creator": creators[status["id"]]} for status in self._latest_statuses(self._sha(ref))]

    def _run_body(self, run):
        done = run.ends <= self.now
        moments = [run.start, *(t for job in run.jobs for t in (job.appears, job.start, job.end) if t is not None)]
        moved = run.ends if done else self.now if self.churn else max(t for t in moments if t <= self.now)
        return {
            **bodies.links("jobs logs check_suite cancel rerun artifacts workflow"),
            "id": run.id,
            "name": run.run_name or run.name,
            "display_title": run.run_name or "Change",
            "path": run.path,
            "workflow_id": self._workflow_ids[run.path],
            "check_suite_id": run.id + 10**6,
            "event": run.event,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "status": "completed" if done else run.status or "in_progress",
            "conclusion": run.outcome if done else None,
            "run_number": run.id,
            "run_attempt": run.attempt,
            "html_url": f"https://github.com/{self.repo}/actions/runs/{run.id}",
            "created_at": self.stamp(run.start),
            "run_started_at": self.stamp(run.start),
            "updated_at": self.stamp(moved),
            "head_commit": None,
            "repository": self._repository(),
            "head_repository": self._repository(),
            "pull_requests": [],
        }

    def _runs(self, request):
        def fits(run):
            status = "completed" if run.ends <= self.now else run.status or "in_progress"
            fields = {"head_sha": run.sha, "event": run.event, "branch": run.branch, "status": status}
            is_recent = "created" not in query or self.stamp(run.start) >= query["created"].removeprefix(">=")
            return is_recent and all(query.get(name, value) == value for name, value in fields.items())

        query = request.query
        runs = sorted(
            (run for run in self.runs if run.start <= self.now and fits(run)), key=lambda r: (-r.start, -r.id)
        )
        # A search counts all that it finds, but lists only the first thousand.
        listed = self._listing(request, "workflow_runs", runs[:1000])["workflow_runs"]
        return {"total_count": len(runs), "workflow_runs": list(map(self._run_body, listed))}

    def _workflow(self, request, number):
        run = next(run for run in self.runs if self._workflow_ids[run.path] == int(number))
        return {"id": int(number), "name": run.name, "path": run.path, "state": "active"}

    def _run(self, request, number):
        return self._run_body(self._find(self.runs, number))

    def _jobs(self, request, number):
        run = self._find(self.runs, number)
        return self._listing(request, "jobs", [self._job_body(run, job) for job in self._shown(run.jobs)])

    def _job_body(self, run, job):
        state = self._job_state(job)
        has_run = state["status"] in ("in_progress", "completed") and not job.posted and job.conclusion != "skipped"
        setup = {"name": "Set up job", "number": 1, "status": "completed", "conclusion": "success"}
        step = {"name": job.step, "number": 3, "status": state["status"], "conclusion": state["conclusion"]}
        return {
            **bodies.links("run check_run"),
            **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
            **state,
            "runner_name": "GitHub Actions 1" if has_run else None,
            "html_url": self._job_link(run, job),
            "run_id": run.id,
            "run_attempt": job.attempt,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "workflow_name": run.name,
            "labels": [] if job.posted else ["ubuntu-latest"],
            "created_at": self.stamp(job.appears),
            "steps": [setup, step] if has_run else [],
        }

    def _log(self, request, number):
        job = self._find(self._all_jobs(), number)
        if job.end > self.now:
            raise Refuse(404, "Not Found")
        if "Authorization" not in request.headers:
            raise Refuse(403, "Must have admin rights to Repository.")
        return self.redirect_to_log(
            "\ufeff" + "".join(f"2027-01-15T08:00:00.0000000Z {line}\n" for line in job.log.splitlines())
        )

    def _annotations(self, request, number):
        notes = self._find(self._all_jobs(), number).annotations
        blank = {**dict.fromkeys(("start_column", "end_column", "title", "raw_details")), "blob_href": bodies.LINK}
        return [
            {
                **blank,
                "annotation_level": "failure",
                "path": path,
                "start_line": line,
                "end_line": line,
                "message": said,
            }
            for path, line, said in ((".github", 1, note) if isinstance(note, str) else note for note in notes)
        ]

    def _gates(self, request, number):
        return [
            {
                "environment": {"name": name},
                "wait_timer": 0 if people else 5,
                "wait_timer_started_at": None,
                "current_user_can_approve": False,
                "reviewers": [{"type": "User", "reviewer": bodies.user(person)} for person in people],
            }
            for name, people in self._find(self.runs, number).gates.items()
        ]

    def _head(self, pull):
        return pull.head or self.branches[pull.branch]

    def _pull_body(self, pull):
        def side(ref, sha, repo):
            return {"label": ref, "ref": ref, "sha": sha, "repo": repo, "user": bodies.user("author")}

        source = bodies.repository(pull.source, 2) if pull.source else self._repository()
        passes = all(graph.state_of(node) == "SUCCESS" for node in self.contexts(self._head(pull)))
        auto = {"enabled_by": bodies.user("author"), "merge_method": "squash", "commit_title": "", "commit_message": ""}
        return {
            **bodies.pull_request(),
            "id": pull.number,
            "number": pull.number,
            "html_url": f"https://github.com/{self.repo}/pull/{pull.number}",
            "state": pull.state,
            "merged": pull.merged,
            "merged_at": bodies.LONG_AGO if pull.merged else None,
            "mergeable": pull.mergeable,
            "merge_commit_sha": pull.trial,
            "mergeable_state": {True: "clean" if passes else "unstable", False: "dirty", None: "unknown"}[
                pull.mergeable
            ],
            "auto_merge": auto if pull.auto_merge else None,
            "head": side(pull.branch, self._head(pull), source),
            "base": side(pull.base, self.branches[pull.base], self._repository(busy=True)),
        }

    def _pull_number(self, number):
        if int(number) not in self.pulls:
            raise Refuse(404, "Not Found")
        return self.pulls[int(number)]

    def _pull(self, request, number):
        return self._pull_body(self._pull_number(number))

    def _pull_ref(self, request, number):
        return {"ref": f"refs/pull/{number}/head", "object": {"sha": self._head(self._pull_number(number))}}

    def _pulls(self, request, ref=None):
        def wanted(pull):
            if ref:
                return self.is_ancestor(self._sha(ref), self._head(pull))
            head = f"{(pull.source or self.repo).split('/')[0]}:{pull.branch}"
            return request.query.get("head", head) == head and request.query.get("state", "open") in ("all", pull.state)

        listed = [self._pull_body(pull) for pull in reversed(self.pulls.values()) if wanted(pull)]
        return [{key: value for key, value in body.items() if key not in ("mergeable", "merged")} for body in listed]

    def _branch(self, request, name):
        if name not in self.branches:
            raise Refuse(404, "Branch not found")
        checks = [{"context": context, "app_id": app} for context, app in self._classic.get(name, ())]
        required = {"contexts": [check["context"] for check in checks], "checks": checks}
        return {
            "name": name,
            "commit": bodies.commit(self.branches[name]),
            "_links": {"html": bodies.LINK, "self": bodies.LINK},
            "protected": bool(checks),
            "protection": {
                "required_status_checks": {**required, "enforcement_level": "everyone" if checks else "off"}
            },
            "protection_url": bodies.LINK,
        }

    def _branch_rules(self, request, name):
        checks = [
            {"context": context, **({"integration_id": app} if app else {})}
            for context, app in self._rules.get(name, ())
        ]
        parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
        workflows = [{"path": path, "repository_id": 1} for path in self.required_workflows]
        return [
            *[{"type": "required_status_checks", "parameters": parameters}] * bool(checks),
            *[{"type": "workflows", "parameters": {"workflows": workflows}}] * bool(workflows),
        ]

    def _compare(self, request, base, head):
        base, head = self._sha(base, 404), self._sha(head, 404)
        ahead, behind = self.is_ancestor(base, head), self.is_ancestor(head, base)
        return {"status": "identical" if base == head else "ahead" if ahead else "behind" if behind else "diverged"}

    def _commit(self, request, ref):
        sha = self._sha(ref)
        parents = [{"sha": each, "url": bodies.LINK} for each in self.parents[sha] if each]
        return {**bodies.commit(sha), "parents": parents}

    def _commits(self, request):
        line = [self._sha(request.query["sha"], 404)]
        while parent := self.parents[line[-1]][0]:
            line.append(parent)
        return [self._commit(request, sha) for sha in self.page(request, line)]

    def _contents(self, request, path):
        if path not in self.files:
            raise Refuse(404, "Not Found")
        return {"path": path, "encoding": "base64", "content": base64.encodebytes(self.files[path].encode()).decode()}


_ROUTES = (
    ("", GitHubApi._repository),
    ("/actions/runs", GitHubApi._runs),
    (r"/actions/runs/(\d+)", GitHubApi._run),
    (r"/actions/runs/(\d+)/jobs", GitHubApi._jobs),
    (r"/actions/runs/(\d+)/pending_deployments", GitHubApi._gates),
    (r"/actions/jobs/(\d+)/logs", GitHubApi._log),
    (r"/check-runs/(\d+)", GitHubApi._check_run),
    (r"/check-runs/(\d+)/annotations", GitHubApi._annotations),
    ("/commits/(.+)/check-runs", GitHubApi._check_runs),
    ("/commits/(.+)/status", GitHubApi._combined_status),
    ("/commits/(.+)/statuses", GitHubApi._status_history),
    ("/commits/(.+)/pulls", GitHubApi._pulls),
    ("/commits/(.+)", GitHubApi._commit),
    ("/commits", GitHubApi._commits),
    (r"/actions/workflows/(\d+)", GitHubApi._workflow),
    ("/pulls", GitHubApi._pulls),
    (r"/pulls/(\d+)", GitHubApi._pull),
    (r"/git/ref/pull/(\d+)/head", GitHubApi._pull_ref),
    ("/branches/(.+)", GitHubApi._branch),
    ("/rules/branches/(.+)", GitHubApi._branch_rules),
    (r"/compare/(\w+)\.\.\.(\w+)", GitHubApi._compare),
    ("/contents/(.+)", GitHubApi._contents),
)
