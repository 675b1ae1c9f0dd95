"""Checks that a project's remote agents follow from its acts."""

from urllib.parse import urlsplit

import msgspec

from turns.models import Act, RemoteAgent
from turns.record.acts import Did
from turns.store.sql.snapshot import snapshot

_ACTIONS = (Did.REGISTERED_AGENT, Did.MARKED_AGENT, Did.REMOVED_AGENT)


@snapshot()
def fault(project_id: int) -> str | None:
    told: dict[str, tuple[str, bool]] = {}
    for row in Act.objects.filter(project=project_id, action__in=_ACTIONS).order_by("number"):
        detail = row.record.detail
        host, _ = told.pop(detail["agent"], ("", False))
        if row.action != Did.REMOVED_AGENT:
            told[detail["agent"]] = detail.get("host", host), detail["safe_to_evaluate"]
    try:
        found = {
            each.name: (urlsplit(each.endpoint.url).netloc, each.safe_to_evaluate)
            for each in RemoteAgent.objects.filter(project=project_id)
        }
    except msgspec.DecodeError, ValueError:
        return "a remote agent cannot be read"
    differing = (name for name in sorted({*told, *found}) if told.get(name) != found.get(name))
    return next((f"remote agent {name} is not as it was registered" for name in differing), None)
