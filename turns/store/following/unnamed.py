"""Holds back a turn that only its content names, since each line added would make it another.

This concerns ADK events that have neither times nor unique ids, as people write them by hand.
"""

import re
from collections.abc import Iterable, Iterator

from turns.formats import adk, registry
from turns.formats.entries import Draft, Refusal, Unreadable
from turns.record.fold import fold

_OPENED_BY_DIGEST = re.compile(rb'\{"file":"\w+","opens":"[0-9a-f]{32}"')


def once_ended(items: Iterable[Draft | Refusal]) -> Iterator[Draft | Refusal]:
    """The same items, less a last such turn that has not settled."""
    last: Draft | None = None
    for item in items:
        if isinstance(item, Draft) and _is_named_by_content(item):
            if last:
                yield last
            last = item
        else:
            yield item
    if last and _has_ended(last):
        yield last


def _is_named_by_content(draft: Draft) -> bool:
    return draft.format == adk.FORMAT and bool(_OPENED_BY_DIGEST.match(draft.payload))


def _has_ended(draft: Draft) -> bool:
    try:
        events = registry.parse_entry(draft.format, draft.payload).events
    except Unreadable:
        return True  # so that it is refused
    return fold(events, [0] * len(events), live=True).turns[0].outcome.settled
