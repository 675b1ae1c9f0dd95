"""The documented commands for a team, behind a real TLS proxy."""

import json
import subprocess
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests import services
from tests.deployment.proxies import HOST, tls_proxy
from tests.deployment.shells import documented, with_addresses
from tests.records import answered
from tests.services import eventually, free_port, listens
from tests.studios import PASSWORD


def test_the_documented_settings_pass_the_deployment_checks(shell):
    own = {  # the checks connect to none of them
        "https://studio.example.com": f"https://{HOST}",
        "db.example.com": f"127.0.0.1:{free_port()}",
        "cache.example.com": f"127.0.0.1:{free_port()}",
    }
    shell.run(with_addresses(documented("cat > .env"), own))
    assert "no issues" in shell.run("turn-studio check --deploy --fail-level WARNING")


@pytest.mark.long
def test_a_team_works_behind_the_proxy(shell, new_database, browser, tmp_path):
    with ExitStack() as running:
        port, tls_port = free_port(), free_port()
        url = f"https://{HOST}:{tls_port}"
        trusting = running.enter_context(tls_proxy(tmp_path / "proxy", tls_port, port))
        own = {
            "https://studio.example.com": url,
            "postgresql://studio@db.example.com/studio": new_database(),
            "redis://cache.example.com": running.enter_context(services.redis()),
        }
        shell.run(with_addresses(documented("cat > .env"), own))
        said = shell.run(documented("check --deploy"), input=PASSWORD)
        assert "System check identified no issues" in said
        for line in documented("turn-studio worker").replace("8000", str(port)).splitlines():
            running.callback((process := subprocess.Popen(line.split(), **shell.place)).wait)
            running.callback(process.kill)
        token = shell.run("turn-studio token tests --role operator").strip()
        eventually(lambda: listens(port))

        headers = {"Authorization": f"Bearer {token}"}
        program = running.enter_context(
            httpx.Client(
                base_url=url, headers=headers, verify=trusting, trust_env=False, timeout=30
            )
        )
        probe = program.get("/readyz").raise_for_status()
        assert probe.headers["Strict-Transport-Security"] == "max-age=31536000"
        _plain_http_is_only_for_programs(program, f"http://127.0.0.1:{port}", url)
        _a_worker_runs_a_turn(program, f"wss://{HOST}:{tls_port}", trusting, headers)
        with browser.new_context(base_url=url, ignore_https_errors=True) as context:
            _a_person_works(context, program)


def _plain_http_is_only_for_programs(program, plain, url):
    assert program.get(f"{plain}/sign-in/").headers["Location"] == f"{url}/sign-in/"
    assert program.get(f"{plain}/readyz").status_code == 200
    assert program.post(f"{plain}/api/v1/records", json=answered().document()).status_code == 200


def _a_worker_runs_a_turn(program, url, trusting, headers):
    options = {"ssl": trusting, "additional_headers": headers, "proxy": None}
    with connect(f"{url}/ws/v1/events", **options) as events:
        asked = {"agent": "ops", "message": "List the open incidents."}
        id = program.post("/api/v1/turns", json=asked).json()["id"]
        assert json.loads(events.recv(30))["root"] == id
    eventually(lambda: program.get(f"/api/v1/turns/{id}").json()["outcome"] == "completed")


def _a_person_works(context, program):
    (page := context.new_page()).goto("/")
    page.get_by_label("Name").fill("first-admin")
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_websocket() as opened:
        page.get_by_role("button", name="Sign in", exact=True).click()
    assert opened.value.url.startswith("wss://")
    secrets = [each for each in context.cookies() if each["name"].startswith(("studio_", "csrf"))]
    assert [each["secure"] for each in secrets] == [True] * 2

    large = json.dumps(answered("Sent through the proxy").document()) + " " * 2**21
    id = program.post("/api/v1/records", content=large).json()["turns"][0]["id"]
    expect(page.locator(f'[data-turn="{id}"]').first).to_be_visible()  # with no reload

    form = {"text": "Seen through the proxy."}
    signed = form | {"csrfmiddlewaretoken": page.input_value("[name=csrfmiddlewaretoken]")}
    own = str(program.base_url).rstrip("/")
    for fields, origin, is_taken in (
        (form, own, False),
        (signed, own.replace("https:", "http:"), False),
        (signed, own, True),
    ):
        sent = page.request.post(f"/turns/{id}/comments", form=fields, headers={"Origin": origin})
        assert sent.status == (200 if is_taken else 403)
    assert len(program.get(f"/api/v1/turns/{id}/review").json()["comments"]) == 1
