"""What is wrong with the settings of a process that is about to serve or work."""

from collections.abc import Iterator

from django.conf import settings

from studio.health import redis_fault
from turns.jobs.setup import configured_app, configured_chain
from turns.runner.endings import Misconfigured


def warnings_for_a_server() -> Iterator[str]:
    """It takes in and shows turns all the same, so these do not stop it."""
    if fault := redis_fault():
        yield f"Warning: {fault}"
    try:
        app = configured_app()
        if not settings.HAS_WORKERS:  # or else only they need the models' keys
            configured_chain(app)
    except Misconfigured as error:
        yield f"Warning: no agent can run: {error}"
