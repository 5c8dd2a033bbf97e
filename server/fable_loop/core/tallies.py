"""How often each test of a sampled suite ran and failed."""

from collections.abc import Mapping

from pydantic import Field

from fable_loop.core.model import Memory
from fable_loop.core.text import digest

MAX_FAILED_TESTS = 1000


def _key(name: str) -> str:
    # A suite may have very many tests, and only those that fail need their names.
    return digest(name)[:12]


class Tally(Memory):
    # The runs whose tests are known.
    runs: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    # Only a report lists the tests that passed. Without one, each test is taken to be in every run.
    ran: dict[str, int] = Field(default_factory=dict)

    def add(self, failed_by_name: Mapping[str, bool], *, lists_all: bool) -> None:
        self.runs += 1
        for name, failed in failed_by_name.items():
            if lists_all:
                self.ran[_key(name)] = self.ran.get(_key(name), 0) + 1
            if failed and (name in self.failures or len(self.failures) < MAX_FAILED_TESTS):
                self.failures[name] = self.failures.get(name, 0) + 1

    def runs_of(self, name: str) -> int:
        return self.ran.get(_key(name), self.runs)


class SuiteMemory(Memory):
    """Two tallies, because a report and the output spell one test's name differently."""

    reported: Tally = Field(default_factory=Tally)
    printed: Tally = Field(default_factory=Tally)
    # Why a run's report could not be used, the last time that it could not.
    report_trouble: str = ""
