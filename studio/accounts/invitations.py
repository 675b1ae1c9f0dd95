"""Links that each let one person into a project, with a role. There is no other way to sign up."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from studio.accounts.digests import digest_of, new_secret
from studio.accounts.models import Invitation, Project
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import acts

DAYS = 7
MAX_LABEL = 64
_SPENT = "that invitation has been used or revoked, or has expired; ask for a new one"


def invite(project: Project, role: str, by: str, label: str = "") -> str:
    """Returns the link's path."""
    if len(label) > MAX_LABEL or not label.isprintable():
        raise ValidationError(f"say whom it is for in up to {MAX_LABEL} printable characters")
    secret, digest = new_secret()
    expires = timezone.now().replace(microsecond=0) + timedelta(days=DAYS)
    with seals.writing(project.id):
        made = project.invitations.create(
            role=role, by=by, label=label, digest=digest, expires=expires
        )
        acts.record(project.id, by, Did.INVITED, **made.on_record)
    return reverse("invitation", args=[secret])


def unexpired() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires__gt=timezone.now()).order_by("id")


def of(secret: str) -> Invitation:
    if found := unexpired().filter(digest=digest_of(secret)).select_related("project").first():
        return found
    raise ValidationError(_SPENT)


def use(invitation: Invitation) -> None:
    """Of two requests with one link, only one deletes the row."""
    if not Invitation.objects.filter(id=invitation.id).delete()[0]:
        raise ValidationError(_SPENT)


def revoke(invitation: Invitation, actor: str) -> None:
    with seals.writing(invitation.project_id):
        if not Invitation.objects.filter(id=invitation.id).delete()[0]:
            raise ValidationError("that invitation has just been used or revoked")
        acts.record(invitation.project_id, actor, Did.REVOKED_INVITATION, invitation=invitation.id)


def revoke_all_by(project: Project, user: User, actor: str) -> None:
    for invitation in unexpired().filter(project=project, by=user.username):
        revoke(invitation, actor)
