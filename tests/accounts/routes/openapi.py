from tests.accounts.routes import public

ROUTES = [public("GET /api/v1/openapi.json"), public("GET /api/v1/docs")]
