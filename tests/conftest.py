import pytest
from django.contrib.auth.models import User
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from studio.accounts import members
from tests import records, services
from tests.studios import Studio

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
expect.set_options(timeout=40_000)


@pytest.fixture
def project(db):
    return records.new_project()


@pytest.fixture
def member(client, project):
    """Signs the test client in with a role in the project."""

    def sign_in(role="operator"):
        user = User.objects.create(username=f"{role}-{project.name}")
        members.add(project, user, role, "tests")
        client.force_login(user)
        return client

    return sign_in


@pytest.fixture
def own_studio(tmp_path):
    """Makes studios that a test starts, stops and configures itself."""
    made = []

    def make(**env):
        (folder := tmp_path / str(len(made))).mkdir()
        made.append(Studio(folder, **env))
        return made[-1]

    yield make
    for studio in made:
        studio.stop()


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    running = Studio(tmp_path_factory.mktemp("studio"))
    running.grpc_port = services.free_port()
    yield running.start()
    running.stop()
    assert "Traceback" not in running.log


@pytest.fixture(scope="session")
def with_demo(studio):
    """Gives the shared studio its project `demo`, which takes some seconds."""
    studio.stop()
    assert "Traceback" not in studio.log
    studio.start("--demo")


@pytest.fixture(scope="session")
def senders(studio):
    return studio.projects()


@pytest.fixture
def sender(senders):
    return next(senders)


@pytest.fixture(scope="module")
def browser():
    """For one file at a time: while Playwright is up, this thread can run no other loop."""
    if not (program := services.chromium()):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def signed_in(browser, studio):
    if not studio.cookies:
        with browser.new_context() as context:
            studio.sign_in(context.new_page())
            studio.cookies = context.storage_state()
    return studio.cookies


@pytest.fixture
def page(browser, signed_in):
    """A signed-in tab. A script error, or anything that the policy blocks, fails the test."""
    problems = []
    size = {"width": 1440, "height": 860}
    with browser.new_context(storage_state=signed_in, viewport=size, timezone_id="UTC") as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
        yield context.new_page()
    assert not problems
