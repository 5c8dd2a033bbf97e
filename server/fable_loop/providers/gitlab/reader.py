"""Reading a commit's CI from GitLab."""

from fable_loop.core.evidence import Evidence
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.snapshot import Note, Snapshot, Unit
from fable_loop.providers.forge.wording import note
from fable_loop.providers.gitlab import units
from fable_loop.providers.gitlab.evidence import Investigation
from fable_loop.providers.gitlab.families import Families
from fable_loop.providers.gitlab.lists import project_path
from fable_loop.providers.gitlab.project import ProjectReader
from fable_loop.providers.gitlab.units import MergeRequest, Pipeline, Version

_JOBS_UNSEEN = "Some jobs or triggered pipelines could not be read."
_PRESUMED = "The merge request's pipeline ran on a temporary commit, and is only presumed to test this one."


class GitLabReader(ProjectReader):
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
        runs, earlier = await self._families(counted, fully), self.target.earlier
        replaced = units.run_again(runs, counted, head, earlier.latest if earlier else None)
        return Snapshot(
            units=tuple(run for run in runs if run not in replaced),
            left_out=tuple(await self._left_out([each for each in latest if each not in counted], fully)),
            awaited=tuple(Unit("run", 0, name, "running") for name in self._awaited(head, latest)),
            pull=request.as_pull() if request else None,
            pull_was_tested=bool(pipelines),
            notes=(note("Failed, then run again", [f"{run.name} {run.id}" for run in replaced]), *self._caveats()),
        )

    def _awaited(self, head: Pipeline | None, pipelines: list[Pipeline]) -> list[str]:
        """Pipelines of another kind, or for another branch, do not stand in for the one that usually runs."""
        memory = self.memory
        if head and units.is_for_request(head) and not any(map(units.is_for_request, pipelines)):
            return ["merge request pipeline"]
        is_absent = memory.builds_branch and not memory.pr and all(each.ref != memory.branch for each in pipelines)
        return [f"pipeline for {memory.branch}"] if is_absent else []

    async def _pipelines(self, fully: bool) -> dict[int, Pipeline]:
        path = f"{self.root}/pipelines?sha={self.memory.sha}"
        found = await self.api.get(f"{path}&per_page=100", list[Pipeline])
        if len(found) >= 100:
            # The tip of a quiet branch collects scheduled ones without end.
            pages = await self.api.pages(path, list[Pipeline], lazily=not fully, partly=True)
            pushed = await self.api.get(f"{path}&source=push", list[Pipeline])
            found = [*(each for page in pages for each in page), *found, *pushed]
        return {pipeline.id: pipeline for pipeline in found if pipeline.sha in ("", self.memory.sha)}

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

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        return await Investigation(self.api, self.memory, self.target.host or "").gather(culprits)

    def _caveats(self) -> tuple[Note, ...]:
        commit = self.memory.commit
        return (_JOBS_UNSEEN * commit.jobs_unseen, ()), (_PRESUMED * commit.merge_unverified, ())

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
        return await Families(self.api, self.target, self.memory, fully).read(pipelines)
