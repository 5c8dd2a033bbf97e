"""Telling a shell command that polls from one that does not. What cannot be read passes."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

OVERRIDE = "# keep-polling"
_LONGEST, _DEEPEST = 20_000, 3
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*\\?(['\"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"""#[^\n]*|([;&|()`\n])|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()`'"\\])+)""", re.DOTALL)
# Words that can stand before a command, with their options and numbers.
_LEADING = re.compile(
    r"do|then|else|if|elif|[{!]|time|timeout|env|nohup|nice|command|exec|sudo|xargs|\w+=.*|-.*|[\d.]+[smhd]?"
)
_COUNT = re.compile(r"\{\d+\.\.\S+\}|\d+")
_LEAVES = {"break", "exit", "return"}
_ONLY_COUNTS = {"for", "seq", "sleep", "echo", "printf", "date"}
_WATCHES_CI = re.compile(r"gh run watch |gh pr checks .*--watch\b|glab ci status .*(?<= )(?:--live|-l) ")
_FOR_CI = 'call wait_for_ci {"timeout": "20m"}, or run `fable-loop ci --timeout 20m`'
_FOR_OTHERS = (
    'call define_loop with a probe (http, tcp, file, process, job, command or kubernetes), a budget and "run": true, '
    "or see `fable-loop --help`"
)
Words = list[str]


def better_way(line: str) -> str | None:
    if len(line) > _LONGEST or OVERRIDE in line:
        return None
    commands = list(_commands(line, _DEEPEST))
    watches = any(map(_watches_ci, commands))
    if not watches and not _sleeps_in_a_loop(commands):
        return None
    is_ci = watches or re.search(r"\bgh (run|pr checks)\b|\bglab ci\b", line)
    return (
        f"Not run: this polls from the shell. Instead {_FOR_CI if is_ci else _FOR_OTHERS}. That waits within a time "
        f"limit and says how it ended. If it cannot do this job, run the command again with `{OVERRIDE}` at its end."
    )


def _commands(line: str, depth: int) -> Iterator[Words]:
    """Each simple command, with `while` and `until` as commands of their own."""
    words: Words = []
    for separator, word in _TOKEN.findall(_HERE_DOCUMENT.sub(r"\3", line).replace("\\\n", " ") + "\n"):
        if not words and word in ("while", "until"):
            yield [word]
        elif word and (words or not _LEADING.fullmatch(word)):
            words.append(word if words else word.rpartition("/")[2] or word)
        elif separator and words:
            yield from _script_of(words, depth) or [words]
            words = []


def _script_of(words: Words, depth: int) -> list[Words]:
    is_shell = depth and words[0] in ("sh", "bash", "zsh", "dash")
    script = next((word for flag, word in pairwise(words) if is_shell and re.fullmatch(r"-\w*c", flag)), None)
    return list(_commands(shlex.split(script)[0], depth - 1)) if script else []


def _watches_ci(words: Words) -> bool:
    said = re.sub(r" (?:-R|--repo)[ =]?\S+", "", " ".join(words)) + " "
    return bool(_WATCHES_CI.match(said)) and not {"--help", "-h"} & set(words)


def _sleeps_in_a_loop(commands: list[Words]) -> bool:
    starts: list[int] = []
    for position, words in enumerate(commands):
        if words[0] in ("while", "until", "for"):
            starts.append(position)
        elif words[0] == "done" and starts and _polls(commands[starts.pop() : position]):
            return True
    return False


def _polls(loop: list[Words]) -> bool:
    """A loop over files or lines that pauses between them is work, unless it looks for a reason to leave."""
    programs = [words[0] for words in loop]
    if "sleep" not in programs:
        return False
    if programs[0] != "for":
        return programs[1] != "read"
    head = loop[0]
    counts = programs[1] == "seq" or len(head) == 1 or bool(_COUNT.fullmatch(head[-1]))
    # A command that is given the counter does something new each time.
    counter = re.compile(rf"\$\{{?{re.escape(''.join(head[1:2]))}\b")
    is_work = any(words[0] not in _ONLY_COUNTS and head[1:] and counter.search(" ".join(words)) for words in loop)
    repeats = any(program not in _ONLY_COUNTS and program.isidentifier() for program in programs) and not is_work
    return counts and (repeats or not _LEAVES.isdisjoint(programs))
