from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from studio.accounts.models import Project
from turns.management.base import ACTOR, StudioCommand
from turns.management.offline import public_key
from turns.proof.sealing import Altered
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import acts
from turns.store.proof import chain


class Command(StudioCommand):
    help = "Print the public key that checks this studio's seals and bundles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--replaces",
            type=public_key,
            metavar="KEY",
            help="sign from now on with this process's key, in place of that public key",
        )

    def handle(self, *_: Any, replaces: str | None, **options: Any) -> None:
        key = seals.key().public
        if replaces:
            behind = Project.objects.filter(chain__isnull=False).order_by("name")
            projects = list(behind.exclude(chain__key=key))
            if not projects:
                raise CommandError(
                    "the record is signed with this key already; set a new one first"
                )
            for project in projects:  # the new key must not vouch for a forged past
                try:
                    chain.check(project, replaces)
                except Altered as error:
                    raise CommandError(f"{project.name}: {error}; the key stays") from None
            for project in projects:
                with seals.writing(project.id) as its_chain:
                    seals.take_over(its_chain, ACTOR, replaces)
                    acts.record(project.id, ACTOR, Did.CHANGED_KEY, key=key, former=replaces)
        seals.require_key()
        self.stdout.write(key)
