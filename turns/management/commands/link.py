from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from studio.accounts.credentials import issue_owner_link
from turns.management.base import StudioCommand


class Command(StudioCommand):
    help = "Print a new sign-in link for an embedded studio."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", default=8000, type=int, help="default: %(default)s")

    def handle(self, *_: Any, port: int, **options: Any) -> None:
        if not settings.EMBEDDED:
            raise CommandError("a team signs in with passwords; see `turn-studio admin`")
        self.stdout.write((settings.STUDIO_URL or f"http://127.0.0.1:{port}") + issue_owner_link())
