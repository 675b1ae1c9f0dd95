import os
import subprocess
import sys
import zipfile
from pathlib import Path


def test_the_wheel_draws_a_page_away_from_the_checkout(tmp_path):
    checkout = Path(__file__).parents[2]
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed := tmp_path / "installed")
    entry_points = next(installed.glob("*.dist-info/entry_points.txt")).read_text()
    assert "turn-studio = studio.cli:main" in entry_points

    script = """
from django.test import Client
for path in ("/sign-in/", "/static/css/base.css"):
    print(Client().get(path, headers={"Host": "localhost"}).status_code)
"""
    done = subprocess.run(
        [sys.executable, "-c", "from studio.cli import main; main()", "shell", "-v0", "-c", script],
        cwd=installed,
        env=os.environ | {"STUDIO_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["200", "200"], done.stderr
