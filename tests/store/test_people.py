import json

import pytest

from fable_loop.core.errors import Refusal
from fable_loop.core.permit import DEFAULT_TOKEN
from tests.fakes.job import fake_job
from tests.support.harness import open_service


@pytest.fixture
def home(tmp_path):
    (tmp_path / "config.toml").write_text("[http]\nallow_private_network = true")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "cause"), [(" Ops ", "already"), ("Default", "for itself"), ("", "up to 64"), ("a b", "up to 64")]
)
async def test_a_name_that_is_taken_or_malformed_makes_no_token(home, name, cause):
    async with open_service(home) as service:
        service.people.add("ops")
        with pytest.raises(Refusal, match=cause):
            service.people.add(name)
        assert [token["name"] for token in service.people.listing()] == ["ops"]


async def test_advice_draws_only_on_ones_own_history(home):
    async def advice(service):
        loop_id = await service.define(job.definition(budget={"timeout": "1m"}))
        return str((await service.run(loop_id))["next_action"]).replace(loop_id, "ID")

    async with fake_job("running") as job, open_service(home) as service:
        first, second = await advice(service.for_person(2)), await advice(service.for_person(2))
        assert second != first
        assert await advice(service.for_person(3)) == first


async def test_a_loop_stored_before_tokens_had_numbers_belongs_to_the_default_token(home):
    async with fake_job("done") as job, open_service(home) as service:
        loop_id = await service.for_person(DEFAULT_TOKEN).define(job.definition())
        released = {"idempotency": "GET", "project": str(home), "remote": True}
        service.store.database.run("UPDATE loops SET permit = ?", json.dumps(released))
        assert (await service.for_person(DEFAULT_TOKEN).run(loop_id))["outcome"] == "success"
        with pytest.raises(Refusal, match="There is no loop"):
            service.for_person(2).record(loop_id)


async def test_revoking_stops_a_group_with_its_members_and_a_call_under_way_adds_nothing(home):
    async with fake_job("running") as job, open_service(home) as service:
        holder = service.for_person(service.people.holder(service.people.add("ops"), "another"))
        member = {key: job.definition()[key] for key in ("probe", "states")}
        group = await holder.define({"probe": {"type": "all", "of": [member, member]}, "budget": {"timeout": "1m"}})
        await holder.run(group, 1)
        assert await service.people.revoke("ops") == (3, 0)
        with pytest.raises(Refusal, match="revoked"):
            await holder.define(job.definition())
        assert not service.store.loops.open_of(holder.person)
