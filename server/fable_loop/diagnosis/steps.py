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
    is_framed: bool  # A runner marked the steps, so their ends are its lines.


def layout(lines: Sequence[Line]) -> Layout:
    """Failed steps come in order. Output that no runner framed is one failed step."""
    headers = _step_headers(lines)
    reader = _StepReader({index for start, end in headers.items() for index in range(start + 1, end)})
    for index, line in enumerate(lines):
        reader.read(index, line.text, is_header=index in headers)
    reader.end_annotated_step()
    if not reader.steps:
        last = reader.cleanup - 1 if reader.cleanup else len(lines) - 1
        return Layout([Step(0, last, last)], reader.boilerplate - {0}, is_framed=False)
    return Layout(reader.steps, reader.boilerplate, is_framed=True)


class _StepReader:
    def __init__(self, boilerplate: set[int]) -> None:
        self.boilerplate = boilerplate
        self.steps: list[Step] = []
        self._commands: dict[str, int] = {}
        self._begin(0)

    def _begin(self, start: int) -> None:
        self._start = start
        self.cleanup: int | None = None
        self._annotation: int | None = None

    def read(self, index: int, text: str, *, is_header: bool) -> None:
        begins_cleanup = self.cleanup is None and _CLEANUP.match(text)
        if is_header or begins_cleanup:
            self.end_annotated_step()
        if is_header or _PASSED.search(text[-20:]):
            self._begin(index + (not is_header))
        elif _FAILED.match(text) or _TRAVIS_FAILED.search(text[-60:]):
            command = text.removeprefix('The command "').partition('" ')[0][:_COMMAND_CHARS]
            start = max(self._start, self._commands.get(command, 0))
            self.steps.append(Step(start, max(start, self.cleanup - 1) if self.cleanup else index, index))
            self._begin(index + 1)
        elif text.startswith("##[error]"):
            self._annotation = index
        elif begins_cleanup or self.cleanup is not None:
            self.cleanup = index if begins_cleanup else self.cleanup
            self.boilerplate.add(index)
        elif text.startswith("$ "):
            self._commands[text[2 : 2 + _COMMAND_CHARS]] = index

    def end_annotated_step(self) -> None:
        """An action that fails prints an error annotation and no exit code."""
        if self._annotation is not None:
            self.steps.append(Step(self._start, self._annotation, self._annotation))
            self._start, self._annotation = self._annotation + 1, None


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
