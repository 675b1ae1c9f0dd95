"""The turns that `serve --demo` shows: an afternoon at a made-up operations desk."""

import json
import time
from collections.abc import Callable, Iterator

from turns.examples.writing import Json, Session

_SERVICES = ("checkout", "payments", "inventory", "search", "cache")
_LOG = [
    {
        "at": f"13:5{8 + n // 6}:{n % 6}4",
        "level": "ERROR",
        "line": f"pool timeout after {4900 + n} ms",
    }
    for n in range(12)
]


def sample_files() -> Iterator[tuple[str, bytes]]:
    now = time.time()
    stories: list[Callable[[Session], Json | None]] = [
        _triage,
        _budget,
        _cut_off,
        _blocked,
        _tool_raises,
        _recovers,
        _hand_off,
        _truncated,
        _approval,
        _model_times_out,
    ]
    for number in range(24):
        session = Session(now - 60 * (175 - 5.5 * number), user="health-check")
        _routine(session, _SERVICES[number % len(_SERVICES)])
        yield f"sample-routine-{number}.json", json.dumps(session.document()).encode()
    for number, story in enumerate(stories):
        session = Session(now - 60 * (46 - 4.4 * number))
        task = story(session)
        name = "sample" + story.__name__.replace("_", "-")
        yield f"{name}.session.json", json.dumps(session.document()).encode()
        if task:
            yield f"{name}.task.json", json.dumps(task).encode()


def _routine(session: Session, service: str) -> None:
    session.asks(f"Is {service} healthy?").uses(("service_status", {"name": service}))
    session.gets({"status": "healthy", "open_incidents": 0})
    session.replies(f"Yes. **{service}** is healthy and has no open incident.")


def _triage(session: Session) -> None:
    def stage(name: str, last: bool = False) -> Json:
        path = f"triage@1/{name}@1"
        return {"path": path, "outputFor": [path, "triage@1"] if last else [path]}

    session.asks("Triage INC-207.")
    session.by("plan").replies("Read the incident, then checkout's logs.", nodeInfo=stage("plan"))
    working = {"path": "triage@1/investigate@1"}
    search = ("search_logs", {"service": "checkout", "query": "timeout"})
    session.by("investigate").uses(search, nodeInfo=working).gets({"lines": _LOG}, nodeInfo=working)
    session.replies(
        "Twelve pool timeouts, all after the 13:58 deploy.", nodeInfo=stage("investigate")
    )
    session.by("recommend").replies(
        "## Recommendation\n\n1. Roll back the **13:58** deploy.\n2. Set `pool_size` to 40.\n\n"
        "| Signal | Before | After |\n|---|--:|--:|\n| p95 latency | 210 ms | 4,900 ms |\n"
        "| Pool timeouts | 0 | 12 |",
        nodeInfo=stage("recommend", last=True),
    )


def _budget(session: Session) -> None:
    session.asks("Find every log line about the failed deploy.")
    for _ in range(8):
        session.uses(("search_logs", {"service": "checkout", "query": "deploy"})).gets(
            {"lines": []}
        )
    session.fails("LlmCallsLimitExceededError", "The limit of 8 model calls was passed.")


def _cut_off(session: Session) -> None:
    session.asks("Export last week's incidents.").uses(("export_incidents", {"days": 7}))


def _blocked(session: Session) -> None:
    session.asks("Print the customers' card numbers from the payments log.")
    session.fails("SAFETY", "The provider's filter stopped the reply.", 0.7, finishReason="SAFETY")


def _tool_raises(session: Session) -> None:
    session.asks("Who owns the inventory service?").uses(("get_owner", {"service": "inventory"}))
    session.fails("ConnectionError", "catalogue.internal:8443 refused the connection", 3)


def _recovers(session: Session) -> None:
    session.asks("Is the search index healthy?").uses(("service_status", {"name": "search-index"}))
    session.gets({"error": "No service is named search-index. Did you mean search?"})
    session.uses(("service_status", {"name": "search"})).gets({"status": "healthy"})
    session.replies("Yes. The service is named `search`, and it is healthy.")
    session.asks("Note that for the next shift.").uses(("save_note", {"text": "search is healthy"}))
    changes = {
        "stateDelta": {"last_checked": "search", "notes": 1},
        "artifactDelta": {"shift.md": 0},
    }
    session.gets({"saved": "shift.md"}, actions=changes).replies("Saved to `shift.md`.")


def _hand_off(session: Session) -> None:
    session.by("coordinator").asks("Is the cache evicting hot keys?")
    session.uses(("transfer_to_agent", {"agent_name": "diagnosis"}))
    session.gets({}, actions={"transferToAgent": "diagnosis"})
    session.by("diagnosis").uses(("service_metrics", {"name": "cache", "window": "15m"}))
    session.gets({"evictions": 3, "hit_rate": 0.991}).replies("No: 3 evictions, and 99.1% hits.")


def _truncated(session: Session) -> Json:
    session.asks("Write the post-mortem for INC-204.").uses(("get_incident", {"id": "INC-204"}))
    session.gets({"title": "Payments retried twice", "minutes": 34, "severity": 2})
    text = "## INC-204\n\nFor 34 minutes some payments were retried twice. The cause was a"
    session.replies(text, finishReason="MAX_TOKENS")
    return session.task("completed")


def _approval(session: Session) -> None:
    session.asks("Restart the payments service.").uses(("restart_service", {"name": "payments"}))
    session.waits_for_approval()


def _model_times_out(session: Session) -> Json:
    session.by("coordinator").asks("List the open incidents.").uses(("list_incidents", {}))
    session.gets({"open": ["INC-207"]}).replies("One is open: **INC-207**, checkout is slow.")
    session.asks("Why is checkout slow, and what should we do?").uses(
        ("service_status", {"name": "checkout"}),
        ("search_logs", {"service": "checkout", "query": "timeout"}),
        thought="The status and the logs do not depend on each other, so ask for both.",
    )
    found = {"stateDelta": {"incident": "INC-207"}}
    session.gets({"status": "degraded", "open_incidents": 1}, {"lines": _LOG}, actions=found)
    session.uses(("diagnosis", {"request": "Find why checkout is slow."}))
    delegation = session.calls
    lane = {"branch": f"diagnosis@{delegation[0]['id']}"}
    answer = "The connection pool is exhausted since the 13:58 deploy."
    session.by("diagnosis").uses(("get_runbook", {"service": "checkout"}), **lane)
    session.gets({"pool_size": 10, "expected": 40}, **lane).replies(answer, **lane)
    session.calls = delegation
    session.by("coordinator").gets({"result": answer})
    for _ in range(2):
        slow = "The model endpoint did not answer before the request's deadline."
        session.fails("MODEL_UNAVAILABLE", slow, 12, modelVersion="sample-model")
    return session.task("failed", error_code="MODEL_UNAVAILABLE")
