import json

import pytest

from tests.records import fixture, read, send, session, turns_of

pytestmark = pytest.mark.django_db

IDS = {"taskId": "t-1", "contextId": "c-1"}


def message(role, text, id):
    return {
        "kind": "message",
        "role": role,
        "messageId": id,
        "parts": [{"kind": "text", "text": text}],
    }


def task(state, *history, **more):
    asked = [message("user", "How much?", "m0"), *history]
    return {
        "kind": "task",
        "id": "t-1",
        "contextId": "c-1",
        "history": asked,
        "status": state,
        **more,
    }


def stream(*results):
    frames = (
        f"data: {json.dumps({'jsonrpc': '2.0', 'id': 1} | result)}\r\n\r\n" for result in results
    )
    return "".join(frames).encode()


def chunk(text, **more):
    return {"result": {**IDS, "artifact": {"artifactId": "a", "parts": [{"text": text}]}, **more}}


def status(state, **more):
    return {"result": {**IDS, "status": {"state": state, **more}}}


def test_a_failed_task_with_no_steps_gives_its_code_and_stamps():
    made = session().asks("List the incidents.")
    sent = made.task("failed", error_code="MODEL_UNAVAILABLE")
    (turn,) = read(sent)
    assert (turn["outcome"], turn["error_code"], turn["steps"]) == (
        "failed",
        "MODEL_UNAVAILABLE",
        [],
    )
    stamps = [turn[name] for name in ("app", "author", "session", "invocation", "task", "claimed")]
    assert stamps == ["ops-desk", "ops", made.id, made.invocation, sent["id"], "failed"]
    assert turn["input_tokens"] is turn["duration_ms"] is None


def test_progress_messages_are_neither_steps_nor_the_answer():
    working = status("working", message=message("agent", "Looking…", "m1"))
    frames = [
        {"result": task({"state": "submitted"})},
        working,
        chunk("Ten "),
        chunk("euros.", append=True),
    ]
    assert read(stream(*frames))[0]["outcome"] == "incomplete"
    (turn,) = read(stream(*frames, status("completed")))
    assert (turn["outcome"], turn["output"], turn["steps"]) == ("completed", "Ten euros.", [])


def test_an_answer_is_no_proof_while_the_task_is_working():
    frames = fixture("a2a/12-*/stream-1.sse").split(b"\r\n\r\n")
    assert read(b"\r\n\r\n".join(frames[:5]))[0]["outcome"] == "incomplete"


@pytest.mark.parametrize("step", [1, -1])
def test_a_final_state_never_goes_back(step):
    done = task({"state": "completed", "timestamp": "2026-01-01T10:00:00Z"})
    stale = task({"state": "working", "timestamp": "2026-01-01T10:00:05Z"})
    assert read(*[done, stale][::step])[0]["outcome"] == "completed"


@pytest.mark.parametrize(
    ("state", "outcome"),
    [
        ("TASK_STATE_REJECTED", "blocked"),
        ("TASK_STATE_CANCELLED", "cancelled"),
        ("auth-required", "waiting"),
        ("TASK_STATE_UNSPECIFIED", "incomplete"),
    ],
)
def test_each_state_has_its_outcome(state, outcome):
    assert read(task({"state": state}))[0]["outcome"] == outcome


def test_a_failed_status_message_is_the_error_and_not_an_answer():
    said = message("agent", "The rate service is down.", "m1")
    (turn,) = read(task({"state": "failed", "message": said}, said))
    assert (turn["output"], turn["error_message"]) == (None, "The rate service is down.")


def test_an_error_frame_fails_its_stream():
    broken = {"error": {"code": -32603, "message": "Internal error"}}
    (turn,) = read(stream({"result": task({"state": "submitted"})}, broken))
    assert (turn["outcome"], turn["error_code"]) == ("failed", "-32603")


def test_the_last_steps_usage_does_not_pass_for_the_turns():
    (turn,) = read(fixture("a2a/10-*/task-1.json"))
    assert [step["input_tokens"] for step in turn["steps"]] == [None, 128]
    assert turn["input_tokens"] is None


def test_calls_in_one_shared_artifact_become_steps():
    def data(kind, **members):
        return {"data": {"id": "c", "name": "rates", **members}, "metadata": {"adk_type": kind}}

    parts = [
        data("function_call"),
        data("function_response", response={"eur": 10}),
        {"text": "Ten."},
    ]
    artifacts = [{"artifactId": "a", "parts": parts}]
    (turn,) = read(
        task({"state": "completed"}, artifacts=artifacts, metadata={"adk_app_name": "fx"})
    )
    assert (len(turn["steps"]), turn["tool_calls"][0]["status"], turn["output"]) == (
        2,
        "ok",
        "Ten.",
    )


def test_a_session_shows_the_truncation_that_its_task_hides():
    made = session().asks("Write it all.").replies("It began", finishReason="MAX_TOKENS")
    (turn,) = read(made.task("completed"), made)
    assert (turn["outcome"], turn["claimed"]) == ("truncated", "completed")


def test_a_replaced_artifact_gives_way_in_either_order():
    def snapshot(state, text):
        return task({"state": state}, artifacts=[{"artifactId": "a", "parts": [{"text": text}]}])

    draft, final = snapshot("working", "A much longer draft."), snapshot("completed", "Ten.")
    assert [read(*files)[0]["output"] for files in ([draft, final], [final, draft])] == ["Ten."] * 2
    opened = {"result": task({"state": "submitted"})}
    frames = stream(opened, chunk("A much longer draft."), chunk("Ten."), status("completed"))
    assert read(frames)[0]["output"] == "Ten."


def test_the_answer_is_all_the_artifacts():
    artifacts = [{"artifactId": id, "parts": [{"text": id}]} for id in ("report", "sources")]
    assert read(task({"state": "completed"}, artifacts=artifacts))[0]["output"] == "report\nsources"


def test_frames_with_no_times_take_the_order_they_arrive_in(project):
    words = [f" {number}" for number in range(60)]
    frames = [{"result": task({"state": "submitted"})}, status("working"), chunk("Counting:")]
    for frame in [*frames, *(chunk(word, append=True) for word in words), status("completed")]:
        send(project, frame)
    assert turns_of(project)[0]["output"] == "Counting:" + "".join(words)


def test_a_key_split_between_requests_is_not_put_together(project):
    key = "sk-proj-Zx9Qw8Er7Ty6Ui5Op4As3Df2"
    for frame in (chunk(key[:14]), chunk(key[14:], append=True), status("completed")):
        send(project, frame)
    assert turns_of(project)[0]["output"] == "[masked]" + key[14:]


@pytest.mark.parametrize(("state", "id"), [("completed", 1), ("working", 2)])
def test_another_calls_error_is_refused_and_fails_no_task(project, state, id):
    error = {"id": id, "error": {"code": -32002, "message": "Task cannot be canceled"}}
    assert send(project, stream({"result": task({"state": state})}, error)).refused == 1
    assert turns_of(project)[0]["outcome"] != "failed"


def test_a_request_and_the_message_that_answers_it_are_a_turn():
    request = {"method": "message/send", "params": {"message": message("user", "2 + 2?", "m0")}}
    (turn,) = read(stream(request, {"result": message("agent", "4", "m1")}))
    assert (turn["input"], turn["output"], turn["outcome"]) == ("2 + 2?", "4", "completed")


def test_a_bad_part_costs_only_its_frame(project):
    part = {"data": {"name": 5}, "metadata": {"adk_type": "function_call"}}
    bad = status("working", message=message("agent", "", "m1") | {"parts": [part]})
    receipt = send(
        project, stream({"result": task({"state": "submitted"})}, bad, status("completed"))
    )
    assert [refusal.place for refusal in receipt.refusals] == ["line 3"]
    assert turns_of(project)[0]["outcome"] == "completed"
