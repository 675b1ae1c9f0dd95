import json

import pytest

from tests.records import answered, fixture, long_turn, only, read, send, session, turns_of
from turns.models import Event, Origin

pytestmark = pytest.mark.django_db


def usage(prompt, output):
    return {"usageMetadata": {"promptTokenCount": prompt, "candidatesTokenCount": output}}


def test_it_reads_go_events_with_field_names_and_text_times():
    call = {"functionCall": {"id": "c1", "name": "list_incidents"}}
    result = {"functionResponse": {"id": "c1", "name": "list_incidents", "response": {"Open": 3}}}
    said = [
        ("user", {"text": "List."}),
        ("ops", call),
        ("ops", result),
        ("ops", {"text": "Three."}),
    ]
    events = [
        {
            "ID": f"event-{n}",
            "InvocationID": "i-1",
            "Author": author,
            "Timestamp": f"2026-08-10T20:25:1{n}.258288692+02:00",
            "Content": {"role": "model" if n % 2 else "user", "parts": [part]},
            "Actions": {"StateDelta": None, "TransferToAgent": "", "Escalate": False},
            "ErrorCode": "",
            "LongRunningToolIDs": None,
        }
        for n, (author, part) in enumerate(said)
    ]
    (turn,) = read(events)
    assert (turn["outcome"], turn["output"], turn["duration_ms"]) == ("completed", "Three.", 3000)
    assert turn["time"] == "2026-08-10T18:25:10.258288Z"
    assert turn["tool_calls"][0]["result"] == {"Open": 3}


def test_it_reads_typescript_times_in_milliseconds():
    made = answered()
    in_seconds = read(made)[0]["time"]
    for event in made.events:
        event["timestamp"] *= 1000
    assert read(made)[0]["time"][:23] == in_seconds[:23]


def test_a_streamed_call_stored_in_pieces_is_one_step_with_its_tokens_once():
    (turn,) = read(fixture("adk/60-*/session-1.json"))
    assert [(step["input_tokens"], step["output_tokens"]) for step in turn["steps"]] == [
        (78, 38),
        (258, 12),
    ]
    assert (turn["input_tokens"], turn["output_tokens"]) == (336, 50)


def test_steps_with_equal_usage_stay_apart():
    made = session().asks("Poll.")
    for _ in range(3):
        made.uses(("poll", {}), finishReason=None, **usage(100, 10)).gets({})
    (turn,) = read(made.replies("Done.", finishReason=None, **usage(100, 12)))
    assert (len(turn["steps"]), turn["input_tokens"]) == (4, 400)


def test_thoughts_count_as_output_and_are_not_the_answer():
    (turn,) = read(fixture("adk/26-*/session-1.json"))
    assert (turn["output_tokens"], turn["reasoning_tokens"]) == (65, 37)
    assert turn["steps"][0]["reasoning"] == "The leaf looks pale; average the readings first."


def test_a_stream_that_stops_among_fragments_is_incomplete():
    frames = fixture("adk/52-*/run-1.sse").split(b"\n\n")
    (turn,) = read(b"\n\n".join(frames[:4]))
    assert (turn["outcome"], turn["output"]) == ("incomplete", None)


def test_calls_without_ids_pair_by_name_and_order():
    made = session().asks("Compare.").uses(("read", {"n": 1}), ("read", {"n": 2}))
    made.gets({"value": 1}, {"error": "no"}).replies("Done.")
    for event in made.events:
        for part in event["content"]["parts"]:
            (part.get("functionCall") or part.get("functionResponse") or {}).pop("id", None)
    calls = read(made)[0]["tool_calls"]
    assert [(call["arguments"]["n"], call["status"]) for call in calls] == [(1, "ok"), (2, "error")]


@pytest.mark.parametrize(
    ("response", "status"),
    [
        ({"error": "no"}, "error"),
        ({"status": "error", "error_message": "no"}, "error"),
        ({"isError": True, "content": []}, "error"),
        ({"error": None, "rows": 3}, "ok"),
        ({"errors": 3, "status": "degraded"}, "ok"),
    ],
)
def test_a_tool_fails_by_convention(response, status):
    (turn,) = read(session().asks("Go.").uses(("tool", {})).gets(response))
    assert turn["tool_calls"][0]["status"] == status


def test_events_with_no_invocation_ids_part_at_each_request():
    made = answered("a").asks("b").replies("Also.")
    events = [{"author": event["author"], "content": event["content"]} for event in made.events]
    assert [(turn["input"], turn["output"]) for turn in read(events)] == [
        ("a", "Yes."),
        ("b", "Also."),
    ]


def test_two_requests_in_one_invocation_are_two_turns():
    made = answered("a").asks("b").replies("Also.")
    events = [event | {"invocationId": made.invocation} for event in made.events]
    assert [turn["output"] for turn in read(only(made, events))] == ["Yes.", "Also."]


def test_an_eval_set_of_the_older_layout_gives_its_calls():
    invocation = {
        "userContent": {"parts": [{"text": "Convert."}]},
        "finalResponse": {"parts": [{"text": "1.35"}]},
        "intermediateData": {"toolUses": [{"name": "convert", "args": {"to_currency": "USD"}}]},
    }
    (turn,) = read({"evalSetId": "s", "evalCases": [{"evalId": "c", "conversation": [invocation]}]})
    assert (turn["output"], turn["tool_calls"][0]["arguments"]) == ("1.35", {"to_currency": "USD"})


def test_an_approval_joins_its_reply_across_requests():
    document = json.loads(fixture("adk/53-*/session-1.json"))
    paused, resumed = document["events"][:4], document["events"][4:7]
    (turn,) = read(resumed, paused)
    assert (turn["outcome"], turn["tool_calls"][0]["approved"]) == ("completed", True)


@pytest.mark.parametrize("node", [{"path": "ops@1"}, None], ids=["ADK 2", "ADK 1"])
def test_what_callbacks_and_code_executors_write_is_no_step(node):
    def bare(part):
        return {"content": {"role": "model", "parts": [part]}}

    made = session().asks("Add.").replies({"executableCode": {"code": "1 + 1"}}, **usage(10, 1))
    made.event(1, **bare({"codeExecutionResult": {"output": "2"}})).replies("Two.", **usage(20, 2))
    made.event(1, **bare({"text": "Checked by a callback."}))
    (turn,) = read(only(made, [event | {"nodeInfo": node} for event in made.events]))
    assert (len(turn["steps"]), turn["input_tokens"], turn["outcome"]) == (2, 30, "completed")


@pytest.mark.parametrize("time", [None, 1_790_000_000])
def test_live_events_with_no_order_of_their_own_take_that_of_arrival(project, time):
    made = long_turn(20).replies("Done.")
    for event in made.events:
        send(project, only(made, [event | {"timestamp": time}]), origin=Origin.LIVE)
    (turn,) = turns_of(project)
    assert (turn["outcome"], [call["result"]["found"] for call in turn["tool_calls"]]) == (
        "completed",
        list(range(20)),
    )


def test_a_go_workflow_that_requests_input_waits():
    asked = {"requestedInput": {"interruptId": "i1", "message": "Which one?"}}
    assert read(session().asks("Deploy.").event(1, **asked))[0]["outcome"] == "waiting"


def test_an_artifact_with_a_credentials_name_is_still_read():
    made = session().asks("Go.").replies("Saved.", actions={"artifactDelta": {"db_password": 300}})
    assert read(made)[0]["output"] == "Saved."


SEARCH = {"toolCall": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "args": {"Queries": ["db"]}}}
FOUND = {
    "toolResponse": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "response": {"Top": "INC-7"}}
}


def as_genai_writes(*parts):
    from google.genai.types import Part

    return [Part.model_validate(part).model_dump(mode="json", exclude_none=True) for part in parts]


def test_a_tool_that_the_provider_runs_is_a_call_within_one_step():
    made = session().asks("What broke?").replies(*as_genai_writes(SEARCH, FOUND), "See INC-7.")
    (turn,) = read(made)
    assert (turn["outcome"], turn["output"], len(turn["steps"])) == ("completed", "See INC-7.", 1)
    assert [(c["name"], c["status"], c["arguments"], c["result"]) for c in turn["tool_calls"]] == [
        ("google_search_web", "ok", {"Queries": ["db"]}, {"Top": "INC-7"})
    ]
    assert not turn["findings"]


def test_a_providers_tool_ends_no_turn_that_has_more_to_do():
    own = {"functionCall": {"id": "c1", "name": "restart"}}
    (turn,) = read(session().asks("Mend it.").replies(SEARCH, FOUND, "Restarting.", own))
    assert turn["outcome"] == "incomplete"
    assert [call["status"] for call in turn["tool_calls"]] == ["ok", "pending"]


def test_a_providers_tool_is_read_from_a_stream_of_events():
    made = session().asks("What broke?").replies(SEARCH, finishReason=None)
    made.event(1, content={"role": "model", "parts": [FOUND]})
    assert read(made)[0]["outcome"] == "incomplete"
    (turn,) = read(made.replies("See INC-7."))
    assert (turn["outcome"], turn["tool_calls"][0]["status"]) == ("completed", "ok")


def test_a_transcription_is_what_was_said():
    audio = {"inlineData": {"mimeType": "audio/wav", "data": "UklGRg=="}}
    heard = as_genai_writes(*({"audioTranscription": {"text": text}} for text in ("All ", "well.")))
    (turn,) = read(
        session().asks("", audio | {"audioTranscription": {"text": "Up?"}}).replies(*heard)
    )
    assert (turn["input"], turn["output"], turn["findings"]) == ("Up?", "All well.", [])


def test_the_media_of_a_result_are_artifacts(project):
    made = session().asks("Look.").uses(("screenshot", {})).gets({"url": "/"})
    image = {"inlineData": {"mimeType": "image/png", "data": "iVBORw=="}}
    made.events[-1]["content"]["parts"][0]["functionResponse"]["parts"] = [image]
    send(project, made.replies("Seen."))
    (artifact,) = (event.record for event in Event.objects.filter(kind="artifact"))
    assert (artifact.name, artifact.parts[0].media_type) == ("from screenshot", "image/png")
    assert turns_of(project)[0]["tool_calls"][0]["result"] == {"url": "/"}
