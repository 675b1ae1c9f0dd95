import io
import json

from tests.traces import Trace
from turns.formats import detection
from turns.formats.otlp import json_spans


def test_long_lines_are_passed_on_before_the_file_has_been_read(monkeypatch):
    monkeypatch.setattr(json_spans, "SPANS_HELD", 50)
    traces = [Trace() for _ in range(20)]
    for trace in traces:
        with trace.tool(None, "read", "call", "word " * 20_000):
            pass
    data = io.BytesIO(b"\n".join(json.dumps(each.spans[0]).encode() for each in traces))
    drafts = detection.split_file(io.BufferedReader(data))
    next(drafts)
    assert data.tell() < len(data.getvalue()) / 2
    assert len(list(drafts)) == 19
