"""Find which steps of a CI job failed, from the lines that the runners themselves print."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fable_loop.diagnosis.lines import Line

_FAILED = re.compile(
    r"##\[error\](?:Process completed with exit code|The (?:operation was|process|job|runner|action)"
    r"|\S+ (?:failed with|exited with))"
    r"|The command .*(?:exited with [1-9]\d*(?: during [\w ]*)?\.|failed \d+ times\.)$"
    r"|No output has been received in|The job exceeded the maximum"
    r"|ERROR: Job failed|Build step .* marked build as failure|ERROR: script returned exit code"
    r"|Exited with code (?:exit status )?[1-9]|Too long with no output"
)
_PASSED = re.compile(r"The command .* exited with 0\.$")
_CLEANUP = re.compile(
    r"Post job cleanup|Cleaning up (?:orphan processes|project directory|file based)"
    r"|Uploading artifacts for failed job|Running after[_ ]script"
)
_TRAVIS_COMMAND_END = re.compile(r"\" (?:failed and )?exited with [1-9]\d*(?: during [\w ]*)?\.$")


class Step(NamedTuple):
    """Indexes of lines. `output_end` is where the step's own output stops, `end` the runner's verdict."""

    start: int
    output_end: int
    end: int


def failed_steps(lines: Sequence[Line]) -> list[Step]:
    """Return the failed steps in order. Output that no runner framed is one step."""
    steps: list[Step] = []
    annotated: list[Step] = []
    start, cleanup = 0, None
    for index, (_, text, opens_group) in enumerate(lines):
        if opens_group and text.startswith("Run "):
            start, cleanup = index, None
        elif _FAILED.match(text) or _TRAVIS_COMMAND_END.search(text):
            is_gitlab = text.startswith("ERROR: Job failed")
            steps.append(Step(start, cleanup - 1 if cleanup and is_gitlab else index, index))
            start, cleanup = index + 1, None
        elif text.startswith("##[error]"):
            if annotated and annotated[-1].start == start:
                annotated.pop()
            annotated.append(Step(start, index, index))
        elif _PASSED.match(text):
            start, cleanup = index + 1, None
        elif cleanup is None and _CLEANUP.match(text):
            cleanup = index
    # An action that fails prints an error annotation and no exit code.
    starts = {step.start for step in steps}
    steps += [step for step in annotated if step.start not in starts]
    last = len(lines) - 1
    return sorted(steps) or [Step(0, cleanup - 1 if cleanup else last, last)]
