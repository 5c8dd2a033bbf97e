"""A second GitHub, written from the documentation alone, so that nothing rests on the first one's habits.

It has one pull request, few endpoints, fewer fields, cursors for pages, and no ETags unless asked.
"""

import json

from aiohttp import web

from tests.fakes.forge import FakeForge, Refuse

SHA = "c0ffee" * 6 + "abcd"


class PlainGitHub(FakeForge):
    def __init__(self):
        super().__init__("o/r", "plain-token-value")
        self.pull = {"number": 7, "state": "open", "mergeable": True, "mergeable_state": "clean"}
        self.pull |= {"head": {"sha": SHA, "ref": "fix"}, "base": {"ref": "main"}}
        self.checks = [{"id": 1, "name": "test", "status": "completed", "conclusion": "success"}]
        self.reviews, self.inline, self.comments, self.threads = [], [], [], []
        self.page_size, self.has_etags, self.has_graphql = 100, False, True
        # Laid over what GraphQL says of the pull request, whatever was asked.
        self.graph = {}

    @property
    def environ(self):
        return {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": self.token}

    def write(self, items, login, body, **more):
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        association = "NONE" if login.endswith("[bot]") else "MEMBER"
        items.append({"id": next(self.ids), "user": user, "author_association": association, "body": body, **more})

    def thread(self, login, body, *, resolved=False, listed=True):
        items = self.inline if listed else []
        self.write(items, login, body, path="a.py", line=3)
        self.threads.append({"isResolved": resolved, "comments": {"nodes": [{"fullDatabaseId": items[-1]["id"]}]}})

    async def answer(self, request):
        body, headers = self._body(request.path.removeprefix("/repos/o/r/")), {}
        if isinstance(body, list):
            start = int(request.query.get("cursor", 0))
            if (end := start + self.page_size) < len(body):
                headers["Link"] = f'<{self.url}{request.path}?cursor={end}>; rel="next"'
            body = body[start:end]
        if self.has_etags:
            headers["ETag"] = f'"{hash(json.dumps(body))}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                return web.Response(status=304)
        return web.json_response(body, headers=headers)

    def _body(self, path):
        node = {"headRefOid": SHA, "mergeStateStatus": self.pull["mergeable_state"].upper()}
        node |= {"reviewThreads": {"nodes": self.threads}, **self.graph}
        bodies = {
            "pulls/7": {**self.pull, "comments": len(self.comments)},
            "pulls/7/reviews": self.reviews,
            "pulls/7/comments": self.inline,
            "issues/7/comments": self.comments,
            f"commits/{SHA}/check-runs": {"total_count": len(self.checks), "check_runs": self.checks},
            f"commits/{SHA}/status": {"total_count": 0, "statuses": []},
            "actions/runs": {"total_count": 0, "workflow_runs": []},
            "/graphql": {"data": {"repository": {"pullRequest": node}}} if self.has_graphql else None,
        }
        if bodies.get(path) is None:
            raise Refuse(404, "Not Found")
        return bodies[path]
