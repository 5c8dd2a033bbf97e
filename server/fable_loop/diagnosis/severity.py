"""Judge from its own words how surely one line reports a failure."""

import re
from enum import IntEnum


class Severity(IntEnum):
    ROUTINE = 0
    PLAIN = 1
    WARNING = 2
    SUSPECT = 3
    ERROR = 4
    FAILED_TEST = 5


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
    r"|[Aa]ssertion.{0,80} failed|command not found|Unhandled |Uncaught |What went wrong|Caused by:)"
    r"|\w(?:Error|Exception|Failure)(?::(?!:)|$| at | \[)|\[error\]|\*\*\* |: not found$"
    r"|^\s*(?:error |E: |\*\* \(|\d+:\d+ +error |(?:Expected|Received|Actual|expected|actual|left|right) ?:)"
)
_DIAGNOSTIC = re.compile(r"\s*[\w./\\-]{1,200}\.\w{1,6}:\d+(?::\d+)?:? +(?!warning|note|in )\S")
_SUSPECT = re.compile(
    r"(?<![\w./-])(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|abort(?:ed|ing)|cannot|can't|could ?n[o']t"
    r"|unable to|not found|no such|denied|refused|timed out|timeout|killed|crash(?:ed)?|invalid|missing"
    r"|(?:un)?expected|undefined|unknown|unresolved|mismatch|does not|doesn't|assert\w{0,12}|illegal"
    r"|violations?|offenses?|problems?|no space left|not (?:installed|defined|supported|allowed))(?![\w/-])"
)
_NO_FAILURES = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w{0,6}|problems?)|(?:errors?|fail\w{0,6})[:=] {0,9}0\b"
    r"|expected fail\w{0,6}"
)
_WARNING = re.compile(r"\bwarn(?:ing)?\b|deprecat")
_ROUTINE = re.compile(
    r"\W{0,12}(?:(?:INFO|info)\W{1,4})?(?:[✓✔√] |ok\b|PASS(?:ED)?\b|SKIP|OK\b|RUN\b|Download(?:ing|ed)\b"
    r"|Compiling |Checking |Installing |Collecting |Fetching |Unpacking |Setting up |Selecting prev"
    r"|Preparing to |Get:\d|Hit:\d|Requirement already|Using cached|Progress \(|remote: (?:Count|Compress))"
)
_PASSED = re.compile(
    r"(?:\.\. ?|\s)(?:ok|OK|PASS(?:ED)?|SKIPPED|XFAIL|ignored|skipped)\W{0,3}(?:\[ *\d+%\])?$"
)
_FRAME = re.compile(r"(?:\[\w{1,8}\])?\s*(?:at \S|File \".*\", line \d|#\d+ +0x|\d+: +0x|from \S+:\d)")


def severity(text: str) -> Severity:
    text = text[:_JUDGED_CHARS]
    if _ROUTINE.match(text) or _PASSED.search(text[-30:]):
        return Severity.FAILED_TEST if text.endswith("FAILED") else Severity.ROUTINE
    if _FAILED_TEST.match(text) or _FAILED_TEST_WITHIN.search(text):
        return Severity.FAILED_TEST
    if is_frame(text):
        return Severity.PLAIN
    if _ERROR.search(text):
        return Severity.ERROR
    lower = text.lower()
    if _WARNING.search(lower):
        return Severity.WARNING
    if _DIAGNOSTIC.match(text) or (_SUSPECT.search(lower) and _SUSPECT.search(_NO_FAILURES.sub("", lower))):
        return Severity.SUSPECT
    return Severity.PLAIN


def is_frame(text: str) -> bool:
    """Whether the line belongs to a stack trace."""
    return _FRAME.match(text) is not None
