from tests.accounts.routes import READ, REVIEW, api, page
from turns.review import comments, saved_filters, sign_offs
from turns.store.listing import Filters

WORDS = {"text": "Looks right."}


def a_comment(world):
    """By somebody else, so that those who may review are refused for that reason alone."""
    return comments.add(world.project.id, "another", world.turn.id, "Looks wrong.")


def a_filter(world):
    return saved_filters.save(world.project.id, "tests", "Everything", Filters())


def a_sign_off(world):
    return {"state": "accepted", "digest": sign_offs.digest_of(world.project.id, world.turn.id)}


def a_sign_off_on_the_page(world):
    return {"state": "accepted", "read": sign_offs.mark_of(world.project.id, world.turn.id)}


def turns(**more):
    return lambda world: {"turns": [world.turn.id]} | more


ROUTES = [
    page("POST /turns/<id>/comments", REVIEW, 302, data=WORDS),
    page("POST /turns/<id>/comments/<int:number>", REVIEW, 409, data=WORDS, number=a_comment),
    page("POST /turns/<id>/sign-off", REVIEW, 302, data=a_sign_off_on_the_page),
    page("POST /turns/<id>/dismiss", READ, 302, data={"reason": "mentioned"}),
    page("POST /projects/<project>/review", REVIEW, 302, data={"do": "queue", "scope": "matching"}),
    page("POST /projects/<project>/filters", REVIEW, 302, data={"name": "Every turn"}),
    page("POST /projects/<project>/filters/<int:number>/remove", REVIEW, 302, number=a_filter),
    page("GET /review", READ),
    page("GET /review/next", READ, 302),
    page("GET /inbox", READ),
    api("GET /api/v1/turns/<id>/review", READ),
    api("POST /api/v1/turns/<id>/comments", REVIEW, 201, data=WORDS),
    api("PUT /api/v1/turns/<id>/comments/<comment>", REVIEW, 409, data=WORDS, comment=a_comment),
    api("POST /api/v1/turns/<id>/sign-offs", REVIEW, 204, data=a_sign_off),
    api("POST /api/v1/review/labels", REVIEW, data=turns(label="slow"), in_project=True),
    api("POST /api/v1/review/assignments", REVIEW, data=turns(assignee=None), in_project=True),
    api("POST /api/v1/review/queue", REVIEW, data=turns(), in_project=True),
    api("GET /api/v1/review/queue", READ),
    api("GET /api/v1/review/filters", READ),
    api("POST /api/v1/review/filters", REVIEW, 201, data={"name": "Every turn", "filter": {}}),
    api("DELETE /api/v1/review/filters/<filter>", REVIEW, 204, filter=a_filter),
    api("GET /api/v1/review/inbox", READ, query={"person": "viewer"}),
]
