import pytest

from tests.admission.asking import Desk


@pytest.fixture
def desk(tmp_path):
    for name in ("project", "bin"):
        (tmp_path / name).mkdir(mode=0o755)
    return Desk(tmp_path / "project", {"PATH": str(tmp_path / "bin")})
