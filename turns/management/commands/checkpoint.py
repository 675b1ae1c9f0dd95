from argparse import ArgumentParser
from typing import Any

from turns.management.base import RecordCommand, chosen_projects
from turns.store import seals
from turns.store.proof import checkpoints


class Command(RecordCommand):
    help = "Print the newest seals, to keep elsewhere for `verify --checkpoint`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", help="default: all of them")

    def handle(self, *_: Any, project: str | None, **options: Any) -> None:
        seals.require_key()
        for checkpoint in filter(None, map(checkpoints.newest, chosen_projects(project))):
            self.stdout.write(checkpoint.line.decode())
