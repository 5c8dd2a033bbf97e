"""Tell a run that selected no test from one whose tests passed or failed. The exit status often does not."""

import re

from fable_loop.core.text import count
from fable_loop.diagnosis.lines import plain_lines
from fable_loop.diagnosis.test_names import failed_tests

_NONE_RAN = (
    r"no tests to run\nPASS\nok .*|^ok .*\(cached\).*|^> Task \S*:test UP-TO-DATE",
    # JUnit makes up a failed test for a name that it cannot load.
    r"^1\) initializationError\(\S*CommandLineParseResult\)(?s:.){0,4000}?^Tests run: 1,.*",
    r"\b[Nn]o (?:matching )?(?:tests?|test files|specs?|examples) "
    r"(?:(?:were|was) )?(?:found|ran|to run|executed|collected|match)",
    r"\[no test files\]|no test target named|^Could not find '.*'$|^Result: NOTESTS|^1\.\.0\b",
    # The runner was called wrongly, or could not load or build the tests.
    r"^ERROR: (?:usage: (?:python -m )?\S*(?:pytest|__main__)|not found: .*\.py|file or directory not found: )",
    r"^ImportError while loading conftest|: No module named '?pytest\b|^npm (?:error|ERR!) Missing script",
    r"^FAIL\s.* \[(?:build|setup) failed\]|^error: could not compile \S+ \(.*\btest\b|\] Tests are skipped\.",
    r"^stat .*: directory not found|^no Go files in ",
    r"\b(?:collected|[Rr]unning|Ran|Executed) 0 (?:items|tests)|^ *0 (?:passing|examples|runs|tests)\b",
    r"^[#ℹ] pass 0$|Tests run: 0\b|Interrupted: \d+ errors? during collection",  # noqa: RUF001
    r"^[= ]*(?:Tests:? +)?(?:\d+ (?:skipped|deselected|warnings?),? )+(?:in \d|\d+ total|\(\d+\))",
    # These count the tests that they skipped among those that they ran.
    r"^Ran (?P<ran>\d+) tests? in \S+\s+OK \(skipped=(?P=ran)\)",
    r"Tests run: (?P<run>\d+), Failures: 0, Errors: 0, Skipped: (?P=run)\b",
    r"^running \d+ tests?\n(?:test .* ignored.*\n|i+.*\n)++\s*test result: ok\. 0 passed",
)
_NONE = re.compile("|".join(_NONE_RAN), re.MULTILINE)
# unittest makes up a failed test for each name that it cannot load.
_UNLOADED = re.compile(r"^ERROR: .*\(unittest\.loader\._FailedTest.*", re.MULTILINE)
# When its filter selects nothing in a file, Node.js counts the file itself as a passed test.
_NODE_FILE = re.compile(r"^(?:✔|ok \d+ -) \S+\.[cm]?[jt]sx?(?: \(.*\))?$", re.MULTILINE)
_NODE_TOTAL = re.compile(r"^[#ℹ] pass (\d+)\n[#ℹ] fail 0$", re.MULTILINE)  # noqa: RUF001
_SOME = re.compile(
    r"\b[1-9]\d* (?:passed|passing|failed|failing|measured|xfailed|xpassed|examples?|runs|specs?)\b"
    r"|\b(?:[Rr]unning|Ran|Executed) [1-9]\d* tests?\b|(?:Tests run:|Passed:|^[#ℹ] (?:pass|fail)) +[1-9]"  # noqa: RUF001
    r"|^ok [ \t]*+\S++[ \t]+[\d.]+s(?!.*no tests)|^> Task \S*[Tt]est$|\d% tests passed"
    r"|^ok \d+(?!.*# SKIP|.*\n  ---\n.*\n  type: 'suite')",
    re.MULTILINE,
)


def says_no_test_ran(output: str, command: str = "") -> str:
    """The line that says so. One part of a suite may be empty while another runs, and then there is none."""
    text = "\n".join(plain_lines(output))
    if (unloaded := _UNLOADED.findall(text)) and f"\nRan {count(len(unloaded), 'test')} in " in text:
        return str(unloaded[0])
    files = _NODE_FILE.findall(text) if "--test-name-pattern" in command + text else []
    if files and _NODE_TOTAL.findall(text) == [str(len(files))]:
        return str(files[0])
    match = _NONE.search(text)
    if not match:
        return ""
    rest = _NONE.sub("", text)
    if _SOME.search(rest) or any("::" in name or not name.endswith(".py") for name in failed_tests(rest.split("\n"))):
        return ""
    return text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
