"""`after`: what an earlier loop returned, and how to tell a newer result from it."""

from collections.abc import Iterable

from fable_loop.core.errors import Refusal
from fable_loop.core.targets.ci import CiTarget, EarlierResult
from fable_loop.core.text import digest
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.snapshot import Snapshot, Unit
from fable_loop.store.loops import StoredLoop

_RESULTS = ("condition_met", "terminal_failure", "target_cancelled", "blocked")


def fingerprint(unit: Unit) -> str:
    return digest(f"{unit.key} {unit.version} {unit.result == 'blocked'}")


def result_of(sha: str, snapshot: Snapshot, watched: Iterable[Unit], faulty: Iterable[Unit]) -> EarlierResult:
    units = (*snapshot.units, *snapshot.left_out)
    return EarlierResult(
        sha=sha,
        seen=(*map(fingerprint, units), *{digest(unit.title) for unit in units if unit.kind != "run"}),
        faulty=tuple(map(fingerprint, faulty)),
        latest=max((unit.began or 0.0 for unit in watched), default=0.0),
        runs=tuple(dict.fromkeys((unit.path, unit.event) for unit in watched if unit.kind == "run")),
    )


def is_newer(unit: Unit, earlier: EarlierResult) -> bool:
    """That the earlier loop did not see it is not enough: it may have watched one run only."""
    times = [time for each in (unit, *unit.jobs) for time in (each.began, each.ended) if time]
    is_recent = unit.is_unfinished or max(times, default=earlier.latest) >= earlier.latest
    return is_recent and fingerprint(unit) not in earlier.seen


def is_newcomer(unit: Unit, earlier: EarlierResult) -> bool:
    """An outside check of a new name, such as a bot's, is seldom the result that was asked for."""
    return unit.kind != "run" and digest(unit.title) not in earlier.seen


def waited_on(target: CiTarget, loop: StoredLoop) -> tuple[CiTarget, ForgeMemory]:
    """The target and memory of an earlier loop, which must be of the same forge."""
    if (kind := loop.given["probe"]["type"]) != target.type:
        raise Refusal(f"after: {loop.id} waited on something else, with a {kind} probe.")
    return type(target).parse(loop.given["probe"]), ForgeMemory.model_validate(loop.memory)


def continuing(target: CiTarget, loop: StoredLoop) -> CiTarget:
    """The target with that loop's result, and with its subject if the caller named none."""
    before, memory = waited_on(target, loop)
    # A loop that came to no result passes on the one that it was told to wait past.
    result = memory.commit.result if loop.state.stop_reason in _RESULTS else before.earlier
    if loop.state.stop_reason in _RESULTS[:2] and not result and not loop.given.get("until"):
        raise Refusal(f"after: {loop.id} kept no result to compare with. Leave out after, or give min_attempt.")
    repos = tuple(repo.lower() for repo in (memory.repo, before.repo, before.upstream) if repo)
    target = target.changed(earlier=(result or EarlierResult(sha="")).changed(repos=repos, pr=memory.pr or before.pr))
    return target if target.names_a_subject else _with_subject(target, before, memory)


def refuse_another_subject(target: CiTarget) -> None:
    """With the wrong loop's id, the old result would pass for a new one. `target` is pinned."""
    if not ((earlier := target.earlier) and earlier.repos):
        return
    is_same_repo = any(repo and repo.lower() in earlier.repos for repo in (target.repo, target.upstream))
    if not is_same_repo or (target.pr and earlier.pr and target.pr != earlier.pr):
        theirs = target.changed(run_id=None, ref=None).label(earlier.repos[0], "", earlier.pr, "")
        raise Refusal(f"after: {target.after} waited on {theirs}. Give a loop that waited on this, or leave out after.")


def _with_subject(target: CiTarget, before: CiTarget, memory: ForgeMemory) -> CiTarget:
    # The next dispatch of a workflow is another run.
    workflows = tuple(path for path, _ in target.earlier.runs) if target.earlier and before.run_id else ()
    target = target.changed(
        checks=target.checks or _except(before.checks, target.ignore) or workflows,
        ignore=target.ignore or _except(before.ignore, target.checks),
        required_only=target.required_only or before.required_only,
    )
    if before.local and not (before.ref or before.run_id):
        # It came from the checkout, which may have pushed a fix since.
        return target.changed(cwd=before.cwd or target.cwd, pr=before.pr)
    target = target.changed(host=before.host, repo=memory.repo or before.repo, cwd=None)
    if before.pr:
        return target.changed(pr=before.pr)
    return target.changed(sha=memory.sha or before.sha, branch=memory.branch or before.branch, ref=before.ref)


def _except(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name.casefold() not in map(str.casefold, others))
