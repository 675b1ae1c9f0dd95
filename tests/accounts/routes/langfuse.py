from tests.accounts.routes import SEND, api, public

ROUTES = [
    api("POST /api/public/otel/v1/<path:signal>", SEND, signal="traces", in_project=False),
    api("GET /api/public/projects", SEND),
    api("POST /api/public/media", SEND, 201, data={"sha256Hash": "a"}),
    api("POST /api/public/scores", SEND, 207, data=[{"name": "good", "value": 1}]),
    public("GET /api/public/<path:route>", 404, route="v2/prompts/greeting"),
]
