"""fable-loop does an LLM agent's waiting."""

__version__ = "0.1.0"
