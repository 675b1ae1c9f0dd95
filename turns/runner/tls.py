"""The one TLS context of the clients that call models and remote agents."""

import ssl
from functools import cache

import httpx2


@cache
def ssl_context() -> ssl.SSLContext:
    """Reading the system's certificates costs more than the rest of a request."""
    return httpx2.create_ssl_context()
