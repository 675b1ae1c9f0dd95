from tests.accounts.routes import ADMINISTER, READ, RUN, api, page
from turns.models import RemoteAgent
from turns.models.a2a import Endpoint


def remote(world):
    """It is never called."""
    made = {"endpoint": Endpoint("", "1.0", streams=True)}
    return RemoteAgent.objects.get_or_create(made, project=world.project, name="shop")[0].name


UNUSABLE, SAFE = {"name": "", "url": ""}, {"safe_to_evaluate": True}
ROUTES = [
    api("POST /a2a/<agent>", RUN, agent=remote),
    api("GET /a2a/<agent>/.well-known/agent-card.json", READ, agent=remote),
    api("GET /api/v1/remote-agents", READ),
    api("POST /api/v1/remote-agents", ADMINISTER, 422, data=UNUSABLE),
    api("PATCH /api/v1/remote-agents/<name>", ADMINISTER, name=remote, data=SAFE),
    api("DELETE /api/v1/remote-agents/<name>", ADMINISTER, 204, name=remote),
    page("POST /projects/<project>/remote-agents", ADMINISTER, 409, data=UNUSABLE),
    page("POST /projects/<project>/remote-agents/<name>/mark", ADMINISTER, 302, name=remote),
    page("POST /projects/<project>/remote-agents/<name>/remove", ADMINISTER, 302, name=remote),
]
