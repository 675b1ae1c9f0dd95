"""What the routes that take records share: the body's limits, and pushing back under load."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from django.http import HttpRequest
from ninja.errors import HttpError

from turns.formats import packing, reader_process
from turns.formats.entries import Unreadable
from turns.record import limits


def received(request: HttpRequest) -> AbstractContextManager[bytes]:
    """Return `acquire_body` for the decompressed body of `request`."""
    return acquire_body(lambda: read_body(request))


@contextmanager
def acquire_body(load_body: Callable[[], bytes]) -> Iterator[bytes]:
    """Hold an ingest slot and yield `load_body()`. Raise 503, which exporters retry, if busy."""
    try:
        with ExitStack() as held:
            held.enter_context(reader_process.place())
            if reader_process.is_small(body := load_body()):
                held.close()
                held.enter_context(reader_process.small_place())
            yield body
    except reader_process.Unavailable as error:
        raise HttpError(503, str(error)) from None


def too_large(limit: int) -> str:
    advice = "; split it, or use `turn-studio ingest`" if limit == limits.FILE_BODY_BYTES else ""
    return f"the body is over {limits.megabytes(limit)}, which is too large{advice}"


def read_body(request: HttpRequest) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "zstd", "deflate"):
        raise HttpError(415, "the content encoding must be gzip, zstd, deflate or none")
    limit = limits.FILE_BODY_BYTES
    body = request.read(limit + 1)
    compression = packing.detect_compression(body) if encoding == "identity" else encoding
    if body and len(body) <= limit and compression == "deflate":
        body = _inflated(body, limit + 1)
    elif body and len(body) <= limit and compression:
        try:
            body = packing.open_decompressed(io.BytesIO(body), compression).read(limit + 1)
        except Unreadable as error:
            raise HttpError(400, str(error)) from None
    if len(body) > limit:
        raise HttpError(413, too_large(limit))
    return body


def _inflated(body: bytes, most: int) -> bytes:
    """OTLP names only gzip, but Python's exporters and the Collector also offer this."""
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        if len(content := inflater.decompress(body, most)) == most or inflater.eof:
            return content
    raise HttpError(400, "the deflate data is damaged or cut off")
