import io
import json
import shutil

import pytest

from tests.records import answered, fixture, long_turn, read, send, session, turns_of
from tests.stores import SCHEMAS, Writer
from turns.formats import detection
from turns.formats.databases import stores, times
from turns.formats.entries import Draft

pytestmark = pytest.mark.both_modes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "any name?#%.bin"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def kinds(items):
    return [type(item) for item in items]


def refusal_of(data):
    (refusal,) = detection.split_file(io.BufferedReader(io.BytesIO(data)))
    return refusal.cause


@pytest.mark.parametrize("layout", ["json", "pickle", "go"])
def test_a_store_and_its_export_give_the_same_turns(project, path, layout):
    made = session().asks("Hand over.").uses(("transfer_to_agent", {"agent_name": "dba"}))
    made.gets({}, actions={"transferToAgent": "dba"}).by("dba").replies("Done.")
    made.asks("Again.").fails("MODEL_UNAVAILABLE", "Try later.")
    assert not send(project, Writer(path, layout).add(made).close().read_bytes()).refusals
    names = ("input", "output", "outcome", "error_code", "time", "total_input_tokens", "session")
    stored, exported = (
        [[t[n] for n in names] for t in ts] for ts in (turns_of(project), read(made))
    )
    assert stored == exported
    assert turns_of(project)[0]["children"][0]["relation"] == "hand-off"
    assert send(project, made).counts["new"] == 0
    assert [len(turn["steps"]) for turn in turns_of(project)] == [1, 1]


@pytest.mark.parametrize("layout", ["a2a-sdk", "agentops"])
def test_a_stored_task_joins_its_session(db, path, layout):
    made = answered()
    task = made.task("TASK_STATE_COMPLETED")
    (turn,) = read(Writer(path, layout).save(task).close().read_bytes(), made)
    assert (turn["task"], turn["claimed"], turn["output"]) == (task["id"], "completed", "Yes.")


def test_one_file_may_hold_sessions_and_tasks(db, path):
    writer = Writer(path, "a2a-sdk").save(answered().task("failed"))
    writer.connection.executescript(SCHEMAS["json"])
    writer.layout = "json"
    turns = read(writer.add(answered()).close().read_bytes())
    assert sorted(turn["outcome"] for turn in turns) == ["completed", "failed"]


def test_local_times_are_moved_to_utc(db):
    assert read(fixture("adk/55-*/sessions.db"))[0]["time"] == "2027-01-02T15:30:29.754471Z"


@pytest.mark.parametrize(
    ("created", "updated", "offset"),
    [
        ("17:59:20", "17:59:20", -8 * 3600),
        ("17:07:00", "18:01:00", -8 * 3600),
        ("17:07", "17:07", None),
    ],
)
def test_a_zone_is_found_from_whole_seconds_too(created, updated, offset):
    clocks = ("10:00:00.5", "10:01:00.5", created, updated)
    assert times.writers_offset(*(f"2026-03-01 {at}".encode() for at in clocks)) == offset


def test_the_state_has_the_apps_and_the_users_keys(path):
    writer = Writer(path).add(answered(), state={"a": 1})
    writer.put("app_states", app_name="ops-desk", state='{"b": 2}')
    writer.put("user_states", app_name="ops-desk", user_id="on-call", state='{"c": 3}')
    *_, state = stores.split_path(writer.close())
    assert json.loads(state.payload)["session"]["state"] == {"a": 1, "app:b": 2, "user:c": 3}


@pytest.mark.parametrize(
    ("layout", "damage"),
    [
        ("json", "event_data = '{\"author\": '"),
        ("json", "event_data = NULL"),
        ("json", "event_data = '[1]'"),
        ("json", "event_data = x'7b22ff223a317d'"),
        ("pickle", "actions = x'8005ff'"),
        ("pickle", "timestamp = 'noon'"),
        ("go", "timestamp = 9e999"),
        ("go", "content = '{\"parts\": 3}'"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_rest(project, path, layout, damage):
    made = answered().asks("And now?").replies("Still.")
    writer = Writer(path, layout).add(made)
    writer.execute(f"UPDATE events SET {damage} WHERE rowid = 2")
    (refusal,) = send(project, writer.close().read_bytes()).refusals
    assert refusal.place == f"table events, id {made.events[1]['id']}"
    assert [turn["outcome"] for turn in turns_of(project)] == ["incomplete", "completed"]


def test_a_bad_task_is_named_and_spares_the_rest(project, path):
    bad = answered().task("sleeping")
    writer = Writer(path, "a2a-sdk").save(bad).save(answered().task("completed"))
    receipt = send(project, writer.close().read_bytes())
    assert [refusal.place for refusal in receipt.refusals] == [f"table tasks, id {bad['id']}"]
    assert receipt.counts["new"] == 1


def test_a_database_that_is_cut_off_empty_or_foreign_gets_one_refusal(path):
    assert "damaged or cut off" in refusal_of(fixture("adk/33-*/sessions.db")[:9000])
    writer = Writer(path, "agentops")
    assert "holds no events or tasks" in refusal_of(path.read_bytes())
    writer.execute("ALTER TABLE tasks RENAME TO chores")
    assert "its tables are: chores" in refusal_of(writer.close().read_bytes())


def test_a_view_is_never_run(path):
    writer = Writer(path, "agentops")
    writer.connection.executescript("""
        DROP TABLE tasks;
        CREATE VIEW tasks AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        SELECT max(i) AS id, 1 AS context_id, 1 AS task FROM n""")
    assert "its tables are: none" in refusal_of(writer.close().read_bytes())


def test_an_upload_may_not_cost_far_more_than_its_size(path):
    writer = Writer(path, "agentops")
    for number in range(200):
        writer.put("tasks", id=number)
    writer.execute(f"ALTER TABLE tasks ADD COLUMN padding DEFAULT '{'x' * 500_000}'")
    *_, last = detection.split_file(io.BufferedReader(io.BytesIO(writer.close().read_bytes())))
    assert "than its size accounts for" in last.cause


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_store_at_rest_is_left_as_it_was(path, journal):
    Writer(path, journal=journal).add(answered()).close()
    before = contents(path.parent)
    assert kinds(stores.split_path(path)) == [Draft]
    assert contents(path.parent) == before


@pytest.mark.parametrize("left", [["", "-wal"], ["", "-wal", "-shm"]])
def test_the_log_that_a_crash_left_is_read_and_not_touched(path, left):
    writer = Writer(path, journal="wal").add(answered())
    (folder := path.parent / "crashed").mkdir()
    for suffix in left:
        shutil.copy(f"{path}{suffix}", folder / f"store{suffix}")
    writer.close()
    before = contents(folder)
    assert kinds(stores.split_path(folder / "store")) == [Draft]
    assert contents(folder) == before


def test_a_transaction_that_a_crash_left_is_rolled_back_in_a_copy(path):
    writer = Writer(path).add(answered())
    writer.connection.executescript("PRAGMA cache_size = 1; BEGIN")
    writer.add(long_turn(100))
    (folder := path.parent / "crashed").mkdir()
    for suffix in ("", "-journal"):
        shutil.copy(f"{path}{suffix}", folder / f"store{suffix}")
    writer.close()
    before = contents(folder)
    assert kinds(stores.split_path(folder / "store")) == [Draft]
    assert contents(folder) == before


def test_a_slow_import_never_holds_up_the_writer(path):
    writer = Writer(path).add(answered()).add(answered())
    items = stores.split_path(path)
    next(items)
    writer.add(answered()).close()
    assert kinds(items) == [Draft]


def test_ingest_reads_the_log_of_a_store_in_use(own_studio, tmp_path):
    (folder := tmp_path / "agents/ops/.adk").mkdir(parents=True)
    hidden = Writer(folder / "session.db", journal="wal").add(answered())
    shown = Writer(folder.parent / "sessions.db", journal="wal").add(answered())
    summary = own_studio().output("ingest", tmp_path / "agents")
    assert summary == "Turns: 2 new, 0 extended, 0 already known. Refused: 0."
    hidden.close()
    shown.close()
