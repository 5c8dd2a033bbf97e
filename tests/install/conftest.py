import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from fable_loop.fronts.cli import main


@dataclass
class User:
    home: Path
    monkeypatch: object
    capsys: object

    def run(self, *words, code=0, **environ):
        """In this process, which keeps the many cases quick."""
        with self.monkeypatch.context() as patch:
            patch.setattr("sys.argv", ["fable-loop", *words])
            for name, value in environ.items():
                patch.setenv(name, value)
            with pytest.raises(SystemExit) as ended:
                main()
        printed = "".join(self.capsys.readouterr())
        assert ended.value.code == code, printed
        return printed

    def write(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path


@pytest.fixture
def user(tmp_path, monkeypatch, capsys):
    """Someone with a new home folder, no programs and no other variables."""
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in {"HOME": tmp_path, "PATH": tmp_path / "bin", "FABLE_LOOP_HOME": tmp_path / "state"}.items():
        monkeypatch.setenv(name, str(value))
    return User(tmp_path, monkeypatch, capsys)
