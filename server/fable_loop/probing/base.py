"""The shape that every probe and provider has."""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar, cast

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.core.definition import Definition
from fable_loop.core.evidence import Evidence, FailedJob, Subject
from fable_loop.core.model import Memory
from fable_loop.core.observation import Observation
from fable_loop.core.permit import Permit
from fable_loop.core.targets.base import Target
from fable_loop.probing.context import Context
from fable_loop.probing.earlier import FindEarlier
from fable_loop.probing.look import Look, M

T = TypeVar("T", bound=Target)


@dataclass
class Probe(Generic[T, M]):
    """One instance serves one loop while this process runs it, so it may keep caches."""

    definition: Definition

    target_model: ClassVar[type[Target]]
    memory_model = Memory

    @property
    def target(self) -> T:
        return cast(T, self.definition.probe)

    def admit(self, admission: Admission) -> tuple[T, Permit]:
        """The target with absolute paths, and why it may be repeated."""
        raise NotImplementedError

    def continuing(self, find: FindEarlier) -> T:
        """Before `pin`: the target with what it needs of the loop that `after` names, which may later be pruned."""
        return self.target

    async def pin(self, context: Context) -> T:
        """Fix what is meant now, after admission and without the network. May raise `Refusal`."""
        return self.target

    def unpinned(self) -> T:
        """The target for the next occurrence of a repeating monitor, which is then pinned anew."""
        return self.target

    async def next_offset(self, memory: M, context: Context) -> tuple[int, str] | None:
        """Where the next occurrence of a repeating monitor starts to read, so that nothing is seen twice."""
        return None

    def points_raised(self, memory: M) -> list[str]:
        """A key for each thing that `needs_attention` told of, by which a repeating monitor knows a new one."""
        return []

    async def look(self, look: Look[M]) -> Observation:
        """Read once and judge. May raise `LookFailed`."""
        raise NotImplementedError

    def hears_news(self, context: Context) -> bool:
        """Whether `news` can return at all."""
        return type(self).news is not Probe.news

    async def news(self, memory: M, context: Context) -> None:
        """Return once another look is worth making, at once if that has been so since the last look began.

        It is awaited between looks and cancelled when one falls due. It spends no request and changes no memory.
        """
        await anyio.sleep_forever()

    def subject(self, memory: M) -> Subject:
        return Subject(self.target.describe(), scope=self.target.family, run=self.target.key)

    async def evidence(self, look: Look[M], output: str) -> Evidence:
        """After a bad ending, on a small budget of its own. `output` is the last that a look returned."""
        return Evidence((FailedJob("output", log=output),) if output else ())
