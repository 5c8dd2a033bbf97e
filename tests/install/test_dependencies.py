"""pyproject.toml declares what the product imports, and nothing more."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The standard library's zoneinfo loads it where the system has no time zones.
NEVER_IMPORTED = {"tzdata"}


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


@pytest.fixture(scope="module")
def declared():
    """Each distribution that a user may get, with its extras."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    found = (re.match(r"([\w.-]+)(?:\[(.*)\])?", line) for line in project["dependencies"] + optional)
    return {canonical(each[1]): re.findall(r"[\w-]+", each[2] or "") for each in found}


@pytest.fixture(scope="module")
def imported():
    """The distributions that could supply each third-party module, late imports included."""
    modules = set()
    for path in (ROOT / "server").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    installed = packages_distributions()
    third_party = modules - sys.stdlib_module_names - {"fable_loop"}
    return {module: set(map(canonical, installed.get(module, [module]))) for module in third_party}


def test_every_imported_package_is_declared(declared, imported):
    supplied = {*declared, *(f"{name}-{extra}" for name, extras in declared.items() for extra in extras)}
    assert [module for module, suppliers in imported.items() if not suppliers & supplied] == []


def test_every_declared_package_is_imported(declared, imported):
    assert declared.keys() - set().union(*imported.values()) == NEVER_IMPORTED
