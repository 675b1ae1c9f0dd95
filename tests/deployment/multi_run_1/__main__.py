"""Write the files beside this one: python -m tests.deployment.multi_run_1 RELEASE_DIRECTORY

RELEASE_DIRECTORY is a checkout of a release with `fold.VERSION == 1`, which writes the store.
"""

import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

import django

from tests.deployment import format_1, multi_run_1

sys.path.insert(0, sys.argv[1])
with tempfile.TemporaryDirectory() as directory:
    format_1.write_keys(home := Path(directory, "home"))
    os.environ.clear()
    os.environ.update(STUDIO_HOME=str(home), DJANGO_SETTINGS_MODULE="studio.settings")
    django.setup()

    from studio import backups, schema
    from tests.deployment.multi_run_1.contents import populate_store
    from turns.record.fold import VERSION

    assert VERSION == 1, f"expected fold version 1 in {sys.argv[1]}, found {VERSION}"
    schema.ensure_schema()
    multi_run_1.IDS_PATH.write_text(json.dumps(populate_store(), indent=1) + "\n")
    backups.write(backup := Path(directory, "backup"))
    multi_run_1.STORE_PATH.write_bytes(gzip.compress((backup / "studio.db").read_bytes(), mtime=0))
