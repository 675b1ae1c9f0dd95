import io
import os
import threading
import webbrowser
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError

from studio import processes, serve, snippets
from studio.accounts import projects
from studio.accounts.credentials import LINK_MINUTES, issue_owner_link
from studio.accounts.models import DEFAULT_PROJECT, Project
from studio.accounts.names import STUDIO
from turns.formats import reader_process
from turns.jobs.worker import TURNS_AT_ONCE, working
from turns.management.base import StudioCommand
from turns.management.startup import warnings_for_a_server
from turns.models import RootTurn
from turns.store import seals
from turns.store.audit import openings
from turns.store.commits.ingest import Ingest
from turns.store.rebuild import outdated_projects
lazy from turns.examples.samples import sample_files
lazy from turns.management.demo import queue_demo_evals, run_demo

DEMO_PROJECT = "demo"


class Command(StudioCommand):
    help = "Serve the studio."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", default=8000, type=int, help="default: %(default)s")
        parser.add_argument("--grpc-port", type=int, help="also take OTLP/gRPC, usually on 4317")
        parser.add_argument(
            "--demo",
            action="store_true",
            help="add a project of sample turns, and run the reference agents in it",
        )
        parser.add_argument("--open", action="store_true", help="open the studio in a browser")

    def handle(self, *_: Any, host: str, port: int, demo: bool, **options: Any) -> None:
        host, port = _check_address(host, port)
        if (grpc_port := options["grpc_port"]) == port:
            raise CommandError(f"--grpc-port and --port must differ, but both are {port}")
        if grpc_port is not None:
            grpc_port = _check_address(host, grpc_port)[1]
        seals.require_key()
        reader_process.start()
        url = serve.base_url(host, port)
        projects.for_writing(DEFAULT_PROJECT, STUDIO)
        if demo:
            with processes.uninterrupted():  # a demo that is begun is never filled again
                _add_samples(projects.for_writing(DEMO_PROJECT, STUDIO))
        landing = f"?project={DEMO_PROJECT}" if demo else ""

        def way_in() -> str:
            return url + (issue_owner_link() if settings.EMBEDDED else "/") + landing

        lines = [f"Turn Studio is at {url}, with its data in {_store()}."]
        lines += ["To send it traces, set:", snippets.otlp_variables(url, DEFAULT_PROJECT)]
        if grpc_port:
            lines += [f"It also takes OTLP/gRPC on port {grpc_port}, with the same header."]
        if settings.EMBEDDED:
            lines += [f"Sign in with this link, once, within {LINK_MINUTES} minutes:", way_in()]
        elif not User.objects.exists():
            lines += ["Nobody can sign in yet. Run `turn-studio admin NAME`."]
        if outdated := outdated_projects():
            lines += [f"Run `turn-studio rebuild`: another release derived {', '.join(outdated)}."]
        with processes.importing():  # of the agents
            lines += warnings_for_a_server()
        # The browser gets a link of its own, so that the printed one still works.
        to_open = way_in() if options["open"] else None

        def ready() -> None:
            if not settings.HAS_WORKERS:
                beside.enter_context(working(TURNS_AT_ONCE))
            self.stdout.write("\n".join(lines))
            self.stdout.flush()
            if to_open:
                threading.Thread(target=webbrowser.open, args=[to_open], daemon=True).start()

        with ExitStack() as beside:
            beside.callback(openings.write)
            serve.serve(host, port, grpc_port, ready)


def _check_address(host: str, port: int) -> tuple[str, int]:
    try:
        return serve.free_address(host, port)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise CommandError(f"cannot listen on {host}:{port}: {cause}") from None


def _store() -> str:
    return str(settings.STUDIO_HOME) if settings.EMBEDDED else "PostgreSQL"


def _add_samples(project: Project) -> None:
    if RootTurn.objects.filter(project=project).exists():
        return
    ingest = Ingest(project.id, actor=STUDIO)
    for name, data in sample_files():
        ingest.read(name, io.BufferedReader(io.BytesIO(data)))
    ingest.finish()
    run_demo(project)
    queue_demo_evals(project)
