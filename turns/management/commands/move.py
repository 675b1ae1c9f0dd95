from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from turns.management.base import StudioCommand
lazy from studio.moving import move


class Command(StudioCommand):
    help = "Copy an embedded studio's backup into a team's empty database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("backup", type=Path, metavar="BACKUP", help="the folder from `backup`")

    def prepare(self) -> None:
        """The tables are made only once the backup has been found fit."""
        if settings.EMBEDDED:
            raise CommandError("set DATABASE_URL to the PostgreSQL database to move to")

    def handle(self, *_: Any, backup: Path, **options: Any) -> None:
        try:
            rows = move(backup.absolute())
        except OSError as error:
            raise CommandError(f"cannot read {error.filename}: {error.strerror}") from None
        self.stdout.write(f"Moved {rows:,} rows. Check them with `turn-studio verify`.")
