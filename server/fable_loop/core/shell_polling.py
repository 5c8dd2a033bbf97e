"""Telling a shell command that polls from one that does not. What cannot be read passes."""

import re
import shlex
from collections.abc import Iterator

OVERRIDE = "# keep-polling"
_LONGEST, _DEEPEST = 20_000, 3
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*\\?(['\"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"""#[^\n]*|([;&|()`\n])|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()`'"\\])+)""", re.DOTALL)
# Words that can stand before a command, with their options and numbers.
_LEADING = re.compile(r"do|then|else|if|elif|[{!]|time|timeout|env|nohup|nice|command|exec|\w+=.*|-.*|[\d.]+[smhd]?")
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
    if depth and len(words) > 2 and words[0] in ("sh", "bash", "zsh", "dash") and re.fullmatch(r"-\w*c", words[1]):
        return list(_commands(shlex.split(words[2])[0], depth - 1))
    return []


def _watches_ci(words: Words) -> bool:
    said = f" {' '.join(words[1:])} "
    if words[0] == "gh" and not {"--help", "-h"} & set(words):
        return " run watch " in said or (" pr checks " in said and "--watch" in words)
    return words[0] == "glab" and " ci status " in said and bool({"--live", "-l"} & set(words))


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
    if programs[0] == "for":
        counts = programs[1] == "seq" or len(loop[0]) == 1 or bool(re.fullmatch(r"\{\d+\.\.\d+\}|\d+", loop[0][-1]))
        return counts and bool({"break", "exit", "return", "gh", "glab", "curl", "kubectl"} & set(programs))
    return programs[1] != "read"
