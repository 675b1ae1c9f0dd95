"""Chooses a play from the agent and the words of its request. The first rule that matches wins."""

import re
from collections.abc import Callable

from turns.examples.ops.data import SERVICES
from turns.examples.ops.script import plays
from turns.examples.ops.script.plays import Play

Rule = tuple[str, Callable[[str], Play]]

# "Why did checkout restart?" and "Do not restart it" must not propose a write.
_ORDER = r"^(?!\W*(why|what|when|how|did|does|is|was|should)\b|.*(\bnot|n't|\bnever)\b).*\b"
_SUBJECT = rf"\b(inc-\d+|{'|'.join(SERVICES)})\b"

_NOTES: tuple[Rule, ...] = (
    (r"^\W*(please )?(remember|note|(save|add|make|take) a note)\b", plays.remember),
    (r"\b(notes?|remember|recall)\b", plays.recall),
)
_WRITES: tuple[Rule, ...] = (
    (_ORDER + r"(restart|reboot|bounce)\b", plays.restart),
    (_ORDER + r"(resolve|close)\b", plays.resolve),
)
_READS: tuple[Rule, ...] = (
    (r"\blogs?\b", plays.show_logs),
    (r"\brunbooks?\b", plays.show_runbook),
    (r"\bincidents\b", plays.list_incidents),
    (r"^\W*(show|get|read|open|what is|tell me about) (me )?(incident )?inc-", plays.show_incident),
    (_SUBJECT, plays.diagnose),
    (r"\b(services?|health|status|wrong|broken|down)\b", plays.list_services),
    (r"\bincident\b", plays.show_incident),
)
_RULES: dict[str, tuple[Rule, ...]] = {
    "ops": (*_NOTES, (r"\breport\b", plays.report), *_WRITES, *_READS),
    "diagnosis": _READS,
    "remediation": (*_WRITES, *_READS),
    "coordinator": (
        (r"(^|\b(and|then|please|you) )(fix|mend|repair|remediate)\b", plays.diagnose_and_mend),
        *((pattern, plays.ask_remediation) for pattern, _ in _WRITES),
        *((pattern, plays.ask_diagnosis) for pattern, _ in _READS),
    ),
    "plan": (("", plays.plan),),
    "investigate": (("", plays.investigate),),
    "evidence_review": (("", plays.review_evidence),),
    "recommend": (("", plays.recommend),),
}
_EXAMPLES = ("List the open incidents.", "Why is checkout slow?", "Restart checkout.")
_MORE_EXAMPLES = {
    "ops": ("Resolve INC-1041.", "Write a report on INC-1041.", "Remember that …"),
    "coordinator": ("Find out what is wrong with checkout and fix it.",),
}


def play_for(agent: str, text: str) -> Play:
    for pattern, play in _RULES.get(agent, ()):
        if re.search(pattern, text, re.IGNORECASE):
            return play(text)
    examples = "\n".join(f"- {each}" for each in (*_EXAMPLES, *_MORE_EXAMPLES.get(agent, ())))
    return plays.say(
        "I am a scripted model, and no rule of mine fits that. Set AGENT_MODEL for a real one,"
        f" or try:\n\n{examples}"
    )
