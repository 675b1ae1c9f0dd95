"""Shell lines for people to paste."""

import os
import shlex
import sys
from pathlib import Path

from django.conf import settings


def command() -> str:
    """How to run a command on this studio's data. A checkout has no `turn-studio` on its path."""
    if not settings.EMBEDDED:
        return "turn-studio"
    script = Path(sys.argv[0]).absolute()
    words = [sys.executable, str(script)] if script.name == "manage.py" else ["turn-studio"]
    home = (
        f"STUDIO_HOME={shlex.quote(str(settings.STUDIO_HOME))} "
        if "STUDIO_HOME" in os.environ
        else ""
    )
    return home + shlex.join(words)


def otlp_variables(url: str, project: str) -> str:
    return (
        f"export STUDIO_TOKEN=$({command()} token my-agent --project {project})\n"
        f"export OTEL_EXPORTER_OTLP_ENDPOINT={url}\n"
        "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
        'export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20$STUDIO_TOKEN"'
    )
