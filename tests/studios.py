"""A whole studio in processes of its own, used as people and programs would use it."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psycopg
from websockets.sync.client import connect

from tests.services import eventually, free_port, listens

MANAGE = Path(__file__).parent.parent / "manage.py"
PASSWORD = "a long enough passphrase"
# Loading certificates would take longer than most requests.
PLAIN_HTTP = {"trust_env": False, "verify": False, "timeout": 30}
TOKENS = """
import sys, django
from django.core.management import call_command
django.setup()
for name in sys.argv[1:]:
    call_command("token", "tests", project=name, role="operator")
"""


class Studio:
    def __init__(self, folder, **env):
        self.folder, self.port, self.server = Path(folder), free_port(), None
        self.grpc_port = None
        self.url, self.cookies = f"http://127.0.0.1:{self.port}", None
        self.env = os.environ | {"STUDIO_HOME": str(self.folder / "home")} | env
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
        self.is_team = bool(self.env.get("DATABASE_URL"))
        if self.is_team and "DATABASE_URL" not in env:
            name = f"studio_{secrets.token_hex(4)}"
            with psycopg.connect(self.env["DATABASE_URL"], autocommit=True) as database:
                database.execute(f"CREATE DATABASE {name}")
            self.env["DATABASE_URL"] = f"{self.env['DATABASE_URL'].rpartition('/')[0]}/{name}"

    def command(self, *arguments):
        return [sys.executable, str(MANAGE), *map(str, arguments)]

    def run(self, *arguments, input=""):
        command = self.command(*arguments)
        return subprocess.run(command, env=self.env, input=input, capture_output=True, text=True)

    def output(self, *arguments, input=""):
        done = self.run(*arguments, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def start(self, *arguments):
        with (self.folder / "serve.log").open("w") as log:
            command = self.command("serve", "--port", self.port, *arguments)
            command += ["--grpc-port", str(self.grpc_port)] if self.grpc_port else []
            self.server = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        eventually(lambda: self.server.poll() is not None or (listens(self.port) and self.log))
        assert self.server.poll() is None, self.log
        return self

    def stacks(self):
        """The log, once the server has printed where each of its threads stands."""

        def is_whole():  # Python breaks off at some frames of a thread that is at work
            self.server.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
            return "studio/cli.py" in self.log  # the main thread comes last

        eventually(is_whole)
        return self.log

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.wait()

    def project(self, role="operator"):
        name = f"p{secrets.token_hex(4)}"
        return Sender(self, name, self.output("token", "tests", "--project", name, "--role", role))

    def projects(self):
        """New projects without end. One process makes a batch, as starting it is the cost."""
        while True:
            names = [f"p{secrets.token_hex(4)}" for _ in range(16)]
            command = [sys.executable, "-c", TOKENS, *names]
            tokens = subprocess.check_output(command, env=self.env, cwd=MANAGE.parent, text=True)
            for name, token in zip(names, tokens.split(), strict=True):
                yield Sender(self, name, token)

    def sign_in(self, page):
        if self.is_team:
            self.output("admin", "first-admin", input=PASSWORD)
            page.goto(self.url)
            page.get_by_label("Name").fill("first-admin")
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Sign in", exact=True).click()
        else:
            page.goto(self.output("link", "--port", self.port))
        page.wait_for_selector("[data-project]")


class Sender:
    """A program with a token for one project."""

    def __init__(self, studio, name, token):
        self.studio, self.name = studio, name
        self.headers = {"Authorization": f"Bearer {token}"}
        self.home_page = f"{studio.url}/?project={name}"

    def request(self, method, path, **options):
        url = f"{self.studio.url}/api/v1/{path}"
        return httpx.request(method, url, headers=self.headers, **PLAIN_HTTP, **options)

    def send(self, document, **query):
        """Returns the address of the first turn that the document is about."""
        body = document if isinstance(document, bytes) else json.dumps(document)
        response = self.request("POST", "records", content=body, params=query)
        assert response.status_code == 200, response.text
        return f"{self.studio.url}/turns/{response.json()['turns'][0]['id']}"

    def ingest(self, document):
        """Sends from another process than the server's."""
        self.studio.output("ingest", "-", "--project", self.name, input=json.dumps(document))

    def events(self, cursor="", **options):
        url = f"ws://127.0.0.1:{self.studio.port}/ws/v1/events?cursor={cursor}"
        return connect(url, additional_headers=self.headers, proxy=None, **options)
