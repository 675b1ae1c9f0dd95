from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from turns.management.base import RecordCommand, chosen_projects
from turns.proof.sealing import Altered
from turns.store.rebuild import rebuild


class Command(RecordCommand):
    help = "Derive all turns again from their entries."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", help="default: all of them")

    def handle(self, *_: Any, project: str | None, **options: Any) -> None:
        for found in chosen_projects(project):
            try:
                count = sum(rebuild(found.id))
            except Altered as error:
                raise CommandError(f"{found.name}: {error}; restore it from a backup") from None
            self.stdout.write(f"{found.name}: rebuilt from {count:,} entries.")
