"""Finds what an address names in the token's project. Anything else is a 404."""

from turns.api.auth import TokenRequest
from turns.models import Thread, Turn
from turns.review.changes import Missing
from turns.store import lookup
from turns.store.audit import openings


def turn(request: TokenRequest, id: str) -> Turn:
    return lookup.turn_in(request.auth.project_id, id)


def root_id(request: TokenRequest, id: str) -> str:
    return turn(request, id).root_id


def opened(request: TokenRequest, id: str) -> Turn:
    """For a route that gives a turn's content, which goes on the audit trail."""
    return openings.opened(request.auth.project_id, request.auth.actor, id)


def thread_id(request: TokenRequest, id: str) -> str:
    threads = Thread.objects.filter(project=request.auth.project_id)
    if not (id.isalnum() and threads.filter(id=id).exists()):
        raise Missing("this project has no thread with that id")
    return id
