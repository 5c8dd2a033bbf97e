"""Where state and settings live."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from fable_loop.config.sandbox import current_sandbox, is_writable, workspace_state


@dataclass(frozen=True)
class Paths:
    state: Path
    config: Path
    # The user's own state folder, where a sandbox makes it read-only. `state` is then in the workspace.
    read_only_state: Path | None = None

    @property
    def store(self) -> Path:
        return self.state / "store.sqlite3"

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(state=home, config=home / "config.toml")

    @classmethod
    def of_user(cls) -> "Paths":
        usual = cls._usual()
        if not current_sandbox() or is_writable(usual.state):
            return usual
        return replace(usual, state=workspace_state(Path.cwd()) or usual.state, read_only_state=usual.state)

    def how_to_write(self) -> str:
        if self.read_only_state and (sandbox := current_sandbox()):
            return (
                f"To lift that, a person can {sandbox.allow_folder.format(folder=self.read_only_state)}, "
                "though any sandboxed command could then store a loop whose command runs outside the sandbox"
            )
        return "Make its folder writable, or set FABLE_LOOP_HOME to another"

    @classmethod
    def _usual(cls) -> "Paths":
        if home := os.environ.get("FABLE_LOOP_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        return cls(
            state=platformdirs.user_state_path("fable-loop", appauthor=False),
            config=platformdirs.user_config_path("fable-loop", appauthor=False) / "config.toml",
        )
