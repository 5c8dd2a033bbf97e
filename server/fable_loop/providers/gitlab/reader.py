"""Reading a commit's CI from GitLab."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote as escape
from urllib.parse import urlencode

from fable_loop.core.evidence import Evidence
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.text import quote
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.memory import Relation
from fable_loop.providers.forge.names import is_named
from fable_loop.providers.forge.probe import NoSuchCommit, Reader
from fable_loop.providers.forge.replies import Denied, Garbled
from fable_loop.providers.forge.snapshot import SUPERSEDED, Note, Pull, Snapshot, Unit, was_superseded
from fable_loop.providers.gitlab import units
from fable_loop.providers.gitlab.evidence import Investigation
from fable_loop.providers.gitlab.lists import jobs_at, project_path
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.units import Branch, Commit, Job, MergeRequest, Pipeline, Project, Version

MAX_DEPTH, MAX_PIPELINES = 4, 40
_JOBS_UNSEEN = "Some jobs or triggered pipelines could not be read."
_PRESUMED = "The merge request's pipeline ran on a temporary commit, and is only presumed to test this one."


class GitLabReader(Reader):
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

    async def read(self, *, fully: bool) -> Snapshot:
        memory, target = self.memory, self.target
        if target.run_id:
            pipeline = await self.api.get(f"{self.root}/pipelines/{target.run_id}", Pipeline)
            return Snapshot(tuple(await self._families([pipeline], fully)), notes=self._caveats())
        if not memory.pr:
            if fully and not memory.project_id:
                await self._read_project()
            await self._find_request(lazily=not fully)
        return await self._of_commit(fully)

    async def _of_commit(self, fully: bool) -> Snapshot:
        memory = self.memory
        pipelines = await self._pipelines(fully)
        request = await self._request(False) if memory.pr else None
        head = request.head_pipeline if request else None
        is_current = bool(request and head and await self._tests_our_commit(request, head, list(pipelines)))
        if head and is_current:
            pipelines[head.id] = head
        if not (pipelines or self.memory.commit.exists):
            await self._require_commit(memory.sha)
            self.memory.commit.exists = True
        latest = units.latest_pipelines(pipelines.values())
        shown = head if is_current else await self._shown_on_commit(latest)
        counted = [pipeline for pipeline in latest if units.counts(pipeline, shown)]
        awaited = head and units.is_for_request(head) and not any(map(units.is_for_request, pipelines.values()))
        runs, earlier = await self._families(counted, fully), self.target.earlier
        return Snapshot(
            units=tuple(units.not_run_again(runs, earlier.latest) if earlier else runs),
            left_out=tuple(await self._left_out([each for each in latest if each not in counted], fully)),
            awaited=(Unit("run", 0, "merge request pipeline", "running"),) if awaited else (),
            pull=request.as_pull() if request else None,
            pull_was_tested=bool(pipelines),
            notes=self._caveats(),
        )

    async def _pipelines(self, fully: bool) -> dict[int, Pipeline]:
        path = f"{self.root}/pipelines?sha={self.memory.sha}"
        found = await self.api.get(f"{path}&per_page=100", list[Pipeline])
        if len(found) >= 100:
            # The tip of a quiet branch collects scheduled ones without end.
            pages = await self.api.pages(path, list[Pipeline], lazily=not fully, partly=True)
            pushed = await self.api.get(f"{path}&source=push", list[Pipeline])
            found = [*(each for page in pages for each in page), *found, *pushed]
        return {pipeline.id: pipeline for pipeline in found}

    async def _shown_on_commit(self, pipelines: list[Pipeline]) -> Pipeline | None:
        """Asked only to learn whether a pipeline of an unknown source is CI."""
        commit = None if all(map(units.is_known, pipelines)) else await self._commit(self.memory.sha)
        return commit.last_pipeline if commit else None

    async def _left_out(self, pipelines: list[Pipeline], fully: bool) -> list[Unit]:
        if self.target.checks or self.target.earlier:
            return await self._families(pipelines, fully)
        return [
            units.pipeline_unit(each, "pipeline", str(each.project_id or self.memory.repo), (), 0) for each in pipelines
        ]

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

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        return await Investigation(self.api, self.memory, self.target.host or "").gather(culprits)

    def _caveats(self) -> tuple[Note, ...]:
        commit = self.memory.commit
        return (_JOBS_UNSEEN * commit.jobs_unseen, ()), (_PRESUMED * commit.merge_unverified, ())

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

    async def _tests_our_commit(self, request: MergeRequest, head: Pipeline, own_ids: list[int]) -> bool:
        """`head_pipeline` can be the previous push's, and can run on a temporary commit."""
        ours, decided = self.memory.sha, self.memory.commit.pipelines
        if head.sha == ours or not head.ref.endswith(("/merge", "/train")):
            return bool(head.sha == ours)
        if str(head.id) not in decided:
            if (is_ours := await self._is_made_from_ours(request, head, own_ids)) is None:
                return request.sha == ours and self._seems_current(head, own_ids)
            decided[str(head.id)] = is_ours
        self.memory.commit.merge_unverified = False
        return decided[str(head.id)]

    async def _is_made_from_ours(self, request: MergeRequest, head: Pipeline, own_ids: list[int]) -> bool | None:
        ours, is_train = self.memory.sha, head.ref.endswith("/train")
        commit = await self._commit(head.sha, project_path(head.project_id) if head.project_id else "")
        if commit and (ours in commit.parent_ids or not is_train):
            return ours in commit.parent_ids
        if not is_train or request.sha != ours:
            return None
        # A train that squashes keeps no trace of our commit. But a push ends its pipeline, and precedes the next.
        if units.RESULTS.get(head.status) == "running" or request.state == "merged":
            return True
        return head.id > min(own_ids) if own_ids else await self._began_after_our_push(head)

    async def _began_after_our_push(self, head: Pipeline) -> bool | None:
        ours = self.memory.sha
        versions = await self.api.optional(f"{self.root}/merge_requests/{self.memory.pr}/versions", list[Version])
        pushes = [each.created_at for each in versions or () if each.head_commit_sha == ours and each.created_at]
        if pushes and head.created_at:
            return head.created_at >= min(pushes)
        commit = await self._commit(ours)
        made = commit and commit.committed_date
        return False if made and head.created_at and head.created_at < made else None

    def _seems_current(self, head: Pipeline, own_ids: list[int]) -> bool:
        """It began after our push, or nothing has replaced it in the time that a push takes to show."""
        commit, grace, now = self.memory.commit, self.target.grace, self.api.look.now()
        first_id, since = commit.first_head_pipeline = commit.first_head_pipeline or (head.id, now)
        is_later = head.id > min([first_id, *own_ids])
        commit.merge_unverified = not is_later and now - since >= (
            grace if head.status == "success" else min(LAG, grace)
        )
        return is_later or commit.merge_unverified

    async def _families(self, pipelines: list[Pipeline], fully: bool) -> list[Unit]:
        found: list[Unit] = []
        queue = [
            (each, "merge request" if units.is_for_request(each) else "pipeline", each.source, 0) for each in pipelines
        ]
        for pipeline, name, source, depth in queue:
            if depth > MAX_DEPTH or len(queue) > MAX_PIPELINES:
                detail = (
                    f"It triggers more than {MAX_PIPELINES} pipelines, or more than {MAX_DEPTH} levels. Give run_id."
                )
                raise LookFailed(probe_error(detail))
            unit, triggers = await self._pipeline(pipeline, name, fully)
            found.append(replace(unit, event=source, usual=() if depth else await self._usual(source)))
            # Without `strategy: depend`, a trigger job passes as soon as its pipeline exists.
            followed = (job for job in triggers if not (job.allow_failure or is_named(unit, self.target.ignore)))
            queue += [
                (job.downstream_pipeline, job.name, source, depth + 1) for job in followed if job.downstream_pipeline
            ]
        return found

    async def _pipeline(self, pipeline: Pipeline, name: str, fully: bool) -> tuple[Unit, list[Job]]:
        project = str(pipeline.project_id or self.memory.repo)
        path, jobs, triggers = f"{project_path(project)}/pipelines/{pipeline.id}", [], []
        try:
            jobs = await jobs_at(self.api, f"{path}/jobs")
            triggers = await self._triggers(path, lazily=not fully and pipeline.status == "running")
        except Denied:
            # A pipeline whose jobs the token cannot see still shows its status.
            self.memory.commit.jobs_unseen = True
        if pipeline.status == "failed" and not (jobs or triggers):
            pipeline = await self.api.maybe(path, Pipeline) or pipeline
        now = self.api.look.now() + self.api.skew
        unit = units.pipeline_unit(pipeline, name, project, [*jobs, *triggers], now)
        if unit.result == "cancelled" and await self._was_superseded(pipeline, project):
            unit = replace(unit, why=SUPERSEDED, replaced=True)
        # The jobs of a pipeline that is yet to be triggered are not known.
        is_due = any(not job.downstream_pipeline and units.RESULTS.get(job.status) == "running" for job in triggers)
        return replace(unit, upcoming=None if is_due else ()), triggers

    async def _was_superseded(self, ours: Pipeline, project: str) -> bool:
        path = f"{project_path(project)}/pipelines?{urlencode({'ref': ours.ref})}"
        listed = await self.api.optional(path, list[Pipeline], lazily=True) or ()
        newer = (each for each in listed if each.ref == ours.ref and each.id > ours.id and each.sha != ours.sha)
        return was_superseded(ours.updated_at, (each.created_at for each in newer))

    async def _triggers(self, path: str, *, lazily: bool) -> list[Job]:
        if not self.memory.has_bridges:
            with suppress(Denied):
                return await jobs_at(self.api, f"{path}/trigger_jobs", lazily=lazily)
        # The name that servers before 19.2 know.
        triggers = await jobs_at(self.api, f"{path}/bridges", lazily=lazily)
        self.memory.has_bridges = True
        return triggers

    async def _usual(self, source: str) -> tuple[float, ...]:
        learned = self.memory.durations
        if source not in learned:
            learned[source] = []
            with suppress(LookFailed):
                past = await self.api.get(f"{self.root}/pipelines?status=success&per_page=50", list[Pipeline])
                learned[source] = units.durations(past, source)
        return tuple(learned[source])
