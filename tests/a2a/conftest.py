from contextlib import closing

import pytest

from tests.a2a.remotes import Scripted
from tests.jobs.conftest import crew, running_crew  # noqa: F401


@pytest.fixture
def shop():
    with closing(Scripted()) as remote:
        yield remote
