from google.adk.agents import Agent as AdkAgent
from google.adk.apps import App as AdkApp
from opentelemetry.sdk.trace import TracerProvider

from tests.client.mock_studio import MockStudio
from tests.docs.pages import example
from tests.runs import Bench, Queued, calls, says
from turns.examples.ops import APP as OPS
from turns.runner.agents import App

SHOP = example("docs/agents.md", "def refund")
SERVERS = example("docs/agents.md", 'McpServer("files"')
POLICIES = example("docs/agents.md", "policies=[SpendLimit()")
FREEZE = example("docs/agents.md", "class PaymentsFreeze")
BUYER = example("docs/agents.md", "children=[Remote(")
PLUGIN = example("client/README.md", "plugins=[StudioPlugin()]")
PROCESSOR = example("client/README.md", "StudioSpanProcessor())")
SENDER = example("client/README.md", "buffer_bytes=8")


def run(code, **given):
    exec(code, given)
    return given


def test_the_shop():
    clerk = [
        calls(("find_order", {"number": 7}), ("cashier", {"request": "Refund 7."})),
        says("Done."),
    ]
    cashier = [calls(("refund", {"number": 7, "amount": 40})), says("Paid.")]
    made = Bench(run(SHOP)["APP"], Queued(clerk=clerk, cashier=cashier))
    assert made.run().outcome == "waiting"
    assert (made.decide(True).output, made.past.state) == ("Done.", {"order": 7})


def test_the_stock_policies():
    model = Queued(helper=[says("Sent.")])
    assert Bench(run(POLICIES)["APP"], model).run("Mail user@example.com.").output == "Sent."
    assert model.requests[0].messages[0].text == "Mail [email]."


def test_a_policy_of_ones_own():
    model = Queued(ops=[calls(("restart_service", {"name": "payments"})), says("It is frozen.")])
    made = Bench.of(OPS.agent("ops"), model, policies=[run(FREEZE)["PaymentsFreeze"]()])
    assert made.run().outcome == "completed"
    assert "change freeze" in str(model.requests[1].messages[-1].value)


def test_a_remote_child_is_offered_as_a_tool():
    model = Queued(buyer=[says("Nothing is needed.")])
    Bench.of(run(BUYER)["buyer"], model).run()
    assert [tool.name for tool in model.requests[0].tools] == ["shop"]


def test_mcp_servers_are_declared():
    """tests/runner/test_mcp.py talks to servers of both kinds."""
    support = App("desk", [run(SERVERS)["support"]]).agent("support")
    assert [server.name for server in support.servers] == ["files", "desk"]


def test_the_clients_readme(monkeypatch):
    with MockStudio() as mock:
        monkeypatch.setenv("STUDIO_URL", mock.url)
        monkeypatch.setenv("STUDIO_TOKEN", "a-token")
        made = run(PLUGIN + SENDER, App=AdkApp, agent=AdkAgent(name="ops"))
        assert isinstance(made["app"].plugins[0], made["StudioPlugin"])
        provider = run(PROCESSOR, provider=TracerProvider())["provider"]
        provider.get_tracer("ops").start_span("lookup").end()
        provider.shutdown()
        assert mock.requests
