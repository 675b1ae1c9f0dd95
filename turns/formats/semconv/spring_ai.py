"""Spring AI's own observations. Its model calls follow the GenAI conventions."""

from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

CONVENTION = Convention(
    kind_attribute="spring.ai.kind",
    roles={"chat_client": Role.AGENT, "advisor": Role.PASS, "tool_call": Role.TOOL},
    names=AttributeNames(
        session=("spring.ai.chat.client.conversation.id",),
        tool=("spring.ai.tool.definition.name",),
        call_id=("spring.ai.tool.call.id",),
        arguments=("spring.ai.tool.call.arguments",),
        result=("spring.ai.tool.call.result",),
    ),
)
