from tests.accounts.routes import READ, RUN, SEND, api, public, socket
from tests.records import answered

MESSAGE = {"agent": "ops", "message": "Is checkout healthy?"}
DECISION = {"call": "1.1", "approved": True, "reason": "Yes."}

ROUTES = [
    public("GET /healthz"),
    public("GET /readyz"),
    public("GET /api/v1/", 404),
    api("POST /v1/<path:signal>", SEND, signal="traces", in_project=False),
    api("POST /v1/<path:signal>", SEND, signal="logs", in_project=False),
    api("POST /api/v1/records", SEND, data=answered().document()),
    api("POST /api/v1/heartbeats", SEND, data={"ids": ["i"]}),
    api("POST /api/v1/streams", SEND, 204, data={"invocationId": "i", "text": ""}),
    api("GET /api/v1/turns", READ),
    api("GET /api/v1/turns/<id>", READ),
    api("GET /api/v1/stats", READ),
    api("GET /api/v1/approvals", READ),
    api("POST /api/v1/turns", RUN, 201, data=MESSAGE),
    api("POST /api/v1/turns/<id>/cancel", RUN, 409),
    api("POST /api/v1/turns/<id>/decisions", RUN, 409, data=DECISION),
    socket("/ws/v1/events", READ, by="token", in_project=False),
    socket("/", frozenset(), by="nothing"),  # any other address
]
