"""Reading a commit's CI from GitHub, with as few requests as a sure verdict allows."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product, starmap
from urllib.parse import quote as escape

from fable_loop.core.durations import show_instant
from fable_loop.core.evidence import Evidence
from fable_loop.core.observation import LookFailed
from fable_loop.core.text import digest
from fable_loop.providers.forge.probe import NoSuchCommit
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.selection import answers_to
from fable_loop.providers.forge.snapshot import Note, Pull, Requirement, Snapshot, Unit, having, leaves, was_superseded
from fable_loop.providers.github import history, shapes, units, workflow
from fable_loop.providers.github.evidence import Investigation
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Listing, whole

_ACTIONS_APP = 15368
_ANNOTATED_PER_RUN = 4
_HISTORY_TRIES = 3
_CHAIN_SECONDS = 60


class GitHubReader(RepositoryReader):
    async def read(self, *, fully: bool) -> Snapshot:
        memory, target = self.memory, self.target
        if not (memory.pr or target.run_id) and (fully or not self.memory.commit.has_checks):
            # A pull request may have been opened since, and a fork's checks are in the base repository.
            await self.find_pull(lazily=not fully)
        facts = await self._facts(fully)
        await self._explain_jobs(facts)
        await self._explain_failures(facts)
        runs = units.run_units(facts)
        if target.run_id:
            return Snapshot(tuple(await self._timed(runs)))
        own_id = self.api.look.context.environ.get("GITHUB_RUN_ID")
        counted = [run for run in runs if units.counts(run, bool(memory.pr)) and str(run.id) != own_id]
        left_out = [run for run in runs if run not in counted and run.event != "workflow_run"]
        left_out += await self._chained(runs, counted)
        tested = any(run.event == "pull_request" for run in runs)
        found = (*await self._timed(counted), *units.outside_units(facts))
        self.memory.commit.has_checks = bool(found)
        pull = memory.pull and await self._current_pull(memory.pull, found, tested=tested, fully=fully)
        found += await self._on_trial_merge(pull, found, lazily=not fully) if pull else ()
        snapshot = Snapshot(
            found, tuple(left_out), pull=pull, pull_was_tested=tested, checks_forbidden=memory.checks_forbidden
        )
        return await self._with_expectations(snapshot, runs, [run for run in runs if str(run.id) == own_id])

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        return await Investigation(self).gather(culprits)

    async def _current_pull(self, last: Pull, found: Sequence[Unit], *, tested: bool, fully: bool) -> Pull:
        # Its runs take a few seconds to appear; only then does their absence suggest a conflict.
        in_doubt = not tested and last.conflicts is not False and self.memory.commit.timeline is not None
        troubled = bool(having("cancelled", leaves(found))) or last.head != self.memory.sha
        return await self.read_pull(last, urgent=fully or self.until_merged or in_doubt or troubled)

    async def _facts(self, fully: bool) -> units.Facts:
        facts = units.Facts(workflows=self.memory.commit.workflows, reasons=self.memory.commit.reasons)
        facts.checks = await self._checks()
        checks_forbidden = self.memory.checks_forbidden
        await self._list_runs(facts, lazily=not (fully or checks_forbidden or self.target.min_attempt))
        for run in units.latest_runs(facts.runs) if checks_forbidden else ():
            path = f"{self.root}/actions/runs/{run.id}/jobs"
            lazily = not fully and run.status != "completed"
            jobs = whole(await self.api.pages(path, Listing[shapes.Job], lazily=lazily))
            facts.jobs[run.id] = jobs
        if not self.target.run_id:
            facts.statuses = await self._statuses(lazily=not fully)
            awaiting_one = not having("running", units.run_units(facts))
            # A read that brought news cost quota, but that is no reason to rest: the next one is free again.
            if awaiting_one or self.memory.commit.statuses_moving:
                facts.statuses = await self._statuses(lazily=False)
            latest = digest(repr([(status.key, status.state) for status in facts.statuses]))
            pending = any(status.state == "pending" for status in facts.statuses)
            commit = self.memory.commit
            commit.statuses_moving, commit.latest_statuses = (
                pending or commit.latest_statuses not in ("", latest),
                latest,
            )
        return facts

    async def _checks(self, query: str = "") -> list[shapes.Check]:
        if self.memory.checks_forbidden:
            return []
        try:
            path = f"{self.root}/commits/{self.memory.sha}/check-runs{query}"
            return whole(await self.api.pages(path, Listing[shapes.Check]))
        except Denied as denied:
            # If the repository itself is out of reach, this says so.
            await self._runs(lazily=False)
            if denied.status != 403 and not self.target.run_id:
                raise NoSuchCommit from None
        # Fine-grained tokens cannot be given the Checks permission.
        self.memory.checks_forbidden = True
        return []

    async def _list_runs(self, facts: units.Facts, *, lazily: bool) -> None:
        try:
            facts.runs = await self._runs(lazily=lazily)
        except Denied as denied:
            # A server can have Actions turned off. The checks must show that no workflow is at work.
            unsure = self.target.run_id or self.memory.checks_forbidden or self.memory.commit.has_runs
            if denied.status != 404 or unsure or units.unlisted_checks(facts):
                raise
            self.memory.commit.no_actions = True
            return
        if units.runs_may_have_changed(facts):
            facts.runs = await self._runs(lazily=False)
        # The list comes from a search index, and can lag behind the checks of a run that has more jobs to come.
        for run_id in () if self.target.run_id else units.unlisted_runs(facts):
            if (run := await self.api.maybe(self.run_path(run_id), shapes.Run)) and run.head_sha == self.memory.sha:
                facts.runs = [*facts.runs, run]
        self.memory.commit.no_actions, self.memory.commit.has_runs = False, bool(facts.runs)

    async def _runs(self, *, lazily: bool) -> list[shapes.Run]:
        if run_id := self.target.run_id:
            return [await self.api.get(self.run_path(run_id), shapes.Run, lazily=lazily)]
        path = self.runs_path(f"head_sha={self.memory.sha}")
        return whole(await self.api.pages(path, Listing[shapes.Run], lazily=lazily))

    async def _statuses(self, *, lazily: bool) -> list[shapes.Status]:
        path = f"{self.root}/commits/{self.memory.sha}/status"
        try:
            return whole(await self.api.pages(path, Listing[shapes.Status], lazily=lazily))
        except Denied as denied:
            raise denied if denied.status == 403 else NoSuchCommit from None

    async def _on_trial_merge(self, pull: Pull, found: Sequence[Unit], *, lazily: bool) -> tuple[Unit, ...]:
        """A few systems report there. To spare the quota, it is read only when the head's reports fall short."""
        names = {unit.name for unit in leaves(found)}
        falls_short = not found or any(name not in names for name, _ in (await self.rules()).checks)
        is_due = self.memory.commit.trial_reports or (falls_short and not having("running", found))
        if not (is_due and pull.state == "open" and pull.trial.isalnum()):
            return ()
        path = f"{self.root}/commits/{pull.trial}"
        try:
            statuses = whole(await self.api.pages(f"{path}/status", Listing[shapes.Status], lazily=lazily))
        except Denied:
            return ()
        # After a push, it can still be the merge of the previous head.
        merge = await self.api.optional(f"{path}?per_page=1", shapes.Merge, lazily=lazily) if statuses else None
        if not (merge and self.memory.sha in (parent.sha for parent in merge.parents)):
            return ()
        self.memory.commit.trial_reports = True
        reported = units.outside_units(units.Facts(statuses=statuses))
        return tuple(replace(unit, parent="trial merge") for unit in reported)

    async def _explain_jobs(self, facts: units.Facts) -> None:
        """Read what is needed to understand a cancelled job, or a run that waits."""
        api, commit = self.api, self.memory.commit
        for run in units.run_units(facts):
            cancelled = sorted(having("cancelled", run.jobs), key=lambda job: (job.ended or 0, job.began or 0))
            is_explained = run.result == "passed" or (run.result == "failed" and having("failed", run.jobs))
            for job in () if is_explained else cancelled[:_ANNOTATED_PER_RUN]:
                if not commit.reasons.get(str(job.id)):
                    path = f"{self.root}/check-runs/{job.id}/annotations?per_page=100"
                    annotations = await api.optional(path, list[shapes.Annotation], lazily=run.result == "running")
                    commit.reasons[str(job.id)] = units.cancel_reason(annotations or ())
            if run.raw == "waiting":
                path = f"{self.root}/actions/runs/{run.id}/pending_deployments"
                facts.gates[run.id] = await api.optional(path, list[shapes.Gate]) or ()

    async def _explain_failures(self, facts: units.Facts) -> None:
        commit = self.memory.commit
        for run in units.run_units(facts):
            if run.result == "cancelled" and not run.why and await self._was_superseded(run.id, facts):
                facts.superseded.add(run.id)
            # The file of a pull_request_target run is the base branch's, not this commit's.
            in_doubt = run.result != "passed" and run.event != "pull_request_target" and having("failed", run.jobs)
            if in_doubt and run.path not in commit.workflows:
                with suppress(LookFailed):
                    commit.workflows[run.path] = await self._workflow(run.path)
        if not self.target.run_id and any(
            unit.kind == "check" for unit in having("failed", units.outside_units(facts))
        ):
            facts.namesakes = await self._checks("?filter=all")

    async def _was_superseded(self, run_id: int, facts: units.Facts) -> bool:
        """A run that is replaced while it waits for its turn has no job to tell so."""
        ours = next(run for run in facts.runs if run.id == run_id)
        path = self.runs_path(f"branch={escape(ours.head_branch or '')}&event={escape(ours.event)}")
        page = await self.api.optional(path, Listing[shapes.Run], lazily=True) if ours.head_branch else None
        same = (run for run in (page.items if page else ()) if run.workflow_id == ours.workflow_id)
        newer = (run for run in same if run.id > ours.id and run.head_sha != ours.head_sha)
        return was_superseded(ours.updated_at, (run.created_at or run.run_started_at for run in newer))

    async def _workflow(self, path: str) -> list[workflow.Entry]:
        if not path.startswith(".github/workflows/") or ".." in path:
            return []
        file = await self.api.maybe(f"{self.root}/contents/{escape(path)}?ref={self.memory.sha}", shapes.File)
        try:
            return workflow.entries(base64.b64decode(file.content)) if file else []
        except ValueError:
            return []

    async def _chained(self, runs: Sequence[Unit], counted: Sequence[Unit]) -> list[Unit]:
        """Runs that ours started. They carry the default branch's commit, so only their time ties them to ours."""
        chained = [run for run in runs if run.event == "workflow_run"]
        others = [unit for run in runs if run not in chained for unit in (run, *run.jobs)]
        names = [name for name in self.target.checks if not any(answers_to(name, unit) for unit in others)]
        if not names:
            return chained
        ends = [run.ended for run in counted if run.ended]
        return await self._started_after(ends, chained) if ends else []

    async def _started_after(self, ends: list[float], chained: Sequence[Unit]) -> list[Unit]:
        since = escape(f">={show_instant(min(ends))[:19]}Z")
        path = self.runs_path(f"event=workflow_run&created={since}")
        listed = units.Facts([run for page in await self.api.pages(path, Listing[shapes.Run]) for run in page.items])
        with_jobs = {run.id: run for run in chained}
        found = []
        for run in units.run_units(listed):
            if any(0 <= (run.began or 0) - end <= _CHAIN_SECONDS for end in ends):
                found.append(with_jobs.get(run.id, run))
                ends += [run.ended] if run.ended else []
        return found

    async def _with_expectations(self, snapshot: Snapshot, runs: Sequence[Unit], own: Sequence[Unit]) -> Snapshot:
        rules, memory = await self.rules(), self.memory
        required = dict.fromkeys(Requirement(name, app, app != _ACTIONS_APP) for name, app in rules.checks)
        # The run that we are part of cannot end before we do.
        needed = [each for each in required if not any(map(each.is_met_by, having("running", leaves(own))))]
        excused: list[Requirement] = []
        if not (memory.pr or self.target.required_only):
            absent = [each for each in needed if not any(map(each.is_met_by, leaves(snapshot.units)))]
            excused = await self._for_pull_requests_only(absent)
            needed = [each for each in needed if each not in excused]
        awaited = await self._awaited(runs)
        notes: list[Note] = [
            ("Required, but absent as on the last push" if excused else "", tuple(each.name for each in excused)),
            ("" if rules.complete else "Not every list of required checks could be read.", ()),
            ("No list of workflow runs was found." if self.memory.commit.no_actions else "", ()),
            ("History could not be read." if memory.history_failures >= _HISTORY_TRIES else "", ()),
            ("The merge queue could not be read." if memory.no_queue else "", ()),
        ]
        chained = [run for run in snapshot.left_out if run.event == "workflow_run"]
        if any(starmap(answers_to, product(self.target.checks, chained))):
            notes.append(("A workflow_run run was matched to this commit by time alone.", ()))
        return replace(snapshot, required=tuple(needed), awaited=tuple(dict.fromkeys(awaited)), notes=tuple(notes))

    async def _awaited(self, runs: Sequence[Unit]) -> list[str]:
        awaited = [path for path in (await self.rules()).workflows if not any(path in run.path for run in runs)]
        events = {run.event for run in runs if units.counts(run, False)}
        for event in sorted(events.union(units.PULL_EVENTS if self.memory.pr else ["push"])):
            present = {run.path for run in runs if run.event == event}
            awaited += [name for path, name in (await self._history(event)).expected.items() if path not in present]
        return awaited

    async def _for_pull_requests_only(self, absent: list[Requirement]) -> list[Requirement]:
        """Many required checks never run for a push. The last push that passed tells which."""
        previous = (await self._history("push")).previous if absent else None
        if not previous:
            return []
        if self.memory.commit.reported_before is None:
            root = f"{self.root}/commits/{previous}"
            try:
                checks = whole(await self.api.pages(f"{root}/check-runs", Listing[shapes.Check]))
                statuses = whole(await self.api.pages(f"{root}/status", Listing[shapes.Status]))
            except Denied:
                checks, statuses = [], []
            self.memory.commit.reported_before = [*(each.name for each in checks), *(each.context for each in statuses)]
        before = self.memory.commit.reported_before
        return [each for each in absent if before and each.name not in before]

    async def _timed(self, runs: Sequence[Unit]) -> list[Unit]:
        return [replace(run, usual=tuple((await self._history(run.event)).durations.get(run.path, ()))) for run in runs]

    async def _history(self, event: str) -> history.History:
        memory = self.memory
        learned = memory.history.setdefault(memory.repo, {})
        if event not in learned and memory.history_failures < _HISTORY_TRIES:
            try:
                learned.update(await self._learn(event))
            except LookFailed as failed:
                memory.history_failures = memory.history_failures + 1
                if failed.observation.classification == "retryable_error":
                    raise
                memory.history_failures = _HISTORY_TRIES
        return learned.get(event) or history.History()

    async def _learn(self, event: str) -> dict[str, history.History]:
        """One page serves every event, unless the repository is so busy that it holds too few commits."""
        sha, branch = self.memory.sha, self.memory.branch
        path = f"{self.root}/actions/runs?exclude_pull_requests=true&per_page=100"
        page = await self.api.background(path, Listing[shapes.Run])
        commits = history.recent_commits(page.items, event, sha, branch)
        if page.total_count <= len(page.items):
            events = {event, "push", *units.PULL_EVENTS, *(run.event for run in page.items)}
            return {each: history.summarise(history.recent_commits(page.items, each, sha, branch)) for each in events}
        if len(commits) <= history.RECENT and (commits or event != "pull_request_target"):
            page = await self.api.background(f"{path}&event={escape(event)}", Listing[shapes.Run])
            commits = history.recent_commits(page.items, event, sha, branch)
        # The page may end in the middle of the oldest commit's runs.
        return {event: history.summarise(commits[:-1] if page.total_count > len(page.items) else commits)}
