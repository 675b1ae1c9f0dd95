"""What can be known of the Dockerfile and the compose file with no engine."""

import json
import re
import shlex

import yaml

from tests.deployment.shells import documented
from tests.docs.pages import ROOT

SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def without_address(command):
    return re.sub(r" --(host|port) \S+", "", command)


def test_the_containers_run_the_documented_commands():
    web, worker, migrate = (SERVICES[name]["command"] for name in ("web", "worker", "migrate"))
    running = documented("turn-studio worker").splitlines()
    assert list(map(without_address, running)) == [without_address(web), worker]
    assert migrate in documented("check --deploy").splitlines()
    (default,) = re.findall(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert json.loads(default) == shlex.split(web)


def test_the_docs_set_every_variable_that_compose_asks_for():
    asked = set(re.findall(r"\$\{(\w+)", (ROOT / "compose.yaml").read_text()))
    written = documented("cat > .env") + documented("docker compose up")
    assert asked <= set(re.findall(r"(\w+)=", written))


def test_only_the_server_is_published_and_only_where_the_proxy_looks():
    (published,) = [port for each in SERVICES.values() for port in each.get("ports", [])]
    assert published == "127.0.0.1:8000:8000"
    assert "server 127.0.0.1:8000;" in (ROOT / "deploy/nginx.conf").read_text()
