"""Judge from its own words how surely one line reports a failure."""

import re
from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    ROUTINE = 0
    PLAIN = 1
    WARNING = 2
    SUSPECT = 3
    ERROR = 4
    FAILED_TEST = 5


class Judged(NamedTuple):
    text: str
    severity: Severity


_JUDGED_CHARS = 400

_FAILED_TEST = re.compile(
    r"\W{0,12}(?:FAIL(?:ED|URE)?\b(?!:? {0,9}0\b)|(?:Failure|Error):$|not ok\b(?!.*# TODO)|Failed test"
    r"|Failures:$|failures:$|Failed tests?:|Failing tests:|Failed examples:|\d+ failing\b)"
    r"|\s*(?:\d{1,3}\) \S|[✗✘✕✖×❌] |● (?!Console)|\[-\] |\[(?:Fail|fail)\])"  # noqa: RUF001
    r"|_{3,200} \S.* _{3}|---- \S+ stdout ----|E {3}|={3,200} (?:FAILURES|ERRORS|short test summary)"
)
_FAILED_TEST_WITHIN = re.compile(r" (?:FAILED|FAIL)\b(?!:? {0,9}0\b)|<<< (?:FAILURE|ERROR)|\(FAILED")
_ERROR = re.compile(
    r"(?<![\w./-])(?:(?:[Ee]rror|[Ff]atal|panic|Fatal error)(?: ?\[\w{1,20}\]| [A-Z]{1,4}\d{2,5})?:(?!:)"
    r"|ERROR\b|FATAL\b|ERR!|panicked at|Traceback \(most|Segmentation fault|undefined reference"
    r"|CMake Error|[Cc]ore dumped|[Uu]nhandled exception|Exception in thread|npm error|DATA RACE|Killed$"
    r"|[Ww]ould reformat|^Diff in |Code style issues"
    r"|[Aa]ssertion.{0,80} failed|command not found|Unhandled |Uncaught |What went wrong|Caused by:)"
    r"|\w(?:Error|Exception|Failure)(?::(?!:)|$| at | \[)|\[error\]|: \*\*\* |: not found$"
    r"|^\s*(?:error |E: |\*\* \(|\d+:\d+ +error |(?:Expected|Received|Actual|expected|actual|left|right) ?:)"
)
_DIAGNOSTIC = re.compile(r"\s*[\w./\\-]{1,200}\.\w{1,6}(?::\d+(?::\d+)?| ?\(\d+,\d+\)):? +(?!note|in )\S")
_SUSPECT = re.compile(
    r"(?<![\w./-])(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|abort(?:ed|ing)|cannot|can't"
    r"|could ?n[o']t|unable to|not found|no such|denied|refused|timed out|timeout|killed|crash(?:ed)?"
    r"|invalid|missing|(?:un)?expected|undefined|unknown|unresolved|mismatch|does not|doesn't"
    r"|assert\w{0,12}|illegal|incorrect|wrong|broken|differs?|exceed(?:s|ed)|too (?:long|many|large)"
    r"|must|out of date|violations?|offenses?|problems?|no space left"
    r"|not (?:installed|defined|supported|allowed))(?![\w/-])"
)
_NO_FAILURES = re.compile(
    r"(?i)\b(?:(?:0|no|without) (?:errors?|fail\w{0,6}|problems?)|(?:errors?|fail\w{0,6})[:=] {0,9}0(?![\w.])"
    r"|expected fail\w{0,6}|timeout[=:] ?\d|\d+ warnings?\b)"
)
_WARNING = re.compile(r"\bwarn(?:ing)?\b|deprecat")
# The name of a passing test may hold any alarming word.
_PASSED = re.compile(
    r"^\W{0,12}(?:ok|PASS(?:ED)?|SKIP(?:PED)?|XFAIL|RUN|OK)\b|[✓✔√]| XFAIL "
    r"|\.\. ?(?:ok|OK|ignored|skipped|SUCCESS|Passed)\b| (?:PASSED|SKIPPED)(?: +\[ *\d+%\])?$"
)
_PROGRESS = re.compile(
    r"^\W{0,12}(?:(?:INFO|info)\W{1,4})?(?:Download(?:ing|ed)\b|Compiling |Checking |Installing |Collecting "
    r"|Fetching |Unpacking |Setting up |Selecting prev|Preparing to |Get:\d|Hit:\d|Requirement already"
    r"|Using cached|Progress \(|remote: (?:Count|Compress))"
    r"|\s(?:ok|OK|PASS|ignored|skipped)\W{0,3}$|\.\w{1,4} [.sx]+ +\[ *\d+%\]$"
)
_FRAME = re.compile(r"(?:\[\w{1,8}\])?[\s=]*(?:at \S|File \".*\", line \d|#\d+ +0x|\d+: +0x|from \S+:\d)")


def severity(text: str) -> Severity:
    text = text[:_JUDGED_CHARS]
    if _FAILED_TEST.match(text) or text.endswith("FAILED"):
        return Severity.FAILED_TEST
    if _PASSED.search(text):
        return Severity.ROUTINE
    if _FAILED_TEST_WITHIN.search(text):
        return Severity.FAILED_TEST
    if is_frame(text):
        return Severity.PLAIN
    text = _NO_FAILURES.sub("", text)
    if _ERROR.search(text):
        return Severity.ERROR
    lower = text.lower()
    if "failed" not in lower and _PROGRESS.search(text):
        return Severity.ROUTINE
    if _WARNING.search(lower):
        return Severity.WARNING
    if _DIAGNOSTIC.match(text) or _SUSPECT.search(lower):
        return Severity.SUSPECT
    return Severity.PLAIN


def is_frame(text: str) -> bool:
    """Whether the line belongs to a stack trace."""
    return _FRAME.match(text) is not None
