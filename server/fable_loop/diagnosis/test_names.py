"""Pull the names of failed tests out of the output of common runners."""

import re
from collections.abc import Sequence

from fable_loop.diagnosis.findings import bare
from fable_loop.diagnosis.lines import margin

_TEST_FORMATS = {
    "pytest summary": r"(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR|SUBFAILED[(\[].*?[)\]]) "
    r"([^\s:]+\.\w+(?:::[^\s\[]+(?:\[.*?\](?= - |$))?)?)(?: - |$)",
    "cargo quiet": r"(\S+) --- FAILED$",
    "pytest verbose": r"([^\s:]+::\S.*?) (?:FAILED|ERROR)\b",
    "unittest": r"(?:FAIL|ERROR): (\w+ \([\w.]+\))",
    "jest": r"● (?!Console|Test suite failed|Validation |Deprecation )(.+)",
    "vitest": r"FAIL +(\S.* > .+|\S+(?= \[ \S+ \]$))",
    "go": r"--- FAIL: (\S+)",
    "go json": r'\{.*"Action":"fail".*"Test":"([^"]+)"',
    "cargo": r"test (\S.*) \.\.\. FAILED",
    "nextest": r"FAIL \[ *[\d.]+s\] (?:\([ \d/]+\) )?(.+)",
    "maven": r"(?:\[ERROR\] )?(?!Tests run)([\w$].*?) +(?:-- )?Time elapsed.*<<< (?:FAILURE|ERROR)",
    "gradle": r"(?!> Task)(?=.* > )(\S.*) FAILED$",
    "googletest": r"\[  FAILED  \] (\w[\w/]*\.[\w/]+)",
    "rspec": r"rspec \S+ # (.+)",
    "dotnet": r"Failed (\S+) \[[\d<]",
    "tap": r"not ok \d+ (?:- )?(?!.*# TODO)(.+?)(?: # time=.*| in \d+ms)?$",
    "perl": r"# +Failed test '(.+)'$",
    "node": r"✖ (.+) \([\d.]+ms\)$",
    "ctest": r"\d+ - (.+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted|Exception|ILLEGAL)\)",
    "minitest": r"([\w:]+#test_.*?)(?: \[\S+:\d+\])?:$",
    "junit, phpunit": r"\d+\) (\S+\([\w.$]+\)$|[\w\\]+::\w+)",
    "exunit": r"\d+\) (?:doc)?test (.+ \([\w.]+\))$",
    "playwright": r"\d+\) (.+ › .+?)(?: ─+)?$",  # noqa: RUF001
    "xctest": r"Test [Cc]ase '(.+)' failed",
    "tcltest": r"==== (\S+) FAILED$",
}
_FAILED_TEST = re.compile("|".join(_TEST_FORMATS.values()))
_MOCHA_COUNT = re.compile(r" *\d+ failing")
_MOCHA_FAILURE = re.compile(r"(?m)^ {1,8}\d+\) ((?:.{1,400}\n ){0,8}?.{1,400}):$")
_NODE_OPENING = re.compile(r" *(?:# Subtest:|▶) (.+)")
_NODE_RECAP = "✖ failing tests:"
_PYTEST_HEADING = re.compile(r"_+ (?:ERROR at \w+ of )?(\S*[Tt]est.*?) _+")
_DEEPEST = 20


def named_test(text: str) -> str:
    """The test that this line reports as failed, if any."""
    match = _FAILED_TEST.match(bare(text))
    return match[match.lastindex or 0] if match else ""


def failed_tests(texts: Sequence[str]) -> dict[str, str]:
    """Map each failed test to the first line that names it."""
    return _named_failures(texts) or _mocha_failures(texts) or _pytest_headings(texts)


def _named_failures(texts: Sequence[str]) -> dict[str, str]:
    """Node.js names a test without its suites, reports those as failed too, and ends by naming each test again."""
    tests: dict[str, str] = {}
    opened: dict[int, str] = {}
    with_failures: set[tuple[str, ...]] = set()
    is_recap = False
    for text in texts:
        if opening := _NODE_OPENING.match(text):
            opened = {depth: name for depth, name in opened.items() if depth < margin(text) and len(opened) < _DEEPEST}
            opened[margin(text)] = bare(opening[1])
            is_recap = False
        elif text == _NODE_RECAP:
            is_recap = bool(tests)
        elif (name := named_test(text)) and not (is_recap and text.startswith("✖")):
            is_node = text.lstrip().startswith(("✖", "not ok"))
            path = (*(suite for depth, suite in opened.items() if is_node and depth < margin(text)), name)
            if path not in with_failures:
                tests.setdefault(" > ".join(path), text)
            with_failures.update(path[:length] for length in range(len(path)))
    return tests


def _mocha_failures(texts: Sequence[str]) -> dict[str, str]:
    """Mocha numbers its failures below their count, and gives each level of a name a line."""
    start = next((index for index, text in enumerate(texts) if _MOCHA_COUNT.fullmatch(text)), len(texts))
    matches = _MOCHA_FAILURE.finditer("\n".join(texts[start:]))
    return {" ".join(match[1].split()): match[0].partition("\n")[0] for match in matches}


def _pytest_headings(texts: Sequence[str]) -> dict[str, str]:
    """Options such as `-rs` leave failures out of the summary. Passed tests may have headings too, further down."""
    tests, section = {}, ""
    for text in map(bare, texts):
        section = text.strip("= ") if text.startswith("===") else section
        if section in ("FAILURES", "ERRORS") and (heading := _PYTEST_HEADING.fullmatch(text)):
            tests[heading[1]] = text
    return tests
