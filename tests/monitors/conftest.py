import pytest

from tests.monitors.rig import stop_workers


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    with stop_workers(tmp_path / "home") as home:
        yield home
