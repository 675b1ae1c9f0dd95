"""Who and what may use a project, for its Settings page."""

from django.conf import settings

from studio.accounts import invitations, members
from studio.accounts.access import Person, whose_password_may_reset
from studio.accounts.models import PERSON_ROLES, Project, Role
from turns.web.pages import Context


def people_section(viewer: Person, project: Project) -> Context:
    resettable = whose_password_may_reset(viewer).filter(memberships__project=project)
    return {
        "members": project.members.select_related("user").order_by("user__username"),
        "resettable": set(resettable.values_list("id", flat=True)),
        "studio_admins": members.studio_admins(),
        "invitations": invitations.unexpired().filter(project=project),
        "tokens": project.tokens.order_by("id"),
        "person_roles": PERSON_ROLES,
        "token_roles": Role.values,
        "has_address": bool(settings.STUDIO_URL),
    }
