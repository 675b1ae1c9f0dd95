"""The turns of one root turn, and which of them each event belongs to."""

import msgspec

from turns.record.content import short_digest
from turns.record.events import USER, Event, Usage
from turns.record.outcomes import Outcome
from turns.record.turns import ROOT, Relation, Successor, ToolCall, Turn

MAX_DEPTH = 32  # past it, a child is listed beside its caller
CHAIN_DEPTH = 16  # from it on, a turn that hands off is over, and its heir takes its place
HAND_OFFS = 3  # in a row, which are a loop if they come back to an agent
CLOSED_RUNS_KEPT = 32  # for work that goes on after its run has closed


class RootIsAWorkflow(Exception):
    """The agent that was taken to own the root turn has proved to be only its first stage."""


class Tree(msgspec.Struct, omit_defaults=True):
    staged: bool = False  # the root turn is a workflow
    turns: dict[str, Turn] = msgspec.field(default_factory=lambda: {ROOT: Turn()})
    current: str = ROOT
    container: str = ROOT  # the turn whose stages new agents are
    lanes: dict[str, str] = {}  # the turn that last worked in each lane
    runs: dict[str, str] = {}  # the turn of each run
    closed_runs: list[str] = []
    stages: dict[str, str] = {}  # by lane or run, the stages that no later one has followed
    handed: dict[str, str] = {}  # by agent, the turn that has handed over to it
    opened: dict[str, int] = {}  # by agent, how many child turns it has had
    left_chain: set[str | None] = set()  # the agents of turns that a hand-off has ended
    groups: list[str | None] = []  # what the stages call the group around them

    @property
    def root(self) -> Turn:
        return self.turns[ROOT]

    def lineage(self, turn: Turn) -> list[Turn]:
        """The turn, its parent, and so on to the root."""
        line = [turn]
        while turn.parent is not None:
            line.append(turn := self.turns[turn.parent])
        return line

    def count(self, turn: Turn, usage: Usage, uncounted_steps: int) -> None:
        turn.usage += usage
        turn.uncounted_steps += uncounted_steps
        for member in self.lineage(turn):
            member.total_usage += usage
            member.total_uncounted_steps += uncounted_steps

    def of_run(self, run: str | None) -> Turn | None:
        return self.turns[self.runs[run]] if run in self.runs else None

    def in_lane(self, event: Event) -> Turn:
        return self.turns[self.lanes.get(event.place.lane, self.current)]

    def close_run(self, run: str) -> None:
        self.closed_runs.append(run)
        if len(self.closed_runs) > CLOSED_RUNS_KEPT:
            self.runs.pop(self.closed_runs.pop(0), None)

    def resume(self) -> None:
        """Lets new runs take up the turns of earlier ones."""
        for key in self.runs.values():
            self.turns[key].run = None
        self.runs, self.closed_runs = {}, []

    def declare(self, event: Event, position: int, call: ToolCall | None) -> Turn:
        turn = self.root
        if outer := self.of_run(event.place.within):
            relation = Relation.DELEGATION if call else Relation.STAGE
            turn = self._open(event.author, outer, relation, position)
            if call:
                turn.call, call.child = call.position, turn.key
            else:
                outer.heirs.append(turn.key)
        turn.agent, turn.run = event.author, event.run
        self.runs[event.run or ""] = self.current = turn.key
        return turn

    def nearest(self, event: Event) -> Turn:
        """The turn for an event that is no agent's work, and so opens none."""
        if turn := self.of_run(event.run):
            return turn
        if event.author is None:
            return self.turns[self.current]
        return self._at_work(event) or self.root

    def working(self, event: Event, position: int, call: ToolCall | None, goes_on: bool) -> Turn:
        """The turn of the event's author, opened if need be.

        `call` is the open call that the author may be answering. `goes_on` says that the event
        continues what the author last did, even if that looked like an answer.
        """
        turn = self.of_run(event.run) or self._working(event, position, call, goes_on)
        self.current = self.lanes[event.place.lane] = turn.key
        if event.run:
            self.runs[event.run], turn.run = turn.key, event.run
        return turn

    def _working(self, event: Event, position: int, call: ToolCall | None, goes_on: bool) -> Turn:
        author, place = None if event.author == USER else event.author, event.place
        if heir := self._take_over(author, position):
            return heir
        if call:
            return self._delegate(event, call, position)
        if author is None and event.run is None:
            return self.turns[self.current]
        turn = self._at_work(event)
        if not turn and self.handed:  # to a workflow, which writes no event of its own
            workflow = self._take_over(None, position, is_workflow=True)
            assert workflow
            self.container, self.stages = workflow.key, {}
            return self._open_stage(event, position)
        if not turn and self._is_back(author):
            self.handed[author or ""] = self.in_lane(event).key
            return self._working(event, position, call, goes_on)
        if not turn and (outer := self.of_run(place.within)) and not self._has_stages(outer):
            return self._open(author, outer, Relation.DELEGATION, position)
        root = self.root
        if not self.staged and (turn is root or not (turn or self.container)):
            if (place.staged and place.group != author) or (not turn and (root.agent or root.run)):
                raise RootIsAWorkflow
            root.agent = author
            return root
        if turn and (goes_on or turn.relation is not Relation.STAGE or not _has_answered(turn)):
            return turn
        if not (turn or self.container) and author and author == place.group:
            root.agent = root.agent or author
            return root
        return self._open_stage(event, position)

    def _has_stages(self, turn: Turn) -> bool:
        return turn.key == ROOT and (self.staged or bool(self.container))

    def _is_back(self, author: str | None) -> bool:
        """Whether an agent whose turn may have been closed in a long chain speaks again."""
        return author in self.left_chain and self.turns[self.current].depth >= CHAIN_DEPTH

    def _take_over(
        self, author: str | None, position: int, is_workflow: bool = False
    ) -> Turn | None:
        """Opens the turn that a hand-off has announced, if this author is the one to take it."""
        for target, key in self.handed.items():
            giver = self.turns[key]
            if author is None or author == target or (not target and author != giver.agent):
                del self.handed[target]
                *over, head = self._chain(giver, is_workflow)
                heir = self._open(author or target or None, head, Relation.HAND_OFF, position)
                head.heirs, heir.caller = [heir.key], giver.agent
                for turn in over:
                    turn.heirs, turn.successor = [], Successor(heir.key, heir.agent)
                    turn.own_outcome = turn.own_outcome or Outcome.COMPLETED
                    self.left_chain.add(turn.agent)
                self._count_loop(giver, heir)
                return heir
        return None

    def _chain(self, giver: Turn, to_workflow: bool) -> list[Turn]:
        """The turns that a hand-off ends, and then the one that takes its heir's ending.

        Each turn that takes an ending is written again with every event, so there are only so
        many. A stage's workflow may go on with another stage, unless a new workflow takes over.
        """
        chain = [turn := giver]
        while turn.depth >= CHAIN_DEPTH and (to_workflow or turn.relation is not Relation.STAGE):
            if (above := self.turns[turn.beside or turn.parent or ROOT]).heirs != [turn.key]:
                break
            chain.append(turn := above)
        return chain

    def _count_loop(self, giver: Turn, heir: Turn) -> None:
        is_idle = giver.steps <= 1 and giver.calls <= 1
        heir.givers = (giver.agent, *(giver.givers if is_idle else ()))[:HAND_OFFS]
        if len(heir.givers) == HAND_OFFS and heir.agent in heir.givers:
            names = " and ".join(sorted(map(str, set(heir.givers))))
            self.root.loops[names] = self.root.loops.get(names, 0) + 1

    def _at_work(self, event: Event) -> Turn | None:
        """The author's own turn, in its lane or among the callers there."""
        keys = [self.lanes.get(event.place.lane, ROOT)]
        if event.run:  # another source may have seen this run's start in a lane of its own
            keys += self.lanes.values()
        lineages = (turn for key in keys for turn in self.lineage(self.turns[key]))
        return next((turn for turn in lineages if _is_authors(turn, event)), None)

    def _delegate(self, event: Event, call: ToolCall, position: int) -> Turn:
        known = [] if call.child is None else [self.turns[call.child]]
        for turn in known:
            known += (self.turns[key] for key in turn.heirs)
        if found := next((turn for turn in reversed(known) if _is_authors(turn, event)), None):
            return found
        child = self._open(event.author, self.turns[call.turn], Relation.DELEGATION, position)
        child.input = (call.arguments,) if call.arguments else ()
        child.started, child.call, call.child = call.started, call.position, child.key
        return child

    def _open_stage(self, event: Event, position: int) -> Turn:
        lane, container = event.place.lane, self.turns[self.container]
        stage = self._open(event.author, container, Relation.STAGE, position)
        self.stages = {
            other: key
            for other, key in self.stages.items()
            if not (_gives_way(self.turns[key], event) if event.run else _in_series(lane, other))
        }
        self.stages[event.run or lane] = stage.key
        container.heirs, container.own_outcome = list(self.stages.values()), None
        if container.key == ROOT and event.place.group not in self.groups:
            self.groups.append(event.place.group)
            container.agent = self.groups[0] if len(self.groups) == 1 else None
        return stage

    def _open(self, agent: str | None, caller: Turn, relation: Relation, position: int) -> Turn:
        self.opened[agent or ""] = count = self.opened.get(agent or "", 0) + 1
        parent = self.lineage(caller)[caller.depth >= MAX_DEPTH]
        parent.children += 1
        child = Turn(
            key=build_child_key(agent, count),
            position=position,
            parent=parent.key,
            beside=None if parent is caller else caller.key,
            depth=parent.depth + 1,
            relation=relation,
            caller=caller.agent,
            agent=agent,
        )
        self.turns[child.key] = child
        return child


def build_child_key(agent: str | None, count: int) -> str:
    """Return the key of the `count`-th child turn of `agent` in a root turn, counted from 1."""
    return short_digest(f"{count} {agent or ''}".encode())[:10]


def _is_authors(turn: Turn, event: Event) -> bool:
    """A run of its own is a turn of its own, even for an agent that has worked before."""
    named = event.author is not None or turn.key != ROOT
    return named and turn.agent == event.author and not (turn.run and event.run)


def _gives_way(stage: Turn, later: Event) -> bool:
    """Runs that only share a trace are no workflow, so a later one makes up for no failure."""
    if not stage.closing:
        return False
    outcomes = filter(None, (stage.closing.outcome, stage.own_outcome))
    return bool(later.place.within) or not any(outcome.unsuccessful for outcome in outcomes)


def _has_answered(turn: Turn) -> bool:
    return turn.own_outcome is not None and turn.own_error is None


def _in_series(lane: str, other: str) -> bool:
    """Whether one lane is the other or lies within it, so that they cannot both be at work."""
    short, long = sorted((lane, other), key=len)
    return not short or long == short or long.startswith(short + ".")
