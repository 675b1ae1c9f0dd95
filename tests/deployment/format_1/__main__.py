"""Made the files beside it: python -m tests.deployment.format_1"""

import gzip
import json
import os
import tempfile
from pathlib import Path

import django

from tests.deployment import format_1

with tempfile.TemporaryDirectory() as folder:
    format_1.write_keys(home := Path(folder, "home"))
    os.environ.clear()
    os.environ.update(STUDIO_HOME=str(home), DJANGO_SETTINGS_MODULE="studio.settings")
    django.setup()

    from studio import backups, schema
    from tests.deployment.format_1 import filling

    schema.ensure_schema()
    expected, export, bundle = filling.fill()
    backups.write(backup := Path(folder, "backup"))
    format_1.STORE.write_bytes(gzip.compress((backup / "studio.db").read_bytes(), mtime=0))
    format_1.EXPECTED.write_text(json.dumps(expected, indent=1) + "\n")
    format_1.EXPORT.write_bytes(export)
    format_1.BUNDLE.write_bytes(bundle)
