"""Names for plain data. It imports nothing of ours, so the lightest commands may use it."""

from typing import Any

Json = dict[str, Any]
