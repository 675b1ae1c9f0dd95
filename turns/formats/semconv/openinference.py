"""OpenInference, which Phoenix's instrumentations write."""

import re

from turns.formats.messages import (
    ASSISTANT,
    parse_message,
    parse_response,
)
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv import langchain
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_AUXILIARY_KINDS = ("guardrail", "evaluator", "embedding", "reranker")
_METHOD_SUFFIX = re.compile(r"\.(?:a?run|_execute_core|execute_task|on_messages(?:_stream)?)$")
# Instrumentations that wrap every method of a model's class also label these as `LLM`.
_NOT_A_MODEL_CALL = re.compile(r"\._?a?(?:prepare|count_tokens|get_tool_calls)")
_STEP_NAME = re.compile(r"Step \d+$|\w*(?:WorkflowAgent|AgentWorkflow)\.(?!run$)")


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.MODEL and _NOT_A_MODEL_CALL.search(span.name):
        fields.role = Role.OTHER
    elif fields.role is Role.CHAIN and span.scope.startswith("openinference.instrumentation."):
        fields.role = Role.PASS if _STEP_NAME.match(span.name) else Role.CHAIN
        fields.is_framework_run = fields.role is Role.CHAIN
    elif fields.role is Role.TOOL and span.scope.endswith("instrumentation-langchain"):
        fields.result = members(attributes.get("output.value")).get("output")
    elif fields.role is Role.MODEL and span.scope.endswith("instrumentation-langchain"):
        output = members(attributes.get("output.value"))  # the flattened calls have no ids
        fields.reply = parse_response(output) if "generations" in output else None
    if "metadata" in attributes:
        langchain.read_metadata(span, fields, members(attributes["metadata"]))
    if fields.role is Role.AGENT and not fields.agent:
        name = text(attributes, "agent.name", "gen_ai.agent.name")
        fields.agent = name or _METHOD_SUFFIX.sub("", span.name)


def _read_content(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is Role.MODEL and "llm.prompts.0.prompt.text" in span.attributes:
        prompt = text(span.attributes, "llm.prompts.0.prompt.text")
        fields.request = fields.request or [parse_message(prompt)]
    if fields.role is Role.MODEL and not fields.reply:
        if completion := text(span.attributes, "llm.choices.0.completion.text"):
            fields.reply = parse_message(completion, ASSISTANT)
    elif isinstance(fields.result, dict) and {"raw_output", "is_error"} <= fields.result.keys():
        fields.result = fields.result["raw_output"]  # LlamaIndex's envelope


CONVENTION = Convention(
    kind_attribute="openinference.span.kind",
    markers=("llm.output_messages.0.message.role", "llm.token_count.prompt"),
    roles={
        "agent": Role.AGENT,
        "chain": Role.CHAIN,
        "llm": Role.MODEL,
        "tool": Role.TOOL,
        **dict.fromkeys(_AUXILIARY_KINDS, Role.AUXILIARY),
        **dict.fromkeys(("retriever", "prompt"), Role.OTHER),
    },
    names=AttributeNames(
        agent=("agent.name",),
        input=("input.value", "llm.prompts"),
        output=("output.value",),
        flattened_input=("llm.input_messages",),
        flattened_output=("llm.output_messages",),
        model=("llm.model_name", "embedding.model_name"),
        provider=("llm.provider", "llm.system"),
        finish=("llm.finish_reason",),
        settings=("llm.invocation_parameters",),
        tool=("tool.name",),
        call_id=("tool.id", "tool_call.id"),
    ),
    before=_read_structure,
    after=_read_content,
)
