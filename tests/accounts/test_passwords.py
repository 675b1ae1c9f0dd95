"""Signing in with a password, its limits, and getting a new one."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from studio.accounts import config, members
from tests.accounts.doing import change, is_signed_in, secret_in, sign_in, trail, twice
from tests.records import new_project
from tests.studios import PASSWORD

pytestmark = pytest.mark.django_db

NEW = "quite another passphrase"


def test_a_sign_in_goes_on_the_trail_of_each_of_the_persons_projects(person, project):
    user, second, foreign = person("viewer", "viewer-a").user, new_project(), new_project()
    members.add(second, user, "admin", "tests")
    assert "do not match" in sign_in("viewer-a", "wrong").text
    assert sign_in("Viewer-A", browser=(browser := Client())).url == "/"
    assert is_signed_in(browser)
    act = ("viewer-a", "signed in", {"how": "password"})
    assert [trail(each, "signed in") for each in (project, second, foreign)] == [[act], [act], []]


def test_a_sign_in_leads_on_only_within_the_studio(person):
    person("viewer", "viewer-a")
    assert 'name="next" value="/events"' in Client().get("/sign-in/?next=/events").text
    for asked, led in (("/events", "/events"), ("https://elsewhere.example/", "/")):
        assert sign_in("viewer-a", query_params={"next": asked}).url == led


@pytest.mark.both_modes
def test_five_failures_lock_a_name_from_any_address(person):
    person("viewer", "viewer-a"), person("viewer", "viewer-b")
    tries = [sign_in("viewer-a", "wrong", REMOTE_ADDR=f"192.0.2.{n}") for n in range(5)]
    assert {each.status_code for each in tries} == {200}
    locked = sign_in("VIEWER-A")
    assert (locked.status_code, "Too many attempts" in locked.text) == (429, True)
    assert sign_in("viewer-b").status_code == 302
    assert sign_in("a\0b").status_code == 200


@pytest.mark.parametrize(("proxies", "for_another_client"), [(0, 429), (1, 302)])
def test_an_address_is_limited_as_the_proxy_gives_it(person, settings, proxies, for_another_client):
    def via(chain):
        return {"headers": {"X-Forwarded-For": chain}}

    settings.ALLAUTH_TRUSTED_PROXY_COUNT = proxies
    person("viewer", "viewer-a")
    for number in range(10):
        sign_in(f"nobody-{number}", **via(f"198.51.100.{number}, 192.0.2.1"))
    assert sign_in("viewer-a", **via("192.0.2.1")).status_code == 429
    assert sign_in("viewer-a", **via("192.0.2.2")).status_code == for_another_client


def test_an_https_address_means_one_proxy_unless_told_otherwise(monkeypatch):
    assert [config.proxy_count(url) for url in ("", "http://a", "https://a")] == [0, 0, 1]
    monkeypatch.setenv("STUDIO_PROXIES", "2")
    assert config.proxy_count("https://a") == 2
    monkeypatch.setenv("STUDIO_PROXIES", "yes")
    with pytest.raises(ImproperlyConfigured, match="STUDIO_PROXIES"):
        config.proxy_count("")


def test_a_change_of_password_needs_the_old_one_and_ends_other_sign_ins(person):
    here, elsewhere = person("viewer", "viewer-a"), Client()
    sign_in("viewer-a", browser=elsewhere)
    for wrong in ({"current": "wrong", **twice(NEW)}, {"current": PASSWORD, **twice("short")}):
        assert here.post("/account/password", wrong).status_code == 400
    assert here.post("/account/password", {"current": PASSWORD, **twice(NEW)}).status_code == 302
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert [sign_in("viewer-a", each).status_code for each in (PASSWORD, NEW)] == [200, 302]


def test_guessing_the_current_password_is_limited(person):
    here = person("viewer")
    statuses = [here.post("/account/password", {"current": "x"}).status_code for _ in range(6)]
    assert statuses == [400] * 5 + [429]


def test_an_admins_link_sets_a_lost_password_once(person, project):
    admin, lost, found = person("admin", "admin-a"), person("viewer", "viewer-a"), Client()
    replaced, link = (
        secret_in(change(admin, project, f"members/{lost.member.id}/password-link")) for _ in "12"
    )
    assert Client().get(replaced).status_code == 403
    assert is_signed_in(lost)
    assert found.post(link, twice(NEW)).status_code == 302
    assert (is_signed_in(found), is_signed_in(lost)) == (True, False)
    assert Client().post(link, twice()).status_code == 403
    assert sign_in("viewer-a", NEW).status_code == 302
    assert trail(project, "issued password link")[0][::2] == ("admin-a", {"person": "viewer-a"})


def test_a_password_link_opens_nothing_that_its_maker_lacks(person, project):
    admin, shared, chief = person("admin"), person("viewer"), person("viewer")
    earlier = secret_in(change(admin, project, f"members/{shared.member.id}/password-link"))
    members.add(new_project(), shared.user, "viewer", "tests")
    members.set_studio_admin(chief.user, True, "tests")
    assert Client().post(earlier, twice(NEW)).status_code == 403
    for whose in (shared, chief, admin):
        assert change(admin, project, f"members/{whose.member.id}/password-link").status_code == 403
    assert "Password link" not in admin.get(f"/projects/{project.name}/settings").text
    assert change(chief, project, f"members/{shared.member.id}/password-link").status_code == 200


@pytest.mark.both_modes
def test_other_spellings_of_a_name_share_its_limit(person):
    person("viewer", "viewer-a")
    for _ in range(5):
        sign_in("viewer-a", "wrong")
    assert {sign_in(name).status_code for name in ("VIEWER-A", "v\u0131ewer-a")} == {429}
