"""Where state and settings live."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Paths:
    state: Path
    config: Path

    @property
    def store(self) -> Path:
        return self.state / "store.sqlite3"

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(state=home, config=home / "config.toml")

    @classmethod
    def of_user(cls) -> "Paths":
        if home := os.environ.get("FABLE_LOOP_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        return cls(
            state=platformdirs.user_state_path("fable-loop", appauthor=False),
            config=platformdirs.user_config_path("fable-loop", appauthor=False) / "config.toml",
        )
