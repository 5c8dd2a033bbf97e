"""Review bots that report through a check or a run of their own."""

from collections.abc import Container
from dataclasses import replace

from fable_loop.providers.forge.excuses import is_reviewer, review_did_not_run
from fable_loop.providers.forge.snapshot import Snapshot, Unit


def at_work(snapshot: Snapshot) -> list[str]:
    return [unit.name for unit in _of_bots(snapshot) if unit.result == "running" and not review_did_not_run(unit)]


def absent(snapshot: Snapshot) -> list[str]:
    """Those that ended without reviewing. A run of Copilot's fails when its quota is spent."""
    return [
        unit.name for unit in _of_bots(snapshot) if review_did_not_run(unit) or (unit.kind == "run" and unit.is_red)
    ]


def without(snapshot: Snapshot, overdue: Container[str]) -> Snapshot:
    """The check of a bot that never finishes would hold CI for ever. A required one must."""

    def is_given_up(unit: Unit) -> bool:
        is_required = any(required.is_met_by(unit) for required in snapshot.required)
        return is_reviewer(unit) and unit.result == "running" and unit.name in overdue and not is_required

    return replace(snapshot, units=tuple(unit for unit in snapshot.units if not is_given_up(unit)))


def _of_bots(snapshot: Snapshot) -> list[Unit]:
    runs = (run for run in snapshot.left_out if run.event == "dynamic" and "review" in f"{run.path} {run.name}".lower())
    return [*filter(is_reviewer, snapshot.units), *runs]
