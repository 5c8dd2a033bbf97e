"""One run of a program, judged by the definition's states."""

import os
from contextlib import suppress
from dataclasses import replace

from fable_loop.admission.policy import Admission
from fable_loop.admission.readers import scrub
from fable_loop.core.classify import MAX_BODY, NO_STATES, Content, classify
from fable_loop.core.command_rules import Completed
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.tallies import SuiteMemory
from fable_loop.core.targets.plain import CommandTarget
from fable_loop.probing.base import Probe
from fable_loop.probing.exits import ErrorExit
from fable_loop.probing.look import Look, read_content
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
        if sample and sample.junit:
            return target, admit_with_report(admission, target.argv, cwd, sample.junit)
        return target, admission.command(target.argv, cwd)

    async def look(self, look: Look[CommandMemory]) -> Observation:
        target, permit = self.target, look.context.permit
        if not permit.reader:
            look.memory.run = look.memory.run or str(look.started_at)

        def keep(printed: Completed) -> None:
            look.partial_output = _output(printed, reader=permit.reader)

        suite = SuiteRun(look.context) if self.definition.sample else None
        argv = look.context.fill_command((permit.resolved or target.argv[0], *target.argv[1:]))
        done = await look.run(argv, target.cwd, keep)
        output = _output(done, reader=permit.reader)
        states, sample = self.definition.states or NO_STATES, self.definition.sample
        printed = done.stdout
        if not permit.reader and (states.pattern or (sample and sample.pattern and not states.field)):
            # Many tools report on standard error.
            printed = b"\n".join(filter(None, (done.stdout, done.stderr)))

        def judge(content: Content) -> Observation:
            if permit.reader:
                content = replace(content, data=scrub(target.argv, content.data))
            return classify(self.definition, content, done.code)

        seen = await read_content(Content(printed, errors="replace"), judge)
        if done.truncated and (states.reads_content or self.definition.until == "changed"):
            seen = unknown(f"It printed more than {MAX_BODY // 2**20} MB, so its output was not read.")
        if done.code != 0:
            seen = ErrorExit(self.definition, target.argv, done, output, seen, permit.reader).judge()
        seen = seen.changed(transport=done.transport, output="" if seen.classification == "success" else output)
        return await suite.judged(seen, output, look.memory) if suite else seen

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
