"""OpenLLMetry for JavaScript, whose instrumentations record messages as JSON inside text parts."""

from turns.formats.messages import is_message, parse_message, parse_request_tail
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, items, members, parsed, text
from turns.formats.semconv.convention import Convention
from turns.record.events import Role


def _read_langchain_tool(span: RawSpan, fields: SpanFields) -> None:
    """A tool's span has the kind `task`, and the name of the tool's class."""
    attributes = span.attributes
    is_tool = attributes.get("gen_ai.operation.name") == "execute_tool"
    # These spans do not nest. Outside an application's span, each has a trace of its own.
    if is_tool and fields.role is Role.PASS and span.parent:
        message = members(members(attributes.get("traceloop.entity.output")).get("kwargs"))
        fields.role = Role.TOOL
        fields.tool = text(message, "name") or text(attributes, "traceloop.entity.name")
        arguments = items(members(attributes.get("traceloop.entity.input")).get("args"))
        fields.arguments = parsed(arguments[0]) if arguments else None


def _decode_messages(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is not Role.MODEL or not fields.request:
        return
    first, *others = fields.request
    encoded = items(first.text) if first.text.startswith("[{") else []
    if encoded and is_message(encoded[0]) and not others:  # the Responses API's `input`
        fields.request = (
            list(map(parse_message, encoded))
            if fields.reads_history
            else parse_request_tail(encoded)
        )
    elif encoded:
        first.parts = parse_message({"role": first.role, "content": first.text}).parts
    has_reply = fields.reply and (fields.reply.text or fields.reply.has_calls)
    if not (has_reply or fields.error) and fields.finish in (None, "stop"):
        fields.finish = "unknown"  # the Responses API's calls and streams are not recorded


CONVENTION = Convention(
    scope_prefixes=("@traceloop/instrumentation-",),
    before=_read_langchain_tool,
    after=_decode_messages,
)
