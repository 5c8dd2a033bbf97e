"""What one run of a sampled command says about its tests."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from glob import glob
from typing import NamedTuple

from fable_loop.admission.files import why_private
from fable_loop.admission.policy import Admission, NeedsGrant
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.tallies import SuiteMemory
from fable_loop.core.targets.plain import CommandTarget
from fable_loop.core.text import one_line, quote
from fable_loop.core.transports import NO_TESTS
from fable_loop.diagnosis import junit
from fable_loop.diagnosis.lines import plain_lines
from fable_loop.diagnosis.no_tests import says_no_test_ran
from fable_loop.diagnosis.test_names import failed_tests
from fable_loop.probing.context import Context
from fable_loop.probing.logfile import read_end
from fable_loop.probing.slow_lane import in_slow_lane

MAX_REPORT = 64 * 2**20
_NAME_CHARS, _QUICK_CHARS = 300, 5000


class _Findings(NamedTuple):
    # Whether each test failed, by its name.
    reported: dict[str, bool] | None
    report_trouble: str
    printed: dict[str, bool]
    why_none_ran: str


def admit_with_report(admission: Admission, target: CommandTarget, cwd: str, report: str) -> Permit:
    """A person is asked once, for whichever of the two needs a grant."""
    admission.check_remote("allow_files", "read files")
    path = admission.absolute(os.path.join(cwd, os.path.expanduser(report.removesuffix("/*.xml"))))
    permits, needs = [], []
    for admit in (partial(admission.file, path), partial(admission.command, target.argv, cwd, target.env)):
        try:
            permits.append(admit())
        except NeedsGrant as need:
            needs.append(need)
    if needs:
        grants = tuple(grant for need in needs for grant in need.grants)
        raise NeedsGrant(" ".join(need.reason for need in needs), grants)
    return replace(permits[1], report=permits[0].resolved)


class SuiteRun:
    """Made before the command starts, so that a report from an earlier run is never taken for this one's."""

    def __init__(self, context: Context, argv: Sequence[str]) -> None:
        self._command = " ".join(argv)
        self._permit, self._secrets = context.permit, context.secrets
        self._before = _versions(context.permit.report)

    async def judged(self, seen: Observation, output: str, memory: SuiteMemory) -> Observation:
        read = partial(self._read, output, passed=seen.classification == "success")
        found = await in_slow_lane(read) if self._permit.report or len(output) > _QUICK_CHARS else read()
        memory.report_trouble = found.report_trouble or memory.report_trouble
        # A benchmark runs no test, and still gives the number that was asked for.
        if found.why_none_ran and seen.measure is None:
            return probe_error(f"No test ran. {found.why_none_ran}", NO_TESTS).changed(output=output)
        if found.reported:
            memory.reported.add(found.reported, lists_all=True)
            if any(found.reported.values()):
                seen = seen.changed(classification="terminal_failure", output=output)
        if found.printed or seen.classification == "success":
            memory.printed.add(found.printed, lists_all=False)
        return seen

    def _read(self, output: str, *, passed: bool) -> _Findings:
        reported, trouble = self._report()
        # A run that passed may print failures that it expected.
        printed = {} if passed else dict.fromkeys(map(self._shown, failed_tests(plain_lines(output))), True)
        why = ""
        # A report may list the file that could not be loaded as a failed test.
        if all((reported or {}).values()) and (line := says_no_test_ran(output, self._command)):
            why = f"It said {quote(self._secrets.redact(line))}."
        elif reported == {} and not printed:
            why = "Its report lists none that did."
        return _Findings(reported, self._secrets.redact(trouble), printed, why)

    def _shown(self, name: str) -> str:
        return one_line(self._secrets.hide_known(name), _NAME_CHARS)

    def _report(self) -> tuple[dict[str, bool] | None, str]:
        """Whether each test failed, or why that is not known."""
        if not self._permit.report:
            return None, ""
        written = [
            path for path, version in _versions(self._permit.report).items() if self._before.get(path) != version
        ]
        tests: dict[str, bool] = {}
        try:
            for path in written:
                for name, failed in junit.outcomes(_content(path, self._permit)):
                    shown = self._shown(name)
                    tests[shown] = failed or tests.get(shown, False)
        except (ValueError, OSError, LookFailed) as error:
            return None, str(error).rstrip(".")
        return (tests, "") if written else (None, "the run did not write it")


def _versions(report: str) -> dict[str, tuple[int, ...]]:
    """Of the file, or of each report in the folder: Maven and Gradle write one for each class."""
    versions: dict[str, tuple[int, ...]] = {}
    for path in glob("*.xml", root_dir=report) if os.path.isdir(report) else [report]:
        with suppress(OSError):
            info = os.stat(whole := os.path.join(report, path))
            versions[whole] = info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
    return versions


def _content(path: str, permit: Permit) -> bytes:
    # A grant is for the real path that was admitted: a link that leads elsewhere is judged anew.
    was_granted = bool(why_private(permit.report, permit.project))
    data, info = read_end(path, replace(permit, granted=was_granted, resolved=path), MAX_REPORT)
    if info.st_size > MAX_REPORT:
        raise ValueError(f"it is over {MAX_REPORT // 2**20} MB")
    return data
