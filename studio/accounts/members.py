"""Who belongs to a project and with which role. Each change goes on its audit trail."""

from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from studio.accounts import invitations
from studio.accounts.access import Action, projects_where, role_in
from studio.accounts.models import Member, Project, Role
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import acts


def add(project: Project, user: User, role: str, actor: str, **detail: Any) -> None:
    with seals.writing(project.id):
        project.members.create(user=user, role=role)
        acts.record(
            project.id, actor, Did.ADDED_MEMBER, person=user.username, role=str(role), **detail
        )


def join(secret: str, user: User) -> Project:
    """Uses up an invitation. A refusal leaves it good for somebody else."""
    invitation = invitations.of(secret)
    with seals.writing(invitation.project_id):
        if role_in(user, invitation.project_id):  # the studio's admins have one too
            raise ValidationError(f"{user.username} is already a member of {invitation.project}")
        invitations.use(invitation)
        how = {"invitation": invitation.id, "invited_by": invitation.by}
        add(invitation.project, user, invitation.role, user.username, **how)
    return invitation.project


def set_role(member: Member, role: str, by: User) -> None:
    with seals.writing(member.project_id):
        former = _role_now(member)
        if role == former:
            return
        if former == Role.ADMIN:
            _step_down(member, by)
        Member.objects.filter(id=member.id).update(role=role)
        change = {"person": member.user.username, "role": role, "former": former}
        acts.record(member.project_id, by.username, Did.CHANGED_ROLE, **change)


def remove(member: Member, by: User) -> None:
    with seals.writing(member.project_id):
        if _role_now(member) == Role.ADMIN:
            _step_down(member, by)
        member.delete()
        acts.record(member.project_id, by.username, Did.REMOVED_MEMBER, person=member.user.username)


def studio_admins() -> list[str]:
    return sorted(User.objects.filter(is_superuser=True).values_list("username", flat=True))


@transaction.atomic
def set_studio_admin(user: User, is_admin: bool, actor: str) -> None:
    """A studio's admin is an admin of every project, so every project's trail is told."""
    user.is_superuser = is_admin
    user.save()
    action = Did.ADDED_STUDIO_ADMIN if is_admin else Did.REMOVED_STUDIO_ADMIN
    for project in Project.objects.order_by("id"):
        acts.record(project.id, actor, action, person=user.username)
        if not is_admin:
            invitations.revoke_all_by(project, user, actor)


def record_everywhere(user: User, actor: str, action: Did, **detail: Any) -> None:
    """Puts what concerns an account on the trail of each project that it can read.

    The seal also makes each socket of those projects check that it is still admitted.
    """
    for project in projects_where(user, Action.READ).order_by("id"):
        acts.record(project.id, actor, action, **detail)


def _role_now(member: Member) -> str:
    if not (role := Member.objects.filter(id=member.id).values_list("role", flat=True).first()):
        raise ValidationError(f"{member.user.username} is no longer a member")
    return role


def _step_down(admin: Member, by: User) -> None:
    """Somebody must be left in charge, and a former admin's invitations must not let them back."""
    others = admin.project.members.filter(role=Role.ADMIN).exclude(id=admin.id)
    if not (by.is_superuser or others.exists()):
        raise ValidationError(
            f"{admin.user.username} is the last admin of {admin.project.name};"
            " make somebody else an admin first"
        )
    invitations.revoke_all_by(admin.project, admin.user, by.username)
