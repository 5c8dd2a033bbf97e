"""The eight rules hold under seeded faults, and the simulation notices when one is broken on purpose."""

import asyncio
from dataclasses import replace

import pytest

from fable_loop.admission.secrets import Secrets
from fable_loop.api import service
from fable_loop.core import classify, http_rules, log_lines, machine, pagination, text, web_pages
from fable_loop.core.definition import Budget
from fable_loop.core.events import Resume
from fable_loop.probing import http, logfile, logplace, presence
from fable_loop.providers.forge import judge
from fable_loop.runtime import runner
from fable_loop.store.leases import Leases
from fable_loop.store.loops import Loops
from tests.simulation.scenario import simulate

SEEDS = 300


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_no_rule_is_broken_under_any_seed(first):
    broken = {seed: found for seed in range(first, first + 100) if (found := simulate(seed).broken)}
    assert not broken, "see one with: python -m tests.simulation --explain SEED"


def test_a_seed_always_plays_the_same_way():
    def story(seed):
        return [(loop.journal, loop.exchanges) for loop in simulate(seed).loops]

    assert [story(seed) for seed in range(15)] == [story(seed) for seed in range(15)]


def the_looser_limit_wins(patch):
    tight = Budget.request_limit.fget
    patch(Budget, "request_limit", property(lambda budget: budget.max_requests or tight(budget)))


def any_method_is_admitted(patch):
    patch(service, "admit", lambda definition, admission: (definition, admission.permit("")))


def an_unlisted_value_is_success(patch):
    meaning = classify.meaning
    patch(classify, "meaning", lambda *given: meaning(*given).replace("unknown", "success"))


def a_hold_is_not_waited_for(patch):
    verdict = machine._verdict
    patch(machine, "_verdict", lambda definition, *rest: verdict(definition.changed(hold_for=None), *rest))


def a_contradiction_is_ignored(patch):
    patch(classify, "_unless_contradicted", lambda states, content, seen, code: seen)


def a_sign_in_form_is_the_app(patch):
    patch(web_pages, "is_sign_in_page", lambda _: False)


def one_page_is_the_whole_list(patch):
    patch(pagination, "linked_page", lambda _: None)


def one_look_shows_a_change(patch):
    patch(machine, "_needs_second_look", lambda _: False)


def a_stray_404_ends_the_wait(patch):
    patch(http, "_MISSES_EXCUSED", 0)


def a_trimmed_log_is_new(patch):
    patch(logplace.OpenFile, "_like_last_line", lambda *_, before: iter(()))


def a_later_line_undoes_a_failure(patch):
    patch(log_lines, "TERMINAL", {})


def a_touched_status_file_is_new(patch):
    patch(logfile, "_is_unwritten", lambda old, new, _: old == new)


def a_growing_file_is_ready(patch):
    patch(presence, "SETTLED", 0.0)


def a_rotated_log_is_not_read(patch):
    patch(logplace, "copies_of", lambda *_, **__: [])


def late_checks_are_not_waited_for(patch):
    patch(judge, "QUIET", 0.0)


def an_outage_is_a_failed_job(patch):
    patch(
        http, "judge_error", lambda *given: replace(http_rules.judge_error(*given), classification="terminal_failure")
    )


def retry_after_is_ignored(patch):
    patch(http, "requested_wait", lambda *_: 0.0)
    patch(http_rules, "requested_wait", lambda *_: 0.0)


def terminal_news_is_ignored(patch):
    patch(machine, "TERMINAL", {})


def an_old_lease_may_still_write(patch):
    apply = Loops.apply

    def unfenced(loops, change):
        (fence,) = loops._database.one("SELECT fence FROM states WHERE loop = ?", change.loop)
        loops._database.run("DELETE FROM journal WHERE loop = ? AND seq = ?", change.loop, change.state.steps)
        loops._database.run("DELETE FROM iterations WHERE loop = ? AND n >= ?", change.loop, change.state.polls)
        return apply(loops, replace(change, fence=fence))[0]

    patch(Loops, "apply", lambda loops, *changes: [unfenced(loops, change) for change in changes])
    patch(Leases, "take_evictions", lambda _: [])


def a_restart_renews_the_deadline(patch):
    decide = machine._decide

    def renewing(definition, state, event, now):
        if isinstance(event, Resume):
            state.deadline = now + definition.budget.timeout
        return decide(definition, state, event, now)

    patch(machine, "_decide", renewing)


def a_request_is_charged_afterwards(patch):
    async def unsaved(self):
        self._step(runner.Charge())
        await asyncio.sleep(0)
        return True

    patch(runner.Runner, "_charge", unsaved)


def transient_errors_are_left_out(patch):
    patch(Loops, "errors", lambda *_: [])


def a_spent_budget_is_called_a_deadline(patch):
    stop = machine._stop
    patch(machine, "_stop", lambda *given: stop(*given[:2], given[2].replace("budget_exhausted", "deadline"), given[3]))


def secrets_are_not_hidden(patch):
    patch(Secrets, "hide_known", lambda _, shown: shown)


def controls_are_not_stripped(patch):
    patch(text, "strip_controls", lambda shown: shown)


MUTANTS = {
    the_looser_limit_wins: 1,
    any_method_is_admitted: 2,
    an_unlisted_value_is_success: 3,
    a_hold_is_not_waited_for: 3,
    a_contradiction_is_ignored: 3,
    a_sign_in_form_is_the_app: 3,
    one_page_is_the_whole_list: 3,
    one_look_shows_a_change: 3,
    a_trimmed_log_is_new: 3,
    a_later_line_undoes_a_failure: 3,
    a_touched_status_file_is_new: 3,
    a_growing_file_is_ready: 3,
    late_checks_are_not_waited_for: 3,
    a_stray_404_ends_the_wait: 4,
    an_outage_is_a_failed_job: 4,
    a_rotated_log_is_not_read: 5,
    retry_after_is_ignored: 5,
    terminal_news_is_ignored: 5,
    an_old_lease_may_still_write: 5,
    a_restart_renews_the_deadline: 6,
    a_request_is_charged_afterwards: 6,
    transient_errors_are_left_out: 7,
    a_spent_budget_is_called_a_deadline: 7,
    secrets_are_not_hidden: 8,
    controls_are_not_stripped: 8,
}


@pytest.mark.parametrize(("mutate", "rule"), MUTANTS.items())
def test_a_rule_broken_on_purpose_is_caught(mutate, rule, monkeypatch):
    mutate(monkeypatch.setattr)
    assert any(rule in dict(simulate(seed).broken) for seed in range(SEEDS))
