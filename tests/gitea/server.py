"""A repository on the real Gitea, and what people and runners do to it."""

import itertools
import ssl
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import anyio
import httpx2

from tests.providers.forges import git

PASSWORD = "for-this-test"
SUCCESS, FAILURE = "RESULT_SUCCESS", "RESULT_FAILURE"
# Those that the manual asks for.
SCOPES = ["read:repository", "read:issue", "read:user"]
# All is plain HTTP, and loading the usual roots for each request is slow.
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@dataclass
class Repository:
    url: str
    name: str
    folder: Path
    token: str
    admin_token: str
    _changes: itertools.count = field(default_factory=itertools.count)

    @property
    def environ(self):
        return {"GITEA_HOST": self.url, "GITEA_TOKEN": self.token}

    async def api(self, method, path, body=None, *, user="root"):
        """A path with no leading slash is under the repository's."""
        path = path if path.startswith("/") else f"/repos/{self.name}/{path}".rstrip("/")
        headers = {"Authorization": f"token {self.admin_token}", "Sudo": user}
        return await send(method, f"{self.url}/api/v1{path}", json=body, headers=headers)

    async def git(self, *args):
        return await anyio.to_thread.run_sync(git, self.folder, *args)

    async def commit(self, files=None):
        for name, text in (files or {f"change-{next(self._changes)}": "x"}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        await self.git("add", ".")
        await self.git("commit", "-m", "Change")
        return await self.git("rev-parse", "HEAD")

    async def push(self, files=None, *, branch=None):
        if branch:
            await self.git("checkout", "-B", branch)
        sha = await self.commit(files)
        with_login = self.url.replace("://", f"://root:{self.admin_token}@")
        await self.git("-c", f"url.{with_login}.insteadOf={self.url}", "push", "--force", "origin", "HEAD")
        return sha

    async def status(self, sha, context, state, **more):
        await self.api("POST", f"statuses/{sha}", {"context": context, "state": state, **more})

    async def open_pull(self, branch, *, user="root", **more):
        pull = await self.api("POST", "pulls", {"head": branch, "base": "main", "title": "Change", **more}, user=user)
        return pull["number"]

    async def collaborator(self, permission="write"):
        user = f"reviewer-{uuid.uuid4().hex[:6]}"
        account = {"username": user, "email": f"{user}@example.com", "password": PASSWORD}
        await self.api("POST", "/admin/users", {**account, "must_change_password": False})
        await self.api("PUT", f"collaborators/{user}", {"permission": permission})
        return user

    async def review(self, number, user, event, body="", comments=()):
        review = {"event": event, "body": body, "comments": comments}
        return await self.api("POST", f"pulls/{number}/reviews", review, user=user)

    async def runner(self):
        token = (await self.api("POST", "actions/runners/registration-token"))["token"]
        runner = Runner(self)
        made = (await runner.call("Register", name="test", token=token, labels=["linux"]))["runner"]
        runner.headers = {"x-runner-uuid": made["uuid"], "x-runner-token": made["token"]}
        return runner


@dataclass
class Runner:
    """Speaks the runner's protocol and runs nothing: the test says how each job ends."""

    repository: Repository
    headers: dict = field(default_factory=dict)

    async def call(self, method, **body):
        url = f"{self.repository.url}/api/actions/runner.v1.RunnerService/{method}"
        return await send("POST", url, json=body, headers=self.headers)

    async def take(self):
        with anyio.fail_after(60):
            while not (task := (await self.call("FetchTask")).get("task")):
                await anyio.sleep(0.3)
        return task["id"]

    async def finish(self, task, result=SUCCESS, log=("done",)):
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in log]
        await self.call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        step = {"id": 0, "result": result, "startedAt": now, "stoppedAt": now, "logLength": len(rows)}
        await self.call("UpdateTask", state={"id": task, "result": result, "stoppedAt": now, "steps": [step]})

    async def run(self, result=SUCCESS, log=("done",)):
        await self.finish(await self.take(), result, log)


async def send(method, url, **options):
    async with httpx2.AsyncClient(trust_env=False, verify=_NO_ROOTS, timeout=180) as http:
        reply = await http.request(method, url, **options)
    assert reply.is_success, f"{method} {url}: {reply.status_code} {reply.text}"
    return reply.json() if reply.content else None


async def new_token(url, user, *scopes):
    body = {"name": uuid.uuid4().hex, "scopes": scopes}
    return (await send("POST", f"{url}/api/v1/users/{user}/tokens", json=body, auth=(user, PASSWORD)))["sha1"]


async def new_repository(url, folder):
    name = f"app-{uuid.uuid4().hex[:6]}"
    tokens = await new_token(url, "root", *SCOPES), await new_token(url, "root", "all")
    repository = Repository(url, f"root/{name}", folder, *tokens)
    await repository.api("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
    folder.mkdir()
    await repository.git("init", "--template=", "-b", "main")
    await repository.git("remote", "add", "origin", f"{url}/{repository.name}.git")
    return repository
