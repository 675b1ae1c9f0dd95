import pytest

from tests.drills.rig import Rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as made:
        yield made


def pytest_collection_modifyitems(config, items):
    """Leaves out the drills that have no meaning in this mode, which is not to skip them."""
    other = "embedded_only" if config.getoption("team") else "team_only"
    items[:] = [item for item in items if not item.get_closest_marker(other)]


def pytest_configure(config):
    config.addinivalue_line("markers", "team_only: a drill that runs with --team alone")
    config.addinivalue_line("markers", "embedded_only: a drill that --team leaves out")
