"""What the description says of the API as a whole."""

INTRODUCTION = """\
Send a token as `Authorization: Bearer TOKEN`. It names the project, and its role says what it may \
do. An admin makes one in Settings, or with `turn-studio token NAME --role viewer`.

An error is `{"detail"}`, which names the cause. 404 is for what the project does not have, 422 \
for a request that cannot be done as it is written, and 409 for one that cannot be done now.

A list is `{"items"}`. One that is paged also has `next`: pass it as `cursor` until it is null.

Times are RFC 3339, and one that is sent with no offset is in UTC. What a record does not say is \
null. A reply may gain members. A body with an unknown member is refused, except by `/streams`.

The same tokens open OTLP at `/v1/traces` and `/v1/logs`, the event socket at `/ws/v1/events`, A2A \
at `/a2a/AGENT` and MCP at `/mcp`, which are not described here."""

TAGS = {
    "Sending": "Records from agents that run elsewhere.",
    "Turns": "Finding turns, and reading them whole.",
    "Context": "What the model saw, and how two turns differ.",
    "Causes": "Figures over time, and the findings that turns share.",
    "Running": "Turns that the studio runs, and the writes that they ask for.",
    "Forks": "Running a turn again from one of its steps.",
    "Remote agents": "A2A agents that the studio can run.",
    "Evals": "Fixed questions, put to an agent again and scored.",
    "Review": "Comments, labels, assignment, the queue and sign-offs.",
    "Audit": "Who did what, and proof that the record is unaltered.",
    "Privacy": "Masking, retention, holds and erasure.",
}

# By the part of the path that stands before the parameter.
PATH_PARAMETERS = {
    "turns": "The id of a root or child turn.",
    "threads": "A thread's id.",
    "evals": "An eval set's name.",
    "runs": "The run of that set, from 1.",
    "steps": "The model step, from 1.",
}
