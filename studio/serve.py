"""Runs Daphne in this process."""

import gc
import socket
import sys
from collections.abc import Callable

from django.conf import settings
from django.core.management import CommandError

from studio import pools, processes
from turns import precedence


def free_address(host: str, port: int) -> tuple[str, int]:
    """Tries the address, so that one in use is a clear OSError and port 0 finds a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        host, port = listener.getsockname()[:2]
    return host, port


def base_url(host: str, port: int) -> str:
    """Where a browser finds this server. Also lets requests for that host through."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    host = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(host)
    return settings.STUDIO_URL or f"http://{host}:{port}"


def serve(host: str, port: int, grpc_port: int | None, when_ready: Callable[[], None]) -> None:
    with processes.importing():
        # Importing Daphne installs Twisted's reactor, which no other command needs.
        from daphne.server import twisted_loop

        from studio import gate, sockets
        from studio.asgi import application
        from studio.draining import DrainingServer
        from studio.load import Load
        from studio.outages import Answering
        from studio.server.grpc_receiver import GrpcReceiver
        from turns.live import watcher

    load = Load()

    def ready() -> None:
        gate.install(server.http_factory, load)
        sockets.install(server.ws_factory)
        twisted_loop.call_soon(watcher.start)
        when_ready()

    processes.prepare()
    sys.setswitchinterval(precedence.SWITCH_INTERVAL_S)
    interface = host.replace(":", r"\:")
    endpoint = f"tcp:port={port}:interface={interface}:backlog=512"
    server = DrainingServer(
        Answering(application),
        [endpoint],
        ready_callable=ready,
        server_name="turn-studio",
        websocket_handshake_timeout=15,  # admission may wait for the database
    )
    with pools.pooled(pools.SERVER_CONNECTIONS):
        if grpc_port:
            server.grpc_receiver = GrpcReceiver(load)
            try:
                twisted_loop.run_until_complete(server.grpc_receiver.start(host, grpc_port))
            except RuntimeError:  # another process has bound the port since `free_address`
                raise CommandError(f"cannot listen on {host}:{grpc_port} for gRPC") from None
        server.run()
    gc.unfreeze()  # or the other threads' connections would never be closed
