"""The tables that no one turn accounts for, each with its own check."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Model

from studio.accounts import replay
from studio.accounts.models import Invitation, Member, Project, Token
from turns.models import RemoteAgent, Tally, Total
from turns.store.figures import sums, totals
from turns.store.proof import remote_agents
from turns.store.sql.snapshot import snapshot


@dataclass(frozen=True, slots=True)
class Across:
    models: tuple[type[Model], ...]
    fault: Callable[[int], str | None]  # names what is first wrong in a project
    mend: Callable[[int], None] | None = None  # what `rebuild` does, once the turns are remade


ACROSS_TURNS: tuple[Across, ...] = (
    Across((Tally,), sums.fault, sums.recount),
    Across((Total,), totals.fault, totals.recount),
    Across((Project, Member, Token, Invitation), snapshot()(replay.first_difference)),
    Across((RemoteAgent,), remote_agents.fault),
)
