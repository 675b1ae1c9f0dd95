from itertools import islice

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from studio.accounts.access import Action, projects_where
from turns.formats import reader_process
from turns.models import RootTurn
from turns.store.commits.ingest import Ingest
from turns.web import actions, pages
from turns.web.panes import marks

TURNS_LISTED = 20


@actions.action
def import_files(request: HttpRequest, project: str) -> HttpResponse:
    found = pages.named(pages.readable(request).values(), project)
    if not projects_where(request.user, Action.SEND).filter(id=found.id).exists():
        raise PermissionDenied("Importing needs the operator or admin role.")
    ingest = Ingest(found.id, actor=request.user.get_username())
    with reader_process.place():
        try:
            for upload in request.FILES.getlist("files"):
                ingest.read_sent(upload.name or "", upload.read())
        except reader_process.Unavailable:
            ingest.finish_import("page")  # earlier files may be stored, and belong on the trail
            raise
        receipt = ingest.finish_import("page")
    listed = RootTurn.objects.filter(id__among=list(islice(receipt.turns, TURNS_LISTED)))
    turns = [(turn, receipt.turns[turn.id]) for turn in listed.order_by("time", "id")]
    context = {
        "project": found,
        "receipt": receipt,
        "turns": turns,
        "scripted": marks.scripted(turn.id for turn, _ in turns),
        "more_turns": len(receipt.turns) - len(turns),
        "more_refusals": receipt.refused - len(receipt.refusals),
    }
    return render(request, "receipt.html", context)
