"""An event in one line."""

import re

import msgspec

from turns.record import events as ev
from turns.record.content import Content, one_line

MAX_CHARS = 400

_JSON_MARKS = re.compile(r'"((?:[^"\\]|\\.)*)(?:"|$)|[,:]')


def summary(event: ev.AnyEvent) -> str:
    line = _summary(event)
    return line if len(line) <= MAX_CHARS else line[:MAX_CHARS] + "…"


def signature(name: str, arguments: Content | None) -> str:
    """A call as code would write it, such as `restart(name="checkout")`."""
    if arguments is None:
        return name
    if arguments.kind != "json" or arguments.digest or not arguments.text.startswith("{"):
        return f"{name}({one_line((arguments,))})"
    members = msgspec.json.decode(arguments.text, type=dict[str, msgspec.Raw])
    return f"{name}({', '.join(f'{key}={bytes(raw).decode()}' for key, raw in members.items())})"


def gist(content: Content | None) -> str:
    """A value in one line, with less of JSON's punctuation: `status: ok, rows: [1, 2]`."""
    if content is None:
        return ""
    line = one_line((content,))
    if content.kind != "json" or not line.startswith('{"'):
        return line
    inner = line[1:] if content.digest else line[1:-1]
    return _JSON_MARKS.sub(_loosened, inner).removeprefix("result: ")


def _loosened(mark: re.Match[str]) -> str:
    return mark[1] if mark[1] else f"{mark[0]} " if mark[0] in ",:" else mark[0]


def error_line(error: ev.Error | None) -> str:
    if error is None:
        return ""
    return ": ".join(filter(None, (error.code, one_line(ev.message_of(error)))))


def _summary(event: ev.AnyEvent) -> str:
    shown = one_line(event.contents)
    match event:
        case ev.Reply() if not event.parts and event.calls:
            return f"asks for {len(event.calls)} tool call{'s' * (len(event.calls) > 1)}"
        case ev.Reply():
            return one_line(event.parts) or shown or "an empty reply"
        case ev.Fragment():
            return "began to stream a reply"
        case ev.Call():
            return signature(event.name, event.arguments)
        case ev.Result():
            return f"{event.name} ← {'held for approval' if event.interim else gist(event.value)}"
        case ev.Approval():
            return f"asks a person for {event.asks_for}"
        case ev.Decision():
            return {True: "approved", False: "rejected", None: f"replied {shown}"}[event.approved]
        case ev.HandOff():
            return f"hands over to {event.to}"
        case ev.StateChange():
            changes = (f"{name} = {one_line((value,))}" for name, value in event.values.items())
            return ("state as exported: " if event.whole else "") + ", ".join(changes)
        case ev.Artifact():
            version = "" if event.version is None else f"version {event.version}"
            return " ".join(filter(None, (event.name, version, shown)))
        case ev.PolicyAction():
            return f"{event.action}: {shown}"
        case ev.Failure():
            return error_line(event.error)
        case ev.Ending():
            return ", ".join(
                filter(None, (f"sender reports {event.claimed}", error_line(event.error)))
            )
        case ev.Prompt():
            return f"asks {event.model or 'the model'}"
        case ev.Opening():
            return "the run begins"
        case ev.Closing():
            return ", ".join(filter(None, ("the run ends", error_line(event.error))))
        case ev.Span():
            return _span(event)
        case ev.Silence():
            return "the sender resumed" if event.has_resumed else "the sender went silent"
    return shown


def _span(span: ev.Span) -> str:
    problem = error_line(span.error)
    if span.role is ev.Role.TOOL:
        call = signature(span.name, span.input[0] if span.input else None)
        result = problem or gist(span.output[0] if span.output else None)
        return f"{call} ← {result}" if result else call
    if span.role in (ev.Role.MODEL, ev.Role.LOG):
        calls = ", ".join(signature(call.name, call.value) for call in span.calls)
        silent = f"{'replied' if span.ended else 'asks'} {span.model or ''}".strip()
        return problem or calls or one_line(span.output) or silent
    return ": ".join(filter(None, (span.name, problem or one_line(span.input))))
