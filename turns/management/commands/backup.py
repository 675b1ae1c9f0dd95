from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from studio import backups, schema
from turns.management.base import StudioCommand
from turns.runner.endings import Misconfigured


class Command(StudioCommand):
    help = "Copy an embedded studio and its keys to a new folder. Safe while serving."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")

    def prepare(self) -> None:
        """Migrates nothing, so that a backup can come before an upgrade's first change."""
        if not settings.EMBEDDED:
            raise CommandError("this is a team's studio: back up its PostgreSQL with pg_dump")
        schema.require_studio()

    def handle(self, *_: Any, folder: Path, **options: Any) -> None:
        try:
            backups.write(folder := folder.absolute())
            backups.check_keys()  # afterwards, since the record is worth a copy all the same
        except Misconfigured as error:
            raise CommandError(f"{folder} has the database, but a wrong key: {error}") from None
        except OSError as error:
            raise CommandError(f"cannot write {folder}: {error.strerror}") from None
        self.stdout.write(f"Backed up to {folder}. It holds the keys, so keep it private.")
