"""What a failed command's error text says about the look."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fable_loop.core.text import quote

Trouble = Literal["rate_limit", "authentication", "certificate", "network", "cannot_run", "not_found"]

# First match wins: "403: rate limit" is no refusal, and "command not found" is no missing target.
_TROUBLES: dict[Trouble, str] = {
    "cannot_run": (
        r"syntax ?error|IndentationError|ImportError|ModuleNotFoundError|cannot find module|command not found"
        r"|sh: .{0,200}: not found|can't open file|compilation (?:failed|error)|could not compile|\[build failed\]"
        r"|error TS\d+|^usage:|unknown (?:shorthand )?(?:flag|option|command|json field)|invalid (?:option|choice)"
        r"|unrecognized (?:argument|option)|doesn't have a resource type|context .{0,100}(?:does not exist|not found)"
        r"|context was not found"
    ),
    "rate_limit": r"rate.?limit|too many requests|throttl|rate exceeded|(?:HTTP|error:|status) 429",
    "authentication": (
        r"unauthori[sz]ed|unauthenticated|not authori[sz]ed|forbidden|bad credentials|access.?denied"
        r"|(?:HTTP|error:?|status|code:?) 40[137]\b|auth(?:entication|orization) ?(?:failed|required|error)"
        r"|(?:token|session|credentials?|login)\b.{0,60}\b(?:expired|invalid)|expired ?token|invalid.?(?:client)?token"
        r"|must be logged in|not logged in|(?:auth|az|sso) login|please log ?in|log ?in required"
        r"|unable to locate credentials|provide credentials|getting credentials|permission.denied"
    ),
    "certificate": r"x509:|certificate (?:verify failed|has expired|signed by unknown)|ssl certificate problem",
    "network": (
        r"connection (?:to .{0,100} was )?(?:refused|reset|timed out)"
        r"|(?:could ?n[o']t|cannot|unable to|failed to) connect"
        r"|error connecting|i/o timeout|handshake timeout|timed out|no such host|could not resolve host"
        r"|temporary failure|network is unreachable|no route to host|unexpected eof"
        r"|(?:HTTP|error:|status) 50[234]|service.?unavailable|bad gateway"
    ),
    "not_found": (
        r"\(NotFound\)|NotFound(?:Exception)?\b|not[ _]found|no such (?:object|container|image|volume|network|file)"
        r"|does not exist|(?:HTTP|error:|status) 404|NoSuch[A-Z]|invalid job id|cannot find (?:service|execution)"
    ),
}
_PATTERNS = {trouble: re.compile(words, re.IGNORECASE | re.MULTILINE) for trouble, words in _TROUBLES.items()}
_READ = 8000
# Names of tests and files, and what an assertion says, can hold any of those words.
_NO_TROUBLE = re.compile(r"\b[Tt]est\w+|\b[\w-]{1,80}\.[a-z]{1,3}\b|Assertion\w{0,9}:.*|^\s+assert .*", re.MULTILINE)
_NAMES_THE_TARGET = re.compile(r"NotFound|no such (?:object|container)|(?:HTTP|error:|status) 404|NoSuch[A-Z]", re.I)
# As bash, zsh, dash and Windows's shells say it.
_NO_COMMAND = re.compile(
    r"^\S[^:\n]{0,200}: (?:(?:(?:line )?\d+: )?\S+: command not found|(?:line )?\d+: \S+: not found"
    r"|(?:\d+: )?command not found: \S+)\s*$|^\S+: command not found\s*$"
    r"|^.{0,200}' is not recognized as (?:an|the|a) .*",
    re.MULTILINE,
)
_ONLY_THAT = re.compile(r"\W*(?:error\W+)?(?:404\W+)?not found\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Completed:
    code: int
    stdout: bytes
    stderr: bytes
    # More was printed than is kept, and these are the ends.
    truncated: bool = False

    @property
    def transport(self) -> str:
        return f"exit {self.code}"

    @property
    def errors(self) -> str:
        return self.stderr.decode(errors="replace")

    @property
    def said(self) -> str:
        """The end of its error text, quoted."""
        return quote("\n".join(self.errors.strip().splitlines()[-3:]), 300)


def shows(trouble: Trouble, text: str) -> bool:
    return bool(_PATTERNS[trouble].search(_NO_TROUBLE.sub("x", text[-_READ:])))


def trouble_in(text: str) -> Trouble | None:
    return next((trouble for trouble in _PATTERNS if shows(trouble, text)), None)


def missing_command(done: Completed) -> str | None:
    """A shell's complaint. Among other output it may be a line of some log, so there it counts only by itself."""
    printed = done.stdout[-_READ:].decode(errors="replace").strip()
    found = _NO_COMMAND.search(done.errors[-_READ:]) or _NO_COMMAND.fullmatch(printed)
    return found[0].strip() if found else None


def says_gone(done: Completed, argv: Sequence[str]) -> bool:
    """Whether a command that we do not know speaks of its target, and not of some file that it needs itself."""
    said = done.errors.strip()
    if done.stdout.strip() or "\n" in said or done.code in (126, 127) or trouble_in(said) != "not_found":
        return False
    names = [word for word in argv[1:] if not word.startswith("-") and not re.search(r"\.(?:sh|py|js|rb)$", word)]
    names_it = any(re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\w)", said) for name in names)
    return names_it or bool(_NAMES_THE_TARGET.search(said) or _ONLY_THAT.fullmatch(said))
