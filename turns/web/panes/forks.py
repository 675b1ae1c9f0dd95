"""A turn's original and its forks, what a fork waits for, and the form that starts one."""

from dataclasses import dataclass

import msgspec

from turns.jobs.forks.plan import Plan, is_masked
from turns.models import RootTurn, Turn
from turns.record.content import short_digest
from turns.record.outcomes import Outcome
from turns.review import needs
from turns.runner.agents import App
from turns.runner.inheriting import is_unanswered
from turns.runner.policies.values import encoded
from turns.runner.transcript import Message, ModelMessage, ToolMessage
from turns.store import forks
from turns.web.pages import Context
from turns.web.panes.agents import model_names

LISTED = 20
MESSAGES = 60  # on one form
LONGEST_FILLED = 20_000  # characters; with MESSAGES, it keeps a form within a request's limit


@dataclass(frozen=True, slots=True)
class Box:
    """A text that the form lets a person edit."""

    name: str
    recorded: str
    message: Message | None = None
    index: int = 0

    @property
    def is_long(self) -> bool:
        return len(self.recorded) > LONGEST_FILLED

    @property
    def is_unanswered(self) -> bool:
        return self.message is not None and is_unanswered(self.message)

    @property
    def filled(self) -> str:
        """What the box holds until it is edited."""
        return "" if self.is_long or self.is_unanswered else self.recorded

    @property
    def is_masked(self) -> bool:
        return is_masked(self.recorded)

    @property
    def calls(self) -> list[str]:
        asked = self.message.calls if isinstance(self.message, ModelMessage) else ()
        return [f"{call.name} {encoded(call.arguments).decode()}" for call in asked]

    @property
    def role(self) -> str:
        return str(self.message.__struct_config__.tag) if self.message else ""


def of_turn(row: Turn, root: Turn) -> Context:
    links = forks.forks_from(row)
    shown = links[-LISTED:]
    rows = RootTurn.objects.in_bulk([link.fork for link in shown])
    is_waiting = row.record.declared and row.outcome == Outcome.WAITING
    return {
        "fork_origin": forks.origin_of(root),
        "forks": [(link, rows[link.fork]) for link in shown],
        "earlier_forks": len(links) - len(shown),
        "needs": [
            (_id_of(root.id, each), each)
            for each in (needs.of_turn(root.project_id, root.id) if is_waiting else ())
        ],
    }


def needs_in(project_id: int, most: int) -> list[tuple[str, needs.Needed, RootTurn]]:
    """What a project's forks wait for, each with an id for its element, and its fork."""
    found = needs.of_project(project_id)[:most]
    roots = RootTurn.objects.in_bulk({id for id, _ in found})
    return [(_id_of(id, each), each, roots[id]) for id, each in found if id in roots]


def _id_of(root_id: str, need: needs.Needed) -> str:
    return short_digest(f"{root_id} {need.call} {need.needs}".encode())[:12]


def form(app: App, plan: Plan, first: int | None) -> Context:
    """The newest messages, unless earlier ones are asked for."""
    count = len(plan.messages)
    first = max(count - MESSAGES, 0) if first is None else min(first, count - 1)
    boxes = [message_box(plan, at) for at in range(first, min(first + MESSAGES, count))]
    return {
        "plan": plan,
        "has_script": app.script is not None,
        "chain": (chain := model_names(app)),
        "choices": [name for name in plan.models if [name] != chain],
        "instructions": instructions_box(plan),
        "boxes": boxes,
        "earlier": max(first - MESSAGES, 0) if first else None,
        "later": first + MESSAGES if first + MESSAGES < count else None,
    }


def instructions_box(plan: Plan) -> Box:
    return Box("instructions", plan.instructions)


def message_box(plan: Plan, index: int) -> Box:
    message = plan.messages[index]
    text = _as_typed(message.value) if isinstance(message, ToolMessage) else message.text
    return Box(f"message-{index}", text, message, index)


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(encoded(value)).decode()
