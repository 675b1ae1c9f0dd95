"""Gives out checkpoints, and checks that a chain still holds them."""

from studio.accounts.models import Project
from turns.models import Seal
from turns.proof.checkpoints import Checkpoint
from turns.proof.sealing import Altered
from turns.store import seals
from turns.store.sql.bulk import column_text
from turns.store.whole import iso_time


def newest(project: Project) -> Checkpoint | None:
    seal = Seal.objects.filter(project=project).defer("entries").order_by("number").last()
    if not seal:
        return None
    time = iso_time(seal.time) or ""
    signed = seal.digest, seal.signature, seals.key().public
    return Checkpoint(project.name, seal.number, time, *signed)


def check(saved: Checkpoint) -> None:
    """With a chain that verifies, this shows that nothing up to the checkpoint has been undone."""
    found = Seal.objects.filter(project__name=column_text(saved.project), number=saved.seal)
    digest = found.values_list("digest", flat=True).first()
    what = f"seal {saved.seal}, which the checkpoint of {saved.time} holds,"
    if digest is None:
        raise Altered(f"{what} has been removed")
    if digest != saved.digest:
        raise Altered(f"{what} has been replaced")
