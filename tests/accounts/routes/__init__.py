"""Who may use each route. Every module here has a list `ROUTES`, which test_routes.py tries.

    page("GET /turns/<id>", READ)
    page("POST /comments/<number>", REVIEW, 302, data={"text": "Yes."}, number=a_comment)
    api("POST /api/v1/records", SEND, data=a_session)
    socket("/ws/v1/events", READ, by="token")

After the method, the pattern and the roles comes the status that those roles get. `data`, `query`
and the value of a placeholder may each be a function of the `World`. What such a function makes,
and whatever a request changes, is rolled back.
"""

from dataclasses import dataclass, field
from typing import Any

# Spelt out, so that a change to studio/accounts/access.py has to be made here as well.
ADMINISTER = frozenset({"admin"})
RUN = ADMINISTER | {"operator"}
REVIEW = EXPORT = RUN | {"reviewer"}
READ = REVIEW | {"viewer"}
SEND = RUN | {"ingest"}
EVERY_ROLE = READ | SEND


@dataclass
class World:
    """What exists in the project that the routes are tried on."""

    project: Any
    turn: Any  # an imported root turn that has completed
    people: dict[str, Any]  # a member for each role


@dataclass
class Route:
    method: str
    pattern: str
    by: str  # what it takes: "cookie", "token" or "nothing"
    roles: frozenset[str]
    gives: int | tuple[int, ...] = 200
    data: Any = None  # a form for a page, JSON for the API
    query: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    # Whether it names something in the project, so that others must get 404.
    in_project: bool = True
    values: dict[str, Any] = field(default_factory=dict)

    def __str__(self):
        return f"{self.method} {self.pattern}"


def _route(by, line, roles, gives, **options):
    known = {name: options.pop(name) for name in Route.__annotations__.keys() & options.keys()}
    return Route(*line.split(), by, roles, gives, **known, values=options)


def page(line, roles, gives=200, **options):
    """Takes the sign-in cookie, and no token. `?project=` is added to the address."""
    return _route("cookie", line, roles, gives, **options)


def api(line, roles, gives=200, **options):
    """Takes a token, and no cookie. With no placeholder, it is about the token's own project."""
    return _route("token", line, roles, gives, **{"in_project": "<" in line} | options)


def public(line, gives=200, **options):
    """Open to all. `gives` may list several statuses."""
    return _route("nothing", line, EVERY_ROLE, gives, in_project=False, **options)


def socket(pattern, roles, by, in_project=True):
    return Route("SOCKET", pattern, by, roles, in_project=in_project)
