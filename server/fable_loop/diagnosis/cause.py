"""Tell a fault in the code from a fault in what ran it."""

import re
from collections.abc import Sequence
from typing import Literal

from fable_loop.diagnosis.severity import Judged, Severity, is_frame

Cause = Literal["code", "infrastructure", "unknown"]

_RECENT_LINES = 40
_LAST_LINES = 2
_READ_CHARS = 400

# The machine itself broke, which also makes tests and compilers fail.
_MACHINE = re.compile(
    r"no space left on device|not enough space on the disk|disk quota exceeded|\(system failure\)"
    r"|runner has received a shutdown signal|lost communication with the server|agent went offline"
    r"|cannot connect to the docker daemon|oomkilled|cannot allocate memory"
    r"|channelclosedexception|requestabortedexception"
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
    r"|(?:http|status|error|code)\W{1,3}(?:408|429|50[0234]|52[0-4])\b|too ?many ?requests"
    r"|rate limit (?:exceeded|reached)|context deadline exceeded|dial tcp|spurious network error"
    r"|remote end hung up|early eof|unexpected disconnect|unexpected eof$|rpc failed"
    r"|failed to pull image|error pulling image|imagepullbackoff|unschedulable|hash sum mismatch"
    r"|(?:failed|unable) to fetch (?:some archives|http)|could not get lock|exit (?:code|status):? 137\b"
    r"|error: (?:up|down)loading artifacts|failed to (?:create|finalize)artifact|failed to download action"
    r"|execution took longer than|exceeded the maximum (?:execution time|time limit)"
)
# Asking again gets the same answer.
_PERMANENT = re.compile(
    r"(?i)(?<![\w.:-])40[134]\b|not found|does not exist|manifest unknown|access denied|unauthorized"
)
_RETRIED = re.compile(r"(?i)retrying|will retry|tries remaining|^\W{0,9}(?:npm )?warn(?:ing)?\b")
_CODE = re.compile(
    r"error(?:\[E\d+\]| (?:TS|CS)\d+)|:\d+(?::\d+)?: (?:fatal )?error\b|\.\w{1,6}:\[\d+,\d+\]"
    r"|\.\w{1,6}:\d+:\d+: (?!warning|note)|^\s*\d+:\d+ +error |could not compile"
    r"|(?:Assertion(?:Failed)?|Syntax|Type|Name|Attribute|Import|ModuleNotFound|Reference|Key|Value|Index)Error"
    r"(?!: fetch failed)"
    r"|^E +assert|[Aa]ssertion.{0,80} failed|panicked at|^panic: |undefined reference|[Ww]ould reformat"
    r"|^Diff in |Code style issues|^Found \d+ errors?\b|NullPointerException"
)
_ASSERTION = re.compile(r"\b(?:[Aa]ssert|[Ee]xpect)")


def cause(output: Sequence[Judged], failed_test_line: str) -> tuple[Cause, str]:
    """Judge the output of the failed steps, and return the line that the judgement rests on."""
    reports = [line for line in output if line.severity is not Severity.ROUTINE and not is_frame(line.text)]
    recent = [text for text, _ in reports[-_RECENT_LINES:] if not _ASSERTION.search(text)]
    if machine := _last_match(_MACHINE, recent):
        return "infrastructure", machine
    for text, level in reports:
        if level >= Severity.SUSPECT and _CODE.search(text[:_READ_CHARS]):
            return "code", text
    # A warning that more output follows was survived.
    unsurvived = [text for text in recent[:-_LAST_LINES] if not _RETRIED.search(text)] + recent[-_LAST_LINES:]
    service = _last_match(_SERVICE, [text for text in unsurvived if not _PERMANENT.search(text)])
    if failed_test_line:
        # A test that cannot reach a service may have lost it, or never have started it.
        return ("unknown", service) if service else ("code", failed_test_line)
    return ("infrastructure", service) if service else ("unknown", "")


def _last_match(pattern: re.Pattern[str], texts: Sequence[str]) -> str:
    return next((text for text in reversed(texts) if pattern.search(text.lower())), "")
