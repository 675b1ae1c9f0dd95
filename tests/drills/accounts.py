"""Run as a program: prints a project, a token and a cookie for each of a rig's drills."""

import json
import sys

import django


def main(count):
    django.setup()
    from django.contrib.auth.models import User
    from django.test import Client

    from studio.accounts import members, projects
    from studio.accounts.credentials import issue_token
    from studio.schema import ensure_schema

    ensure_schema()
    for number in range(count):
        project = projects.for_writing(name := f"drill-{number}", "tests")
        members.add(project, user := User.objects.create(username=name), "operator", "tests")
        (client := Client()).force_login(user)
        cookie = "; ".join(f"{key}={each.value}" for key, each in client.cookies.items())
        token = issue_token(project, "tests", "operator", approves_own=True)
        print(json.dumps({"project": name, "token": token, "cookie": cookie}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
