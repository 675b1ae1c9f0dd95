from tests.accounts.routes import READ, page
from tests.records import send
from tests.traces import Trace
from turns.models import Turn


def create_trace_id(world):
    with (trace := Trace()).span("GET /kumquat"):
        pass
    send(world.project, trace.spans)
    return trace.id


def create_row_id(world):
    create_trace_id(world)
    return Turn.objects.filter(project=world.project, thread=None, position=0).latest("id").id


ROUTES = [
    page("GET /traces", READ),
    page("GET /traces/<id>", READ, id=create_row_id),
    page("GET /project/<project>/traces/<slug:trace_id>", READ, 302, trace_id=create_trace_id),
]
