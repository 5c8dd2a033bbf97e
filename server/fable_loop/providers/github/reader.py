"""A commit's CI on GitHub, as one snapshot."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote as escape

from fable_loop.core.durations import show_instant
from fable_loop.core.evidence import Evidence
from fable_loop.providers.forge.judge import QUIET
from fable_loop.providers.forge.names import answers_to, is_named
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.snapshot import Note, Pull, Snapshot, Unit, having, leaves
from fable_loop.providers.forge.wording import note
from fable_loop.providers.github import excuses, shapes, units
from fable_loop.providers.github.evidence import Investigation
from fable_loop.providers.github.expectations import Expectations
from fable_loop.providers.github.explanations import Explanations
from fable_loop.providers.github.facts import Facts
from fable_loop.providers.github.lists import Lists
from fable_loop.providers.github.memory import GitHubCommit
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Listing, whole

_CHAIN_SECONDS = 60


class GitHubReader(RepositoryReader):
    async def read(self, *, fully: bool) -> Snapshot:
        memory, target = self.memory, self.target
        if not (memory.pr or target.run_id) and (fully or not memory.commit.has_checks):
            # A pull request may have been opened since, and a fork's checks are in the base repository.
            await self.find_pull(lazily=not fully)
        lists = Lists(self, fully)
        facts = await lists.read()
        facts.now = self.api.look.now() + self.api.skew
        await Explanations(self, facts).read()
        if target.run_id:
            return Snapshot((*await Expectations(self).timed(units.run_units(facts)), *units.posted_units(facts)))
        if any(check.conclusion and not check.passes for check in facts.by_run()[None]):
            facts.namesakes = await lists.checks("?filter=all")
        return await self._of_commit(facts, fully)

    async def _of_commit(self, facts: Facts, fully: bool) -> Snapshot:
        memory, expectations, runs = self.memory, Expectations(self), units.run_units(facts)
        own = [run for run in runs if str(run.id) == self.api.look.context.environ.get("GITHUB_RUN_ID")]
        aside = {run.id for run in facts.runs if excuses.is_left_out(run)} | {run.id for run in own}
        counted = [run for run in runs if run.id not in aside]
        left_out = [run for run in runs if run.id in aside and run.event != "workflow_run"]
        left_out += await self._chained(runs, counted)
        tested = any(run.event == "pull_request" for run in runs)
        found = (*await expectations.timed(counted), *units.outside_units(facts))
        memory.commit.has_checks = bool(found)
        pull = memory.pull and await self._current_pull(memory.pull, facts, found, tested=tested, fully=fully)
        found += await self._on_trial_merge(pull, found, lazily=not fully) if pull else ()
        snapshot = Snapshot(
            units=found,
            left_out=tuple(left_out),
            pull=pull,
            pull_was_tested=tested,
            checks_forbidden=memory.checks_forbidden,
            contradicted=self._is_contradicted(facts) and all(unit.passes for unit in found),
            notes=self._notes(facts, left_out),
        )
        return await expectations.added_to(snapshot, facts.runs, own)

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        return await Investigation(self).gather(culprits)

    def _is_contradicted(self, facts: Facts) -> bool:
        """With only part of the checks in sight, GitHub's one-word summaries are all that there is of the rest."""
        memory, rollup = self.memory, self.memory.commit.rollup
        if not rollup or rollup.is_whole:
            return False
        is_unstable = memory.checks_forbidden and memory.pull and memory.pull.unstable
        checks, shown = facts.by_run(), [run for run in facts.runs if run.event not in excuses.OTHER_EVENTS]
        parts: list[shapes.Run | shapes.Check] = [*shown, *(each for run in shown for each in checks.get(run.id, ()))]
        all_pass = all(part.passes for part in (*parts, *checks[None]))
        return bool(is_unstable or not rollup.passes) and all_pass

    def _notes(self, facts: Facts, left_out: Sequence[Unit]) -> tuple[Note, ...]:
        commit, names = self.memory.commit, self.target.checks
        by_time = any(run.event == "workflow_run" and is_named(run, names) for run in left_out)
        sentences = (
            "No list of workflow runs was found." if commit.no_actions else "",
            "The merge queue could not be read." if self.memory.no_queue else "",
            "A workflow_run run was matched to this commit by time alone." if by_time else "",
            "No cross-check with GitHub's rollup was possible." if commit.rollup and not commit.rollup.is_whole else "",
        )
        cleared = excuses.cleared_by_a_skip(facts.runs, facts.by_run())
        told = [f"{run.name or run.path} ({run.conclusion})" for run in cleared]
        return note("Replaced by a run that skipped it", told), *((sentence, ()) for sentence in sentences)

    async def _current_pull(
        self, last: Pull, facts: Facts, found: Sequence[Unit], *, tested: bool, fully: bool
    ) -> Pull:
        # Its runs take a few seconds to appear; only then does their absence suggest a conflict.
        in_doubt = not tested and last.conflicts is not False and self.memory.commit.timeline is not None
        troubled = having("cancelled", leaves(found)) or last.head != self.memory.sha or self._is_contradicted(facts)
        return await self.read_pull(last, urgent=fully or self.until_merged or in_doubt or bool(troubled))

    async def _on_trial_merge(self, pull: Pull, found: Sequence[Unit], *, lazily: bool) -> tuple[Unit, ...]:
        """A few systems report there. It is read before a green, or if the head's reports fall short."""
        present = [unit for top in found for unit in (top, *top.jobs)]
        wanted = (*self.target.checks, *(name for name, _ in (await self.rules()).checks))
        lacks_one = not all(any(answers_to(name, unit) for unit in present) for name in wanted)
        # In the first seconds after a push they always do.
        timeline = self.memory.commit.timeline
        is_early = lazily and not (timeline and self.api.look.now() - timeline.began >= QUIET)
        is_settled_short = (lacks_one or not found) and not having("running", found) and not is_early
        is_due = self.confirming or self.memory.commit.trial_reports or is_settled_short
        if not (is_due and pull.state == "open" and pull.trial.isalnum()):
            return ()
        rollup = self.memory.commit.rollup
        may_have_checks = bool((lacks_one and found) or (rollup and rollup.bare_trial != pull.trial))
        reported = await self._reports_on_merge(f"{self.root}/commits/{pull.trial}", may_have_checks, lazily)
        self.memory.commit.trial_reports |= bool(reported)
        return tuple(replace(unit, parent="trial merge") for unit in reported)

    async def _reports_on_merge(self, path: str, with_checks: bool, lazily: bool) -> list[Unit]:
        facts = Facts(GitHubCommit())
        with suppress(Denied):
            facts.statuses = whole(await self.api.pages(f"{path}/status", Listing[shapes.Status], lazily=lazily))
            if with_checks:
                facts.checks = whole(await self.api.pages(f"{path}/check-runs", Listing[shapes.Check], lazily=lazily))
        reported = units.outside_units(facts)
        # After a push, it can still be the merge of the previous head. If that is unknown, only bad news counts.
        merge = await self.api.optional(f"{path}?per_page=1", shapes.Merge, lazily=lazily) if reported else None
        if not (merge and merge.parents):
            return [unit for unit in reported if not unit.passes]
        return reported if self.memory.sha in (parent.sha for parent in merge.parents) else []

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
        pages = await self.api.pages(path, Listing[shapes.Run])
        listed = Facts(self.memory.commit, [run for page in pages for run in page.items])
        with_jobs = {run.id: run for run in chained}
        found = []
        for run in units.run_units(listed):
            if any(0 <= (run.began or 0) - end <= _CHAIN_SECONDS for end in ends):
                found.append(with_jobs.get(run.id, run))
                ends += [run.ended] if run.ended else []
        return found
