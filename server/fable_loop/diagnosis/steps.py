"""Find which steps of a CI job failed, from the lines that the runners themselves print."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from fable_loop.diagnosis.lines import Line

_FAILED = re.compile(
    r"##\[error\](?:Process completed with exit code|The (?:operation was|process|job|runner|action)"
    r"|\S+ (?:failed with|exited with))"
    r"|No output has been received in|The job exceeded the maximum"
    r"|ERROR: Job failed|Build step .* marked build as failure|ERROR: script returned exit code"
    r"|Exited with code (?:exit status )?[1-9]|Too long with no output"
)
_TRAVIS_FAILED = re.compile(r'" (?:failed and )?exited with [1-9]\d*(?: during [\w ]*)?\.$')
_PASSED = re.compile(r'" exited with 0\.$')
_CLEANUP = re.compile(
    r"Post job cleanup|Cleaning up (?:orphan processes|project directory|file based)"
    r"|Uploading artifacts for failed job|Running after[_ ]script"
)
_STEP_SETTINGS = ("shell: ", "with:", "env:")
_COMMAND_CHARS = 30


class Step(NamedTuple):
    """Indexes of lines: the command, the last of its own output, and the runner's verdict."""

    start: int
    output_end: int
    end: int


class Layout(NamedTuple):
    failed_steps: list[Step]
    boilerplate: set[int]  # The runner's echo of scripts and settings, and its cleanup.


def layout(lines: Sequence[Line]) -> Layout:
    """Failed steps come in order. Output that no runner framed is one failed step."""
    headers = _step_headers(lines)
    boilerplate = {index for start, end in headers.items() for index in range(start + 1, end)}
    steps: list[Step] = []
    commands: dict[str, int] = {}
    start, cleanup, annotation = 0, None, None
    for index, line in enumerate(lines):
        text = line.text
        is_cleanup = cleanup is None and _CLEANUP.match(text)
        if annotation is not None and (index in headers or is_cleanup):
            # An action that fails prints an error annotation and no exit code.
            steps.append(Step(start, annotation, annotation))
            start, annotation = annotation + 1, None
        if index in headers or _PASSED.search(text[-20:]):
            start, cleanup, annotation = index + (index not in headers), None, None
        elif _FAILED.match(text) or _TRAVIS_FAILED.search(text[-60:]):
            command = text.removeprefix('The command "').partition('" ')[0][:_COMMAND_CHARS]
            start = max(start, commands.get(command, 0))
            steps.append(Step(start, max(start, cleanup - 1) if cleanup else index, index))
            start, cleanup, annotation = index + 1, None, None
        elif text.startswith("##[error]"):
            annotation = index
        elif is_cleanup or cleanup is not None:
            cleanup = index if is_cleanup else cleanup
            boilerplate.add(index)
        elif text.startswith("$ "):
            commands[text[2 : 2 + _COMMAND_CHARS]] = index
    if annotation is not None:
        steps.append(Step(start, annotation, annotation))
    if not steps:
        last = cleanup - 1 if cleanup else len(lines) - 1
        steps.append(Step(0, last, last))
        boilerplate.discard(0)
    return Layout(steps, boilerplate)


def _step_headers(lines: Sequence[Line]) -> dict[int, int]:
    """Map the start of each GitHub Actions step's header to its end. A script can print such folds too."""
    headers = {}
    start = 0
    for group, members in groupby(lines, key=attrgetter("group")):
        texts = [line.text for line in members]
        if group and texts[0].startswith("Run "):
            settings = (text.lstrip().startswith(_STEP_SETTINGS) for text in texts)
            if len(texts) <= 2 or any(settings):
                headers[start] = start + len(texts)
        start += len(texts)
    return headers
