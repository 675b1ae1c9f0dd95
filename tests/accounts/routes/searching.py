from tests.accounts.routes import READ, api, page

ROUTES = [page("GET /projects/<project>/suggestions", READ), api("GET /api/v1/suggestions", READ)]
