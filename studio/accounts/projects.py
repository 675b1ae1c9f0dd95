"""Creates projects and changes their settings, on the audit trail."""

from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from studio.accounts import members
from studio.accounts.models import DEFAULT_PROJECT, Project, Role, valid_project_name
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import acts


def for_writing(name: str, actor: str) -> Project:
    """A project is created by the first thing that a command writes to it."""
    valid_project_name(name)
    return Project.objects.filter(name=name).first() or _get_or_create(name, actor)[0]


@transaction.atomic
def create(name: str, admin: User) -> Project:
    valid_project_name(name)
    if name == DEFAULT_PROJECT and not admin.is_superuser:
        raise ValidationError(f"the name {name} is kept for what commands send without a project")
    project, is_new = _get_or_create(name, admin.username)
    if not is_new:
        raise ValidationError(f"there is already a project named {name}")
    members.add(project, admin, Role.ADMIN, admin.username)
    return project


def change_settings(project: Project, actor: str, **values: Any) -> None:
    """A setting is a column of the project, with a value that JSON can hold."""
    with seals.writing(project.id):
        project.refresh_from_db()
        changed = {name: new for name, new in values.items() if getattr(project, name) != new}
        if changed:
            vars(project).update(changed)
            project.save(update_fields=changed)
            acts.record(project.id, actor, Did.CHANGED_SETTINGS, **changed)


@transaction.atomic
def _get_or_create(name: str, actor: str) -> tuple[Project, bool]:
    project, is_new = Project.objects.get_or_create(name=name)
    if is_new:
        admins = members.studio_admins()
        acts.record(project.id, actor, Did.CREATED_PROJECT, name=name, studio_admins=admins)
    return project, is_new
