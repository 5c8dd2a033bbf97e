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
    # A look costs nothing, so there is nothing to save by guessing when to make it.
    is_free: ClassVar[bool] = False
    # Its service charges nothing for an unchanged reply, so it is looked at often.
    unchanged_is_free: ClassVar[bool] = False
    # Its service says how long earlier runs took, so the time that a wait took is not kept.
    has_own_history: ClassVar[bool] = False
    # Its probe asks for each secret that it needs by name.
    names_its_secrets: ClassVar[bool] = False
    # It repeats whatever request or command it is given, and knows nothing of what answers, or since when.
    is_generic: ClassVar[bool] = False
    # What is observed when the states name no field or pattern.
    code_name: ClassVar[str] = ""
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
    def local_address(self) -> tuple[str, int] | None:
        """The host and port that a look connects to, if they are on this machine."""
        return None

    @property
    def is_provider(self) -> bool:
        """Whether it is a service whose states we know, unlike a port or a group."""
        return self.has_own_states and not (self.is_group or self.is_free)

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
