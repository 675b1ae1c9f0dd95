"""What must hold of the store of format 1, wherever it has been taken."""

import re
from contextlib import contextmanager

import httpx

from tests.deployment import format_1
from tests.services import eventually
from tests.studios import Sender

VERIFIED = "what the pages show follows from them"


def sign_in(client, name, password):
    form = {"login": name, "password": password}
    form["csrfmiddlewaretoken"] = csrf_token(client.get("/sign-in/"))
    return client.post("/sign-in/", data=form, follow_redirects=True)


def csrf_token(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


@contextmanager
def browsing(studio, name=format_1.MEMBER, password=format_1.PASSWORD):
    with httpx.Client(base_url=studio.url, trust_env=False, timeout=30) as client:
        assert "data-turn=" in sign_in(client, name, password).text
        yield client


def assert_holds_format_1(studio):
    """It ends by approving the turn that waits, which takes both keys."""
    expected, program = format_1.expected(), Sender(studio, "default", format_1.TOKEN)

    def get(path):
        return program.request("GET", path).raise_for_status().json()

    assert {id: format_1.essence(get(f"turns/{id}")) for id in expected["turns"]} == expected[
        "turns"
    ]
    assert program.request("GET", f"turns/{expected['erased']}").is_client_error
    assert get(f"turns?q={format_1.ERASED_WORD}")["items"] == []
    assert expected["approved"] in [each["id"] for each in get("turns?q=restart search")["items"]]
    revoked = Sender(studio, "default", format_1.REVOKED_TOKEN)
    assert revoked.request("GET", "stats").status_code == 401

    review = get(f"turns/{expected['approved']}/review")
    assert (review["state"], review["labels"]) == ("accepted", ["restart"])
    assert [each["text"] for each in review["comments"]] == ["The restart helped."]
    run = get("evals/ops-desk/runs/1")
    assert (run["passed"], run["samples"]) == (1, 1)

    with browsing(studio) as client:
        page = client.get(f"/turns/{expected['approved']}").text
        assert "The restart helped." in page
        assert "By the runbook." in page
        assert "checkout" in client.get("/approvals").raise_for_status().text
        assert "erased" in client.get("/audit").text.lower()
        assert "ops-desk" in client.get("/evals").text
        client.get("/causes").raise_for_status()

    (asked,) = get("approvals")["items"]
    waiting = f"turns/{expected['waiting']}"
    decision = {"call": asked["call"], "approved": True, "reason": "It is still needed."}
    program.request("POST", f"{waiting}/decisions", json=decision).raise_for_status()
    eventually(lambda: get(waiting)["outcome"] not in ("waiting", "running"))
    assert get(waiting)["outcome"] == "completed"
    assert "restart_service ok" in format_1.essence(get(waiting))["tool_calls"]


def assert_verifies(studio):
    """With the key and the checkpoint that were saved when the store was made."""
    expected = format_1.expected()
    (saved := studio.folder / "checkpoint").write_text(expected["checkpoint"])
    assert VERIFIED in studio.output("verify", "--key", expected["key"], "--checkpoint", saved)
