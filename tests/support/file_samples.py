"""A small sample of each transcript and trace export format, for tests that cover them all."""

import json

from tests.support.agent_logs import ClaudeCodeLog, CodexRollout, text, tool_use

QUESTION, ANSWER = "Is checkout healthy?", "Yes, checkout is healthy and has no open incidents."
TRACE_ID, ROOT_ID, MODEL_ID, TOOL_ID = "5b8a" * 8, "a1" * 8, "b2" * 8, "c3" * 8


def build_claude_code_logs(question=QUESTION):
    log = ClaudeCodeLog().add_request(question)
    log.add_response(text("I will ask an agent."), tool_use("t1", "Agent", prompt="Probe it."))
    subagent = log.create_subagent("a1b2c3d4", attributionAgent="Explore").add_user("Probe it.")
    subagent.add_response(tool_use("t2", "Bash", command="probe")).add_result("t2", "up")
    subagent.add_response(text("It is up."))
    log.add_result("t1", [text("It is up.")], agentId="a1b2c3d4").add_response(text(ANSWER))
    log.add_user("The user asked about checkout.", isCompactSummary=True)
    log.add_request("And search?").add_response(tool_use("t3", "Bash", command="probe"))
    log.add_result("t3", "Exit code 1", is_error=True).add_api_error("API Error: 529 Overloaded")
    return log, subagent


def build_codex_rollouts(question=QUESTION):
    rollout = CodexRollout().start_task(question).add_message("assistant", "I will ask an agent.")
    rollout.add_call("c1", "spawn_agent", message="Probe it.")
    subagent = rollout.create_subagent()
    rollout.add_output("c1", json.dumps({"agent_id": subagent.id})).add_token_count()
    subagent.start_task("Probe it.").add_call("c2", cmd="probe").add_output("c2", "up")
    subagent.add_token_count().complete_task("It is up.")
    rollout.complete_task(ANSWER).start_task("And search?").add_call("c3", cmd="probe")
    return rollout.add_event("turn_aborted", reason="interrupted"), subagent


def build_chat(question=QUESTION):
    function = {"name": "probe", "arguments": '{"service": "checkout"}'}
    return {
        "id": "conversation-1",
        "tools": [{"type": "function", "function": {"name": "probe", "description": "Probes."}}],
        "messages": [
            {"role": "system", "content": "You are on call."},
            {"role": "user", "content": question},
            {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]},
            {"role": "tool", "tool_call_id": "c1", "content": "Error: timed out"},
            {"role": "assistant", "content": ANSWER},
            {"role": "user", "content": "Thanks."},
            {"role": "assistant", "content": "You are welcome."},
        ],
    }


def build_trajectory(question=QUESTION):
    call = {"tool_call_id": "c1", "function_name": "delegate", "arguments": {"task": "Probe it."}}
    result = {"source_call_id": "c1", "content": "It is up."}
    result["subagent_trajectory_ref"] = [{"trajectory_id": "probe"}]
    metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 40}
    steps = [
        {"source": "system", "message": "You are on call."},
        {"source": "user", "message": question, "timestamp": "2026-09-21T10:00:00Z"},
        {"source": "agent", "message": "", "tool_calls": [call], "metrics": metrics}
        | {"observation": {"results": [result]}, "timestamp": "2026-09-21T10:00:02Z"},
        {"source": "agent", "message": ANSWER, "metrics": metrics},
    ]
    subagent_steps = [
        {"step_id": 1, "source": "user", "message": "Probe it."},
        {"step_id": 2, "source": "agent", "message": "It is up."},
    ]
    common = {"schema_version": "ATIF-v1.7"}
    subagent = {"trajectory_id": "probe", "agent": {"name": "prober"}, "steps": subagent_steps}
    return common | {
        "session_id": "run-1",
        "agent": {"name": "ops", "version": "1", "model_name": "gpt-4o"},
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, start=1)],
        "subagent_trajectories": [common | subagent],
    }


def build_langfuse_download(question=QUESTION):
    def build_observation(id, type, start_s, end_s, **members):
        times = {"startTime": f"2026-09-21T10:00:0{start_s}Z"}
        times["endTime"] = f"2026-09-21T10:00:0{end_s}Z"
        return {"id": id, "traceId": TRACE_ID, "type": type, "level": "DEFAULT"} | times | members

    observations = [
        build_observation(ROOT_ID, "AGENT", 0, 5, name="ops", input=question, output=ANSWER),
        build_observation(TOOL_ID, "TOOL", 1, 2, name="probe", parentObservationId=ROOT_ID)
        | {"input": '{"service": "checkout"}', "level": "ERROR", "statusMessage": "timed out"},
        build_observation(MODEL_ID, "GENERATION", 3, 4, name="chat", parentObservationId=ROOT_ID)
        | {"input": [{"role": "user", "content": question}], "model": "gpt-4o"}
        | {"output": {"role": "assistant", "content": ANSWER}}
        | {"usageDetails": {"input": 100, "output": 10, "total": 110}},
    ]
    trace = {"id": TRACE_ID, "projectId": "p", "name": "ops", "timestamp": "2026-09-21T10:00:00Z"}
    trace |= {"sessionId": "conversation-1", "userId": "ada", "input": json.dumps(question)}
    return {"trace": trace, "observations": observations}


def build_mlflow_trace(question=QUESTION):
    def build_span(id, name, start_s, end_s, **attributes):
        return {
            "trace_id": TRACE_ID,
            "span_id": id,
            "parent_span_id": None if id == ROOT_ID else ROOT_ID,
            "name": name,
            "start_time_unix_nano": (1_790_000_000 + start_s) * 10**9,
            "end_time_unix_nano": (1_790_000_000 + end_s) * 10**9,
            "status": {"code": f"STATUS_CODE_{'ERROR' if id == TOOL_ID else 'OK'}"},
            "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in attributes.items()},
        }

    model_attributes = {
        "spanInputs": {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]},
        "spanOutputs": {"choices": [{"message": {"role": "assistant", "content": ANSWER}}]},
        "chat.tokenUsage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
    }
    spans = [
        build_span(ROOT_ID, "ops", 0, 5, spanType="AGENT", spanInputs=question, spanOutputs=ANSWER),
        build_span(TOOL_ID, "probe", 1, 2, spanType="TOOL", spanInputs={"service": "checkout"}),
        build_span(MODEL_ID, "chat", 3, 4, spanType="CHAT_MODEL", **model_attributes),
    ]
    metadata = {"mlflow.trace.session": "conversation-1", "mlflow.trace.user": "ada"}
    info = {"trace_id": f"tr-{TRACE_ID}", "state": "OK", "trace_metadata": metadata}
    return {"info": info, "data": {"spans": spans}}


def build_phoenix_spans(question=QUESTION):
    def build_span(id, name, kind, start_s, end_s, attributes):
        return {
            "name": name,
            "context": {"trace_id": TRACE_ID, "span_id": id},
            "span_kind": kind,
            "parent_id": None if id == ROOT_ID else ROOT_ID,
            "start_time": f"2026-09-21T10:00:0{start_s}+00:00",
            "end_time": f"2026-09-21T10:00:0{end_s}+00:00",
            "status_code": "ERROR" if id == TOOL_ID else "OK",
            "attributes": attributes,
        }

    root = {"input.value": question, "output.value": ANSWER}
    root |= {"session.id": "conversation-1", "user.id": "ada"}
    model = {
        "llm.model_name": "gpt-4o",
        "llm.input_messages": [{"message.role": "user", "message.content": question}],
        "llm.output_messages": [{"message": {"role": "assistant", "content": ANSWER}}],
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 10,
    }
    return [
        build_span(ROOT_ID, "ops", "AGENT", 0, 5, root),
        build_span(TOOL_ID, "probe", "TOOL", 1, 2, {"tool.name": "probe"}),
        build_span(MODEL_ID, "chat", "LLM", 3, 4, model),
    ]


def build_samples(question=QUESTION):
    """Return the files of one run, by format id."""
    documents = {
        "chat": build_chat,
        "atif": build_trajectory,
        "langfuse": build_langfuse_download,
        "mlflow": build_mlflow_trace,
        "phoenix": build_phoenix_spans,
    }
    return {
        "claude-code": [log.encode() for log in build_claude_code_logs(question)],
        "codex": [rollout.encode() for rollout in build_codex_rollouts(question)],
    } | {name: [json.dumps(build(question)).encode()] for name, build in documents.items()}
