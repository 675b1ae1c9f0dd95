"""What follows for a turn whose record lacks span attributes."""

from turns.diagnosis.evidence import Evidence
from turns.diagnosis.findings import Kind
from turns.record.outcomes import Outcome
from turns.record.phrases import counted
from turns.record.turns import Turn

# These are inferred from a missing value, which a dropped attribute may have held.
KINDS_BASED_ON_ABSENCE = frozenset(
    {Kind.EMPTY_ANSWER, Kind.UNANSWERED_CALL, Kind.STRAY_RESULT, Kind.UNGROUNDED_IDENTIFIER}
)


def has_dropped_attributes(turn: Turn, evidence: Evidence) -> bool:
    last_step = evidence.last_steps.get(turn.key)
    return bool(turn.dropped_attribute_count or (last_step and last_step.dropped_attribute_count))


def get_warnings(turn: Turn) -> list[str]:
    """Return a message for each reason that the record of `turn` is known to be incomplete."""
    warnings = []
    if turn.dropped_attribute_count:
        attributes = counted(turn.dropped_attribute_count, "span attribute")
        warnings.append(
            f"The sender dropped {attributes} from this turn, so messages, tool calls or token "
            "counts may be missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT (128 by default) in the "
            "sender's environment."
        )
    if turn.lacks_finish_reason and turn.outcome is Outcome.COMPLETED:
        warnings.append(
            "The last reply has no finish reason, so one that was cut off would look the same."
        )
    return warnings
