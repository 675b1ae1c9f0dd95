from tests.accounts.routes import READ, REVIEW, api, page
from tests.records import send, session
from turns.models import Finding

MUTE = {"change": "mute"}


def a_cause(world):
    (id,) = send(world.project, session().asks("Why?").fails("UNAVAILABLE", "No answer.")).turns
    return Finding.objects.get(root=id).cause


ROUTES = [
    page("GET /causes", READ),
    page("GET /causes/<fingerprint>", READ, fingerprint=a_cause),
    page(
        "POST /projects/<project>/causes/<fingerprint>", REVIEW, 302, data=MUTE, fingerprint=a_cause
    ),
    api("GET /api/v1/overview", READ),
    api("GET /api/v1/causes", READ),
    api("GET /api/v1/causes/<fingerprint>", READ, fingerprint=a_cause),
    api("POST /api/v1/causes/<fingerprint>/<change>", REVIEW, fingerprint=a_cause, change="mute"),
]
