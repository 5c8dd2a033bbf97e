"""Files as editors save them, and parsers under random input."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fable_loop.admission.graphql import effect_of_body
from fable_loop.admission.readers import reader_for
from fable_loop.admission.writers import known_change
from fable_loop.config.files import read_table
from fable_loop.config.settings import Config, load_config
from fable_loop.core.addresses import forbidden
from fable_loop.core.cron import read_cron
from fable_loop.core.durations import LONGEST, parse_duration
from fable_loop.core.enforce import enforce
from fable_loop.core.errors import Refusal
from fable_loop.core.expressions import TooCostly, Undecidable, compile_field, select
from fable_loop.core.http_rules import Reply, requested_wait
from fable_loop.core.patterns import compile_pattern, last_match
from fable_loop.core.text import quote
from fable_loop.diagnosis.paging import piece_of
from fable_loop.providers.forge.places import parse_place
from fable_loop.providers.registry import read_definition
from tests.faults.raw import definition

GOOD = definition("http://127.0.0.1/jobs/1")
FILES = {
    "loop.json": json.dumps(GOOD, indent=2),
    "loop.toml": (
        '[probe]\ntype = "http"\nurl = "http://127.0.0.1/jobs/1"\ntimeout = 20\n[budget]\ntimeout = "1m"\n'
        "[pacing]\ninterval = 1\n"
        '[states]\nfield = "status"\nsuccess = "done"\npending = "running"\nfailure = "failed"\n'
    ),
    "config.toml": 'window = "50s"\n[http]\nallow_files = true\n[[grants]]\nsecret = "KEY"\nhost = "ci.test"\n',
}


def in_upper_case(text):
    for word in ("probe", "type", '"http"', "budget", "timeout", "1m", "window", "grants", "allow_files", "ci.test"):
        text = text.replace(word, word.upper())
    return text


SAVINGS = {
    "byte-order mark": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines and spaces": lambda text: "\n\n" + text.replace("\n", " \t\n\n"),
    "letter case": in_upper_case,
}


def read(folder, name, content):
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(path) if name == "config.toml" else read_definition(read_table(path))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, name, saving):
    assert read(tmp_path, name, SAVINGS[saving](FILES[name])) == read(tmp_path, name, FILES[name])


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("loop.json", '{\r\n"probe": {},\r\n"budget": 10m\r\n}', "line 3"),
        ("loop.toml", '[probe]\ntype = "http"\nurl = http://a\n', "line 3"),
        ("config.toml", '\ufeffwindow = "5s"\n[http\n', "line 2"),
        ("config.toml", 'window = "5s"\nkeep_records = "3d', "line 2"),
        ("loop.json", '{"name": "a", "name": "b"}', "given twice"),
        ("loop.json", FILES["loop.json"].encode("utf-16"), "save it as UTF-8"),
        ("loop.json", "[" * 100_000, "nested too deeply"),
        ("loop.toml", "a = " + "[" * 100_000, "nested too deeply"),
        ("config.toml", "#" * (2**20 + 1), "over 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_named_with_the_line_or_the_cause(tmp_path, name, content, says):
    with pytest.raises(Refusal, match=f"{name}.*{says}"):
        read(tmp_path, name, content)


def made_of(*words, most=8):
    """Random text rarely gets past a parser's first check, so most of it is built from the parser's own words."""
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=most).map("".join)


NUMBERS = ("0", "1", "31", "1.5", "-", ".", "9" * 30, "1e999", "nan", "\u0663", "\u00b2")
DURATIONS = made_of(*NUMBERS, *"PTDHMSw ,:", "min", " and ")
FIELDS = made_of(*"ab.@*!|&(),{}:", "[]", "[*]", "[?", "]", "[0]", "[::0]", "==", "<", "`1`", "'x'", "null", "sum(a)")
PATTERNS = made_of(
    *r"a.*+?|()[]{}^$\,2", "(?", "(?P<n>", "(?<=", r"\p{", r"\K", "{e<=1}", "(?i)", "(?V1)", "(?a)", "(?L)"
)
ADDRESSES = made_of(*":/@[].%#?", "http://", "git@", "a", "1", "0x", "::", "/pull/", "/-/", "github.com", "\u00b2")
WORDS = st.sampled_from(["sh", "-c", "env", "sudo", "gh", "api", "git", "curl", "-X", "kubectl", "get", "--", "'"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | DURATIONS | ADDRESSES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)
PLACES = [(part, key) for part in GOOD for key in read_definition(GOOD).model_dump()[part]]
fuzzed = settings(max_examples=150)


@fuzzed
@given(DURATIONS | JSON)
def test_a_duration_is_in_range_or_refused(written):
    with suppress(ValueError):
        assert 0 <= parse_duration(written) <= LONGEST


@fuzzed
@given(st.sampled_from(PLACES), JSON)
def test_any_value_anywhere_in_a_definition_is_refused_or_survives_being_stored(place, value):
    part, key = place
    try:
        enforced = enforce(read_definition({**GOOD, part: {**GOOD[part], key: value}}))
    except Refusal:
        return
    assert read_definition(json.loads(json.dumps(enforced.as_json()))) == enforced


@fuzzed
@given(st.dictionaries(st.sampled_from(list(Config.model_fields)), JSON, max_size=2))
def test_any_config_is_read_or_refused(table):
    with suppress(Refusal):
        assert Config.parse(table).keep_records > 0


@fuzzed
@given(FIELDS, JSON)
def test_an_expression_is_refused_or_gives_json_or_no_answer(expression, document):
    try:
        compile_field(expression)
    except ValueError:
        return
    with suppress(Undecidable, TooCostly):
        assert json.dumps(select(expression, document, 5000))


@fuzzed
@given(PATTERNS)
def test_a_pattern_is_refused_or_finds_part_of_the_text(pattern):
    try:
        compile_pattern(pattern)
    except ValueError:
        return
    assert (last_match(pattern, "aa 2,a\n", 1) or "") in "aa 2,a\n"


@fuzzed
@given(
    st.dictionaries(
        st.sampled_from(["retry-after", "date", "ratelimit", "x-ratelimit-reset", "x-ratelimit-remaining"]),
        made_of(*NUMBERS, "Fri, ", " Dec ", " 9999 ", "23:59:59", " GMT", " +9999", "0001-01-01", "r=0;t=", "s", ","),
    )
)
def test_any_headers_ask_for_a_wait_in_range(headers):
    assert 0 <= requested_wait(Reply(429, headers, b"", ""), 1_800_000_000) <= LONGEST


@fuzzed
@given(st.lists(made_of(*NUMBERS, *"*/,L#", "MON", "jan", most=3), min_size=4, max_size=6).map(" ".join))
def test_a_cron_line_is_refused_or_reads_back_the_same(written):
    try:
        tidy = read_cron(written)
    except ValueError:
        return
    assert read_cron(tidy) == tidy


@fuzzed
@given(ADDRESSES)
def test_any_address_is_judged_without_an_error(written):
    assert forbidden(written) is None or "link-local" in forbidden(written)
    assert (place := parse_place(written, {})) is None or place.repo


@fuzzed
@given(st.lists(WORDS | ADDRESSES, min_size=1, max_size=6))
def test_no_command_is_both_a_reader_and_a_known_change(argv):
    assert not all([reader_for(argv), known_change(argv)])


@fuzzed
@given(made_of("query", "{a}", "{", "}", "#", "\n", '"', "fragment f on T", "...f"))
def test_nothing_put_before_a_mutation_makes_it_a_query(prefix):
    query = effect_of_body(json.dumps({"query": "{a}"}))
    assert effect_of_body(json.dumps({"query": f"{prefix}\nmutation m {{b}}"})) != query


@fuzzed
@given(made_of(*NUMBERS, *"-: ,"), st.none() | st.text(max_size=2))
def test_any_range_of_a_log_is_read_or_refused(lines, search):
    with suppress(Refusal):
        assert piece_of("one\ntwo\nthree", search, lines)[0]


@fuzzed
@given(made_of("\x1b", "[", "]", "m", "\x07", "\x9b", "\u202e", "\n", "\r", '"', "\\", "\ud800", most=40))
def test_quoted_text_is_one_short_line_that_cannot_close_its_quotes(text):
    inside = json.loads(quote(text, 20))
    assert len(inside) <= 20 and not set(inside) & set("\x1b\x07\x9b\u202e\n\r\ud800")
