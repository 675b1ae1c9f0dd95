"""The steady load of every drill: senders, turns with a guarded write, and open viewers."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.drills.callers import JSON, PAUSE_S, Caller, as_session, as_trace, new_ticket
from tests.drills.rig import PATIENCE_S
from tests.drills.viewers import PageViewer, Viewer
from tests.services import eventually

REST_S = 0.3  # between two rounds


class Load:
    """Runs in a project of its own until it is closed."""

    def __init__(self, rig):
        self.rig, self.caller = rig, Caller(rig, **next(rig.accounts))
        self.sent = {}  # each acknowledged ticket, with its number of tool calls
        self.started = {}  # each acknowledged turn's id, by its ticket
        self.viewers, self.peak_memory = [], 0
        self._rounds, self._is_over = Counter(), False
        self._threads, self._work, self._following = ThreadPoolExecutor(64), [], []
        self._steady = [self.send_trace, self.send_session, self.run_turn, self._open_list]
        self._work += [self._threads.submit(self._repeat, work) for work in self._steady]
        self._following.append(self._threads.submit(self._watch_memory))
        self.events = [self.add(Viewer(self.caller)) for _ in rig.servers]
        self.page = self.add(PageViewer(self.caller))

    def add(self, viewer):
        self.viewers.append(viewer)
        self._following.append(self._threads.submit(viewer.follow))
        return viewer

    def send_trace(self):
        body = as_trace(ticket := new_ticket("trace"))
        assert self.caller.request("POST", "/v1/traces", content=body, headers=JSON).json() == {}
        self.sent[ticket] = 1

    def send_session(self, calls=1):
        body = as_session(ticket := new_ticket("session"), calls)
        assert not self.caller.request("POST", "/api/v1/records", content=body).json()["refused"]
        self.sent[ticket] = calls

    def run_turn(self, ticket=None):
        """Starts a turn, approves its write, and waits until it has settled."""
        ticket, post = ticket or new_ticket("turn"), partial(self.caller.request, "POST")
        asked = {"agent": "clerk", "message": ticket, "key": ticket}
        id = self.started[ticket] = post("/api/v1/turns", [201], json=asked).json()["id"]
        while (outcome := self.caller.get(f"turns/{id}")["outcome"]) in ("running", "waiting"):
            if outcome == "waiting":  # 409 answers the repeat of a decision whose answer was lost
                decision = {"call": "2.1", "approved": True, "reason": "Agreed."}
                post(f"/api/v1/turns/{id}/decisions", [204, 409], json=decision)
            time.sleep(REST_S)

    def hold_turn(self, stage):
        """Starts a turn that stays at a stage until it is let go, and returns its ticket."""
        self.rig.marks.hold(ticket := new_ticket(stage), stage).touch()
        self._work.append(self._threads.submit(self.run_turn, ticket))
        return ticket

    def let_go(self):
        for hold in self.rig.marks.folder.glob("hold.*"):
            hold.unlink()

    def until(self, check):
        """Waits for a condition, but fails at once if any part of the load has."""

        def checked():
            for work in [*self._work, *self._following]:
                if work.done():
                    work.result()
            return check()

        return eventually(checked, PATIENCE_S)

    def wait_for_progress(self, *of):
        """Until each part of the load has finished a round, and the viewers have heard more."""
        rounds, cursors = self._rounds.copy(), {v: v.cursor for v in (*self.events, self.page)}
        self.until(lambda: all(self._rounds[work] > rounds[work] for work in of or self._steady))
        self.until(lambda: all(viewer.cursor > cursor for viewer, cursor in cursors.items()))

    def finish(self):
        """Lets what has begun come to its end. The viewers stay."""
        self._is_over = True
        self.let_go()
        self.until(lambda: all(work.done() for work in self._work))
        for work in self._work:
            work.result()

    def close(self):
        self._is_over = True
        self.let_go()
        self.caller.abandoned.set()
        for viewer in self.viewers:
            viewer.is_done = True
        self._threads.shutdown()
        self.caller.http.close()

    def _open_list(self):
        self.caller.request("GET", "/", params={"project": self.caller.project})
        time.sleep(REST_S)

    def _repeat(self, work):
        while not self._is_over:
            work()
            self._rounds[work] += 1
            time.sleep(REST_S)

    def _watch_memory(self):
        while not self.caller.abandoned.wait(PAUSE_S):
            self.peak_memory = max(self.peak_memory, *(p.memory() for p in self.rig.processes))
