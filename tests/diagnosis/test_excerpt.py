import io
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fable_loop.diagnosis.analysis import Analysis, analyse, analyse_stream
from fable_loop.diagnosis.excerpt import GAP
from fable_loop.diagnosis.lines import recoloured, strip_escapes
from tests.benchmarks.real_tools import recorded
from tests.benchmarks.real_tools.projects import NAMES

FAILURE = "FAILED tests/test_cart.py::test_total - assert 3 == 4"
VERDICT = "##[error]Process completed with exit code 1."


def chatter(count, word="built"):
    return [f"{word} object {number} of the project" for number in range(count)]


def step(command, *output):
    return [f"##[group]Run {command}", command, "shell: /usr/bin/bash -e {0}", "##[endgroup]", *output]


def actions_log(*lines):
    return "\ufeff" + "".join(f"2026-03-01T10:00:00.1234567Z {line}\n" for line in lines)


class Pipe:
    """Can only be read, a few bytes at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, _size):
        return self._data.read(7)


@pytest.mark.parametrize("log", ["", "\n \n", "\x1b[0m"])
def test_log_with_nothing_to_see_has_no_signature(log):
    assert analyse(log) == Analysis("", "", "unknown", "", (), ())


def test_short_output_comes_back_whole():
    output = "connecting\n  retry\n  retry\nno luck"
    assert analyse(output, len(output)).excerpt == output


@pytest.mark.parametrize(
    "raw",
    [
        "\x1b[31mboom\x1b[0m\x07",
        "2026-03-01T10:00:00.1234567Z boom\r\n",
        "test\tRun tests\t2026-03-01T10:00:00.1234567Z boom",
        "section_start:1700000000:script\r\x1b[0Kboom",
        "##[group]boom\n##[endgroup]",
        "10%\r50%\rboom",
    ],
)
def test_excerpt_shows_what_a_terminal_would(raw):
    assert analyse(raw).excerpt == "boom"


def test_failed_step_beats_errors_in_a_passing_step_and_the_cleanup():
    log = actions_log(
        *step("./setup", *(f"error: optional part {name} is absent" for name in "abcdefghijklmnop")),
        *step("pytest", *chatter(200), FAILURE, *chatter(200), VERDICT),
        "Post job cleanup.",
        *chatter(200, "removed"),
    )
    excerpt = analyse(log, 600).excerpt
    assert re.findall("Run pytest|FAILED|##.error.", excerpt) == ["Run pytest", "FAILED", "##[error]"]
    assert "optional part" not in excerpt
    assert "removed" not in excerpt


def test_action_that_fails_without_an_exit_code_is_the_failed_step():
    log = actions_log(
        *step("acme/publish@v1", "the token has lapsed", "##[error]Publishing stopped"),
        *step("./report", *chatter(500)),
    )
    assert "the token has lapsed\n##[error]Publishing stopped" in analyse(log, 500).excerpt


def test_step_that_names_no_error_shows_its_last_words():
    log = "\n".join(["$ ./check", *chatter(300), "run make docs", 'The command "./check" exited with 2.'])
    assert "run make docs" in analyse(log + "\n" + "\n".join(chatter(300, "cached")), 400).excerpt


def test_error_keeps_its_stack_trace_and_gaps_are_marked():
    trace = ["java.lang.IllegalStateException: empty", *(f"\tat a.B.c{n}(B.java:{n})" for n in range(8))]
    excerpt = analyse("\n".join([*chatter(300), *trace, *chatter(300)]), 1500).excerpt
    assert "\n".join(trace) in excerpt
    assert excerpt.startswith(GAP)


def test_repeated_error_does_not_crowd_out_a_different_one():
    log = "\n".join(["error: the schema is stale", *["error: cannot open the socket"] * 500])
    assert "the schema is stale" in analyse(log, 500).excerpt


def test_a_common_error_is_shown_twice_with_its_count_beside_the_rare_one_and_the_total():
    analysis = analyse(recorded()["tsc cascade"]["log"])
    assert re.findall(r"TS\d+|Found \d+", analysis.excerpt) == ["TS2339", "TS2339", "TS2307", "Found 301"]
    assert "[300 like this, in audit_cart.ts, audit_invoice.ts, audit_order.ts and 27 more files]" in analysis.excerpt
    assert "main.ts:1" in analysis.locations[:3]


def test_tests_that_fail_on_one_fixture_do_not_hide_another():
    excerpt = analyse(recorded()["pytest fixture"]["log"]).excerpt
    assert "KeyError: 'TILL_URL' [80 like this" in excerpt
    assert "assert 1041 == 1042" in excerpt
    assert len(excerpt) < 2000


@pytest.mark.parametrize(
    "report",
    [
        "  ● cart {name}\n    {reason}\n      at Object.<anonymous> (cart.test.js:{line}:9)",
        "[  FAILED  ] cart.lua @ {line}: should {name}\n  {reason}",
        "--- FAIL: Test{word} (0.00s)\n    cart_test.go:{line}: {reason}",
        "=== RUN   Test{word}\n    cart_test.go:{line}: {reason}\n--- FAIL: Test{word} (0.00s)",
        "not ok {line} - {name}\n  ---\n  location: 'cart.js:{line}:1'\n  error: '{reason}'\n  ...",
        "---- cart::test{word} stdout ----\nthread 'test{word}' panicked at src/lib.rs:{line}:9:\n{reason}",
        'ERROR: test{word} (a.B)\nTraceback (most recent call last):\n  File "a.py", line {line}\nOSError: {reason}',
    ],
)
def test_tests_are_grouped_by_reason_and_the_odd_one_keeps_its_name_and_place(report):
    cases = [(name, "the till is shut") for name in NAMES[:80]]
    cases.insert(40, ("round_tax", "a cent is lost"))
    reports = [
        report.format(name=name.replace("_", " a "), word=name.title().replace("_", ""), reason=reason, line=line)
        for line, (name, reason) in enumerate(cases)
    ]
    excerpt = analyse("\n".join(reports)).excerpt
    assert re.search(r"the till is shut'? \[80 like this", excerpt)
    assert excerpt.count("the till is shut") == 2
    assert reports[40].removeprefix("=== RUN   TestRoundTax\n") in excerpt


@pytest.mark.parametrize(
    "label", ["#12 3.456 ", "@shop/web:test: ", "apps/web test: ", "web-1  | ", "[0] ", "12:00:01  "]
)
@pytest.mark.parametrize("name", ["jest", "pytest fixture"])
def test_a_wrappers_label_is_shown_but_changes_no_finding(name, label):
    log = recorded()[name]["log"]
    plain, labelled = analyse(log), analyse("".join(label + line for line in log.splitlines(keepends=True)))
    assert (labelled.failed_tests, labelled.signature) == (plain.failed_tests, plain.signature)
    assert re.search(f"(?m)^{re.escape(label)}.*1041", labelled.excerpt)


def test_what_follows_a_row_of_failed_tests_is_not_hidden_with_them():
    row = [f" FAIL  cart.test.js > should {name}" for name in NAMES]
    excerpt = analyse("\n".join([*row, "120 failed", "Error: the till is shut"])).excerpt
    assert excerpt.endswith(f"[120 like this]\n{row[1]}\n{GAP}\n120 failed\nError: the till is shut")


def test_errors_that_differ_in_one_plain_word_are_one_kind_and_a_second_printing_is_not_counted():
    errors = [f"./shop.go:{n}:2: undefined: {name.replace('_', '')}" for n, name in enumerate(NAMES)]
    assert "[120 like this, in ./shop.go]" in analyse("\n".join(errors * 2)).excerpt


def test_a_few_errors_of_one_kind_are_all_shown():
    errors = [f"shop.c:{n}:1: error: no member '{name}'" for n, name in enumerate(NAMES[:25])]
    assert "\n".join(errors) in analyse("\n".join([*chatter(300), *errors])).excerpt


def test_a_failure_in_words_that_we_do_not_know_is_found_by_its_rarity():
    log = "\n".join([*chatter(200), "die Kasse klemmt", *chatter(200), *chatter(400, "removed")])
    assert "die Kasse klemmt" in analyse(log, 1500).excerpt


def test_redaction_keeps_which_lines_were_red():
    log = "\n".join([*NAMES, "\x1b[31mload_till\x1b[0m", *NAMES, *NAMES])
    plain = strip_escapes(log)
    assert "load_till" in analyse(recoloured(plain, log), 500).excerpt
    assert "load_till" not in analyse(plain, 500).excerpt


def test_failure_in_the_middle_of_a_huge_log_is_found_in_bounded_memory():
    filler = ("built an object " * 60 + "\n").encode() * 15_000
    stream = io.BytesIO(filler + FAILURE.encode() + b"\n" + filler)
    tracemalloc.start()
    try:
        analysis = analyse_stream(stream)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert FAILURE in analysis.excerpt
    assert peak < len(filler)


def test_endless_line_keeps_both_ends():
    excerpt = analyse("error: start " + "x" * 3_000_000 + " finish").excerpt
    assert re.fullmatch("error: start x+…x+ finish", excerpt)


def test_pipe_gives_the_same_analysis_as_text():
    log = actions_log(*step("pytest", *chatter(100, "gebaut ✓"), FAILURE, VERDICT))
    assert analyse_stream(Pipe(log.encode()), 500) == analyse(log, 500)


def test_bytes_that_are_not_utf8_are_replaced():
    assert analyse_stream(io.BytesIO(b"error: \xff")).excerpt == "error: \ufffd"


FRAGMENTS = [FAILURE, VERDICT, "Post job cleanup.", "##[group]Run x", "##[error]x", "\x1b[31m", "x" * 300]


@settings(deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(), max_size=30), st.integers(0, 600))
def test_any_log_fits_its_budget_without_control_characters(lines, max_chars):
    excerpt = analyse("\n".join(lines), max_chars).excerpt
    assert len(excerpt) <= max_chars
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", excerpt)
