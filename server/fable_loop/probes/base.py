"""The shape that every probe and provider has, and how one is found."""

import importlib
import importlib.util
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from fable_loop.core.definition import Definition
from fable_loop.core.evidence import Evidence, FailedJob, Subject
from fable_loop.core.observation import Observation
from fable_loop.core.targets.base import Target

if TYPE_CHECKING:
    from fable_loop.probes.look import Look, Surroundings

T = TypeVar("T", bound=Target)
# What a probe remembers between looks: JSON, committed with each observation, so it survives a restart.
Memory = dict[str, Any]


@dataclass
class Probe(Generic[T]):
    """One instance serves one loop while this process runs it, so it may keep caches."""

    definition: Definition

    @property
    def target(self) -> T:
        return cast(T, self.definition.probe)

    async def pin(self, around: "Surroundings") -> T:
        """Fix what is meant now, after admission and without the network. May raise `Refusal`."""
        return self.target

    def unpinned(self) -> T:
        """The target for the next occurrence of a repeating monitor, which is then pinned anew."""
        return self.target

    async def look(self, look: "Look") -> Observation:
        """Read once and judge. May raise `LookFailed`."""
        raise NotImplementedError

    def subject(self, memory: Memory) -> Subject:
        return Subject(self.target.describe(), scope=self.target.family, run=self.target.key)

    async def evidence(self, look: "Look", output: str) -> Evidence:
        """After a bad ending, on a small budget of its own. `output` is the last that a look returned."""
        return Evidence((FailedJob("output", log=output),) if output else ())


@cache
def _probe_class(kind: str) -> type[Probe[Any]]:
    package = "probes" if importlib.util.find_spec(f"fable_loop.probes.{kind}") else "providers"
    return cast(type[Probe[Any]], importlib.import_module(f"fable_loop.{package}.{kind}").PROBE)


def probe_for(definition: Definition) -> Probe[Any]:
    """The module named after `probe.type`, in `probes` or `providers`, offers its class as PROBE."""
    return _probe_class(definition.probe.type)(definition)
