"""fable-loop does an LLM agent's waiting."""

from typing import TYPE_CHECKING

from fable_loop.core.errors import FableLoopError, Refusal, StoreError
from fable_loop.core.version import __version__

if TYPE_CHECKING:
    from fable_loop.api.python import LoopRecord, wait, wait_async
else:

    def __getattr__(name: str) -> object:
        """What runs loops is imported at its first use, since every command imports this package."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import fable_loop.api.python

        return getattr(fable_loop.api.python, name)


__all__ = ["FableLoopError", "LoopRecord", "Refusal", "StoreError", "__version__", "wait", "wait_async"]
