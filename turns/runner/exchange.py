"""The working state of a remote agent's turn: what it has been sent, and what it has told."""

import msgspec

from turns.runner.endings import Ending
from turns.runner.transcript import CallRequest


class Question(msgspec.Struct, omit_defaults=True):
    """Something that the agent wants a person to decide."""

    request: CallRequest
    id: str = ""  # of the call that asks, if a call does
    name: str = ""
    ref: str = ""  # of the call that is held for it here, once one is


class Made(msgspec.Struct, omit_defaults=True):
    """An artifact so far."""

    name: str
    text: str = ""
    files: list[tuple[str, str]] = []  # names, and bytes in base64

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(data) for _, data in self.files)


class Exchange(msgspec.Struct, omit_defaults=True):
    is_sent: bool = False  # set, and on record, before the message leaves
    task: str = ""
    context: str = ""
    is_over: bool = False  # by the agent's own word, so there is nothing to cancel
    seen: set[str] = set()  # digests of what is on record already
    size: int = 0
    refs: int = 0  # given to calls that no step has asked for
    questions: list[Question] = []
    artifacts: dict[str, Made] = {}
    words: str = ""  # the last that it said
    has_answered: bool = False  # those were a model's, with no call beside them
    fault: Ending | None = None  # an error that no later reply has made good

    @property
    def is_sending(self) -> bool:
        """Until the agent names its task, nobody could cancel it or take it up again."""
        return self.is_sent and not (self.task or self.is_over)
