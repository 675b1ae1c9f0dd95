"""Follows a live studio's only turn, in a browser and through the API."""

from playwright.sync_api import expect

from tests.services import eventually


def settings(project):
    """What a client needs to send to a project."""
    token = project.headers["Authorization"].removeprefix("Bearer ")
    return {"url": project.studio.url, "token": token}


def open_running_turn(page):
    expect(page.locator("[data-turn]")).to_contain_text("running")
    page.locator("[data-turn]").click()
    expect_state(page, "running")


def expect_state(page, outcome):
    expect(page.locator("[data-stamp=state] dd")).to_contain_text(outcome)


def only_turn(project, check=lambda turn: True):
    """The whole turn, once it passes the check."""

    def passing():
        rows = project.request("GET", "turns").json()["items"]
        if len(rows) != 1:
            return None
        turn = project.request("GET", f"turns/{rows[0]['id']}").json()
        return check(turn) and turn

    return eventually(passing)


def calls_of(turn):
    return [(call["name"], call["status"]) for call in turn["tool_calls"]]
