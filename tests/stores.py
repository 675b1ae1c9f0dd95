"""Writes sessions and tasks into SQLite, in the layouts of ADK and A2A."""

import json
import pickle
import sqlite3
from datetime import UTC, datetime, timedelta, timezone

_SESSIONS = """
CREATE TABLE sessions (app_name, user_id, id, state, create_time, update_time,
    PRIMARY KEY (app_name, user_id, id));
CREATE TABLE app_states (app_name PRIMARY KEY, state, update_time);
CREATE TABLE user_states (app_name, user_id, state, update_time, PRIMARY KEY (app_name, user_id));
"""
_EVENTS = "CREATE TABLE events (id, app_name, user_id, session_id, invocation_id, timestamp, {});"
_COLUMNS = "author, actions, content, usage_metadata, error_code, error_message, partial"
SCHEMAS = {
    "json": _SESSIONS + _EVENTS.format("event_data"),
    "pickle": _SESSIONS + _EVENTS.format(_COLUMNS),
    "go": _SESSIONS + _EVENTS.format(f"{_COLUMNS}, node_info_json"),
    "a2a-sdk": "CREATE TABLE tasks (id PRIMARY KEY, context_id, status, history, metadata);",
    "agentops": "CREATE TABLE tasks (id PRIMARY KEY, context_id, state, version, task);",
}
ZONE = timezone(timedelta(hours=5, minutes=45))


class Writer:
    """A program that has a store open."""

    def __init__(self, path, layout="json", journal="delete"):
        self.path, self.layout = path, layout
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=0)
        self.execute = self.connection.execute
        self.connection.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA journal_mode = {journal}; {SCHEMAS[layout]}"
        )

    def close(self):
        self.connection.close()
        return self.path

    def put(self, table, **row):
        marks = ", ".join("?" * len(row))
        query = f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})"
        self.execute(query, list(row.values()))

    def add(self, made, events=None, state=None):
        owner = {"app_name": "ops-desk", "user_id": made.user}
        for event in events or made.events:
            ids = {"id": event["id"], "session_id": made.id, "invocation_id": event["invocationId"]}
            self.put("events", **owner, **ids, **self._body(event))
            times = {"create_time": _local(0, UTC), "update_time": _local(event["timestamp"], UTC)}
            self.put("sessions", **owner, **times, id=made.id, state=json.dumps(state or {}))
        return self

    def save(self, task):
        row = (
            {"task": task}
            if self.layout == "agentops"
            else {name: task[name] for name in ("status", "history", "metadata")}
        )
        cells = {name: json.dumps(value) for name, value in row.items()}
        changes = ", ".join(f"{name} = ?" for name in cells)
        update = f"UPDATE tasks SET {changes} WHERE id = ?"
        if not self.execute(update, [*cells.values(), task["id"]]).rowcount:
            self.put("tasks", id=task["id"], context_id=task["contextId"], **cells)
        return self

    def _body(self, event):
        local = _local(event["timestamp"], ZONE)
        if self.layout == "json":
            return {"timestamp": local, "event_data": json.dumps(event)}
        actions = event.get("actions", {})
        body = {
            "author": event["author"],
            "content": json.dumps(event.get("content")),
            "usage_metadata": json.dumps(event.get("usageMetadata")),
            "error_code": event.get("errorCode"),
            "error_message": event.get("errorMessage"),
            "partial": 0,
        }
        if self.layout == "pickle":
            return body | {"timestamp": local, "actions": pickle.dumps(actions)}
        spelt = {name[0].upper() + name[1:]: value for name, value in actions.items()}
        unset = {"StateDelta": None, "TransferToAgent": "", "Escalate": False}
        return body | {"timestamp": f"{local}+05:45", "actions": json.dumps(unset | spelt).encode()}


def _local(seconds, zone):
    return str(datetime.fromtimestamp(seconds, zone).replace(tzinfo=None))
