"""Replies that a real Gitea gave about one green, approved pull request, for tests to change.

Users and repositories in them are cut down to their names and ids.
"""

import json
from pathlib import Path

from tests.fakes.forge import FakeForge, Refuse

RECORDED = Path(__file__).parents[1] / "data" / "gitea-1.25.5.json"


class FakeGitea(FakeForge):
    def __init__(self):
        super().__init__("o/r", "gitea-token-value")
        self.replies = json.loads(RECORDED.read_text())
        self.pull, self.base = self.replies["pulls/1"], self.replies["branches/main"]
        self.sha, self.reviews = self.pull["head"]["sha"], self.replies["pulls/1/reviews"]
        self.statuses = self.replies[f"commits/{self.sha}/status"]["statuses"]
        self.runs = self.replies["actions/runs"]["workflow_runs"]
        self.jobs_path = f"actions/runs/{self.runs[0]['id']}/jobs"
        self.jobs = self.replies[self.jobs_path]["jobs"]
        self.replies |= {"": {"full_name": "o/r", "default_branch": "main"}, "issues/1/comments": []}
        self.page_size = 50

    @property
    def environ(self):
        return {"GITEA_HOST": self.url, "GITEA_TOKEN": self.token}

    def status(self, context, state, **more):
        self.statuses.append({"id": next(self.ids), "context": context, "status": state, **more})

    def review(self, state, body=""):
        self.reviews.append({**self.reviews[0], "id": next(self.ids), "state": state, "body": body})

    async def answer(self, request):
        if request.path == "/api/v1/settings/api":
            return {"max_response_items": self.page_size}
        path = request.path.removeprefix("/api/v1/repos/o/r").strip("/")
        if path not in self.replies:
            raise Refuse(404, "not found")
        start = (int(request.query.get("page", 1)) - 1) * self.page_size
        if path.endswith("/reviews"):
            return [each for each in self.reviews[start : start + self.page_size] if each["state"] != "PENDING"]
        if not path.endswith("/status"):
            return self.replies[path]
        return {"state": "success", "statuses": self.statuses[start : start + self.page_size] or None}
