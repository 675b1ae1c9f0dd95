"""The one place that decides who may do what in a project."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet

from studio.accounts.models import Member, Project, Role, Token
from studio.accounts.names import is_of_a_person
from turns.models import Act
from turns.record.acts import Did
from turns.store.sql import fetch

Person = User | AnonymousUser


class Personal(Exception):
    """What was being drawn for an audience depends on who reads it."""


@dataclass(slots=True)
class Audience:
    """Stands in for all who have one role in one project. It has no name, and no other project."""

    project_id: int
    role: str
    was_asked_its_name: bool = False
    opened: set[str] = field(default_factory=set)  # the root turns that it was shown

    def get_username(self) -> str:
        self.was_asked_its_name = True
        raise Personal


class Standing(NamedTuple):
    """What a signed-in person's access to a project rests on, besides their session."""

    role: str | None
    password: str  # its hash; a new one ends their sessions


class Action(Enum):
    """What can be done, with the roles that may do it."""

    READ = (Role.VIEWER, Role.REVIEWER, Role.OPERATOR, Role.ADMIN)
    EXPORT = (Role.REVIEWER, Role.OPERATOR, Role.ADMIN)
    REVIEW = EXPORT  # to comment, label, assign and sign off, and to resolve a cause
    RUN = (Role.OPERATOR, Role.ADMIN)  # also to cancel, and to decide a write
    SEND = (Role.INGEST, Role.OPERATOR, Role.ADMIN)
    ADMINISTER = (Role.ADMIN,)


def role_may(role: str | None, action: Action) -> bool:
    return role in action.value


def token_may(token: Token, action: Action) -> bool:
    return role_may(token.role, action)


def projects_where(person: Person | Audience, action: Action) -> QuerySet[Project]:
    """The projects in which a person may do something. The studio's admins may in all."""
    if isinstance(person, Audience):
        own = Project.objects.filter(id=person.project_id)
        return own if role_may(person.role, action) else own.none()
    if not person.is_active:
        return Project.objects.none()
    if person.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(members__user=person.pk, members__role__in=action.value)


def may(person: Person, action: Action, project_id: int) -> bool:
    return projects_where(person, action).filter(id=project_id).exists()


def people_who(project_id: int, action: Action) -> list[str]:
    """The names of those who may do something in a project, in order."""
    having_a_role, roles = fetch.among("role", action.value)
    found = fetch.by_sql(
        "SELECT username FROM auth_user WHERE is_active AND (is_superuser OR id IN"
        f" (SELECT user_id FROM accounts_member WHERE project_id = %s AND {having_a_role}))",
        [project_id, roles],
    )
    return sorted(name for (name,) in found)


def role_in(person: Person | Audience, project_id: int) -> str | None:
    if isinstance(person, Audience):
        return person.role if project_id == person.project_id else None
    if not person.is_active:
        return None
    if person.is_superuser:
        return Role.ADMIN
    found = fetch.rows(Member, "role", project=project_id, user=person.pk)
    return found[0][0] if found else None


def standings(project_id: int, user_ids: Collection[int]) -> dict[int, Standing]:
    """Of those who are active. It is asked before every live update, so it spares the ORM."""
    roles = dict(fetch.rows(Member, "user role", project=project_id, user__among=user_ids))
    users = fetch.rows(User, "id is_superuser password", id__among=user_ids, is_active=True)
    return {
        id: Standing(Role.ADMIN.value if is_admin else roles.get(id), password)
        for id, is_admin, password in users
    }


def barred_callers(project: Project, actor: str) -> set[str]:
    """Whose writes an actor may not approve. A token counts as the person who made it."""
    if not project.second_approver:
        return set()
    # From the trail, so that revoking a token after it has asked changes nothing.
    made = Act.objects.filter(project=project, action=Did.CREATED_TOKEN)
    makers = {
        Token(name=act.detail["name"]).actor: act.actor
        for act in made.values_list("record", flat=True)
        if is_of_a_person(act.actor)
    }
    person = makers.get(actor, actor)
    return {person, *(token for token, maker in makers.items() if maker == person)}


def may_create_projects(person: Person) -> bool:
    return person.is_superuser or projects_where(person, Action.ADMINISTER).exists()


def whose_password_may_reset(person: Person) -> QuerySet[User]:
    """A new password gives the whole account, so it must open nothing that the person lacks."""
    others = User.objects.exclude(username=person.get_username()).filter(is_active=True)
    if person.is_active and person.is_superuser:
        return others
    ruled = projects_where(person, Action.ADMINISTER)
    inside = Member.objects.filter(project__in=ruled).values("user")
    outside = Member.objects.exclude(project__in=ruled).values("user")
    return others.filter(is_superuser=False, pk__in=inside).exclude(pk__in=outside)


def may_reset_password(person: Person, whose: User) -> bool:
    return whose_password_may_reset(person).filter(pk=whose.pk).exists()
