"""`rebuild` corrects the turns of a version 1 store, and keeps its ids and reviews."""

import json

from tests.deployment import format_1, multi_run_1
from tests.deployment.checks import VERIFIED
from tests.studios import Sender

IDS = json.loads(multi_run_1.IDS_PATH.read_text())


def test_rebuild_separates_the_requests_and_keeps_ids_and_reviews(embedded):
    studio = embedded()
    multi_run_1.unpack_store(studio.folder / "home")
    sender = Sender(studio.start(), "default", format_1.TOKEN)

    def get_json(path):
        return sender.request("GET", path).raise_for_status().json()

    def list_comments(name):
        return [each["text"] for each in get_json(f"turns/{IDS[name]}/review")["comments"]]

    assert len(get_json("turns")["items"]) == 3
    assert len(get_json(f"turns/{IDS['batch']}")["children"]) == 3
    assert list_comments("batch") == ["On the batch", "On the second run"]

    assert "rebuilt from" in studio.output("rebuild")
    assert VERIFIED in studio.output("verify")
    turns = {name: get_json(f"turns/{id}") for name, id in IDS.items()}
    assert {name: (turn["user"], turn["outcome"]) for name, turn in turns.items()} == {
        "batch": ("alice", "completed"),
        "alice": ("alice", "completed"),
        "bob": ("bob", "failed"),
        "carol": ("carol", "completed"),
        "session of alice": ("alice", "completed"),
        "session of bob": ("bob", "completed"),
        "session of carol": ("carol", "completed"),
        "failed run": ("dave", "failed"),
        "next run": ("erin", "completed"),
    }
    listed = {turn["id"] for turn in get_json("turns")["items"]}
    (new_id,) = listed - {turn["id"] for turn in turns.values()}
    assert (len(listed), get_json(f"turns/{new_id}")["output"]) == (9, "Answer for frank")
    assert {name: texts for name in IDS if (texts := list_comments(name))} == {
        "batch": ["On the batch"],
        "alice": ["On the batch"],
        "bob": ["On the second run"],
        "session of bob": ["Before the merge"],
        "next run": ["On the next run"],
    }
    review = get_json(f"turns/{IDS['batch']}/review")
    assert (review["state"], review["labels"]) == ("accepted", ["nightly"])
