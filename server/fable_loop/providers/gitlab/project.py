"""What surrounds a commit on GitLab: its project, its branch and its merge request."""

from dataclasses import replace
from urllib.parse import quote as escape
from urllib.parse import urlencode

from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.text import quote
from fable_loop.providers.forge.memory import Relation
from fable_loop.providers.forge.reader import NoSuchCommit, Reader
from fable_loop.providers.forge.replies import Denied, Garbled
from fable_loop.providers.forge.snapshot import Pull
from fable_loop.providers.gitlab.lists import project_path
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.units import Branch, Commit, MergeRequest, Pipeline, Project


class ProjectReader(Reader):
    memory: GitLabMemory

    @property
    def root(self) -> str:
        return project_path(self.memory.repo)

    async def locate(self) -> Pull | None:
        memory, target = self.memory, self.target
        if target.run_id:
            pipeline = await self.api.get(f"{self.root}/pipelines/{target.run_id}", Pipeline)
            memory.sha, memory.branch = pipeline.sha, pipeline.ref
            return None
        await self._read_project()
        parent = memory.parent
        if not memory.sha and (target.ref or not target.pr):
            await self._resolve(memory.branch or target.ref or memory.default_branch or "HEAD")
        if not target.pr:
            return await self._find_request(lazily=False)
        request = (
            await self.api.maybe(f"{project_path(parent)}/merge_requests/{target.pr}", MergeRequest)
            if target.upstream
            else None
        )
        return self._adopt(request, str(parent)) if request else self._adopt(await self._request(False), memory.repo)

    async def branch_head(self, *, fully: bool) -> str | None:
        branch = await self._branch(self.memory.branch, lazily=not fully) if self.memory.branch else None
        return branch.commit.id if branch else None

    async def relation(self, head: str) -> Relation:
        ours = self.memory.sha
        query = urlencode({"refs[]": [ours, head]}, doseq=True)
        base = await self.api.optional(f"{self.root}/repository/merge_base?{query}", Commit)
        return "unknown" if not base else "newer" if base.id == ours else "older" if base.id == head else "apart"

    async def run_ids(self, sha: str) -> list[int]:
        return [pipeline.id for pipeline in await self.api.get(f"{self.root}/pipelines?sha={sha}", list[Pipeline])]

    async def _read_project(self) -> None:
        project = await self.api.optional(self.root, Project)
        memory, fork = self.memory, project and project.forked_from_project
        memory.parent = self.target.upstream or (fork.path_with_namespace if fork else "")
        if project:
            memory.default_branch, memory.project_id = project.default_branch or "", project.id

    async def _resolve(self, ref: str) -> None:
        ref = ref.removeprefix("refs/heads/")
        if branch := await self._branch(ref):
            self.memory.sha, self.memory.branch = branch.commit.id, ref
        elif commit := await self._commit(ref):
            self.memory.sha = commit.id
        elif latest := await self.api.optional(f"{self.root}/pipelines/latest?{urlencode({'ref': ref})}", Pipeline):
            self.memory.sha, self.memory.branch = latest.sha, ref
        else:
            await self.api.get(f"{self.root}/pipelines?per_page=1", list[Pipeline])
            await self._require_commit(ref)
            raise LookFailed(probe_error(f"GitLab did not say which commit {quote(ref, 80)} is. Give its full SHA."))

    async def _require_commit(self, ref: str) -> None:
        """Only GitLab's own word shows that a commit is not pushed: a token may just be unable to read it."""
        try:
            await self.api.get(f"{self.root}/repository/commits/{escape(ref, safe='')}", Commit)
        except Denied as denied:
            if "commit not found" in denied.said:
                raise NoSuchCommit from None
        except Garbled:
            pass

    async def _branch(self, name: str, *, lazily: bool = False) -> Branch | None:
        path = f"{self.root}/repository/branches/{escape(name, safe='')}"
        return await self.api.optional(path, Branch, lazily=lazily)

    async def _commit(self, ref: str, root: str = "") -> Commit | None:
        return await self.api.optional(f"{root or self.root}/repository/commits/{escape(ref, safe='')}", Commit)

    async def _request(self, lazily: bool) -> MergeRequest:
        return await self.api.get(f"{self.root}/merge_requests/{self.memory.pr}", MergeRequest, lazily=lazily)

    async def _find_request(self, *, lazily: bool) -> Pull | None:
        memory, branch = self.memory, self.memory.branch
        query = urlencode({"source_branch": branch, "state": "all" if self.until_merged else "opened"})
        path = f"/merge_requests?{query}" if branch else f"/repository/commits/{memory.sha}/merge_requests"
        for repo in filter(None, (memory.parent, memory.repo)):
            listed = await self.api.optional(project_path(repo) + path, list[MergeRequest], lazily=lazily)
            memory.pulls_unseen = listed is None
            for request in listed or ():
                # Other people's forks have branches of the same name.
                own_id = request.target_project_id if repo == memory.repo else memory.project_id
                same_branch = bool(branch) and request.source_project_id in (None, own_id)
                is_open, is_ours = request.as_pull().state == "open", request.sha == memory.sha
                if (is_ours or same_branch) if is_open else (is_ours and self.until_merged):
                    return self._adopt(request, repo)
        return None

    def _adopt(self, request: MergeRequest, repo: str) -> Pull:
        memory, pull = self.memory, request.as_pull()
        if request.source_project_id == memory.project_id:
            pull = replace(pull, source=memory.repo)
        memory.repo, memory.pr, memory.branch, memory.base = repo, pull.number or memory.pr, pull.branch, pull.base
        memory.sha = memory.sha or pull.head
        return pull
