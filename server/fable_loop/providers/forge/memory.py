"""What is remembered of a commit's CI between looks."""

from typing import Any, cast

from pydantic import ConfigDict

from fable_loop.core.model import Memory


class ForgeMemory(Memory):
    model_config = ConfigDict(extra="allow")

    @property
    def values(self) -> dict[str, Any]:
        return cast(dict[str, Any], self.model_extra)
