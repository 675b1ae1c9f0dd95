"""What the scripted model does for each kind of request.

A play yields the calls of one step, is sent their results, and at last returns its answer.
"""

import re
from collections.abc import Generator
from typing import Any

from turns.examples.ops.data import SERVICES, Json
from turns.examples.ops.pin import incidents_in

Call = tuple[str, Json]
Play = Generator[list[Call], list[Any], str]


def service_in(text: str) -> str | None:
    return next((word for word in re.findall(r"\w+", text.lower()) if word in SERVICES), None)


def incident_in(text: str) -> str:
    return next(iter(incidents_in(text)), "")


def say(text: str) -> Play:
    yield from ()
    return text


def list_incidents(text: str) -> Play:
    [incidents] = yield [("list_incidents", {})]
    wanted = "resolved" if re.search(r"(?i)\b(resolved|closed)\b", text) else "open"
    if re.search(r"(?i)\ball (the )?incidents", text):
        wanted = ""
    lines = [
        _incident(each)
        for each in incidents
        if wanted in each["status"] and service_in(text) in (None, each["service"])
    ]
    return _listed(f"{wanted} incidents".strip(), lines)


def list_services(text: str) -> Play:
    [services] = yield [("list_services", {})]
    return _listed("services", [_service(each) for each in services])


def show_incident(text: str) -> Play:
    [incident] = yield [("get_incident", {"incident_id": incident_in(text)})]
    return _incident(incident)


def show_logs(text: str) -> Play:
    name = yield from _subject(text)
    [logs] = yield [("read_logs", {"service": name})]
    return _listed(f"log lines of {name}", logs)


def show_runbook(text: str) -> Play:
    name = yield from _subject(text)
    [runbook] = yield [("get_runbook", {"service": name})]
    return _advice(runbook)


def diagnose(text: str) -> Play:
    evidence = yield from investigate(text)
    return f"{evidence}\n\n{(yield from recommend(evidence))}"


def restart(text: str) -> Play:
    if not (name := service_in(text)) and incident_in(text):
        name = yield from _subject(text)
    if not name:
        return f"Which service should I restart? I know {', '.join(SERVICES)}."
    [service] = yield [("restart_service", {"name": name})]
    return f"I restarted {name}. Now {_service(service)}"


def resolve(text: str) -> Play:
    [incident] = yield [("get_incident", {"incident_id": incident_in(text)})]
    if incident["status"] != "open":
        return f"{incident['id']} is already resolved."
    [incident] = yield [("resolve_incident", {"incident_id": incident["id"], "resolution": text})]
    return f"I resolved {_incident(incident)}"


def report(text: str) -> Play:
    [saved] = yield [("save_report", {"incident_id": incident_in(text)})]
    return f"I saved the report as {saved['artifact']}."


def remember(text: str) -> Play:
    note = re.sub(r"(?is)^.*?\b(remember|note)\b( that\b)?:?", "", text, count=1).strip()
    [saved] = yield [("save_note", {"text": note})]
    return f"I saved this note: {saved['saved']}"


def recall(text: str) -> Play:
    topic = re.search(r"(?i)\b(?:about|on|for) (.+)", text)
    [notes] = yield [("search_notes", {"query": topic[1].strip("?. ") if topic else ""})]
    return _listed("notes", notes)


def plan(text: str) -> Play:
    [incident] = yield [("get_incident", {"incident_id": incident_in(text)})]
    return f"{_incident(incident)}\n\nCheck the health and logs of {incident['service']}."


def investigate(text: str) -> Play:
    name = yield from _subject(text)
    service, logs = yield [("get_service", {"name": name}), ("read_logs", {"service": name})]
    return f"{_service(service)}\n\n{_listed('errors in its log', _errors(logs))}"


def review_evidence(text: str) -> Play:
    name = yield from _subject(text)
    [logs] = yield [("read_logs", {"service": name})]
    errors = _errors(logs)
    cited = sum(line in text for line in errors)
    return f"The investigation cites {cited} of {len(errors)} errors in the log of {name}."


def recommend(text: str) -> Play:
    name = yield from _subject(text)
    service, runbook = yield [("get_service", {"name": name}), ("get_runbook", {"service": name})]
    if service["status"] == "healthy":
        return f"Nothing needs mending: {name} is healthy now."
    return _advice(runbook)


def ask_diagnosis(text: str) -> Play:
    [found] = yield [("diagnosis", {"request": text})]
    return f"Diagnosis reports: {found['answer']}"


def ask_remediation(text: str) -> Play:
    [done] = yield [("remediation", {"request": text})]
    return f"Remediation reports: {done['answer']}"


def diagnose_and_mend(text: str) -> Play:
    subject = incident_in(text) or service_in(text)
    found = yield from ask_diagnosis(f"What is wrong with {subject or 'the services'}?")
    if not (step := re.search(r"Restart \w+", found)):
        return f"{found}\n\nI asked for no change."
    return f"{found}\n\n{(yield from ask_remediation(f'{step[0]}.'))}"


def _subject(text: str) -> Play:
    """The service that a request is about: its incident's, the one named, or the thread's."""
    if (name := service_in(text)) and not incident_in(text):
        return name
    [incident] = yield [("get_incident", {"incident_id": incident_in(text)})]
    return str(incident["service"])


def _errors(logs: list[str]) -> list[str]:
    return [line for line in logs if " ERROR " in line]


def _listed(what: str, lines: list[str]) -> str:
    if not lines:
        return f"There are no {what}."
    return f"The {what}:\n\n" + "\n".join(f"- {line}" for line in lines)


def _incident(incident: Json) -> str:
    return "{id} ({service}, {severity}, {status}): {title}.".format_map(incident)


def _service(service: Json) -> str:
    return "{name} is {status}, with a p95 of {p95_ms} ms on version {version}.".format_map(service)


def _advice(runbook: Json) -> str:
    steps = _listed("runbook's steps", runbook["steps"])
    return f"Likely cause: {runbook['cause']}\n\n{steps}"
