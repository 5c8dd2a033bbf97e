"""Rare schedules that the simulation's first few hundred seeds may not meet."""

import asyncio

from fable_loop.store.clock import Clock
from tests.fakes.job import fake_job
from tests.support.harness import open_service, wait


def move_the_wall_clock(seconds):
    asyncio.get_running_loop().wall_offset += seconds


def test_a_clock_that_was_set_back_goes_on_counting():
    times = {"wall": 5000, "steady": 0}
    clock = Clock(lambda: times["wall"], lambda: times["steady"])
    times.update(wall=1400 + 60, steady=60)
    assert clock.now() == 5060


async def test_a_loop_polled_by_hand_keeps_its_deadline_after_the_clock_is_set_back(tmp_path):
    async with fake_job("running") as job:
        async with open_service(tmp_path) as service:
            loop_id = await service.define(job.definition(timeout=55))
            await service.poll_once(loop_id)
        move_the_wall_clock(-3600)
        for _ in range(7):
            async with open_service(tmp_path) as service:
                record, _ = await service.poll_once(loop_id)
            await asyncio.sleep(10)
    assert (record["stop_reason"], record["polls"]) == ("deadline", 6)


async def test_a_suspend_during_a_look_is_a_gap_and_no_part_of_a_hold(tmp_path):
    def as_the_lid_closes(job, request):
        move_the_wall_clock(300)
        return "done"

    async with fake_job("done", as_the_lid_closes, "done", "failed") as job:
        record, _ = await wait(job.definition(hold_for=60), home=tmp_path)
    assert (record["stop_reason"], record["gap_count"]) == ("terminal_failure", 1)


async def test_cancelling_a_loop_that_has_already_run_out_of_time_reports_the_deadline(tmp_path):
    async with fake_job("running") as job, open_service(tmp_path) as service:
        loop_id = await service.define(job.definition(timeout=60))
        await service.poll_once(loop_id)
        await asyncio.sleep(100)
        record = await service.cancel(loop_id)
    assert (record["stop_reason"], record["elapsed_seconds"]) == ("deadline", 60)


async def test_two_processes_that_cancel_at_the_same_moment_both_get_the_answer(tmp_path):
    async with fake_job("running") as job, open_service(tmp_path) as one, open_service(tmp_path) as other:
        loop_id = await one.define(job.definition())
        await one.run(loop_id, 5)
        records = await asyncio.gather(one.cancel(loop_id), other.cancel(loop_id))
    assert [record["stop_reason"] for record in records] == ["user_cancelled"] * 2
