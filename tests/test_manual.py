"""The manual names every tool, command, field and ending that the code has, and none that it lacks."""

import re
from pathlib import Path

import pytest

from fable_loop.config.settings import Config, HttpServer
from fable_loop.core.definition import Budget, Definition, Pacing, Sample
from fable_loop.core.loop_record import Iteration, LoopRecord
from fable_loop.core.monitor_request import MonitorRequest
from fable_loop.core.states import States
from fable_loop.core.stops import EXIT_CODES, OUTCOMES
from fable_loop.core.targets.job import ServedBy
from fable_loop.fronts.cli import _COMMANDS
from fable_loop.fronts.mcp.arguments import WaitForCi, WaitForPr
from fable_loop.fronts.mcp.catalog import CATALOG
from fable_loop.providers.presets import built_in_presets
from fable_loop.providers.registry import FORGES, target_models

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("references/*.md"), *ROOT.glob("examples/*.md")]
TOOLS, STATES = "tools-and-definitions.md", "polling-state-machines-and-backoff.md"


def sections(path):
    """The text under each heading, by the heading's anchor."""
    _, *parts = re.split(r"^#+ (.*)\n", path.read_text("utf-8"), flags=re.M)
    anchors = (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def text_at(place):
    page, _, anchor = place.partition("#")
    path = ROOT / "references" / page
    return sections(path)[anchor] if anchor else path.read_text("utf-8")


def rows_at(place):
    return [line.split("|")[1:-1] for line in text_at(place).splitlines() if line.startswith("| `")]


def names_in(text):
    return set(re.findall(r"`([\w-]+)[`(:]", text))


def fields_of(model):
    """Those that a user writes or reads: the rest are hidden from the schema."""
    return set(model.model_json_schema()["properties"])


@pytest.mark.parametrize(
    ("place", "names"),
    [
        (f"{TOOLS}#tools-and-commands", set(CATALOG)),
        (f"{TOOLS}#a-definition", fields_of(Definition)),
        (f"{TOOLS}#states", fields_of(States)),
        ("ci.md#waiting-for-ci", fields_of(WaitForCi) - {"wait"}),
        ("monitors.md#monitors", fields_of(MonitorRequest)),
        ("providers.md#kubernetes", fields_of(target_models()["kubernetes"]) - {"type", "timeout"}),
        ("providers.md#presets", set(built_in_presets())),
        ("../SKILL.md#reading-the-result", set(OUTCOMES)),
    ],
)
def test_a_table_has_the_names_that_the_code_has(place, names):
    assert names_in("".join(row[0] for row in rows_at(place))) == names


@pytest.mark.parametrize(
    ("place", "names"),
    [
        (f"{TOOLS}#tools-and-commands", set(_COMMANDS)),
        (f"{TOOLS}#a-definition", fields_of(Budget)),
        (f"{TOOLS}#the-record", (fields_of(LoopRecord) | fields_of(Iteration)) - {"text"}),
        (f"{TOOLS}#settings", fields_of(Config)),
        (f"{STATES}#how-long-it-waits", fields_of(Pacing)),
        ("diagnosis.md#stability-sampling", fields_of(Sample)),
        ("local-work.md#ready-or-died", fields_of(ServedBy)),
        ("ci.md", set(FORGES)),
        ("pull-requests.md", fields_of(WaitForPr) - {"timeout", "wait"}),
        ("team-server.md", fields_of(HttpServer)),
    ],
)
def test_a_section_names_everything_of_its_kind(place, names):
    assert names - names_in(text_at(place)) == set()


def test_each_probe_is_listed_with_its_fields():
    listed = {kind: names_in(row[1]) for row in rows_at(f"{TOOLS}#probes")[1:] for kind in names_in(row[0])}
    plain = {kind: model for kind, model in target_models().items() if kind not in {*FORGES, "kubernetes"}}
    assert listed == {kind: fields_of(model) - {"type", "timeout"} for kind, model in plain.items()}


def test_each_tool_without_a_page_is_listed_with_its_arguments():
    signatures = re.findall(r"^\| `(\w+)\((.*?)\)`", text_at(TOOLS), re.M)
    arguments = {name: set(entry.arguments.model_fields) for name, entry in CATALOG.items()}
    arguments["define_loop"] -= set(Definition.model_fields)
    for name in ("wait_for_ci", "wait_for_pr", "create_monitor"):
        del arguments[name]
    assert {name: set(listed.split(", ")) for name, listed in signatures} == arguments


def test_the_table_of_endings_is_the_machines():
    rows = rows_at(f"{STATES}#how-a-loop-ends")[1:]
    listed = {reason: (row[0].strip(" `"), int(row[1])) for row in rows for reason in names_in(row[2])}
    assert listed == {reason: (outcome, EXIT_CODES[outcome]) for reason, outcome in OUTCOMES.items()}


def test_the_skill_is_short():
    assert len((ROOT / "SKILL.md").read_text("utf-8").splitlines()) < 150


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / link if link else page
        assert path.exists(), link
        assert not anchor or anchor in sections(path), f"{link}#{anchor}"
