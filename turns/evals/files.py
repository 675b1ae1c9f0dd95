"""ADK's eval set files."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from turns.evals import cases
from turns.evals.cases import BadEval, Case, Json
from turns.formats import density
from turns.formats.shapes import fields, plain
from turns.runner.values import as_json

MAX_BYTES = 8 * 2**20
MAX_CASES = 500
SUFFIX = ".evalset.json"

_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True, slots=True)
class EvalSet:
    name: str
    head: Json  # all of the file's members but its cases
    cases: list[Case]


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadEval("a set's name has 1 to 64 letters, digits, _, - and dots")
    return name


def parsed(data: bytes | str, what: str) -> Any:
    if len(data) > MAX_BYTES:
        raise BadEval(f"{what} is over {MAX_BYTES // 2**20} MB")
    try:
        density.check_json(data if isinstance(data, str) else data.decode("latin-1"))
        return as_json(json.loads(data))
    except (ValueError, RecursionError) as error:
        raise BadEval(f"{what} is not JSON that can be read: {error}") from None


def read(data: bytes, file_name: str = "") -> EvalSet:
    document = parsed(data, "the eval set")
    if isinstance(document, list):
        document = {"eval_cases": _from_first_layout(document)}
    members = fields(document)
    if not isinstance(listed := members.get("evalcases"), list):
        raise BadEval("this is not an ADK eval set: it has no list of eval_cases")
    if len(listed) > MAX_CASES:
        raise BadEval(f"a set can have {MAX_CASES} cases, and this has {len(listed):,}")
    found = [cases.read(each) for each in listed]
    for id, count in Counter(case.id for case in found).most_common(1):
        if count > 1:
            raise BadEval(f"{count} cases have the eval_id {id!r}")
    id = str(members.get("evalsetid") or file_name.partition(".")[0] or "evals")
    head = {k: v for k, v in document.items() if plain(k) not in ("evalsetid", "evalcases")}
    name = re.sub(r"^\W|[^\w.-]", "_", id, flags=re.ASCII)[:64]
    return EvalSet(name, {"eval_set_id": id} | head, found)


def written(name: str, head: Json, its_cases: Iterable[Case]) -> bytes:
    document = {"eval_set_id": name} | head | {"eval_cases": [each.document for each in its_cases]}
    return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"


def _from_first_layout(listed: list[Any]) -> list[Json]:
    """ADK still loads its first files: a list of named cases, or the turns of a single one."""
    if listed and "query" in fields(listed[0]):
        listed = [{"name": "case_1", "data": listed}]
    try:
        return [
            {"eval_id": each["name"], "conversation": [_invocation(turn) for turn in each["data"]]}
            | ({"session_input": _session(given)} if (given := each.get("initial_session")) else {})
            for each in listed
        ]
    except KeyError, TypeError, AttributeError:
        raise BadEval("this is not an ADK eval set: it is a list, and not one of cases") from None


def _session(given: Json) -> Json:
    return {"app_name": "", "user_id": ""} | given


def _invocation(turn: Json) -> Json:
    uses = turn.get("expected_tool_use", ())
    said = turn.get("expected_intermediate_agent_responses", ())
    return {
        "user_content": {"role": "user", "parts": [{"text": turn["query"]}]},
        "final_response": {"role": "model", "parts": [{"text": turn.get("reference", "")}]},
        "intermediate_data": {
            "tool_uses": [{"name": u["tool_name"], "args": u.get("tool_input", {})} for u in uses],
            "intermediate_responses": [[each["author"], [{"text": each["text"]}]] for each in said],
        },
    }
