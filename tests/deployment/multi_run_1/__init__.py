"""A store of fold version 1 whose traces hold several requests, or made no turn."""

import gzip
from pathlib import Path

from tests.deployment import format_1

DIRECTORY = Path(__file__).parent
STORE_PATH, IDS_PATH = DIRECTORY / "studio.db.gz", DIRECTORY / "ids.json"


def unpack_store(home):
    format_1.write_keys(home)
    (home / "studio.db").write_bytes(gzip.decompress(STORE_PATH.read_bytes()))
