import pytest

from fable_loop.diagnosis.analysis import analyse
from fable_loop.diagnosis.signature import stable_text

EXIT = "\n##[error]Process completed with exit code 1."

ALIKE = [
    ("error at {}", "2026-03-01T10:00:00Z", "2026-04-11T23:59:01Z"),
    ("error: cannot read /tmp/{}/out.json", "tmpa8x_k2lq", "tmpzzqpwmvn"),
    ("error: no /tmp/pytest-of-ci/{}/db", "pytest-3/test_load0", "pytest-14/popen-gw1/test_load1"),
    ("error: no /var/folders/{}/out", "bb/n7t3rs/T/abc", "zz/k2m9qq/T/xyz"),
    ("error: connect to 127.0.0.1:{} failed", "40123", "51999"),
    ("error: connect to localhost:{} failed", "40123", "51999"),
    ("error: gave up after {}", "950ms", "1m 2.5s"),
    ("TypeError: <Cart object at {}>", "0x7f71702f3d70", "0x7faa00001230"),
    ("src/cart.c:{}: error: no member 'total'", "10:4", "112:9"),
    ("src/cart.ts({}): error TS2322: bad type", "10,4", "112,9"),
    ("error: job {} died", "3f2a9c1e-0000-4000-8000-123456789abc", "aaaaaaaa-1111-4111-8111-000000000000"),
    ("FAIL src/cart.test.js{}", "", " (5.2 s)"),
]
DIFFERENT = [
    ("FAILED tests/test_a.py::{} - assert False", "test_one", "test_two"),
    ("FAILED tests/test_a.py::test_sum[{}]", "1", "2"),
    ("E   assert {} == 4", "3", "5"),
    ("--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got {}, want 4", "3", "5"),
    ("thread 'sum' panicked at src/lib.rs:4:5:\n{}", "the cart is empty", "the till is shut"),
    ("  ● cart › sums\n    Expected: 4\n    Received: {}", "3", "5"),  # noqa: RUF001
    ("error: status:{}", "404", "500"),
    ("##[error]Process completed with exit code {}.", "1", "137"),
    ("{}\nmake: *** [check] Error 1" + EXIT, "the docs are stale", "the lock file is stale"),
    ("{}", "red", "amber"),
    ("error: expected 3, got {}", "4", "5"),
    ("error: expected 48213, got {}", "48214", "48215"),
    ("AssertionError: {} != 4", "3", "5"),
    ("  ● cart sums {} items\n    lock 1 not released", "2", "3"),
    ("a.ts(1,1): error TS{}: bad", "2339", "2307"),
    ("error: no version {} of till", "1.2.3", "1.2.4"),
    ("AssertionError: the total was {}, not 3", "4", "5"),
    ("error: the request failed with {}", "500", "403"),
]


VARYING = [
    ("lock {} not released", "48213", "7"),
    ("E   AssertionError: lock {} not released", "48213", "907"),
    ("E   OSError: locked\nFAILED a.py::test_lock - OSError: lock {}", "48213 not rel...", "7 not released"),
    ("error: expected lock {} to be free", "48213", "5150"),
    ("error: no row in job_{}", "48213", "12"),
    ("error: worker-{} left 3 files", "1", "12"),
    ("error: session {} has lapsed", "a8Kx92Lq", "7hT3pQ0z"),
    ("error: pod web-{} crashed", "7d4b9c8f6-x2kqz", "5c6f7b9d8-mnb4t"),
    ("error: commit {} is unsigned", "3f2a9c1", "4815162"),
    ("E   assert {} < 0.5", "0.51234", "0.70021"),
    ("AssertionError: lock {} should be free", "48213", "7"),
    ("E   AssertionError: lock {0} not released\nE   assert {0} not in {{{0}}}", "48213", "51234"),
    ("E   assert False\nE    +  where False = release({})", "48213", "7"),
    ("error: wrote {} bytes", "1,048,576", "512"),
    ("not ok 1 - adds # time={}ms", "3.2", "14"),
    ("test src/lib.rs - add (line {}) ... FAILED", "3", "14"),
]


@pytest.mark.parametrize(("template", "one", "other"), VARYING)
def test_numbers_that_name_or_measure_things_do_not_change_the_signature(template, one, other):
    assert analyse(template.format(one)).signature == analyse(template.format(other)).signature


@pytest.mark.parametrize(("template", "one", "other"), ALIKE)
def test_volatile_parts_do_not_change_the_signature(template, one, other):
    first, second = template.format(one), template.format(other)
    assert stable_text(first) == stable_text(second)
    assert analyse(first).signature == analyse(second).signature


@pytest.mark.parametrize(("template", "one", "other"), DIFFERENT)
def test_different_failures_have_different_signatures(template, one, other):
    first, second = template.format(one), template.format(other)
    assert stable_text(first) != stable_text(second)
    assert analyse(first).signature != analyse(second).signature


@pytest.mark.parametrize(("one", "other"), [("5s", "10s"), ("2020-01-01", "2021-02-03"), ("10.0.0.1", "10.0.0.2")])
def test_parameters_that_look_volatile_still_tell_tests_apart(one, other):
    assert analyse(f"FAILED a.py::test_x[{one}]").signature != analyse(f"FAILED a.py::test_x[{other}]").signature


def test_order_of_failures_and_number_of_passes_do_not_change_the_signature():
    one = "FAILED a.py::x\nFAILED a.py::y\n==== 2 failed, 40 passed in 3.1s ===="
    other = "a.py::z PASSED\nFAILED a.py::y\nFAILED a.py::x\n"
    other += "== 2 failed, 41 passed, 1 warning in 71s (0:01:11) =="
    assert analyse(one + EXIT).signature == analyse(other + EXIT).signature


def test_budget_does_not_change_the_signature():
    log = "\n".join(f"src/part{number}.c:1:1: error: no member" for number in range(300))
    assert analyse(log, 200).signature == analyse(log, 4000).signature
