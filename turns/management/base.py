import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from studio.accounts.models import DEFAULT_PROJECT, Project
from studio.schema import ensure_schema, require_studio
from turns.record import controls
from turns.runner.endings import Misconfigured, Refused

ACTOR = "command line"


class StudioCommand(BaseCommand):
    """Migrates first if need be, and turns the errors that users can cause into one line."""

    requires_system_checks = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def prepare(self) -> None:
        ensure_schema()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            with errors_in_one_line():
                self.prepare()
                return super().execute(*args, **options)
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None


class RecordCommand(StudioCommand):
    """Works on what is on record, so success on a new, empty store would mislead."""

    def prepare(self) -> None:
        require_studio()
        super().prepare()


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    except (Misconfigured, Refused) as error:
        raise CommandError(controls.replaced(str(error))) from None
    except DatabaseError as error:
        raise CommandError(f"the database: {' '.join(str(error).split())}") from None


def add_project(parser: ArgumentParser) -> None:
    parser.add_argument("--project", default=DEFAULT_PROJECT, help="default: %(default)s")


def chosen_projects(name: str | None) -> list[Project]:
    """The project with this name, or with no name all of them."""
    projects = Project.objects.order_by("name")
    found = list(projects.filter(name=name) if name else projects)
    if name and name != DEFAULT_PROJECT and not found:
        known = ", ".join(project.name for project in projects) or "none yet"
        raise CommandError(f"there is no project {name!r}; the projects are: {known}")
    return found
