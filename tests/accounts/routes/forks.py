from tests.accounts.routes import READ, RUN, api, page

GIVEN = {"call": "1.1", "result": "Healthy."}

ROUTES = [
    page("GET /turns/<id>/fork", READ),
    page("POST /turns/<id>/forks", RUN, 302, data={"step": 1}),
    page("POST /turns/<id>/supply", RUN, 409, data=GIVEN),
    api("GET /api/v1/turns/<id>/fork", READ),
    api("GET /api/v1/turns/<id>/fork/plan", READ),
    api("POST /api/v1/turns/<id>/forks", RUN, 201, data={"step": 1}),
    api("POST /api/v1/turns/<id>/supplies", RUN, 409, data=GIVEN),
]
