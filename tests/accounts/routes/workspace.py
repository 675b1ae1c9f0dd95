from tests.accounts.routes import EXPORT, READ, RUN, SEND, page, socket
from turns.models import Entry, Text

MESSAGE = {"agent": "ops", "message": "Is checkout healthy?"}
DECISION = {"call": "1.1", "verdict": "approve", "reason": "Yes."}


def a_text(world):
    return Text.objects.filter(project=world.project).earliest("digest").digest


def an_entry(world):
    return Entry.objects.filter(project=world.project, format="adk").earliest("number").number


ROUTES = [
    page("GET /", READ),
    page("GET /turns/<id>", READ),
    page("GET /turns/<id>/records", READ),
    page("GET /turns/<id>/events", READ),
    page("GET /turns/<id>/state", READ),
    page("GET /turns/<id>/task", READ),
    page("GET /threads/<id>", READ),
    page("GET /turns/<id>/export", EXPORT),
    page("GET /threads/<id>/export", EXPORT),
    page("GET /agents", READ),
    page("GET /approvals", READ),
    page("GET /events", READ),
    page("POST /projects/<project>/turns", RUN, 302, data=MESSAGE),
    page("POST /threads/<id>/continue", RUN, 409, data=MESSAGE),
    page("POST /turns/<id>/cancel", RUN, 409),
    page("POST /turns/<id>/decide", RUN, 409, data=DECISION),
    page("POST /projects/<project>/import", SEND),
    page("GET /projects/<project>/values/<slug:digest>", READ, digest=a_text),
    page("GET /projects/<project>/files/<slug:digest>", READ, digest=a_text),
    page("GET /projects/<project>/entries/<number>.json", READ, number=an_entry),
    page("GET /projects/<project>/entries/<number>", READ, number=an_entry),
    socket("/ws/pages", READ, by="cookie"),
]
