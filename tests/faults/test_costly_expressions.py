import pytest

from fable_loop.core.errors import Refusal
from fable_loop.core.patterns import compile_pattern
from tests.faults.raw import definition, raw_server, whole
from tests.support.harness import wait


@pytest.mark.parametrize(
    "pattern",
    [
        "a{99999999}",
        "((a{99}){99}){99}",
        "(a{999})(?#apart){999}",
        "(" * 30 + "a" + ")+" * 30,
        "(?:" + "[ab]c?" * 100 + "){999}",
        "(?x)a{5 0 0 0 0 0 0}",
        "(?R)",
        "(a|(?1))",
        "(?P<again>(?&again))",
    ],
)
async def test_a_pattern_that_would_fill_the_memory_is_refused(tmp_path, pattern):
    with pytest.raises(Refusal, match=r"repeats|recursion"):
        await wait(definition("http://127.0.0.1/", pattern=pattern), home=tmp_path)


@pytest.mark.parametrize(
    "pattern",
    [r"(\d{1,3}\.){3}\d{1,3}", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"(?:\w+\s)+done", r"\(?1\)? .{0,50000}"],
)
def test_an_everyday_pattern_is_accepted(pattern):
    assert compile_pattern(pattern).search("(1) 10.0.0.1 done 01234567-89ab-cdef-0123-456789abcdef")


@pytest.mark.parametrize(
    ("states", "body"),
    [
        ({"pattern": r"^(a|aa)+$|done"}, b"a" * 80 + b" done"),
        ({"pattern": r"(.)*done"}, b"done" + b"a" * 5_000_000),
        ({"field": "|".join(["[@,@]"] * 100), "success": ["done"]}, b'"done"'),
        ({"field": "|".join(["to_string([@,@])"] * 50), "success": ["done"]}, b'"done"'),
    ],
    ids=["backtracking", "repeated group", "doubling list", "doubling text"],
)
async def test_an_expression_that_runs_away_is_stopped_and_is_unknown(tmp_path, states, body):
    async with raw_server(lambda _: whole(body)) as (url, _):
        once = {**definition(url, **states), "budget": {"timeout": 60, "max_polls": 1}}
        record, text = await wait(once, home=tmp_path)
    assert (record["iterations"][0]["classification"], "No value could be read" in text) == ("unknown", True)
