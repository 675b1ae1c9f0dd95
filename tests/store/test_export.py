import json

import pytest

from tests.records import (
    CASES,
    answered,
    case_name,
    expected,
    long_turn,
    only,
    read,
    send,
    turns_of,
    without_minted_ids,
)
from turns.models import Origin, Turn
from turns.store.export import export

pytestmark = pytest.mark.both_modes


def exported(project):
    return b"".join(export(Turn.objects.filter(project=project, thread__isnull=False)))


@pytest.mark.parametrize("case", [case for case in CASES if expected(case)["turns"]], ids=case_name)
def test_an_export_reads_back_to_equal_turns(project, case):
    send(project, *((case / name).read_bytes() for name in expected(case)["files"]))
    turns = turns_of(project)
    assert without_minted_ids(read(exported(project))) == without_minted_ids(turns)
    assert send(project, exported(project)).counts["known"] == len(turns)


def test_live_events_keep_the_order_that_they_arrived_in(project):
    made = long_turn(5).replies("Done.")
    for event in made.events:
        send(project, only(made, [event | {"timestamp": 1_790_000_000}]), origin=Origin.LIVE)
    assert without_minted_ids(read(exported(project))) == without_minted_ids(turns_of(project))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "studio"}, "no entries of the format 'studio'"),
        ({"turn_studio_export": 2}, "a newer Turn Studio"),
        ({"format": "otlp", "record": "AAAA"}, "not a whole OTLP request"),
        ({"format": "a2a", "record": []}, "an array of frames"),
    ],
)
def test_an_edited_export_is_checked_like_any_record(project, change, cause):
    send(project, answered())
    assert cause in send(project, json.loads(exported(project)) | change).refusals[0].cause


def test_the_buttons_download_a_turn_and_its_thread(project, member):
    send(project, answered("a").asks("b").replies("Also."))
    client, turn = member("reviewer"), turns_of(project)[1]
    for path, inputs in [
        (f"/turns/{turn['id']}", ["b"]),
        (f"/threads/{turn['thread']}", ["a", "b"]),
    ]:
        assert f'href="{path}/export"' in client.get(path).content.decode()
        assert [each["input"] for each in read(client.get(f"{path}/export").content)] == inputs
