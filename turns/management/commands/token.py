from argparse import ArgumentParser
from typing import Any

from studio.accounts import projects
from studio.accounts.credentials import issue_token
from studio.accounts.models import Role
from turns.management.base import ACTOR, StudioCommand, add_project


class Command(StudioCommand):
    help = "Print a new API token. It is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="who or what will use it")
        add_project(parser)
        parser.add_argument(
            "--role", choices=Role.values, default=Role.INGEST.value, help="default: %(default)s"
        )
        parser.add_argument(
            "--approves-own", action="store_true", help="let it approve writes in turns it started"
        )

    def handle(self, *_: Any, name: str, project: str, role: str, **options: Any) -> None:
        rights = Role(role), options["approves_own"]
        self.stdout.write(issue_token(projects.for_writing(project, ACTOR), name, *rights, ACTOR))
