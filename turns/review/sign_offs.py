"""A person's judgement of a root turn, bound to the turn as they read it."""

import re
from dataclasses import dataclass

from turns import models
from turns.record.acts import Act, Did
from turns.record.reviews import REVIEWED, State
from turns.review import changes, comments
from turns.review.changes import Invalid
from turns.runner.endings import Refused
from turns.store.commits import reviews

_READ = re.compile(r"[0-9a-f]{64}|[0-9]+")


@dataclass(frozen=True, slots=True)
class SignOff:
    id: int
    by: str
    time: int
    state: State  # as it was given
    note: str
    mentions: list[str]
    digest: str
    outdated: bool


def digest_of(project_id: int, root_id: str) -> str:
    return reviews.digests(project_id, [root_id])[root_id]


def mark_of(project_id: int, root_id: str) -> str:
    """Stands for the digest on a page, which must not read all of a long turn's seals."""
    return str(reviews.get_version_mark(project_id, root_id))


def add(project_id: int, actor: str, turn_id: str, state: str, note: str, read: str) -> None:
    """`read` is the digest, or the mark, that the turn had when the signer read it."""
    if state not in REVIEWED:
        raise Invalid(f"a sign-off is one of: {', '.join(REVIEWED)}")
    note = changes.typed(note, "the note on what needs work", required=state == State.NEEDS_WORK)
    if not _READ.fullmatch(read):
        raise Invalid("give the digest that the turn's review had when you read it")
    with changes.changing(project_id, [turn_id]) as (root_id,):
        digest = digest_of(project_id, root_id)
        if read not in (digest, mark_of(project_id, root_id)):
            raise Refused("not signed off: the turn has grown since you read it")
        mentions = comments.mentioned(project_id, actor, note)
        detail = {"state": state, "digest": digest} | ({"mentions": mentions} if mentions else {})
        changes.commit(project_id, [Act(Did.SIGNED_OFF, actor, root_id, detail, note)])


def of_turn(root_id: str, state: State) -> list[SignOff]:
    """The oldest first. `state` is the turn's, which says whether the latest is still current."""
    done = models.Act.objects.filter(root=root_id, action=Did.SIGNED_OFF).order_by("number")
    rows = list(done.values_list("number", "time", "record"))
    digest = rows[-1][2].detail["digest"] if rows and state in REVIEWED else None
    return [
        SignOff(
            number,
            act.actor,
            time,
            State(act.detail["state"]),
            act.text,
            act.detail.get("mentions", []),
            act.detail["digest"],
            outdated=act.detail["digest"] != digest,
        )
        for number, time, act in rows
    ]
