"""fable-loop does an LLM agent's waiting."""

from fable_loop.core.version import __version__

__all__ = ["__version__"]
