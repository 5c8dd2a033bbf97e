"""What is done after a loop stops: gather evidence on a small budget of its own, and store the packet."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import anyio

from fable_loop.admission.secrets import Secrets
from fable_loop.core.definition import Definition
from fable_loop.core.evidence import Evidence, FailedJob, Subject
from fable_loop.core.observation import LookFailed, Observation, retryable
from fable_loop.core.sampling import summarise
from fable_loop.core.state import LoopState
from fable_loop.core.text import one_line
from fable_loop.core.transports import NO_TESTS, NOT_SENT, TIMEOUT
from fable_loop.core.types import Json
from fable_loop.diagnosis.history import recollections
from fable_loop.diagnosis.lines import recoloured
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.probing.slow_lane import in_slow_lane
from fable_loop.store.leases import LeaseLost
from fable_loop.store.loops import StoredLoop, pack_log
from fable_loop.store.store import Store

OUTPUT = "output"
REQUESTS, SECONDS = 24, 25.0
_FAILURES = ("terminal_failure", "deterministic_failure")
_DIAGNOSED = (*_FAILURES, "target_cancelled", "stalled", "deadline", "nothing_ran", "ended", "needs_attention")
_SMALL = 20_000
_log = logging.getLogger(__name__)


async def redacted(secrets: Secrets, text: str) -> str:
    return secrets.redact(text) if len(text) < _SMALL else await in_slow_lane(lambda: secrets.redact(text))


async def sample_log(secrets: Secrets, seen: Observation) -> tuple[str, str]:
    """The signature and redacted output of a sample's failed run. Hangs are a group of their own."""
    from fable_loop.diagnosis.analysis import analyse

    log = await redacted(secrets, seen.output)
    return "" if seen.transport == TIMEOUT else (await in_slow_lane(lambda: analyse(log))).signature, log


async def conclude(store: Store, loop_id: str, fence: int, probe: Probe[Any, Any], context: Context) -> None:
    loop = store.loops.get(loop_id)
    if not loop or loop.finished:
        return
    definition, state = probe.definition, loop.state
    subject = subject_of(probe, loop)
    sample = (
        summarise(definition.sample, state, store.loops.iterations(loop.key), loop.memory)
        if definition.sample
        else None
    )
    diagnosis: Json | None = None
    logs: dict[str, bytes] = {}
    past = store.history.results(subject.scope)

    def packet(evidence: Evidence) -> Json:
        from fable_loop.diagnosis.packet import build_packet

        return build_packet(definition, state, subject, evidence, past)

    if sample and (sample["failures"] or state.transport == NO_TESTS):
        diagnosis, _ = await _diagnose(_sample_evidence(store, loop, sample), packet, context.secrets)
    elif not sample and state.polls and state.stop_reason in _DIAGNOSED and not definition.probe.is_group:
        diagnosis, logs = await _diagnose(await _gather(store, loop, probe, context), packet, context.secrets)
    elif state.stop_reason == "condition_met" and (notes := recollections(subject, (), past)):
        diagnosis = {"history": notes}
    now = store.clock.now()
    # After a timeout on the same job, this loop saw only the last part of it.
    took = None if store.history.timeouts_before(loop) else _took(definition, state)
    with store.database.transaction(about=loop_id):
        if not store.leases.release(loop.key, fence):
            raise LeaseLost
        for job, packed in logs.items():
            store.loops.add_log(loop.key, job, packed)
        if state.stop_reason in (*_FAILURES, "condition_met"):
            store.history.add_result(loop.key, subject, (diagnosis or {}).get("signatures", []), now)
        store.loops.finish(loop.key, now, diagnosis, sample, took)


def subject_of(probe: Probe[Any, Any], loop: StoredLoop) -> Subject:
    subject = probe.subject(probe.memory_model.model_validate(loop.memory))
    # People learn nothing of each other's results.
    return replace(subject, label=one_line(subject.label, 160), scope=f"{loop.permit.person} {subject.scope}")


def _took(definition: Definition, state: LoopState) -> float | None:
    """How long the job ran, if this loop watched it end without a break."""
    if state.stop_reason != "condition_met" or state.polls < 2 or state.gap_count or definition.hold_for:
        return None
    if definition.probe.has_own_history:
        return None
    # It ended at some moment since the look before.
    return (state.previous_look_ended + state.look_began) / 2 - state.job_began


async def _gather(store: Store, loop: StoredLoop, probe: Probe[Any, Any], context: Context) -> Evidence:
    now, left = store.clock.now(), REQUESTS
    # The provider's requested wait binds these requests too.
    if loop.state.floor_until > now:
        left = 0

    async def charge() -> None:
        nonlocal left
        if (left := left - 1) < 0:
            raise LookFailed(retryable("Nothing more may be requested for the diagnosis.", NOT_SENT))

    output = store.loops.log(loop.key, OUTPUT)
    try:
        with anyio.fail_after(SECONDS):
            memory = probe.memory_model.model_validate(loop.memory)
            return await probe.evidence(Look(context, memory, charge, now, now + SECONDS, now), output)
    except Exception as error:
        if not isinstance(error, LookFailed | TimeoutError):
            _log.exception("Gathering evidence for %s failed", loop.id)
        return Evidence(history=("The logs could not be fetched.",))


def _sample_evidence(store: Store, loop: StoredLoop, sample: Json) -> Evidence:
    firsts = [f"run {group['first_run']}" for group in sample["failure_groups"]] or store.loops.log_names(loop.key)[:1]
    return Evidence(tuple(FailedJob(name, log=log) for name in firsts if (log := store.loops.log(loop.key, name))))


async def _diagnose(
    evidence: Evidence, packet: Callable[[Evidence], Json], secrets: Secrets
) -> tuple[Json, dict[str, bytes]]:
    redact = secrets.redact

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
        pairs = zip(jobs, evidence.jobs, strict=True)
        coloured = tuple(replace(job, log=recoloured(job.log, raw.log)) for job, raw in pairs)
        clean = replace(evidence, jobs=coloured, history=tuple(map(redact, evidence.history)))
        logs = {one_line(job.name): pack_log(job.log) for job in jobs if job.log}
        return packet(clean), logs

    return build() if sum(len(job.log) for job in evidence.jobs) < _SMALL else await in_slow_lane(build)
