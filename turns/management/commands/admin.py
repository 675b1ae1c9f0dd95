import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.management import CommandError
from django.db import transaction

from studio.accounts import members, names, passwords
from turns.management.base import ACTOR, StudioCommand


class Command(StudioCommand):
    help = "Make an admin of the whole studio, or give one a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the password is asked for, or read from standard input")
        parser.add_argument(
            "--remove",
            action="store_true",
            help="leave them only the roles that they have as a member",
        )

    def handle(self, *_: Any, name: str, remove: bool, **options: Any) -> None:
        user = User.objects.filter(username=name).first() if name.isascii() else None
        if remove:
            _remove(user)
            self.stdout.write(f"{name} is no longer an admin of the whole studio.")
        else:
            _make(user, name)
            self.stdout.write(f"{name} is an admin, and can sign in with that password.")
            if user:
                self.stdout.write("The account existed. Every other way into it has been closed.")


def _make(known: User | None, name: str) -> None:
    if not known:
        names.check_free(name)
    user, password = known or User(username=name), _ask_password()
    validate_password(password, user)
    with transaction.atomic():
        user.is_active = True
        members.set_studio_admin(user, True, ACTOR)
        passwords.hand_over(user, password, ACTOR)


def _remove(user: User | None) -> None:
    if not user or not user.is_superuser:
        raise CommandError(
            f"the studio's admins are: {', '.join(members.studio_admins()) or 'none'}"
        )
    if user.username == names.OWNER or members.studio_admins() == [user.username]:
        raise CommandError("the owner, or the last admin of the studio, cannot be removed")
    members.set_studio_admin(user, False, ACTOR)


def _ask_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    if (password := getpass()) != getpass("Again: "):
        raise CommandError("the two passwords differ")
    return password
