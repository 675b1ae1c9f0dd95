import itertools
import json
import os
import re

import pytest

from tests.records import (
    CORPUS,
    answered,
    long_turn,
    read,
    send,
    session,
    turns_of,
    without_minted_ids,
)
from tests.stores import Writer
from turns.formats import detection
from turns.store.following import sources, window
from turns.store.following.follow import Follow

pytestmark = pytest.mark.both_modes

TIMES = re.compile(r'"(time|started|duration_ms)": [^,]+')
STREAMS = sorted(path for suffix in ("sse", "jsonl") for path in CORPUS.glob(f"a*/*/*.{suffix}"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "records"


@pytest.fixture
def follow(project, tmp_path):
    """Follows the test's folder, which was empty at the start."""
    following = Follow(project.id, "tests", [str(tmp_path)])
    following.look()
    return following


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(window, "KEPT_BYTES", 600)


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def outcomes(project):
    return [turn["outcome"] for turn in turns_of(project)]


def clear_diagnosis(turn):
    del turn["findings"], turn["verdict"]
    for child in turn["children"]:
        clear_diagnosis(child)


def assert_as_if_read_whole(project, data, same_times=True):
    followed = turns_of(project)
    settled = json.loads(json.dumps(followed).replace('"running"', '"incomplete"'))
    whole = read(data)
    for live, kept in zip(followed, whole, strict=True):
        if live["outcome"] == "running":  # so its open calls are no finding yet
            clear_diagnosis(kept)
            clear_diagnosis(settled[followed.index(live)])
    compared = [json.dumps(without_minted_ids(turns)) for turns in (settled, whole)]
    if not same_times:
        compared = [TIMES.sub("", text) for text in compared]
    assert compared[0] == compared[1]
    assert send(project, data).counts["new"] == 0
    assert turns_of(project) == followed


@pytest.mark.parametrize("stream", STREAMS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stream_written_in_pieces_gives_its_turns(project, follow, path, stream, small_window):
    data = stream.read_bytes()
    for start in range(0, len(data), 311):
        append(path, data[start : start + 311])
        assert not follow.look().refusals
    # Only a follower sees when the streamed fragments came.
    assert_as_if_read_whole(project, data, same_times=b'"partial":true' not in data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_encoding_may_be_cut_anywhere(project, follow, path, encoding, small_window):
    made = session()
    for number in range(5):
        made.asks(f"\u0a0a\u0100\u0a00 🌱 }} {number}").replies("é")
    data = lines(*made.events).replace("\n", "\r\n").encode(encoding)
    cuts = [0, 1, 2, 3, 5, *range(9, len(data), len(data) // 30 | 1), len(data)]
    for start, end in itertools.pairwise(cuts):
        append(path, data[start:end])
        assert not follow.look().refusals
    assert_as_if_read_whole(project, data)


def test_what_was_there_is_a_snapshot_and_what_comes_is_live(project, path):
    made = session().asks("Old.").asks("New.")
    append(path, lines(made.events[0]))
    follow = Follow(project.id, "tests", [str(path)])
    follow.look()
    append(path, lines(made.events[1]))
    follow.look()
    assert outcomes(project) == ["incomplete", "running"]


def test_a_large_file_is_not_read_again_and_keeps_its_line_numbers(project, path, monkeypatch):
    made = long_turn(400)
    append(path, lines(*made.events))
    os.utime(path, (0, 0))  # a file that has just changed is looked at once more
    follow = Follow(project.id, "tests", [str(path)])
    follow.look()
    sizes, split = [], detection.split_file

    def measured(file):
        sizes.append(len(file.peek()))
        return split(file)

    with monkeypatch.context() as patch:
        patch.setattr(detection, "split_file", measured)
        follow.look()
        assert not sizes
        append(path, "nonsense\n" + lines(made.replies("Done.").events[-1]))
        (refusal,) = follow.look().refusals
    assert sum(sizes) < 40_000 < path.stat().st_size / 5
    assert refusal.place == "line 802, column 1"
    assert_as_if_read_whole(project, lines(*made.events).encode())


def test_a_broken_line_is_refused_once_and_only_when_another_follows(follow, path):
    made = answered()
    append(path, lines(made.events[0]) + '{"author": "op\n')
    assert not follow.look().refused
    append(path, lines(made.events[1]))
    assert follow.look().refused == 1
    append(path, lines(made.asks("More.").events[-1]))
    assert follow.look().counts == {"new": 1, "extended": 0, "known": 0, "refused": 0}


@pytest.mark.parametrize("ids", [False, True])
def test_events_with_no_times_or_unique_ids_make_no_doubles(
    project, follow, path, ids, small_window
):
    made = session()
    for _ in range(4):
        made.asks("Again?").uses(("probe", {})).gets({}).replies("Yes.")
    for number, event in enumerate(made.events):
        named = {"id": f"e-{number}", "invocationId": f"i-{number // 4}"} if ids else {}
        append(path, lines({"author": event["author"], "content": event["content"]} | named))
        follow.look()
    assert_as_if_read_whole(project, path.read_bytes(), same_times=False)


def test_tasks_streamed_at_once_keep_their_order(project, follow, path, small_window):
    streams = [
        stream.read_bytes().split(b"\r\n\r\n") for stream in STREAMS if "a2a" in stream.parts
    ]
    for pair in (streams[:2], streams[2:3], streams[3:]):
        for frames in itertools.zip_longest(*pair, fillvalue=b""):
            append(path, b"\r\n\r\n".join((*frames, b"")))
            assert not follow.look().refusals
    assert_as_if_read_whole(project, path.read_bytes())


def test_a_truncated_file_is_read_from_its_start(project, follow, path, small_window):
    for steps in (6, 2, 9):
        path.write_text(lines(*long_turn(steps).replies("Done.").events))
        assert follow.look().counts["new"] == 1
    assert sorted(len(turn["steps"]) for turn in turns_of(project)) == [3, 7, 10]


def test_the_last_lines_of_a_rotated_file_are_not_lost(project, path):
    made = answered()
    append(path, lines(made.events[0]))
    follow = Follow(project.id, "tests", [str(path)])
    follow.look()
    append(path, lines(made.events[1]))
    path.rename(path.with_suffix(".1"))
    append(path, lines(*answered().events))
    follow.look()
    assert outcomes(project) == ["completed", "completed"]


def test_a_session_may_be_written_anew(project, follow, path):
    made = session().asks("Well?")
    path.write_text(json.dumps(made.document(), indent=2))
    follow.look()
    assert outcomes(project) == ["running"]
    text = json.dumps(made.replies("Yes.").document(), indent=2)
    for size in range(0, len(text) + 50, 50):
        path.write_text(text[:size])
        assert not follow.look().refusals
    assert_as_if_read_whole(project, text.encode())


def test_a_missing_file_is_waited_for(project, path):
    follow = Follow(project.id, "tests", [str(path)])
    assert [follow.look().refused for _ in range(2)] == [1, 0]
    append(path, lines(*answered().events))
    assert follow.look().counts["new"] == 1


def test_a_damaged_store_is_refused_once_it_is_still(follow, path, monkeypatch):
    monkeypatch.setattr(sources, "REST_S", 60)
    os.truncate(Writer(path).add(answered()).close(), 5000)
    assert not follow.look().refused
    monkeypatch.setattr(sources, "REST_S", 0)
    assert [follow.look().refused for _ in range(2)] == [1, 0]


@pytest.fixture
def look(follow, tmp_path):
    """Stamps the files anew first, since two writes may fall in one tick of the clock."""
    ticks = itertools.count(1)

    def stamp_and_look():
        for file in tmp_path.rglob("*"):
            os.utime(file, (0, next(ticks)))
        receipt = follow.look()
        assert not receipt.refusals
        return receipt.accepted

    return stamp_and_look


@pytest.mark.parametrize("layout", ["json", "pickle", "go"])
def test_a_store_in_use_is_followed_event_by_event(project, look, tmp_path, layout):
    (folder := tmp_path / "ops/.adk").mkdir(parents=True)
    writer = Writer(folder / "session.db", layout)
    made = answered().asks("Restart it.").uses(("restart", {})).gets({}).replies("Done.")
    seen = []
    for event in made.events:
        writer.add(made, [event])
        assert look() == 1
        seen.append(outcomes(project)[-1])
    assert seen == ["running", "completed", "running", "running", "running", "completed"]
    assert_as_if_read_whole(project, writer.close().read_bytes())


def test_a_state_is_passed_on_only_when_it_changes(look, path):
    made, writer, accepted = long_turn(1), Writer(path), []
    for event, value in zip(made.events, (1, 1, 2), strict=True):
        writer.add(made, [event], state={"a": value})
        accepted.append(look())
    writer.close()
    assert accepted == [2, 1, 2]


def test_a_reply_under_a_new_invocation_finds_its_turn(project, look, path):
    made = session().asks("Ask the owner.").uses(("ask", {}))
    made.calls[0]["id"] = "call_1"
    writer = Writer(path).add(made)
    look()
    made.invocation = f"e-{made.new_id()}"
    made.gets({"answer": "yes"}, author="user").replies("She agrees.")
    for event in made.events[2:]:
        writer.add(made, [event])
        look()
    assert outcomes(project) == ["completed"]
    assert_as_if_read_whole(project, writer.close().read_bytes())


def test_rows_that_take_the_place_of_deleted_ones_are_read(project, look, path):
    writer = Writer(path).add(answered())
    look()
    writer.execute("DELETE FROM events")
    writer.add(answered()).close()
    look()
    assert outcomes(project) == ["completed", "completed"]


@pytest.mark.parametrize("layout", ["a2a-sdk", "agentops"])
def test_a_task_is_followed_until_it_ends(project, look, path, layout):
    made = answered()
    task = made.task("working")
    writer = Writer(path, layout).save(task)
    look()
    assert outcomes(project) == ["running"]
    writer.save(task | {"status": made.replies("Later.").task("canceled")["status"]}).close()
    look()
    assert outcomes(project) == ["cancelled"]
