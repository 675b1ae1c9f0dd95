import pytest

from tests.docs.shell import Shell
from tests.studios import Studio


@pytest.fixture(scope="module")
def readers_studio(tmp_path_factory):
    """Not the shared one, since the examples use the project `default` and check all projects."""
    running = Studio(tmp_path_factory.mktemp("studio")).start()
    yield running
    running.stop()
    assert "Traceback" not in running.log


@pytest.fixture
def shell(readers_studio, tmp_path):
    return Shell(readers_studio, tmp_path)
