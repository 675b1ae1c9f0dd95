"""The faults. Each strikes a load that is under way, checks what is its own, and mends the harm."""

import json
import random
import time
from contextlib import closing
from http.client import HTTPConnection

import redis

from tests import services
from tests.drills.callers import as_session, new_ticket
from tests.drills.rig import PATIENCE_S
from tests.drills.routes import READING, WRITING, are_told_to_retry, socket_is_told_to_resume
from tests.drills.viewers import Viewer


def hold_two_turns(load):
    """One in the middle of a model's request, with its read on record, and one in its write."""
    thinking, writing = load.hold_turn("think"), load.hold_turn("write")
    workers = {load.rig.worker_at(thinking, "think"), load.rig.worker_at(writing, "write")}

    def has_read():
        id = load.started.get(thinking)
        return id and [c["status"] for c in load.caller.get(f"turns/{id}")["tool_calls"]] == ["ok"]

    load.until(has_read)
    return thinking, writing, workers


def resumes_elsewhere(load, thinking):
    marks = load.rig.marks
    load.until(lambda: len(set(marks.processes(thinking, "think"))) > 1)
    assert len(marks.processes(thinking, "read")) == 1


def kill(load):
    thinking, writing, workers = hold_two_turns(load)
    for process in {load.caller.next_server(), *workers}:
        process.kill()
    load.let_go()
    load.rig.up()
    resumes_elsewhere(load, thinking)

    def write():
        return load.caller.get(f"turns/{load.started[writing]}")["tool_calls"][1]

    load.until(lambda: writing in load.started and write()["status"] != "pending")
    assert write()["error_code"] == "WORKER_LOST"


def kill_at_random(load, times):
    """At any point of any request or turn. No turn is hit often enough to be given up."""
    chance = random.Random(1)
    for _ in range(times):
        time.sleep(chance.random())
        for process in {chance.choice(load.rig.servers), chance.choice(load.rig.workers)}:
            process.kill()
        load.rig.up()
        load.wait_for_progress()


def terminate(load):
    thinking, writing, workers = hold_two_turns(load)
    server, body = load.caller.next_server(), as_session(ticket := new_ticket("slow"))
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)) as upload:
        headers = load.caller.bearer | {"Content-Length": len(body)}
        upload.request("POST", "/api/v1/records", body[:10], headers)
        assert server.readiness()["ready"]  # by now the server has seen the upload begin
        server.popen.terminate()
        load.until(lambda: server.readiness() == {"ready": False, "missing": [], "stopping": True})
        load.until(lambda: load.caller.once(server, "GET", "/api/v1/stats").status_code == 503)
        upload.send(body[10:])
        assert json.load(upload.getresponse())["new"] == 1
    load.sent[ticket] = 1
    for worker in workers - {server}:
        worker.popen.terminate()
    if server in workers:  # its turns go on until its requests have finished
        load.until(lambda: not services.listens(server.port))
    load.rig.marks.hold(writing, "write").unlink()
    for process in {server, *workers}:
        assert process.popen.wait(PATIENCE_S) == 0
    load.rig.up()
    resumes_elsewhere(load, thinking)


def restart_postgresql(load, how, away_s=0):
    """Both turns go on meanwhile, so the write's result has to wait for the database."""
    hold_two_turns(load)
    load.rig.postgresql.stop(how)
    load.let_go()
    are_told_to_retry(load.rig, WRITING + READING, "database is not available")
    for server in load.rig.servers:
        server.wait_until_missing(["database"])
    socket_is_told_to_resume(load.caller)
    time.sleep(away_s)
    load.rig.postgresql.start()


def restart_and_flush_redis(load):
    """Senders and viewers do without it. A turn that starts meanwhile runs once it is back."""
    rig = load.rig
    rig.redis.stop()
    for server in rig.servers:
        server.wait_until_missing(["redis"])
    queued = load.hold_turn("read")
    load.until(lambda: queued in load.started)
    load.wait_for_progress(load.send_trace, load.send_session)
    rig.redis.start()
    with redis.Redis.from_url(rig.redis.url) as client:
        flushed = load.hold_turn("read")
        load.until(lambda: client.flushall() and flushed in load.started)
    for ticket in (queued, flushed):
        rig.worker_at(ticket, "read")


def fill_disk(load, full):
    hold_two_turns(load)
    refusals = load.caller.refusals
    with full:
        load.let_go()
        load.until(lambda: load.caller.refusals > refusals)
        are_told_to_retry(load.rig, WRITING, "disk is full")
        for server in load.rig.servers:
            server.wait_until_missing(["disk"])
            for path in ("/api/v1/turns", f"/?project={load.caller.project}"):
                assert load.caller.once(server, "GET", path).status_code == 200


def stall(load, viewers, sessions):
    """The others keep up meanwhile, and the stalled ones then get all that they have missed."""
    stalled = [Viewer(load.caller) for _ in range(viewers)]
    for viewer in stalled:
        viewer.reading.clear()
        load.add(viewer)
    load.until(lambda: all(viewer.connections for viewer in stalled))
    for _ in range(sessions):
        load.send_session(calls=500)
    load.wait_for_progress()
    load.until(lambda: all(len(viewer.frames) > sessions * 1000 for viewer in load.events))
    for viewer in stalled:
        viewer.reading.set()
