"""Puts on the audit trail which turns a page has shown to a person."""

from django.http import HttpRequest

from studio.accounts.access import Audience
from turns.models import Turn
from turns.store.audit import openings


def note_opened(request: HttpRequest, *turns: Turn) -> None:
    if isinstance(audience := request.user, Audience):  # noted for each who is sent the drawing
        audience.opened.update(turn.root_id for turn in turns)
        return
    for turn in turns:
        openings.note(turn.project_id, request.user.get_username(), turn.root_id)
