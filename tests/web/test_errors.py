import errno
import io
import json

import pytest
from django.test import Client

from tests.records import answered
from turns.formats import reader_process
from turns.models import Act, RootTurn
from turns.record.acts import Did

pytestmark = pytest.mark.django_db


def test_a_stale_form_is_explained_to_a_person_and_to_the_pages_script():
    client = Client(enforce_csrf_checks=True)
    page = client.post("/sign-in/")
    assert page.status_code == 403
    assert "reload its page" in page.text
    assert ">Sign in</a>" in page.text
    told = client.post("/sign-in/", headers={"HX-Request": "true"})
    assert (told.status_code, told["Content-Type"]) == (403, "text/plain")


def test_an_outage_is_named_to_the_pages_script(monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("studio.accounts.views.SignIn.post", fail)
    monkeypatch.setattr("studio.outages._found_full", 0)  # so that it is put back
    told = Client(raise_request_exception=False).post("/sign-in/", headers={"HX-Request": "true"})
    assert (told.status_code, told["Content-Type"]) == (503, "text/plain")
    assert told.text.startswith("The disk is full")


def test_a_fault_keeps_the_theme_and_its_details_to_itself(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("a private detail")

    monkeypatch.setattr("studio.accounts.views.SignIn.get_context_data", fail)
    client = Client(raise_request_exception=False)
    client.cookies["theme"] = "dark"
    page = client.get("/sign-in/")
    assert page.status_code == 500
    assert 'data-theme="dark"' in page.text
    assert "private" not in page.text


def test_an_upload_that_is_cut_short_has_its_earlier_files_on_the_trail(
    member, project, monkeypatch
):
    read, calls = reader_process.read, []

    def busy_after_one(*arguments):
        if calls:
            raise reader_process.Unavailable("the studio is busy; send this again")
        calls.append(arguments)
        return read(*arguments)

    monkeypatch.setattr(reader_process, "read", busy_after_one)
    files = [io.BytesIO(json.dumps(answered().document()).encode()) for _ in range(2)]
    assert member().post(f"/projects/{project.name}/import", {"files": files}).status_code == 503
    assert RootTurn.objects.filter(project=project).count() == 1
    assert Act.objects.get(project=project, action=Did.IMPORTED).record.detail["new"] == 1
