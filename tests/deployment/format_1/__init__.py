"""A store, an export and a bundle of format version 1, which every later release must open.

They are never made again once released. A later format gets a folder of its own beside this one.
"""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).parent
STORE, EXPORT, BUNDLE = FOLDER / "studio.db.gz", FOLDER / "export.jsonl", FOLDER / "bundle.html"
EXPECTED = FOLDER / "expected.json"

KEYS = {
    "secret-key": "for-tests-only-this-secret-key-is-public-and-protects-nothing",
    "signing-key": "for-tests-only-this-signing-key-is-public-and-proves-nothing",
}
TOKEN = "for-tests-only-token"
REVOKED_TOKEN = "for-tests-only-revoked-token"
MEMBER, PASSWORD = "reviewer-a", "for tests only, a passphrase"
ERASED_WORD = "xylophonist"


def expected():
    return json.loads(EXPECTED.read_text())


def write_keys(home):
    home.mkdir(exist_ok=True)
    for name, key in KEYS.items():
        (home / name).write_text(key)


def unpack(home):
    write_keys(home)
    (home / "studio.db").write_bytes(gzip.decompress(STORE.read_bytes()))
    return home


def essence(turn):
    """What a whole turn must say in every release, whatever else it comes to say."""
    return {name: turn[name] for name in ("agent", "input", "output", "outcome")} | {
        "steps": len(turn["steps"]),
        "tool_calls": [f"{call['name']} {call['status']}" for call in turn["tool_calls"]],
        "children": list(map(essence, turn["children"])),
    }
