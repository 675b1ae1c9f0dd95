"""One HTTP request to the studio."""

import http.client
import time
from contextlib import closing
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

TIMEOUT_S = 10.0
MAX_REPLY_BYTES = 2**20
RETRIED = (429, 502, 503, 504)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int | None  # None if the studio did not answer
    summary: str
    body: bytes = b""
    retry_after: float = 0.0

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_temporary(self) -> bool:
        return self.status is None or self.status in RETRIED


def post(url: str, token: str, content_type: str, body: bytes) -> Reply:
    """Raises ValueError if the address or the token cannot be put in a request."""
    target = urlsplit(url)
    if target.scheme not in ("http", "https") or not target.hostname:
        raise ValueError("STUDIO_URL must be an http:// or https:// address")
    if not (token.isascii() and token.isprintable()):
        raise ValueError("STUDIO_TOKEN holds characters that no token has")
    headers = {"Content-Type": content_type, "Authorization": f"Bearer {token}"}
    # Tracing libraries instrument urllib, requests and httpx, where each request of ours would
    # make a span to send. http.client also follows no redirect, so the token goes nowhere else.
    connect = http.client.HTTPConnection if target.scheme == "http" else http.client.HTTPSConnection
    path = f"{target.path}?{target.query}" if target.query else target.path
    with closing(connect(target.netloc, timeout=TIMEOUT_S)) as connection:
        try:
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            answer = response.read(MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            return Reply(None, f"the studio did not answer ({error!r})")
    hint = "; check STUDIO_TOKEN" if response.status in (401, 403) else ""
    summary = f"the studio answered {response.status}{hint}"
    return Reply(response.status, summary, answer, _seconds(response.getheader("Retry-After", "")))


def _seconds(retry_after: str) -> float:
    """The header holds either a count of seconds or a date."""
    try:
        if retry_after.isdigit():
            return float(retry_after)
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
