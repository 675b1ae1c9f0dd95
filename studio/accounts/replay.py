"""Checks that a project's members, invitations, tokens and settings follow from its acts."""

from typing import Any

from studio.accounts.members import studio_admins
from studio.accounts.models import Project
from turns.models import Act
from turns.record import acts
from turns.record.acts import Did

# By what a thing is called, such as "member reviewer-a", what it is.
State = dict[str, Any]

_SETTINGS = [each for each in Project._meta.concrete_fields if each.name not in ("id", "name")]
_ACTIONS = (
    Did.CREATED_PROJECT,
    Did.CHANGED_SETTINGS,
    Did.ADDED_STUDIO_ADMIN,
    Did.REMOVED_STUDIO_ADMIN,
    Did.INVITED,
    Did.REVOKED_INVITATION,
    Did.ADDED_MEMBER,
    Did.CHANGED_ROLE,
    Did.REMOVED_MEMBER,
    Did.CREATED_TOKEN,
    Did.REVOKED_TOKEN,
)


def first_difference(project_id: int) -> str | None:
    """Names the first thing that the acts do not account for. Call it in a snapshot or a lock."""
    project = Project.objects.get(id=project_id)
    told: State = {"the project's name": project.name}
    told |= {f"setting {field.name}": field.get_default() for field in _SETTINGS}
    for row in Act.objects.filter(project=project, action__in=_ACTIONS).order_by("number"):
        if problem := _apply(row.record, told):
            return problem
    found: State = {}
    for name, value in _stored(project):
        if name in found or name not in told:
            return f"{name} was not added by any act"
        if value != told[name]:
            return f"{name} has been changed"
        found[name] = value
    return next((f"{name} is missing" for name in told if name not in found), None)


def _stored(project: Project) -> list[tuple[str, Any]]:
    members = project.members.values_list("user__username", "role")
    return [
        ("the project's name", project.name),
        *((f"setting {field.name}", field.value_from_object(project)) for field in _SETTINGS),
        *((f"studio admin {name}", True) for name in studio_admins()),
        *((f"member {name}", role) for name, role in members),
        *(
            (f"invitation {each.id}", (each.by, each.on_record))
            for each in project.invitations.all()
        ),
        *((each.actor, (each.by, each.on_record)) for each in project.tokens.all()),
    ]


def _apply(act: acts.Act, told: State) -> str | None:
    detail = act.detail
    match act.action:
        case Did.CREATED_PROJECT:
            told["the project's name"] = detail["name"]
            told |= {f"studio admin {name}": True for name in detail["studio_admins"]}
        case Did.CHANGED_SETTINGS:
            told |= {f"setting {name}": value for name, value in detail.items()}
        case Did.ADDED_STUDIO_ADMIN:
            told[f"studio admin {detail['person']}"] = True
        case Did.REMOVED_STUDIO_ADMIN:
            told.pop(f"studio admin {detail['person']}", None)
        case Did.INVITED:
            told[f"invitation {detail['invitation']}"] = act.actor, detail
        case Did.REVOKED_INVITATION:
            told.pop(f"invitation {detail['invitation']}", None)
        case Did.ADDED_MEMBER | Did.CHANGED_ROLE:
            told[f"member {detail['person']}"] = detail["role"]
            # A forged invitation is gone once it is used, and leaves a member with a true act.
            if "invitation" in detail:
                _, invited = told.pop(f"invitation {detail['invitation']}", ("", {}))
                if invited.get("role") != detail["role"]:
                    return f"member {detail['person']} used an invitation that no act made"
        case Did.REMOVED_MEMBER:
            told.pop(f"member {detail['person']}", None)
        case Did.CREATED_TOKEN:
            told[f"token {detail['name']}"] = act.actor, detail
        case Did.REVOKED_TOKEN:
            told.pop(f"token {detail['name']}", None)
    return None
