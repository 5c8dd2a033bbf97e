"""What each forge supplies for a look at a commit's CI."""

from dataclasses import dataclass
from typing import ClassVar

from fable_loop.core.evidence import Evidence
from fable_loop.core.targets.ci import CiTarget
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.memory import ForgeMemory, Relation
from fable_loop.providers.forge.snapshot import Pull, Snapshot, Unit


class NoSuchCommit(Exception):
    pass


@dataclass
class Reader:
    """A forge's side of one look."""

    api: Api
    target: CiTarget
    until_merged: bool
    memory: ForgeMemory
    # All looks green: time for the reads that are worth their cost only then, such as a second opinion.
    confirming: bool = False

    headers: ClassVar[dict[str, str]] = {}

    async def locate(self) -> Pull | None:
        """Fill `memory` with what the target means now."""
        raise NotImplementedError

    async def read(self, *, fully: bool) -> Snapshot:
        """Unless `fully`, parts that rarely change may be old. Raises `NoSuchCommit`."""
        raise NotImplementedError

    async def branch_head(self, *, fully: bool) -> str | None:
        raise NotImplementedError

    async def relation(self, head: str) -> Relation:
        """How `head` stands to our commit."""
        raise NotImplementedError

    async def run_ids(self, sha: str) -> list[int]:
        """Of any commit's runs. They rise with time, so they tell the order of pushes where ancestry does not."""
        raise NotImplementedError

    async def queue_state(self) -> str:
        return ""

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        raise NotImplementedError
