from tests.accounts.routes import EXPORT, READ, api, page


def its_thread(world):
    return world.turn.thread_id


ROUTES = [
    page("GET /audit", READ),
    page("GET /projects/<project>/audit.csv", EXPORT),
    page("GET /projects/<project>/audit.jsonl", EXPORT),
    page("GET /projects/<project>/checkpoint", READ),
    page("POST /turns/<id>/verify", READ),
    page("GET /turns/<id>/bundle", EXPORT),
    page("GET /threads/<id>/bundle", EXPORT, id=its_thread),
    api("GET /api/v1/audit", READ),
    api("GET /api/v1/audit.csv", EXPORT),
    api("GET /api/v1/audit.jsonl", EXPORT),
    api("GET /api/v1/checkpoint", READ),
    api("POST /api/v1/turns/<id>/verify", READ),
    api("GET /api/v1/turns/<id>/bundle", EXPORT),
    api("GET /api/v1/threads/<id>/bundle", EXPORT, id=its_thread),
]
