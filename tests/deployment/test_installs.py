"""Installs with pip into fresh environments, away from the checkout."""

import re
import shutil
import subprocess
import sys

import httpx
import pytest

from studio import __version__
from tests.docs.pages import ROOT
from tests.services import python_of
from tests.studios import Sender, Studio

pytestmark = pytest.mark.long


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def fresh(folder, version, *wanted):
    run(python_of(version), "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", *wanted, cwd=folder)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What to give pip for each package. The wheels are built from what has been committed."""
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, clone)
    for package in (clone, clone / "client"):
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=package)
    url = f"git+{clone.as_uri()}"
    return {
        "wheel": (next(clone.glob("dist/*.whl")), next(clone.glob("client/dist/*.whl"))),
        "git": (url, f"{url}#subdirectory=client"),
    }


class Installed(Studio):
    def __init__(self, folder, programs):
        super().__init__(folder, DATABASE_URL="", REDIS_URL="", PYTHONPATH="")
        self.programs = programs

    def command(self, *arguments):
        return [str(self.programs / "turn-studio"), *map(str, arguments)]


def assert_serves_the_demo(folder, programs):
    studio = Installed(folder, programs)
    assert studio.output("--version") == __version__
    try:
        (link,) = re.findall(r"http://\S+/sign-in/\S+", studio.start("--demo").log)
        with httpx.Client(base_url=studio.url, trust_env=False, timeout=60) as client:
            page = client.get(link, follow_redirects=True).text
            turns = re.findall(r'data-turn="(\w+)"', page)
            files = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)
            assert len(turns) == 20  # a full first screen
            whole = client.get("/?project=demo", headers={"HX-Request": "true"})
            assert whole.text.count("data-turn=") > 30
            assert len(files) > 3
            others = ["/causes", "/evals", "/agents", "/audit", "/api/v1/docs"]
            for path in (*files, f"/turns/{turns[0]}", *others):
                assert client.get(path).status_code == 200, path
        program = Sender(studio, "demo", studio.output("token", "t", "--role", "operator"))
        assert program.request("POST", "records", content=b"{").is_client_error
        assert "INC-" in studio.output("run", "ops", "List the open incidents.")
        studio.output("verify")
    except httpx.ReadTimeout:
        pytest.fail(studio.stacks())
    finally:
        studio.stop()
    assert "Traceback" not in studio.log
    assert "Warning" not in studio.log


@pytest.mark.parametrize("source", ["wheel", "git"])
class TestInstalling:
    def test_the_studio(self, sources, source, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        assert_serves_the_demo(tmp_path, fresh(tmp_path, "3.15", sources[source][0]))

    @pytest.mark.parametrize("version", ["3.11", "3.13", "3.15"])
    def test_the_client_brings_nothing_with_it(self, sources, source, version, tmp_path):
        programs = fresh(tmp_path, version, sources[source][1])
        run(programs / "python", "-I", "-c", "import turn_studio_client.sender")
        (installed,) = run(programs / "pip", "freeze").splitlines()
        assert re.match("turn.studio.client", installed)


def test_the_clients_extras_need_no_django(sources, tmp_path):
    programs = fresh(tmp_path, "3.15", f"{sources['wheel'][1]}[adk,otel]")
    run(programs / "python", "-I", "-c", "import turn_studio_client.adk, turn_studio_client.otel")
    assert "django" not in run(programs / "pip", "freeze").lower()


def test_the_dockerfiles_install_works_on_the_files_that_it_copies(tmp_path, monkeypatch):
    build = (ROOT / "Dockerfile").read_text().replace("\\\n", "").split("\nFROM ")[0]
    (source := tmp_path / "source").mkdir()
    for line in re.findall(r"^COPY (.*)", build, re.MULTILINE):
        *names, target = line.split()
        run("cp", "-R", *names, source / target, cwd=ROOT)
    (script,) = re.findall(r"^RUN (.*)", build, re.MULTILINE)
    python = python_of(re.match(r"FROM python:([\d.]+)", build)[1])
    script = script.replace("/opt/turn-studio", str(tmp_path / "venv"))
    run("sh", "-c", script.replace("python -m", f"{python} -m"), cwd=source)
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)
    assert_serves_the_demo(tmp_path, tmp_path / "venv/bin")
