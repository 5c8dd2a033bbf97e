"""Small projects, each with one planted fault among plenty of harmless or consequent output."""

from itertools import product
from typing import NamedTuple


class Project(NamedTuple):
    tool: str
    command: str
    files: dict
    # Words that name the planted fault and its place. A good excerpt has them all.
    fault: tuple = ()
    # A part of the name of each test that the fault breaks.
    failed_tests: tuple = ()
    # False if the fault is that no test is selected.
    ran: bool = True


NOUNS = ("cart", "order", "invoice", "stock", "coupon", "parcel", "refund", "ledger", "basket", "voucher")
VERBS = ("load", "save", "merge", "split", "audit", "price", "print", "close", "renew", "count", "check", "queue")
NAMES = [f"{verb}_{noun}" for noun, verb in product(NOUNS, VERBS)]


def each(template, count=120, fault=""):
    """The template once for each name, which `@` stands for, with the fault a third of the way in."""
    parts = [template.replace("@", name) for name in NAMES[:count]]
    return "\n".join([*parts[: count // 3], fault, *parts[count // 3 :]]) + "\n"


def files(path, text, count=30):
    return {path.replace("@", name): text.replace("@", name) + "\n" for name in NAMES[:count]}


def cleaned_up(project):
    """The same, followed by a long clean-up that has complaints of its own."""
    clean_up = "mkdir -p out/a out/b; touch $(seq -f out/a/part%g.tmp 150); tar cvf out.tar out; rm -rv out; "
    clean_up += "rm cache.db server.pid; rmdir reports; ln -s out.tar out.tar"
    return project._replace(command=f"({project.command}); status=$?; {clean_up}; exit $status")


C_FILES = files("@.c", "int @(int n) { int spare; unsigned u = 1; return n < u; }")
MAKEFILE = "CFLAGS = -Wall -Wextra\nshop: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n"
CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(shop {})\n"
CARGO = {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'}
GO = {"go.mod": "module shop\ngo 1.19\n"}
JUNIT = "-cp .:/usr/share/java/junit4.jar"
JS_FAULT = "test('rounds_tax', () => { expect(1041).toBe(1042) })"
JS_TESTS = each("test('@', () => { console.log('retrying @ after an error') })", 60, JS_FAULT)
MOCHA_FAULT = "it('rounds_tax', () => { require('assert').strictEqual(1041, 1042) })"
TAX = {"fault": ("rounds_tax", "1041", "1042"), "failed_tests": ("rounds_tax",)}

PROJECTS = {
    "gcc": Project(
        "gcc",
        "make -k",
        {"Makefile": MAKEFILE, **C_FILES, "main.c": "int main(void) { return tax_rate; }\n"},
        ("main.c:1", "tax_rate"),
    ),
    "gcc cascade": Project(
        "gcc",
        "gcc -c shop.c",
        {"shop.c": "typedef struct { int n; } itme;\n" + each("int @(void) { item it; return it.n; }")},
        ("shop.c:2:", "unknown type name"),
    ),
    "ld": Project(
        "ld",
        "make",
        {"Makefile": MAKEFILE, **C_FILES, "main.c": "int tax_rate(void);\nint main(void) { return tax_rate(); }\n"},
        ("undefined reference", "tax_rate"),
    ),
    "g++ cascade": Project(
        "g++",
        "g++ -fsyntax-only shop.cc",
        {
            "shop.cc": "#include <algorithm>\n#include <list>\nvoid f(std::list<int> l) "
            "{ std::sort(l.begin(), l.end()); }"
        },
        ("shop.cc:3", "no match for"),
    ),
    "cmake": Project(
        "cmake",
        "cmake .",
        {
            "CMakeLists.txt": CMAKE.format("NONE")
            + each('message(WARNING "Cannot find @, so it is left out")', 60, "add_subdirectory(taxes)")
        },
        ("CMakeLists.txt:23", '"taxes"'),
    ),
    "ninja": Project(
        "ninja",
        "cmake -GNinja -DCMAKE_C_FLAGS=-Wall . && ninja -j1 -k0",
        {
            "CMakeLists.txt": CMAKE.format("C") + "file(GLOB ALL *.c)\nadd_library(shop ${ALL})\n",
            **C_FILES,
            "main.c": '#include "taxes.h"\n',
        },
        ("main.c:1", "taxes.h: No such file"),
    ),
    "ctest": Project(
        "ctest",
        "cmake . && ctest --output-on-failure",
        {
            "CMakeLists.txt": CMAKE.format("NONE")
            + "enable_testing()\n"
            + each("add_test(@ true)", 120, "add_test(rounds_tax diff got want)"),
            "got": "1041\n",
            "want": "1042\n",
        },
        **TAX,
    ),
    "rustc cascade": Project(
        "rustc",
        "cargo check --offline",
        {**CARGO, "src/lib.rs": each("pub fn @() -> u8 { 1u8.cents }", 60, 'pub fn tax_rate() -> u8 { "high" }')},
        ("src/lib.rs:21:", "expected `u8`, found `&str`", "src/lib.rs:1:", "61 previous errors"),
    ),
    "cargo test": Project(
        "cargo",
        "cargo test --offline --lib",
        {
            **CARGO,
            "src/lib.rs": each(
                "#[test] fn @() { let n = 1; }", 60, "#[test] fn rounds_tax() { assert_eq!(1041, 1042) }"
            ),
        },
        **TAX,
    ),
    "javac cascade": Project(
        "javac",
        "javac Shop.java",
        {"Shop.java": "import shop.taxes.Item;\nclass Shop {\n" + each("Item @() { return null; }", 90) + "}"},
        ("Shop.java:1:", "shop.taxes does not exist", "91 errors"),
    ),
    "junit": Project(
        "junit",
        f"javac {JUNIT} ShopTest.java && java {JUNIT} org.junit.runner.JUnitCore ShopTest",
        {
            "ShopTest.java": "import org.junit.*;\npublic class ShopTest {\n"
            + each(
                '#Test public void @() { new Exception("retrying @").printStackTrace(); }',
                12,
                "#Test public void rounds_tax() { Assert.assertEquals(1042, 1041); }",
            ).replace("#", "@")
            + "}"
        },
        **TAX,
    ),
    "go test": Project(
        "go",
        "go test -vet=off -v",
        {
            **GO,
            "shop_test.go": 'package shop\nimport "testing"\n'
            + each(
                'func Test_@(t *testing.T) { t.Log("retrying @ after an error") }',
                120,
                'func Test_rounds_tax(t *testing.T) { t.Errorf("got 1041, want 1042") }',
            ),
        },
        **TAX,
    ),
    "tsc cascade": Project(
        "tsc",
        "tsc --noEmit --pretty --lib es5 *.ts",
        {
            **files("@.ts", "export const it = {};\n" + each("it.@;", 10)),
            "main.ts": "import { rate } from './taxes';\n",
        },
        ("main.ts:1", "Cannot find module './taxes'", "TS2339", "Found 301 errors"),
    ),
    "jest": Project("jest", "jest -i --verbose", {"package.json": "{}", "shop.test.js": JS_TESTS}, **TAX),
    "vitest": Project("vitest", "vitest run --globals", {"shop.test.js": JS_TESTS}, **TAX),
    "mocha": Project(
        "mocha",
        "mocha",
        {"test/shop.js": each("it('@', () => { console.error('Error: @') })", 120, MOCHA_FAULT)},
        **TAX,
    ),
    "node test": Project(
        "node",
        "node --test",
        {"shop.test.js": "const { it } = require('node:test')\n" + each("it('@', () => {})", 120, MOCHA_FAULT)},
        **TAX,
    ),
    "eslint": Project(
        "eslint",
        "eslint --rule 'no-unused-vars: 1' --rule 'no-undef: 2' --no-config-lookup .",
        {**files("@.js", each("let @;", 4)), "main.js": "tax_rate;\n"},
        ("main.js", "'tax_rate' is not defined", "1 error"),
    ),
    "stylelint": Project(
        "stylelint",
        "stylelint '*.css'",
        {
            ".stylelintrc.json": '{"rules": {"block-no-empty": [true, {"severity": "warning"}], '
            '"property-no-unknown": true}}',
            **files("@.css", each(".@ {}", 4)),
            "main.css": "a { colour: red }\n",
        },
        ("main.css", '"colour"'),
    ),
    "markdownlint": Project(
        "markdownlint",
        "markdownlint .",
        {
            **files("@.md", "# @\n\n" + each("See @. ", 4).replace("\n\n", "\n").strip()),
            "main.md": "# Tax\n\n[tax]()\n",
        },
        ("main.md:3", "no-empty-links", "no-trailing-spaces"),
    ),
    "esbuild": Project(
        "esbuild",
        "esbuild --bundle --log-limit=0 --outdir=dist *.js",
        {**files("@.js", "export default { @: 1, @: 2 }"), "main.js": "import './taxes'\n"},
        ("main.js:1", 'Could not resolve "./taxes"'),
    ),
    "npm": Project(
        "npm",
        "npm pack ./plugin ./till && npm install --offline --loglevel silly ./plugin-1.0.0.tgz ./till-1.0.0.tgz "
        "2>&1 | grep -v http",
        {
            "package.json": "{}",
            "till/package.json": '{"name": "till", "version": "1.0.0"}',
            "plugin/package.json": '{"name": "plugin", "version": "1.0.0", "peerDependencies": {"till": "^2"}}',
            **files("till/@.js", "", 120),
        },
        ("ERESOLVE", 'peer till@"^2"'),
    ),
    "pip": Project(
        "pip",
        "python -m pip install --isolated --no-index --no-build-isolation --dry-run -v .",
        {
            "setup.py": "from setuptools import setup\n"
            + each("print('checking for @... not found')")
            + "setup(version=open('TAX_VERSION').read())"
        },
        ("No such file or directory: 'TAX_VERSION'",),
    ),
    "pytest fixture": Project(
        "pytest",
        "pytest",
        {
            "test_shop.py": "import pytest\n@pytest.fixture\ndef till():\n    return {}['TILL_URL']\n"
            + each("def test_@(till): pass", 80, "def test_rounds_tax(): assert 1041 == 1042")
        },
        ("KeyError: 'TILL_URL'", "test_shop.py:4", "rounds_tax", "1041 == 1042", "1 failed, 80 errors"),
    ),
    "unittest": Project(
        "unittest",
        "python -m unittest -v",
        {
            "test_shop.py": "import logging, unittest\nclass Shop(unittest.TestCase):\n"
            + each(" def test_@(s): logging.error('no @')", 120, " def test_rounds_tax(s): s.assertEqual(1041, 1042)")
        },
        **TAX,
    ),
    "ruff": Project(
        "ruff",
        "ruff check --isolated --select F",
        {**files("@.py", "import os\nimport re"), "main.py": "print(tax_rate)\n"},
        ("main.py:1", "Undefined name `tax_rate`", "F401", "Found 61 errors"),
    ),
    "mypy": Project(
        "mypy",
        "mypy --strict shop.py",
        {"shop.py": each("def @(n): pass", 120, "tax_rate: int = 'high'")},
        ("shop.py:41:", "Incompatible types", "no-untyped-def", "Found 121 errors"),
    ),
    "prove": Project(
        "prove",
        "prove -v",
        {
            "t/shop.t": "use Test::More;\n"
            + each("ok(1, '@ survives an error');", 120, "is(1041, 1042, 'rounds_tax');")
            + "done_testing;"
        },
        **TAX,
    ),
    "tcltest": Project(
        "tcltest",
        "tclsh shop.test -verbose bps",
        {
            "shop.test": "package require tcltest\nnamespace import tcltest::*\n"
            + each("test @ {} -body {puts {opening @}}", 120, "test rounds_tax {} -body {expr 1041} -result 1042")
            + "cleanupTests"
        },
        **TAX,
    ),
    "rspec": Project(
        "rspec",
        "rspec -fd",
        {
            "spec/shop_spec.rb": "describe 'shop' do\n"
            + each("it('@ raises no error') {}", 120, "it('rounds_tax') { expect(1041).to eq 1042 }")
            + "end"
        },
        **TAX,
    ),
    "minitest": Project(
        "minitest",
        "ruby shop_test.rb -v --seed 1",
        {
            "shop_test.rb": "require 'minitest/autorun'\nclass Shop < Minitest::Test\n"
            + each("def test_@; end", 120, "def test_rounds_tax; assert_equal 1042, 1041; end")
            + "end"
        },
        **TAX,
    ),
    "bats": Project(
        "bats",
        "bats shop.bats",
        {
            "shop.bats": each(
                '#test "@ in a shop that has no till" { true; }', 100, "#test rounds_tax {\n[ 1041 = 1042 ]\n}"
            ).replace("#", "@")
        },
        **TAX,
    ),
    "shellcheck": Project(
        "shellcheck",
        "shellcheck shop.sh",
        {"shop.sh": "#!/bin/sh\n" + each("cat $1/@", 60, "tax_rate = 20")},
        ("line 22:", "SC2283", "SC2086"),
    ),
    "luacheck": Project(
        "luacheck",
        "luacheck .",
        {**files("@.lua", each("local @", 4)), "main.lua": "if tax_rate the end\n"},
        ("main.lua:1", "expected 'then'", "1 error"),
    ),
    "yamllint": Project(
        "yamllint",
        "yamllint .",
        {**files("@.yml", "@: yes\nopen: on"), "main.yml": "---\ntax: 1\ntax: 2\n"},
        ("main.yml", 'duplication of key "tax"'),
    ),
    "git": Project(
        "git",
        "export GIT_CONFIG_GLOBAL=$PWD/config; git init -qb main; git add .; git commit -qm one; git branch other; "
        "sed -i 1s/^/a/ *.txt; git commit -qam two; git checkout -q other; sed -i '$s/^/b/' *.txt; "
        "git commit -qam three; git merge main",
        {
            "config": "[user]\nname = shop\nemail = shop@example.com\n",
            **files("in_the_stock_room_@.txt", "1\n2\n3\n4\n5", 120),
            "in_the_stock_room_of_taxes.txt": "1\n",
        },
        ("Merge conflict in in_the_stock_room_of_taxes.txt",),
    ),
}
for name in ("gcc", "cargo test", "go test", "jest", "unittest", "rspec", "minitest", "shellcheck", "git", "tcltest"):
    PROJECTS[f"{name}, then a clean-up"] = cleaned_up(PROJECTS[name])

# Commands that select no test, by the project that they run in.
MISTYPED = {
    "pytest id": ("pytest fixture", "pytest test_shop.py::test_typo"),
    "pytest file": ("pytest fixture", "pytest test_typo.py"),
    "pytest filter": ("pytest fixture", "pytest -q -k typo"),
    "unittest id": ("unittest", "python -m unittest test_shop.Shop.test_typo"),
    "unittest module": ("unittest", "python -m unittest test_typo"),
    "unittest filter": ("unittest", "python -m unittest -k typo"),
    "jest file": ("jest", "jest typo"),
    "jest filter": ("jest", "jest -i -t typo"),
    "vitest file": ("vitest", "vitest run typo"),
    "vitest filter": ("vitest", "vitest run --globals -t typo"),
    "mocha file": ("mocha", "mocha typo.js"),
    "mocha filter": ("mocha", "mocha -g typo"),
    "node file": ("node test", "node --test typo.js"),
    "node filter": ("node test", "node --test --test-name-pattern typo"),
    "go filter": ("go test", "go test -vet=off -run Typo"),
    "cargo filter": ("cargo test", "cargo test --offline --lib typo"),
    "cargo target": ("cargo test", "cargo test --offline --test typo"),
    "ctest filter": ("ctest", "cmake . && ctest -R typo"),
    "junit class": ("junit", f"java {JUNIT} org.junit.runner.JUnitCore Typo"),
    "rspec filter": ("rspec", "rspec -e typo"),
    "rspec file": ("rspec", "rspec spec/typo_spec.rb"),
    "minitest filter": ("minitest", "ruby shop_test.rb -n typo"),
    "prove file": ("prove", "prove t/typo.t"),
    "bats filter": ("bats", "bats -f typo shop.bats"),
}
for name, (project, command) in MISTYPED.items():
    PROJECTS[f"mistyped {name}"] = Project(PROJECTS[project].tool, command, PROJECTS[project].files, ran=False)
