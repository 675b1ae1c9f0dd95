from tests.accounts.routes import READ, api, page


def with_itself(world):
    return {"a": world.turn.id, "b": world.turn.id}


ROUTES = [
    page("GET /turns/<id>/steps/<int:number>/request", READ, number=1),
    page("GET /turns/<id>/inside", READ, query=lambda world: {"step": 1}),
    page("GET /compare", READ, query=with_itself),
    api("GET /api/v1/turns/<id>/steps/<int:number>/request", READ, number=1),
    api("GET /api/v1/turns/<id>/steps/<int:number>/changes", READ, number=1),
    api("GET /api/v1/turns/<id>/counterparts", READ),
    api("GET /api/v1/compare", READ, query=with_itself, in_project=True),
    api("GET /api/v1/threads/<id>/growth", READ),
]
