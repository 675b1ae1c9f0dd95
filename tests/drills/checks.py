"""What must hold after any fault."""

from collections import Counter
from contextlib import closing, contextmanager

from tests.drills.load import Load
from tests.drills.viewers import Viewer

MOST_MEMORY = 350 * 2**20  # for any one process, which at rest takes about half


@contextmanager
def drill(rig, lease_s=None, kills=False):
    """Gives a load that is under way, and checks everything once the block has done its harm.

    Only where a process is killed may a write be left with an unknown result.
    """
    rig.up(lease_s)
    for process in rig.processes:
        process.log.clear()
    with closing(Load(rig)) as load:
        try:
            load.wait_for_progress(load.send_trace, load.send_session)
            yield load
            load.let_go()
            load.wait_for_progress()
            load.finish()
            _check(load, kills)
        finally:
            for process in rig.processes:
                print(*process.command[-3:], "said:\n", "".join(process.log[-60:]))


def _check(load, kills):
    rig, turns = load.rig, list(load.caller.turns())
    _nothing_is_lost_or_doubled(load, turns)
    for ticket, id in load.started.items():
        _ran_once(rig.marks, ticket, load.caller.get(f"turns/{id}"), kills)
    _viewers_catch_up(load, turns)
    assert 0 < load.peak_memory < MOST_MEMORY
    assert load.caller.project in rig.output("verify", "--project", load.caller.project)
    for server in rig.servers:
        server.wait_until_missing([])
    for process in rig.processes:
        assert process.is_up and "Traceback" not in "".join(process.log)


def _nothing_is_lost_or_doubled(load, turns):
    assert Counter(turn["input"] for turn in turns) == Counter([*load.sent, *load.started])
    assert {turn["outcome"] for turn in turns if turn["input"] in load.sent} == {"completed"}
    calls = sum(load.sent.values()) + 2 * len(load.started)
    stats = load.caller.get("stats")
    assert (stats["turns"], stats["tool_calls"]) == (len(turns), calls)


def _ran_once(marks, ticket, turn, kills):
    assert (turn["outcome"], turn["output"]) == ("completed", "Done."), turn
    read, write = turn["tool_calls"]
    writes = len(marks.processes(ticket, "write"))
    if kills and write["status"] != "ok":
        assert writes <= 1 and "may have taken effect" in write["result"]["error"]
    else:
        assert (read["status"], write["status"], writes) == ("ok", "ok", 1), turn


def _viewers_catch_up(load, turns):
    """Each must have had what a newcomer reads from the start: no gap, and nothing twice."""
    newcomer = load.add(Viewer(load.caller))
    ids = {turn["id"] for turn in turns}
    followers = [viewer for viewer in load.viewers if type(viewer) is Viewer]
    load.until(lambda: len({viewer.cursor for viewer in followers}) == 1)
    assert {frame["root"] for frame in newcomer.frames} == ids
    for viewer in followers:
        assert viewer.frames == newcomer.frames
    load.until(lambda: load.page.has_heard_of(ids))
