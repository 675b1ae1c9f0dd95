import secrets
import shutil
from functools import partial

import psycopg
import pytest

from tests import services
from tests.deployment import format_1
from tests.deployment.shells import Shell
from tests.studios import Studio


@pytest.fixture(scope="package")
def postgresql():
    if missing := services.missing_for_team():
        pytest.skip(f"{missing} is not installed")
    with services.postgresql() as url:
        yield url


@pytest.fixture
def new_database(postgresql):
    def make(options=""):
        name = f"studio_{secrets.token_hex(4)}"
        with psycopg.connect(postgresql, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name} {options}")
        return f"{postgresql.rpartition('/')[0]}/{name}"

    return make


@pytest.fixture(scope="package")
def upgraded(tmp_path_factory):
    """Copies the store of format 1, as this release leaves it, to a folder."""
    studio = Studio(tmp_path_factory.mktemp("upgraded"), DATABASE_URL="", REDIS_URL="")
    home = format_1.unpack(studio.folder / "home")
    assert "rebuilt from" in studio.output("rebuild")
    return partial(shutil.copytree, home, dirs_exist_ok=True)


@pytest.fixture
def embedded(own_studio):
    return partial(own_studio, DATABASE_URL="", REDIS_URL="")


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path / "user")
