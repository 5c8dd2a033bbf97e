"""Reviews for the fake GitHub and the fake GitLab. Each has one pull request, number 7, from the branch "feature"."""

import re

from tests.fakes import github_bodies as bodies
from tests.fakes import github_graphql as graph
from tests.fakes import gitlab
from tests.fakes.forge import Refuse
from tests.fakes.github import FakeGitHub, Job

OWN = "author"


class ReviewedGitHub(FakeGitHub):
    """People are members unless given another `association`. A login that ends in "[bot]" is an app's."""

    def __init__(self):
        super().__init__()
        self.reviews, self.inline, self.comments, self.reactions = [], [], [], []
        self.resolved, self.writers, self.asked, self.rulesets = set(), set(), [], []
        self.needs_approval = self.must_resolve = self.draft = False
        # In place of the state that the rest implies.
        self.merge_state = None
        self.removal = self.disabling = None

    def open(self, end=0, conclusion="success", log=""):
        """Pushes a commit with one job, and opens the pull request if this is the first."""
        sha = self.push("feature")
        self.run(sha, jobs=[Job("test", end, conclusion, log=log)], event="pull_request", start=min(end, self.now))
        return self.pulls.get(7) or self.pull(7, "feature")

    def review(self, login, state="COMMENTED", body="", **more):
        sent = {} if state == "PENDING" else {"submitted_at": self.stamp(self.now)}
        return self._add(self.reviews, "pullrequestreview-", login, body, state=state, **sent, **more)

    def thread(self, login, body, *, review=None, reply_to=None, **more):
        fields = {"path": "src/app.py", "line": 12, "original_line": 9, **more}
        fields |= {"in_reply_to_id": reply_to["id"]} if reply_to else {}
        fields["pull_request_review_id"] = (review or self.review(login))["id"]
        return self._add(self.inline, "discussion_r", login, body, **fields)

    def comment(self, login, body, **more):
        return self._add(self.comments, "issuecomment-", login, body, **more)

    def _add(self, items, anchor, login, body, association="MEMBER", **fields):
        number, is_bot = next(self.ids), login.endswith("[bot]")
        item = {
            "id": number,
            "user": self.account(login),
            "author_association": "NONE" if is_bot else association,
            "body": body,
            "html_url": f"https://github.com/{self.repo}/pull/7#{anchor}{number}",
            "created_at": self.stamp(self.now),
        }
        items.append(item | fields)
        return items[-1]

    def account(self, login):
        return {**bodies.user(login), "type": "Bot" if login.endswith("[bot]") or login == "Copilot" else "User"}

    async def answer(self, request):
        path = request.path.removeprefix(f"/repos/{self.repo}")
        lists = {
            "/pulls/7/reviews": self.reviews,
            "/pulls/7/comments": self.inline,
            "/issues/7/comments": self.comments,
            "/issues/7/reactions": self.reactions,
        }
        if path in lists:
            return self.page(request, lists[path])
        if found := re.fullmatch("/collaborators/(.+)/permission", path):
            return {"permission": "write" if found[1] in self.writers else "read"}
        if path.startswith("/rules/branches/"):
            return [*await super().answer(request), *self.rulesets]
        return bodies.user(OWN) if path == "/user" else await super().answer(request)

    def _opinions(self):
        given = (each for each in self.reviews if each["state"] in ("APPROVED", "CHANGES_REQUESTED"))
        return {each["user"]["login"]: each["state"] for each in given if each["author_association"] == "MEMBER"}

    def _decision(self):
        given = (state for state in ("CHANGES_REQUESTED", "APPROVED") if state in self._opinions().values())
        return next(given, "REVIEW_REQUIRED") if self.needs_approval else None

    def _roots(self):
        return [each["id"] for each in self.inline if "in_reply_to_id" not in each]

    def _pull_body(self, pull):
        body = super()._pull_body(pull)
        is_held = self._decision() not in (None, "APPROVED") or (
            self.must_resolve and set(self._roots()) - self.resolved
        )
        state = self.merge_state or ("blocked" if is_held and pull.mergeable else body["mergeable_state"])
        asked = list(map(self.account, self.asked))
        return {**body, "mergeable_state": state, "draft": self.draft, "requested_reviewers": asked}

    def pull_node(self, pull):
        body = self._pull_body(pull)
        opinions = [
            {"state": state, "author": {"__typename": "User", "login": login}}
            for login, state in self._opinions().items()
        ]
        threads = [
            {"isResolved": root in self.resolved, "comments": graph.connection([{"fullDatabaseId": str(root)}])}
            for root in self._roots()
        ]
        events = {
            "REMOVED_FROM_MERGE_QUEUE_EVENT": self.removal
            and {"__typename": "RemovedFromMergeQueueEvent", **self.removal},
            "AUTO_MERGE_DISABLED_EVENT": self.disabling and {"__typename": "AutoMergeDisabledEvent", **self.disabling},
        }
        return {
            **super().pull_node(pull),
            "headRefOid": body["head"]["sha"],
            "state": "MERGED" if pull.merged else pull.state.upper(),
            "isDraft": self.draft,
            "mergeable": {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}[pull.mergeable],
            "mergeStateStatus": body["mergeable_state"].upper(),
            "reviewDecision": self._decision(),
            "baseRef": {"refUpdateRule": {"requiresConversationResolution": self.must_resolve}},
            "latestOpinionatedReviews": lambda **_: {"nodes": opinions},
            "timelineItems": lambda **given: {"nodes": [*filter(None, map(events.get, given["itemTypes"]))]},
            "reviewThreads": graph.connection(threads),
        }


class ReviewedGitLab(gitlab.FakeGitLab):
    def __init__(self):
        super().__init__()
        self.discussions, self.reviewers = [], {}
        self.status, self.approvals_left, self.train = "mergeable", 0, None
        self.roles = {OWN: 30, "alice": 40, "reporter": 20, "project_77_bot_1f": 30, "coverage": 30}
        self._people = [OWN]

    def open(self, end=0, status="success", log=""):
        pipeline = self.pipeline(self.push("feature"), [gitlab.Job("test", end, status, log=log)])
        return self.merge_request(7, "feature", head_pipeline=pipeline)

    def user(self, name):
        self._people += [name] * (name not in self._people)
        return {"id": self._people.index(name) + 1, "username": name}

    def note(self, name, body, *, line=None, reply_to=None, system=False):
        """With a `line`, it begins a thread. Returns its discussion."""
        discussion = reply_to or {"id": f"{next(self.ids):040x}", "individual_note": not line, "notes": []}
        note = {"id": next(self.ids), "body": body, "author": self.user(name), "created_at": self.stamp(self.now)}
        note |= {"system": system, "resolvable": not discussion["individual_note"], "resolved": False}
        note |= {"position": {"new_path": "src/app.py", "new_line": line, "old_line": None}} if line else {}
        discussion["notes"].append(note)
        self.discussions += [] if reply_to else [discussion]
        return discussion

    async def answer(self, request):
        path = request.path
        if path.endswith("/7/discussions"):
            return self.page(request, self.discussions)
        if path.endswith("/7/approvals"):
            return {"approved": True, "approvals_left": self.approvals_left, "approved_by": []}
        if path.endswith("/7/reviewers"):
            return [{"user": self.user(name), "state": state} for name, state in self.reviewers.items()]
        if path.endswith("/merge_trains/merge_requests/7") and self.train:
            return {"status": self.train}
        if found := re.search(r"/members/all/(\d+)$", path):
            if not (role := self.roles.get(self._people[int(found[1]) - 1])):
                raise Refuse(404, "404 Not found")
            return {"access_level": role}
        if found := re.search(r"/users/(\d+)$", path):
            name = self._people[int(found[1]) - 1]
            return {**self.user(name), "bot": name == "coverage"}
        return self.user(OWN) if path == "/api/v4/user" else await super().answer(request)

    def _request_body(self, request):
        reviewers = list(map(self.user, self.reviewers))
        return {**super()._request_body(request), "detailed_merge_status": self.status, "reviewers": reviewers}
