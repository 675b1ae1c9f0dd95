"""Builders for the logs of coding agents, in the layouts that Claude Code and Codex write."""

import json
import uuid
from datetime import UTC, datetime
from itertools import count

from tests.records import START

_uuid_numbers = count(1)


def create_uuid():
    """Return the next of a reproducible, increasing sequence of version 7 UUIDs."""
    return str(uuid.UUID(int=next(_uuid_numbers) << 80 | 0xABCD_EFAB_CDEF, version=7))


class _Log:
    def __init__(self, clock=None):
        self.lines = []
        self.clock = clock or count()

    def get_timestamp(self):
        moment = datetime.fromtimestamp(START + next(self.clock), UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def encode(self, end=None):
        return encode_lines(self.lines[:end])


def encode_lines(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def text(value):
    return {"type": "text", "text": value}


def tool_use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


class ClaudeCodeLog(_Log):
    def __init__(self, session_id=None, clock=None, has_prompt_ids=True, **common):
        super().__init__(clock)
        self.session_id = session_id or create_uuid()
        self.has_prompt_ids, self.prompt_id = has_prompt_ids, None
        self.common = {"isSidechain": False} | common
        self._last_uuid = None

    def add(self, type, **members):
        line = {"parentUuid": self._last_uuid, "type": type, "uuid": create_uuid()}
        line |= {"sessionId": self.session_id, "timestamp": self.get_timestamp()}
        self.lines.append(line | self.common | members)
        self._last_uuid = line["uuid"]
        return self

    def add_user(self, content, **members):
        prompt = {"promptId": self.prompt_id} if self.prompt_id else {}
        return self.add("user", message={"role": "user", "content": content}, **prompt, **members)

    def add_request(self, content, **members):
        self.prompt_id = create_uuid() if self.has_prompt_ids else None
        return self.add_user(content, **members)

    def add_response(self, *blocks, stop_reason="auto", output_tokens=50):
        """Write a line for each block. Only the last has the stop reason and the output count."""
        if stop_reason == "auto":
            stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        common = {"id": f"msg_{create_uuid()}", "role": "assistant", "model": "claude-haiku-4-5"}
        for block in blocks:
            is_last = block is blocks[-1]
            usage = {"input_tokens": 10, "cache_read_input_tokens": 900}
            usage |= {"cache_creation_input_tokens": 90}
            usage |= {"output_tokens": output_tokens if is_last else 1}
            message = {"content": [block], "stop_reason": stop_reason if is_last else None}
            self.add("assistant", message=common | message | {"usage": usage})
        return self

    def add_result(self, call_id, content, is_error=False, **details):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        return self.add_user([block | {"is_error": is_error}], toolUseResult=details)

    def add_api_error(self, message, **members):
        body = {"role": "assistant", "model": "<synthetic>", "content": [text(message)]}
        return self.add("assistant", message=body, isApiErrorMessage=True, **members)

    def create_subagent(self, agent_id=None, **common):
        """Without `agent_id` it is a sidechain, whose lines go into this log."""
        common |= {"isSidechain": True} | ({"agentId": agent_id} if agent_id else {})
        log = ClaudeCodeLog(self.session_id, self.clock, **common)
        log.prompt_id = self.prompt_id
        log.lines = log.lines if agent_id else self.lines
        return log


class CodexRollout(_Log):
    def __init__(self, clock=None, **meta):
        super().__init__(clock)
        self.id, self.task_id, self._response_count = create_uuid(), None, 0
        instructions = {"base_instructions": {"text": "You are Codex."}}
        self.add("session_meta", id=self.id, model_provider="openai", **instructions, **meta)

    def add(self, line_type, /, **payload):
        self.lines.append(
            {"timestamp": self.get_timestamp(), "type": line_type, "payload": payload}
        )
        return self

    def add_event(self, type, **payload):
        return self.add("event_msg", type=type, **payload)

    def add_item(self, type, **payload):
        return self.add("response_item", type=type, **payload)

    def add_message(self, role, message, **payload):
        block_type = "output_text" if role == "assistant" else "input_text"
        content = [{"type": block_type, "text": message}]
        return self.add_item("message", role=role, content=content, **payload)

    def add_request(self, message):
        self.add("turn_context", model="gpt-5")
        return self.add_message("user", message).add_event("user_message", message=message)

    def start_task(self, message, **payload):
        self.task_id = create_uuid()
        self.add_event("task_started", turn_id=self.task_id, **payload)
        self.add_message("user", "<environment_context>\n<cwd>/w</cwd>\n</environment_context>")
        return self.add_request(message)

    def add_call(self, call_id, name="shell", **arguments):
        return self.add_item(
            "function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)
        )

    def add_output(self, call_id, output):
        return self.add_item("function_call_output", call_id=call_id, output=output)

    def add_token_count(self, is_repeated=False):
        self._response_count += not is_repeated
        last = {"input_tokens": 1000, "cached_input_tokens": 400, "output_tokens": 50}
        total = {name: tokens * self._response_count for name, tokens in last.items()}
        info = {"total_token_usage": total, "last_token_usage": last}
        return self.add_event("token_count", info=info)

    def complete_task(self, answer):
        self.add_message("assistant", answer).add_event("agent_message", message=answer)
        self.add_token_count()
        return self.add_event("task_complete", turn_id=self.task_id, last_agent_message=answer)

    def create_subagent(self, **meta):
        spawn = {"parent_thread_id": self.id, "agent_role": "explorer"}
        return CodexRollout(self.clock, source={"subagent": {"thread_spawn": spawn}}, **meta)
