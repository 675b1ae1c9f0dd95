"""A span processor that sends spans while they are open, as well as when they end."""

import os
import threading
import time
import weakref
from dataclasses import dataclass

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import SpanContext, format_trace_id

from turn_studio_client.otel.wire import span_record
from turn_studio_client.sender import Sender

TICK_S = 0.05
SETTLE_S = 0.05  # instrumentation sets most attributes just after the start
RECHECK_S = 0.5
SHUTDOWN_WAIT_MS = 2000


@dataclass(slots=True)
class _OpenSpan:
    span: weakref.ref[Span]  # weak, so that a span that nobody ends is not kept for ever
    due: float
    sent: object = None  # what the span held when it was last sent


class StudioSpanProcessor(SpanProcessor):
    """Add it with `provider.add_span_processor(StudioSpanProcessor())`."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, sender: Sender | None = None
    ) -> None:
        self._sender = sender or Sender.shared(url, token)
        self._is_shut_down = False
        self._reset()
        self._sender.heartbeats.add_source(self._get_open_trace_ids)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """A forked child has no thread, and the spans that it inherits are its parent's to send."""
        self._open: dict[tuple[int, int], _OpenSpan] = {}
        self._lock = threading.RLock()
        self._is_watching = False

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        with self._sender.drops.guard():
            if self._is_shut_down or not span.context.trace_flags.sampled:
                return
            opened = _OpenSpan(weakref.ref(span), time.monotonic() + SETTLE_S)
            with self._lock:
                self._open[_key(span.context)] = opened
                if not self._is_watching:
                    name = "turn-studio-open-spans"
                    threading.Thread(target=self._watch, name=name, daemon=True).start()
                    self._is_watching = True

    def on_end(self, span: ReadableSpan) -> None:
        with self._sender.drops.guard():
            if self._is_shut_down or not span.context.trace_flags.sampled:
                return
            self._open.pop(_key(span.context), None)
            self._announce_ancestors(span)
            self._sender.send(span_record(span, span.end_time))

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        for opened in self._open.copy().values():
            self._send_if_changed(opened)
        return self._sender.flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        self._is_shut_down = True
        self.force_flush(SHUTDOWN_WAIT_MS)
        self._open.clear()

    def _get_open_trace_ids(self) -> list[str]:
        return [format_trace_id(trace_id) for trace_id, _ in self._open.copy()]

    def _announce_ancestors(self, span: ReadableSpan) -> None:
        """Without its open parents, a quick model call would look like a whole, finished turn."""
        parent = span.parent
        while parent and (opened := self._open.get(_key(parent))) and opened.sent is None:
            self._send_if_changed(opened)
            ancestor = opened.span()
            parent = ancestor.parent if ancestor else None

    def _watch(self) -> None:
        """Polls, because a span tells nobody when an attribute is set. Ends when none is open."""
        while True:
            time.sleep(TICK_S)
            with self._lock:
                if not self._open:
                    self._is_watching = False
                    return
            for key, opened in self._open.copy().items():
                if opened.span() is None:
                    self._open.pop(key, None)
                elif opened.due <= time.monotonic():
                    opened.due = time.monotonic() + RECHECK_S
                    self._send_if_changed(opened)

    def _send_if_changed(self, opened: _OpenSpan) -> None:
        span = opened.span()
        if span is None or span.end_time is not None:
            return
        with self._sender.drops.guard():
            attributes = span.attributes or {}
            values = [(name, attributes.get(name)) for name in list(attributes)]
            held = (span.name, values, len(span.events), span.status)
            if held != opened.sent:
                opened.sent = held
                self._sender.send(span_record(span, end_time=None))


def _key(context: SpanContext) -> tuple[int, int]:
    return context.trace_id, context.span_id
