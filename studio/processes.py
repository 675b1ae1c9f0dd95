"""What the studio's processes ask of the system and of Python."""

import faulthandler
import gc
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
lazy import ctypes
lazy import platform

OPEN_FILES = 10_240  # an embedded request takes three; systemd starts with 1,024, macOS with 256
# glibc gives a block of this size back once it is freed. Left alone, it raises the size to that of
# the largest body so far, and each thread then keeps the room that its bodies have taken.
RETURNED_BYTES = 2**19
_M_MMAP_THRESHOLD = -3


@contextmanager
def importing() -> Iterator[None]:
    """Nearly all that imports make stays, so the collector is kept from it, then and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def prepare() -> None:
    """For a server or a worker, since they run for long."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(OPEN_FILES, most)), most))
    faulthandler.register(signal.SIGUSR1)  # it prints the stacks even if no thread can run
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, RETURNED_BYTES)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For brief work that must be whole. A signal to stop ends the process after it."""
    caught: list[int] = []
    usual = {
        each: signal.signal(each, lambda number, _: caught.append(number))
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)
    if caught:
        sys.exit(128 + caught[0])
