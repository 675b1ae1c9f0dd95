import signal
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from studio import pools, processes
from studio.health import redis_fault
from turns.jobs.setup import configured_app, configured_chain
from turns.jobs.worker import TURNS_AT_ONCE, working
from turns.management.base import StudioCommand
from turns.store import seals


class Command(StudioCommand):
    help = "Run a team's turns from the queue."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=int,
            default=TURNS_AT_ONCE,
            help="turns at once; default: %(default)s",
        )

    def handle(self, *_: Any, concurrency: int, **options: Any) -> None:
        if not settings.HAS_WORKERS:
            raise CommandError(
                "set DATABASE_URL and REDIS_URL; without them, `serve` runs the turns"
            )
        if concurrency < 1:
            raise CommandError("the concurrency must be at least 1")
        if fault := redis_fault():
            raise CommandError(fault)
        seals.require_key()
        app, ended = configured_app(), threading.Event()
        models = ", then ".join(model.name for model in configured_chain(app).models)
        processes.prepare()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: ended.set())
        with pools.pooled(pools.WORKER_CONNECTIONS), working(concurrency):
            self.stdout.write(f"Running the agents of {app.name} on {models}.")
            self.stdout.flush()
            ended.wait()
