"""What every target can say about itself."""

import json
import re
from typing import Annotated, ClassVar, Literal

from fable_loop.core.model import Duration, Folded, Model
from fable_loop.core.text import digest

# Whether what was there before the wait counts.
Since = Annotated[Literal["start", "now"], Folded]
_IDS = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?=[a-f]*\d)[0-9a-f]{7,64}\b|(?<![.:\d])\d+", re.I)


class Target(Model):
    type: str
    timeout: Duration | None = None

    # Providers judge by themselves, so a definition gives them no `states`.
    has_own_states: ClassVar[bool] = False
    untils: ClassVar[tuple[str, ...]] = ("gone", "changed")
    # A repeating monitor pins it again for each occurrence, as a branch's head moves.
    resolves_anew: ClassVar[bool] = False
    # It waits on other loops, and sends nothing itself.
    is_group: ClassVar[bool] = False
    # What success is when the definition does not say; empty if it must say.
    default_success: ClassVar[str] = ""
    # For the tool list: its arguments in a few words, and more on those that need it.
    help: ClassVar[str] = ""
    field_help: ClassVar[dict[str, str]] = {}

    def describe(self) -> str:
        """A few words for results and lists."""
        raise NotImplementedError

    @property
    def is_local(self) -> bool:
        """Whether a look stays on this machine, so that it may be repeated in under a second."""
        return False

    @property
    def key(self) -> str:
        """The same for every loop that waits on this very thing."""
        return digest(self._written())

    @property
    def family(self) -> str:
        """The same for things of one kind, such as /jobs/41 and /jobs/42, which share a history."""
        return digest(_IDS.sub("#", self._written()))

    def _written(self) -> str:
        return json.dumps(self.model_dump(mode="json", exclude={"timeout", "since", "offset", "born"}))
