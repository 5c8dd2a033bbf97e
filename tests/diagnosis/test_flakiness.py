"""A sample of a suite says which tests failed, and how often."""

import json
import sys

import pytest

from fable_loop.diagnosis.analysis import analyse
from fable_loop.diagnosis.junit import outcomes
from fable_loop.diagnosis.no_tests import says_no_test_ran
from tests.benchmarks.real_tools import recorded
from tests.support.clients import agree, connected
from tests.support.harness import wait

COUNTED = "import os, sys; f = open('n', 'a'); n = f.tell() + 1; f.write('x'); f.close()\n"
SUITE = f"""{COUNTED}
def test_steady(): pass
def test_racy(): assert n % 2
def test_broken(): assert False
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
FAILED = '<testsuite><testcase classname="Cart" name="adds"><failure/></testcase></testsuite>'
PASSED = FAILED.replace("<failure/>", "")


def definition(argv, **plan):
    return {"probe": {"type": "command", "argv": argv}, "sample": plan, "budget": {"timeout": "2m"}}


async def sample(home, code, **plan):
    return await wait(definition([sys.executable, "-c", COUNTED + code], **plan), home=home, vouched=True)


def rates(record):
    return [(test["name"], test["failures"], test["runs"], test["verdict"]) for test in record["sample"]["tests"]]


@pytest.mark.parametrize(("junit", "prefix"), [(None, "test_shop.py::"), (".out/report.xml", "test_shop.")])
async def test_a_real_suite_is_reported_by_test_with_flaky_ones_first(tmp_path, junit, prefix):
    (tmp_path / "test_shop.py").write_text(SUITE)
    async with connected(tmp_path, elicitation_callback=agree) as agent:
        record, text = await agent.wait(definition([*PYTEST, "--junitxml=.out/report.xml"], runs=2, junit=junit))
    assert rates(record) == [(f"{prefix}test_racy", 1, 2, "flaky"), (f"{prefix}test_broken", 2, 2, "always_fails")]
    assert 'test_racy": flaky, failed 1 of 2 (3% to 97%)' in text


async def test_a_mistyped_test_could_not_run(tmp_path):
    (tmp_path / "test_shop.py").write_text(SUITE)
    record, text = await wait(definition([*PYTEST, "test_shop.py::test_typo"], runs=1), home=tmp_path, vouched=True)
    assert (record["outcome"], record["sample"]["verdict"], record["sample"]["failures"]) == ("error", None, 0)
    assert text.startswith("ERROR: could not run")
    assert "no tests ran" in text
    assert "> ERROR: not found: " in text
    assert record["transient_error_count"] == 0


@pytest.mark.parametrize(("name", "case"), recorded().items(), ids=list(recorded()))
def test_real_runners_are_read_for_whether_tests_ran_and_which_failed(name, case):
    assert bool(says_no_test_ran(case["log"])) == (not case["ran"])
    if case["failed_tests"]:
        (found,) = analyse(case["log"]).failed_tests
        assert case["failed_tests"][0] in found


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("running 0 tests\ntest result: ok. 0 passed", None),
        ("ok  \tshop\t(cached)", None),
        ("running 2 tests\ntest result: ok. 2 passed\nrunning 0 tests\ntest result: ok. 0 passed", "no_failures"),
        ("?   \tshop/cmd\t[no test files]\nok  \tshop\t0.002s", "no_failures"),
        ("== 3 passed, 2 deselected in 0.1s ==", "no_failures"),
    ],
)
async def test_exit_0_is_a_pass_only_if_some_test_ran(tmp_path, output, verdict):
    record, _ = await sample(tmp_path, f"print({output!r})", runs=1)
    assert record["sample"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("output", "ran"),
    [
        ("Ran 2 tests in 0.004s\n\nOK (skipped=2)", False),
        ("Ran 21 tests in 0.004s\n\nOK (skipped=2)", True),
        ("ERROR: x (unittest.loader._FailedTest.x)\n" * 2 + "Ran 2 tests in 0.1s", False),
        ("ERROR: x (unittest.loader._FailedTest.x)\nRan 2 tests in 0.1s", True),
        ("running 1 test\ntest a ... ignored\n\ntest result: ok. 0 passed; 0 failed; 1 ignored", False),
        ("running 2 tests\ntest a ... ignored\ntest b ... ok\n\ntest result: ok. 1 passed", True),
        ("ok 1 - cart\n  ---\n  duration_ms: 1\n  type: 'suite'\n# pass 0\n# fail 0", False),
        ("> node --test --test-name-pattern x\n✔ a.test.js (7ms)\nℹ pass 1\nℹ fail 0", False),  # noqa: RUF001
        ("> node --test --test-name-pattern x\n✔ a.test.js (7ms)\n✔ x (1ms)\nℹ pass 2\nℹ fail 0", True),  # noqa: RUF001
        ("> node --test\n✔ a.test.js (7ms)\nℹ pass 1\nℹ fail 0", True),  # noqa: RUF001
        ("[INFO] Tests are skipped.", False),
        ("[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 2", False),
        ("[INFO] Tests are skipped.\n[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1", True),
        ("FAIL\tshop/a [build failed]", False),
        ("FAIL\tshop/a [build failed]\nok  \tshop/b\t0.002s", True),
        ("error: could not compile `shop` (lib test) due to 1 previous error", False),
        ("error: could not compile `test-kit` (lib) due to 1 previous error", True),
        ("ERROR: usage: pytest [options] [file_or_dir]", False),
        ("ImportError while loading conftest '/src/conftest.py'.", False),
        ('npm error Missing script: "tset"', False),
    ],
)
def test_skipped_unbuilt_and_misnamed_tests_did_not_run(output, ran):
    assert bool(says_no_test_ran(output)) != ran


async def test_a_file_that_cannot_be_collected_could_not_run_although_the_report_lists_it(tmp_path):
    (tmp_path / "test_shop.py").write_text("import tills")
    asked = definition([*PYTEST, "--junitxml=r.xml"], runs=1, junit="r.xml")
    record, _ = await wait(asked, home=tmp_path, vouched=True)
    assert (record["sample"]["verdict"], record["sample"]["could_not_start"]) == (None, 1)


async def test_tests_are_named_below_a_wrappers_label(tmp_path):
    output = "web:test: \n" * 10 + "web:test: --- FAIL: TestCart (0.00s)"
    record, _ = await sample(tmp_path, f"sys.exit({output!r})", runs=1)
    assert rates(record) == [("TestCart", 1, 1, "always_fails")]


async def test_a_report_from_an_earlier_run_is_not_counted(tmp_path):
    (tmp_path / "r.xml").write_text(FAILED)
    code = f"if n == 2: open('r.xml', 'w').write({FAILED!r})"
    record, text = await sample(tmp_path, code, runs=3, junit="r.xml")
    assert (rates(record), record["sample"]["failures"]) == ([("Cart.adds", 1, 1, "always_fails")], 1)
    assert "of no use in 2 runs: the run did not write it" in text


@pytest.mark.parametrize("junit", ["reports", "reports/*.xml"])
async def test_a_folder_of_reports_counts_a_test_only_in_the_runs_that_reached_it(tmp_path, junit):
    (tmp_path / "reports").mkdir()
    code = f"open('reports/a.xml', 'w').write({PASSED.replace('adds', 'sums')!r})\n"
    code += f"if n > 1: open('reports/b.xml', 'w').write({FAILED!r} if n == 2 else {PASSED!r})"
    record, _ = await sample(tmp_path, code, runs=3, junit=junit)
    assert rates(record) == [("Cart.adds", 1, 2, "flaky")]


async def test_a_report_that_is_not_xml_gives_way_to_the_output(tmp_path):
    code = "open('r.xml', 'w').write('<testsuite>'); sys.exit('--- FAIL: TestCart (0.00s)')"
    record, text = await sample(tmp_path, code, runs=2, junit="r.xml")
    assert rates(record) == [("TestCart", 2, 2, "always_fails")]
    assert "it is not XML" in text


async def test_a_report_that_comes_to_lead_to_a_private_file_is_not_read(tmp_path):
    (tmp_path / ".private.xml").write_text(FAILED)
    record, text = await sample(tmp_path, "os.symlink('.private.xml', 'r.xml')", runs=1, junit="r.xml")
    assert "Cart" not in json.dumps(record)
    assert "is a dotfile" in text


def test_tests_of_one_name_in_two_suites_stay_apart():
    suites = (f'<testsuite name="{name}"><testcase classname="test" name="adds"/></testsuite>' for name in "ab")
    report = f'<testsuites><testsuite name="cart">{"".join(suites)}</testsuite></testsuites>'
    assert list(dict(outcomes(report.encode()))) == ["cart > a.adds", "cart > b.adds"]


def test_skipped_tests_did_not_run_and_a_retried_one_failed():
    cases = '<testcase name="a"><skipped/></testcase><testcase name="b"><flakyFailure/></testcase><testcase name="c"/>'
    report = f"\ufeff<testsuites><testsuite>{cases}</testsuite></testsuites>"
    assert list(outcomes(report.encode())) == [("b", True), ("c", False)]
