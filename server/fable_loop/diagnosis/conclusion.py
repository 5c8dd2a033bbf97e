"""What is done after a loop stops: gather evidence on a small budget of its own, and store the packet."""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from fable_loop.admission.secrets import Secrets
from fable_loop.core.definition import Definition
from fable_loop.core.evidence import Evidence, FailedJob, Subject
from fable_loop.core.observation import LookFailed, Observation, retryable
from fable_loop.core.sampling import summarise
from fable_loop.core.state import LoopState
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.text import one_line
from fable_loop.diagnosis.history import recollections
from fable_loop.probes.base import Probe
from fable_loop.probes.look import Look, Surroundings, in_slow_lane
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import Json, StoredLoop, pack_log
from fable_loop.world import World

OUTPUT = "output"
REQUESTS, SECONDS = 24, 25.0
_FAILURES = ("terminal_failure", "deterministic_failure")
_DIAGNOSED = (*_FAILURES, "target_cancelled", "stalled", "deadline", "nothing_ran")
_SMALL = 20_000
_log = logging.getLogger(__name__)


async def redacted(secrets: Secrets, text: str) -> str:
    return secrets.redact(text) if len(text) < _SMALL else await in_slow_lane(lambda: secrets.redact(text))


async def sample_log(secrets: Secrets, seen: Observation) -> tuple[str, str]:
    """The signature and redacted output of a sample's failed run. Hangs are a group of their own."""
    from fable_loop.diagnosis.analysis import analyse

    log = await redacted(secrets, seen.output)
    return "" if seen.transport == "timeout" else (await in_slow_lane(lambda: analyse(log))).signature, log


async def conclude(world: World, loop_id: str, fence: int, probe: Probe[Any], around: Surroundings) -> None:
    loop = world.loops.get(loop_id)
    if not loop or loop.finished:
        return
    definition, state = probe.definition, loop.state
    subject = subject_of(probe, loop)
    sample = summarise(definition.sample, state, world.loops.iterations(loop.key)) if definition.sample else None
    diagnosis: Json | None = None
    logs: dict[str, bytes] = {}
    if sample and sample["failures"]:
        diagnosis, _ = await _diagnose(world, loop, probe, subject, _sample_evidence(world, loop, sample))
    elif not sample and state.polls and state.stop_reason in _DIAGNOSED:
        diagnosis, logs = await _diagnose(world, loop, probe, subject, await _gather(world, loop, probe, around))
    elif state.stop_reason == "condition_met" and (
        notes := recollections(subject, (), world.history.results(subject.scope))
    ):
        diagnosis = {"history": notes}
    now = world.clock.now()
    # After a timeout on the same job, this loop saw only the last part of it.
    took = None if world.history.timeouts_before(loop) else _took(definition, state)
    with world.database.transaction():
        if not world.leases.release(loop.key, fence):
            raise LeaseLost
        for job, packed in logs.items():
            world.loops.add_log(loop.key, job, packed)
        if state.stop_reason in (*_FAILURES, "condition_met"):
            world.history.add_result(loop.key, subject, (diagnosis or {}).get("signatures", []), now)
        world.loops.finish(loop.key, now, diagnosis, sample, took)


def subject_of(probe: Probe[Any], loop: StoredLoop) -> Subject:
    subject = probe.subject(loop.memory)
    # Holders of the HTTP token and the local user learn nothing of each other's results.
    return replace(subject, label=one_line(subject.label, 160), scope=f"{loop.permit.remote:d} {subject.scope}")


def _took(definition: Definition, state: LoopState) -> float | None:
    """How long the job ran, if this loop watched it end without a break."""
    if state.stop_reason != "condition_met" or state.polls < 2 or state.gap_count or definition.hold_for:
        return None
    # A forge has its own history, and a wait there also lasts through a quiet period after the end.
    if isinstance(definition.probe, CiTarget):
        return None
    # It ended at some moment since the look before.
    return (state.previous_look_ended + state.look_began) / 2 - state.job_began


async def _gather(world: World, loop: StoredLoop, probe: Probe[Any], around: Surroundings) -> Evidence:
    now, left = world.clock.now(), REQUESTS
    # The provider's requested wait binds these requests too.
    if loop.state.floor_until > now:
        left = 0

    async def charge() -> None:
        nonlocal left
        if (left := left - 1) < 0:
            raise LookFailed(retryable("Nothing more may be requested for the diagnosis.", "not sent"))

    output = world.loops.log(loop.key, OUTPUT)
    try:
        async with asyncio.timeout(SECONDS):
            return await probe.evidence(Look(around, loop.memory, charge, now, now + SECONDS, now), output)
    except Exception as error:
        if not isinstance(error, LookFailed | TimeoutError):
            _log.exception("Gathering evidence for %s failed", loop.id)
        return Evidence(history=("The logs could not be fetched.",))


def _sample_evidence(world: World, loop: StoredLoop, sample: Json) -> Evidence:
    firsts = (f"run {group['first_run']}" for group in sample["failure_groups"])
    return Evidence(tuple(FailedJob(name, log=log) for name in firsts if (log := world.loops.log(loop.key, name))))


async def _diagnose(
    world: World, loop: StoredLoop, probe: Probe[Any], subject: Subject, evidence: Evidence
) -> tuple[Json, dict[str, bytes]]:
    from fable_loop.diagnosis.packet import build_packet

    past, redact = world.history.results(subject.scope), world.secrets.redact

    def build() -> tuple[Json, dict[str, bytes]]:
        jobs = tuple(
            FailedJob(
                redact(job.name),
                redact(job.step),
                redact(job.link),
                redact(job.log),
                tuple(map(redact, job.notes)),
                job.cause,
            )
            for job in evidence.jobs
        )
        clean = replace(evidence, jobs=jobs, history=tuple(map(redact, evidence.history)))
        logs = {one_line(job.name): pack_log(job.log) for job in jobs if job.log}
        return build_packet(probe.definition, loop.state, subject, clean, past), logs

    return build() if sum(len(job.log) for job in evidence.jobs) < _SMALL else await in_slow_lane(build)
