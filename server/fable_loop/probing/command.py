"""One run of a program, judged by the definition's states."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import methodcaller

from fable_loop.admission.policy import Admission
from fable_loop.admission.reader_states import Reading, is_partial, reading_of
from fable_loop.admission.readers import scrub
from fable_loop.core.classify import NO_STATES, classify
from fable_loop.core.command_rules import Completed, missing_command
from fable_loop.core.content import MAX_BODY, Content
from fable_loop.core.definition import Definition
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, probe_error, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.states import States
from fable_loop.core.tallies import SuiteMemory
from fable_loop.core.targets.plain import CommandTarget
from fable_loop.core.text import digest, quote
from fable_loop.probing.base import Probe
from fable_loop.probing.exits import ErrorExit
from fable_loop.probing.look import Look
from fable_loop.probing.slow_lane import read_content
from fable_loop.probing.suite import SuiteRun, admit_with_report

_KEPT_OUTPUT = 2**20


class CommandMemory(SuiteMemory):
    # Each loop runs a granted command anew, while a reader only watches one run of something else.
    run: str = ""


class CommandProbe(Probe[CommandTarget, CommandMemory]):
    target_model = CommandTarget
    memory_model = CommandMemory

    def admit(self, admission: Admission) -> tuple[CommandTarget, Permit]:
        admission.check_remote("allow_commands", "run commands")
        cwd = os.path.realpath(admission.absolute(self.target.cwd or "."))
        target, sample = self.target.changed(cwd=cwd), self.definition.sample
        if not (self._definition.states or self.definition.until or sample):
            raise Refusal(
                'no loop starts without a success condition: add "success": [0] to states '
                '(with "field" to read it from JSON), or give until.'
            )
        if sample and sample.junit:
            return target, admit_with_report(admission, target, cwd, sample.junit)
        return target, admission.command(target.argv, cwd, target.env)

    @cached_property
    def _reading(self) -> Reading | None:
        return reading_of(self.target.argv)

    @cached_property
    def _definition(self) -> Definition:
        """With the program's own states, if it has some and none were given."""
        given, reading = self.definition, self._reading
        if given.states or given.until or given.sample or not (reading and reading.is_default):
            return given
        return given.changed(states=States.parse(reading.states))

    async def look(self, look: Look[CommandMemory]) -> Observation:
        target, context, permit = self.target, look.context, look.context.permit
        if not permit.reader:
            look.memory.run = look.memory.run or str(look.started_at)

        def keep(printed: Completed) -> None:
            look.partial_output = _output(printed, reader=permit.reader)

        suite = SuiteRun(context, target.argv) if self.definition.sample else None
        argv = context.fill_command((permit.resolved or target.argv[0], *target.argv[1:]))
        with_env = replace(context, environ={**context.environ, **(target.env or {})})
        done = await replace(look, context=with_env).run(argv, target.cwd, keep)
        output = _output(done, reader=permit.reader)
        seen = await self._classified(self._definition, done, reader=permit.reader)
        if done.code != 0:
            seen = ErrorExit(self._definition, target.argv, done, output, seen, permit.reader).judge()
        if not suite:
            seen = await self._with_evidence(seen, done, reader=permit.reader)
        seen = seen.changed(transport=done.transport, output="" if seen.classification == "success" else output)
        return await suite.judged(seen, output, look.memory) if suite else seen

    async def _classified(self, definition: Definition, done: Completed, *, reader: bool) -> Observation:
        states, sample = definition.states or NO_STATES, definition.sample
        if done.truncated and (states.reads_content or definition.until == "changed"):
            return unknown(f"It printed more than {MAX_BODY // 2**20} MB, so its output was not read.")
        printed = done.stdout
        if not reader and (states.pattern or (sample and sample.pattern and not states.field)):
            # Many tools report on standard error.
            printed = b"\n".join(filter(None, (done.stdout, done.stderr)))

        def judge(content: Content) -> Observation:
            if reader:
                content = replace(content, data=scrub(self.target.argv, content.data))
            return classify(definition, content, done.code)

        return await read_content(Content(printed, errors="replace"), judge)

    async def _with_evidence(self, seen: Observation, done: Completed, *, reader: bool) -> Observation:
        """What the same run shows against the verdict of the definition's states."""
        reading, states = self._reading, self._definition.states or NO_STATES
        if seen.classification in ("success", "pending") and (line := missing_command(done)):
            detail = f"It cannot run at all. It said {quote(line, 200)}."
            return Observation("unknown", "command not found", detail=detail, failure=digest(line))
        if reading and reading.fails and reading.fails in done.errors:
            return Observation("terminal_failure", "failed", detail=f"It said {done.said}.")
        if not reading or done.code != 0:
            return seen
        if reading.lists and self.definition.until == "gone" and not (states.reads_content or done.truncated):
            listed = await read_content(Content(done.stdout, errors="replace"), methodcaller("match", reading.lists))
            return seen if listed else Observation("success", "gone", absent=True)
        if seen.classification != "success":
            return seen
        if is_partial(done.stdout):
            return unknown("Some of what it was asked for was not found, so its answer is partial.")
        if states.reads_content or states.require:
            return seen
        if not reading.states:
            return probe_error(f"It exits 0 whichever status it reads. Give {reading.advice}.")
        own = await self._classified(self.definition.changed(states=States.parse(reading.states)), done, reader=reader)
        if own.classification == "success":
            return seen
        return own.changed(detail=f"It exited 0, but its output does not show success. {own.detail}".strip())

    def subject(self, memory: CommandMemory) -> Subject:
        target = self.target
        return Subject(target.describe(), scope=target.family, run=memory.run or target.key)

    async def evidence(self, look: Look[CommandMemory], output: str) -> Evidence:
        evidence = await super().evidence(look, output)
        commit = ""
        if not look.context.permit.reader:
            with suppress(LookFailed):
                head = await look.run(("git", "rev-parse", "--verify", "--quiet", "HEAD"), self.target.cwd)
                commit = head.stdout.decode(errors="replace").strip()[:64]
        return Evidence(evidence.jobs, commit=commit)


def _output(done: Completed, *, reader: bool) -> str:
    """Of a status reader only the error text is kept: its output may hold more than was selected."""
    streams = (done.stderr,) if reader else (done.stdout, done.stderr)
    return "\n".join(stream[-_KEPT_OUTPUT:].decode(errors="replace").rstrip() for stream in streams if stream.strip())
