"""The attributes that W&B Weave defines for OpenTelemetry spans."""

from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

CONVENTION = Convention(
    kind_attribute="weave.span.kind",
    markers=("wandb.thread_id",),
    roles={"agent": Role.AGENT, "llm": Role.MODEL, "tool": Role.TOOL},
    names=AttributeNames(session=("wandb.thread_id",)),
)
