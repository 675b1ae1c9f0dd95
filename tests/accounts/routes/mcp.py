from tests.accounts.routes import READ, api

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ROUTES = [api("POST /mcp", READ, data=PING, headers={"Accept": "application/json"})]
