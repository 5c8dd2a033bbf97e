import json
import os

import pytest

from fable_loop.core.endings import instant_of
from fable_loop.providers.presets import with_preset
from fable_loop.providers.registry import read_definition
from tests.admission.asking import command, program
from tests.providers.kubernetes_objects import ago
from tests.support.harness import wait
from tests.support.virtual import run_virtual

DAY, MET = 86400, "condition_met"


def stack(status, age):
    return {"Stacks": [{"StackStatus": status, "CreationTime": ago(90 * DAY), "LastUpdatedTime": ago(age)}]}


def release(description, age):
    return [{"revision": 3, "status": "deployed", "description": description, "updated": ago(age)}]


@pytest.fixture
def watch(tmp_path):
    def run(*replies, line="aws cloudformation describe-stacks", states=None, **probe):
        """Each look gets the next reply, and the last stays."""
        path = program(tmp_path / "bin" / line.split()[0])
        path.write_text('#!/bin/sh\necho >> "$0.looks"\nhead -n $(wc -l < "$0.looks") "$0.replies" | tail -n 1\n')
        path.with_suffix(".replies").write_text("".join(f"{json.dumps(reply)}\n" for reply in replies))
        definition = {
            "probe": command(line, **probe),
            "states": states or {"preset": "helm" if path.name == "helm" else "aws-cloudformation"},
            "budget": {"timeout": "3m"},
            "pacing": {"interval": "40s", "backoff": "fixed"},
        }
        environ = {"PATH": f"{path.parent}{os.pathsep}{os.defpath}"}
        record, run.text = run_virtual(wait(definition, home=tmp_path / "home", environ=environ))
        return record["stop_reason"], record["polls"]

    return run


OLD, FRESH = stack("UPDATE_COMPLETE", DAY), stack("UPDATE_COMPLETE", -30)


@pytest.mark.parametrize("status", ["UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"])
def test_ending_from_long_before_the_wait_is_no_verdict(watch, status):
    assert watch(stack(status, DAY)) == ("unknown_state", 3)
    assert "probe.since" in watch.text


@pytest.mark.parametrize(
    ("replies", "since", "expected"),
    [
        ([stack("UPDATE_COMPLETE", 40)], None, (MET, 1)),
        ([stack("UPDATE_IN_PROGRESS", 3000), stack("UPDATE_COMPLETE", 3000)], None, (MET, 2)),
        ([OLD, FRESH], None, (MET, 2)),
        ([OLD, stack("UPDATE_ROLLBACK_IN_PROGRESS", -30)], None, ("terminal_failure", 2)),
        ([OLD], "start", (MET, 1)),
        ([*[stack("UPDATE_COMPLETE", 40)] * 3, FRESH], "now", (MET, 4)),
    ],
    ids=["just ended", "seen running", "new between looks", "new one fails", "since start", "since now"],
)
def test_ending_of_this_run_counts(watch, replies, since, expected):
    assert watch(*replies, since=since) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (release("Upgrade complete", 20), MET),
        (release("Rollback to 1", 20), "terminal_failure"),
        (release("Upgrade complete", DAY), "unknown_state"),
    ],
)
def test_helm_release_is_dated_too(watch, reply, expected):
    assert watch(reply, line="helm history web -o json")[0] == expected


def test_since_now_without_a_date_waits_to_see_another_run(watch):
    states = {"field": "state", "success": ["done"], "pending": ["busy"]}
    assert watch(*({"state": word} for word in ("done", "busy", "done")), states=states, since="now") == (MET, 3)


@pytest.mark.parametrize(
    ("preset", "path", "is_dated"),
    [
        ("jenkins", "job/a/lastBuild/api/json", True),
        ("jenkins", "job/a/12/api/json", False),
        ("buildkite", "builds?branch=main", True),
        ("buildkite", "builds?branch=main&commit=abc", False),
        ("buildkite", "builds/12", False),
    ],
)
def test_run_that_the_address_names_is_never_too_old(preset, path, is_dated):
    probe = {"type": "http", "url": f"http://localhost/{path}"}
    definition = read_definition({"probe": probe, "states": {"preset": preset}, "budget": {"timeout": "1m"}})
    assert bool(with_preset(definition, {}).states.ended_at) == is_dated


def test_time_is_read_as_services_write_it():
    written = ["2027-01-15T09:00:00.000000000+01:00", "2027-01-15 08:00:00", 1800000000, 1800000000000, "1800000000"]
    assert {instant_of(value) for value in [*written, [None, 5, "2027-01-15T08:00:00Z"]]} == {1800000000}
    assert {instant_of(value) for value in (None, "", "soon", 0, True, {}, [], "0001-01-01T00:00:00Z", 1e400)} == {None}
