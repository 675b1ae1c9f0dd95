"""Chooses the mode before Django loads: embedded, or with --team a private PostgreSQL and Redis."""

import gc
import os
import tempfile
from contextlib import ExitStack

import pytest

from tests import services

_running = ExitStack()


def pytest_addoption(parser):
    parser.addoption("--team", action="store_true", help="run on PostgreSQL and Redis")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config, args):
    for name in [name for name in os.environ if name.startswith("STUDIO_")]:
        del os.environ[name]
    os.environ.pop("DATABASE_URL", None)
    os.environ.pop("REDIS_URL", None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright leaves a loop running in this thread
    os.environ["STUDIO_HOME"] = _running.enter_context(tempfile.TemporaryDirectory())
    early_config.add_cleanup(_running.close)
    if "--team" in args and not services.missing_for_team():
        os.environ["DATABASE_URL"] = _running.enter_context(services.postgresql())
        os.environ["REDIS_URL"] = _running.enter_context(services.redis())


def pytest_configure(config):
    gc.set_threshold(20_000)  # as the command does
    config.addinivalue_line("markers", "both_modes: runs embedded, and again with --team")
    config.addinivalue_line("markers", "long: runs by make test-long only")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.config.getoption("team") and (missing := services.missing_for_team()):
        pytest.skip(f"{missing} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


def pytest_ignore_collect(collection_path, config):
    """Importing the other files, with their frameworks, would take longer than most tests."""
    is_test = collection_path.match("test_*.py")
    if is_test and config.getoption("markexpr").startswith("both_modes and"):
        return "both_modes" not in collection_path.read_text() or None
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that start processes are slow, and go first so that the workers end together.

    A file's browser tests come last: Playwright's loop keeps `asyncio.run` from working.
    """
    slow = {item.path for item in items if "tmp_path_factory" in item.fixturenames}
    items.sort(key=lambda item: (item.path not in slow, item.path, "browser" in item.fixturenames))
    gc.freeze()  # no collection need look at the frameworks again
