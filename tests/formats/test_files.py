import gzip
import json
from compression import zstd

import pytest

from tests.records import answered, fixture, read, send, session, turns_of, without_minted_ids
from turns.record import limits

pytestmark = pytest.mark.both_modes

SAMPLES = [
    "adk/26-*/session-1.json",
    "adk/29-*/*.jsonl",
    "adk/09-*/*.sse",
    "a2a/12-*/*.sse",
    "otlp/jsonl-*/*.jsonl",
]
SAVED = {
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "as UTF-16": lambda text: text.encode("utf-16"),
    "gzipped": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "zstd in several frames, the first skippable": lambda text: (
        b"P*M\x18\0\0\0\0" + zstd.compress(text[:99].encode()) + zstd.compress(text[99:].encode())
    ),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with blank lines": lambda text: ("\n \n" + text.replace("\n", "\n\n") + "\n").encode(),
    "with no blank lines": lambda text: text.replace("\n\n", "\n").strip().encode(),
}


def lines(*sessions):
    return [json.dumps(event) for made in sessions for event in made.events]


def causes(receipt):
    return [f"{refusal.place}: {refusal.cause}" for refusal in receipt.refusals]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_file_as_people_save_it_reads_like_a_clean_one(db, sample, way):
    clean = fixture(sample)
    saved = SAVED[way](clean.decode().replace("\r\n", "\n"))
    assert without_minted_ids(read(saved)) == without_minted_ids(read(clean))


@pytest.mark.parametrize("indent", [0, 2, "\t"])
def test_indented_documents_may_follow_one_another(db, indent):
    text = "\n".join(json.dumps(answered(ask).document(), indent=indent) for ask in "ab")
    assert sorted(turn["input"] for turn in read(text.encode())) == ["a", "b"]


@pytest.mark.parametrize("at", [0, 1, 4])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("INFO starting up", "not JSON"),
        ("]", "not JSON"),
        ('"just text"', "not a JSON object"),
        ('{"author": "user", "content": {"parts": [', "cut off"),
        ('{"author": "user", "id": "a",', "cut off"),
        ('{"author": "us', "cut off"),
        ('{"level": "warn", "error": "slow"}', "its keys are: level"),
        ('{"colour": "red"}', "its keys are: colour"),
        ('{"author": "a", "content": {"parts": 3}}', "Expected array, got int - at content.parts"),
        ('{"author": "a", "content": {}, "timestamp": "soon"}', "'soon' is not a time"),
        ('{"author": "a", "content": {}, "timestamp": "nan"}', "is not a time"),
        ('{"author": "a", "content": {}, "timestamp": -5}', "not between 1970 and 2200"),
        ("[" * 150 + "]" * 150, "nested more than 100 levels"),
        ("[" * 5000 + "]" * 5000, "nested more than 100 levels"),
        ('{"n": ' + "1" * 5000 + "}", "4,300 digits"),
        ('{"author": "caf\udce9", "content": {}}', "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_line_is_named_and_spares_its_neighbours(project, bad, cause, at):
    good = lines(answered("first"), answered("second"))
    text = "\n".join([*good[:at], bad, *good[at:]])
    receipt = send(project, text.encode(errors="surrogateescape"))
    (refusal,) = receipt.refusals
    assert refusal.place.split(",")[0] == f"line {at + 1}"
    assert cause in refusal.cause
    assert [turn["outcome"] for turn in turns_of(project)] == ["completed"] * 2


def test_a_bad_event_spares_the_rest_of_its_session(project):
    document = answered().document()
    document["events"].insert(1, {"author": "ops", "content": "hello"})
    assert causes(send(project, document)) == [
        "line 1, events[1]: Expected object, got str - at content"
    ]
    assert turns_of(project)[0]["output"] == "Yes."


def test_a_bad_task_spares_the_rest_of_its_list(project):
    listed = json.loads(fixture("a2a/18-*/list-tasks.json"))
    listed["result"]["tasks"][0]["status"]["state"] = "dozing"
    assert causes(send(project, listed)) == [
        "line 1, item 1: 'dozing' is not an A2A task state - at status"
    ]
    assert len(turns_of(project)) == 1


def test_a_bad_frame_spares_the_rest_of_its_stream(project):
    receipt = send(project, b"data: {oops\n\n" + fixture("adk/09-*/*.sse"))
    assert [refusal.place for refusal in receipt.refusals] == ["line 1, column 8"]
    assert turns_of(project)[0]["outcome"] == "completed"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"[]", "the list is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "not JSON"),
        (b"name: x\nsteps:\n  - a\nmore: 1\n", "not JSON"),
        (fixture("a2a/19-*/agent-card.json"), "agent card"),
        (json.dumps(session().document()).encode(), "holds no events"),
        (json.dumps(answered().document(), indent=2).encode()[:-60], "cut off"),
        (
            b'{"jsonrpc": "2.0", "error": {"code": -32001, "message": "Task not found"}}',
            "not found",
        ),
        (b'{"turn": "a", "events": [{"type": "Silence", "source": "studio"}]}', "not an ADK event"),
    ],
    ids=range(9),
)
def test_a_file_with_no_turns_gets_one_clear_refusal(project, data, cause):
    receipt = send(project, data, answered())
    (refusal,) = receipt.refusals
    assert cause in refusal.cause
    assert receipt.counts["new"] == 1


def test_a_document_past_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2**20)
    receipt = send(project, answered("x" * 2**20))
    assert "over 1 MB" in receipt.refusals[0].cause


def test_awkward_values_are_kept(db):
    made = session(agent="a\0b", user="u\0" * 300).asks("nul \0 and half \ud83d a pair")
    made.uses(("t\0", {"big": 2**70, "nan": float("nan"), "inf": float("-inf")})).gets({})
    (turn,) = read(made.replies("done"))
    assert turn["input"] == "nul \0 and half \ufffd a pair"
    assert turn["agent"] == "a\0b"
    assert turn["tool_calls"][0]["arguments"] == {"big": 2**70, "nan": "NaN", "inf": "-Infinity"}


def test_a_long_file_of_events_is_one_thread_of_whole_turns(db):
    made = session()
    for number in range(400):
        made.asks(str(number)).uses(("probe", {})).gets({}).replies("ok")
    turns = read("\n".join(lines(made)).encode())
    assert [turn["input"] for turn in turns] == [str(number) for number in range(400)]
    assert {(turn["thread"], turn["outcome"]) for turn in turns} == {
        (turns[0]["thread"], "completed")
    }


def test_a_syntax_error_in_an_indented_array_costs_one_item(project):
    text = json.dumps([answered(ask).document() for ask in ("a", "b", "c")], indent=2)
    assert send(project, text.replace('"b"', "b").encode()).refused == 1
    assert sorted(turn["input"] for turn in turns_of(project)) == ["a", "c"]


def test_a_cut_off_gzip_file_gives_what_it_holds(project):
    text = "\n".join(json.dumps(answered(str(number)).document()) for number in range(300))
    receipt = send(project, gzip.compress(text.encode())[:-2000])
    assert "gzip data is damaged or cut off" in receipt.refusals[-1].cause
    assert receipt.counts["new"] > 100
