"""Tell a fault in the code from a fault in what ran it."""

import re
from collections.abc import Sequence
from typing import Literal

from fable_loop.diagnosis.severity import Severity, severity

Cause = Literal["code", "infrastructure", "unknown"]

_RECENT_LINES = 40

# The machine itself broke, which also makes tests and compilers fail.
_MACHINE = re.compile(
    r"no space left on device|not enough space on the disk|disk quota exceeded|\(system failure\)"
    r"|runner has received a shutdown signal|lost communication with the server|agent went offline"
    r"|cannot connect to the docker daemon|oomkilled|cannot allocate memory|channelclosedexception"
    r"|killed signal terminated program|signal: 9, sigkill"
)
# Tests provoke and print these too, so they count only when no test or compiler has failed.
_SERVICE = re.compile(
    r"could not resolve host|temporary failure (?:in name resolution|resolving)|name or service not known"
    r"|no such host|connection (?:refused|reset|timed out)|network is unreachable|no route to host"
    r"|\b(?:econnreset|econnrefused|etimedout|eai_again|enotfound)\b|socket hang up|i/o timeout"
    r"|tls handshake|ssl certificate problem|ssl_error_syscall|read timed out|connect timed out"
    r"|(?:failed|unable|could not|couldn't) (?:to )?connect to|max retries exceeded|client\.timeout exceeded"
    r"|bad gateway|service (?:temporarily )?unavailable|gateway time-?out|500 internal server error"
    r"|(?:http|status|error|code)\W{1,3}(?:429|50[0234])\b|too ?many ?requests|rate limit (?:exceeded|reached)"
    r"|remote end hung up|early eof|unexpected disconnect|rpc failed|spurious network error"
    r"|failed to pull image|error pulling image|imagepullbackoff|unschedulable|hash sum mismatch"
    r"|(?:failed|unable) to fetch (?:some|http)|could not get lock|exit (?:code|status):? 137\b"
    r"|execution took longer than|exceeded the maximum (?:execution time|time limit)"
)
# Asking again gets the same answer.
_PERMANENT = re.compile(r"\b40[134]\b|not found|does not exist|manifest unknown|access denied|unauthorized")
_RECOVERED = re.compile(r"retrying|will retry|tries remaining|^\W*warn(?:ing)?\b")
_CODE = re.compile(
    r"error(?:\[E\d+\]| (?:TS|CS)\d+)|:\d+(?::\d+)?: (?:fatal )?error\b|\.\w{1,6}:\[\d+,\d+\]"
    r"|\.\w{1,6}:\d+:\d+: (?!warning|note)|^\s*\d+:\d+ +error |could not compile|COMPILATION ERROR"
    r"|(?:Assertion(?:Failed)?|Syntax|Type|Name|Attribute|Import|ModuleNotFound|Reference|Key|Value|Index)Error"
    r"|^E +assert|[Aa]ssertion.{0,80} failed|panicked at|^panic: |undefined reference|[Ww]ould reformat"
    r"|^Diff in |NullPointerException"
)
_ASSERTION = re.compile(r"[Aa]ssert|[Ee]xpect")


def cause(texts: Sequence[str], failed_test_line: str) -> tuple[Cause, str]:
    """Judge the output of the failed steps, and return the line that the judgement rests on."""
    recent = [(text, text[:1000].lower()) for text in reversed(texts[-_RECENT_LINES:])]
    for text, lower in recent:
        if _MACHINE.search(lower) and _is_report(text):
            return "infrastructure", text
    for text in texts:
        if _CODE.search(text[:400]) and severity(text) >= Severity.SUSPECT:
            return "code", text
    if failed_test_line:
        return "code", failed_test_line
    for text, lower in recent:
        if _SERVICE.search(lower) and _is_report(text) and not _PERMANENT.search(lower):
            return "infrastructure", text
    return "unknown", ""


def _is_report(text: str) -> bool:
    return severity(text) is not Severity.ROUTINE and not _ASSERTION.search(text)
