import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import msgspec
import pytest

from tests.model_server import USAGE, ModelServer, Reply
from turns.record.events import NO_USAGE, Usage
from turns.runner.chain import UNAVAILABLE, Clock, Trouble
from turns.runner.endings import Misconfigured, Stop
from turns.runner.providers import chain_from
from turns.runner.transcript import Request, ToolMessage, ToolSpec, UserMessage

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
LOOKUP = ToolSpec("lookup", "Finds an incident.", SCHEMA)
QUESTION = Request("ops", "Be brief.", (UserMessage("What broke?"),), (LOOKUP,))
MODELS = ["ollama:m", "vllm:m", "openai:m", "openai-responses:m", "anthropic:m", "google:m"]


class Asker(Clock):
    """The chain's clock and watcher. It notes pauses instead of taking them."""

    def __init__(self, environ):
        self.chain = chain_from(environ, None)
        self.pauses, self.asked, self.texts, self.errors = [], [], [], []

    async def sleep(self, seconds):
        self.pauses.append(seconds)

    def asking(self, model):
        self.asked.append(model)

    def streaming(self, text):
        self.texts.append(text)

    def failed(self, model, error, timing):
        self.errors.append(error)

    def ask(self, request=QUESTION):
        return asyncio.run(self.chain.ask(request, self, self))[1]

    def fail(self):
        with pytest.raises(Stop) as stop:
            self.ask()
        assert stop.value.ending.code == UNAVAILABLE
        return stop.value.ending.message


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def asker(server):
    return Asker(server.environ())


def asker_of(model, server, **more):
    urls = ("OLLAMA", "VLLM", "OPENAI", "ANTHROPIC", "GOOGLE_GEMINI")
    return Asker(
        {"AGENT_MODEL": model, **{f"{each}_BASE_URL": server.url for each in urls}, **more}
    )


def after(message):
    """The request that follows a reply, with a result for each of its calls."""
    results = (ToolMessage(call.id, call.name, {"open": True}) for call in message.calls)
    return msgspec.structs.replace(QUESTION, messages=(*QUESTION.messages, message, *results))


def test_the_script_stands_in_without_loading_a_provider():
    program = (
        "import sys; from turns.runner.providers import chain_from;"
        "assert chain_from({'AGENT_MODEL': ' '}, 'script').models == ['script'];"
        "assert not {'pydantic_ai', 'openai', 'httpx2', 'django'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_settings_make_the_chain(server):
    environ = server.environ(AGENT_MODEL="ollama:qwen3:4b", AGENT_MODEL_FALLBACK="ollama:small")
    chain = chain_from(environ, "script")
    assert [model.name for model in chain.models] == ["ollama:qwen3:4b", "ollama:small"]
    assert (chain.retries, chain.timeout_s) == (2, 60)
    assert chain_from({"AGENT_MODEL_TIMEOUT_S": "3600"}, "script").timeout_s == 3600


@pytest.mark.parametrize(
    ("environ", "advice"),
    [
        ({}, "set AGENT_MODEL"),
        ({"AGENT_MODEL_FALLBACK": "ollama:m"}, "without AGENT_MODEL"),
        ({"AGENT_MODEL": "gpt-5"}, "PROVIDER:MODEL"),
        ({"AGENT_MODEL": "ollama:"}, "PROVIDER:MODEL"),
        ({"AGENT_MODEL": "acme:m"}, "one of openai"),
        ({"AGENT_MODEL": "openai:m"}, "OPENAI_API_KEY"),
        ({"AGENT_MODEL": "openai:m", "OPENAI_API_KEY": "sk-…"}, "OPENAI_API_KEY holds"),
        ({"AGENT_MODEL": "anthropic:m"}, "ANTHROPIC_API_KEY"),
        ({"AGENT_MODEL": "google:m"}, "GOOGLE_API_KEY or GEMINI_API_KEY"),
        *(
            ({"AGENT_MODEL": "ollama:m", "OLLAMA_BASE_URL": url}, "OLLAMA_BASE_URL")
            for url in ("", "localhost:11434", "http://localhost:port", "http://[")
        ),
        *(
            ({"AGENT_MODEL_TIMEOUT_S": seconds}, "at most 3600")
            for seconds in ("0", "-1", "3601", "nan", "inf", "soon")
        ),
    ],
)
def test_a_bad_setting_says_what_to_change(environ, advice):
    with pytest.raises(Misconfigured, match=advice):
        chain_from(environ, None)


@pytest.mark.parametrize(
    ("model", "module", "extra"),
    [("anthropic:m", "anthropic", "anthropic"), ("google:m", "google.genai", "gemini")],
)
def test_a_missing_extra_is_named(server, monkeypatch, model, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Misconfigured, match=rf"pip install '\.\[{extra}\]'"):
        asker_of(model, server)


@pytest.mark.parametrize("model", ["ollama:qwen3:4b", "vllm:qwen3:4b", "openai:qwen3:4b"])
def test_a_compatible_server_is_asked_for_chat_completions(server, model):
    server.queue("The disk filled.")
    asker = asker_of(model, server)
    response = asker.ask()
    assert (response.message.text, response.finish) == ("The disk filled.", "stop")
    assert response.message.echo == ""
    assert asker.texts == ["The ", "The disk ", "The disk filled."]
    [sent] = server.requests
    assert (sent.path, sent.body["model"]) == ("/v1/chat/completions", "qwen3:4b")
    assert sent.body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What broke?"},
    ]
    assert sent.body["tools"][0]["function"]["parameters"]["properties"] == SCHEMA["properties"]


def test_calls_and_their_results_go_back(server, asker):
    server.queue(Reply("Looking.", calls=[("lookup", {"id": 1}), ("lookup", "{oops")]), "Done.")
    response = asker.ask()
    assert response.finish == "tool_call"
    good, bad = response.message.calls
    results = ToolMessage(good.id, "lookup", [1]), ToolMessage(bad.id, "lookup", "Bad.", True)
    asker.ask(Request("ops", "", (*QUESTION.messages, response.message, *results)))
    _, said, *heard = server.requests[1].body["messages"]
    assert said["content"] == "Looking."
    assert [call["id"] for call in said["tool_calls"]] == [good.id, bad.id]
    # Ollama and vLLM refuse a history whose arguments they cannot parse.
    assert "{oops" in msgspec.json.decode(said["tool_calls"][1]["function"]["arguments"]).values()
    assert [(each["tool_call_id"], each["content"]) for each in heard] == [
        (good.id, "[1]"),
        (bad.id, '{"error":"Bad."}'),
    ]


def test_arguments_that_are_no_json_object_stay_text(server, asker):
    odd = ['{"id": ', "[1]", "null", '{"id": NaN}']
    server.queue(Reply(calls=[("lookup", each) for each in ['{"id": 1}', "", *odd]]))
    assert [call.arguments for call in asker.ask().message.calls] == [{"id": 1}, {}, *odd]


@pytest.mark.parametrize("model", ["ollama:m", "vllm:m", "openai:m"])
def test_usage_is_only_what_the_server_gave(server, model):
    details = {
        "prompt_tokens_details": {"cached_tokens": 4},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    server.queue(Reply("a", usage=USAGE | details), Reply("a"), Reply("a", usage=None))
    asker = asker_of(model, server)
    assert [asker.ask().usage for _ in range(3)] == [Usage(10, 5, 4, 2), Usage(10, 5), NO_USAGE]


@pytest.mark.parametrize("finish", ["length", "content_filter", "eos"])
@pytest.mark.parametrize("text", ["Half ", ""])
def test_the_finish_reason_is_kept(server, asker, finish, text):
    server.queue(Reply(text, finish=finish))
    response = asker.ask()
    assert (response.message.text, response.finish) == (text, finish)


def test_split_and_lone_surrogates_are_mended(server, asker):
    server.queue(Reply(["\ud83d", "\ude00 ", "\ud83d"]))
    assert asker.ask().message.text == "😀 \ufffd"


def test_an_echo_does_not_undo_redaction(server, asker):
    server.queue(Reply("secret", [("lookup", {"id": "secret"})], reasoning="secret"), "Done.")
    message = asker.ask().message
    assert message.reasoning == "secret"
    assert "secret" not in message.echo
    masked = msgspec.json.encode(message).replace(b"secret", b"masked")
    asker.ask(after(msgspec.json.decode(masked, type=type(message))))
    said = server.requests[1].body["messages"][2]
    assert (said["content"], said["reasoning"]) == ("masked", "masked")
    assert "secret" not in str(said)


def claude(*, finished=True):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    usage = {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 1}
    opening = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [
        {"type": "message_start", "message": opening | {"usage": usage}},
        *block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "Look it up."},
            {"type": "signature_delta", "signature": "c2lnbmVk"},
        ),
        *block(
            1,
            {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}},
            {"type": "input_json_delta", "partial_json": '{"id": 1}'},
        ),
    ]
    end = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}
    ending = [{"type": "message_delta", **end}, {"type": "message_stop"}]
    return Reply(events=events + ending if finished else events)


def gemini(*, finished=True):
    call = {"functionCall": {"name": "lookup", "args": {"id": 1}}, "thoughtSignature": "c2lnbmVk"}
    content = {"role": "model", "parts": [{"text": "Look it up.", "thought": True}, call]}
    candidate = {"content": content, "finishReason": "STOP" if finished else None}
    usage = {"promptTokenCount": 10, "cachedContentTokenCount": 4, "candidatesTokenCount": 5}
    return Reply(events=[{"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m"}])


def gpt(*, finished=True):
    summary = {"type": "summary_text", "text": "Look it up."}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2lnbmVk"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "lookup"}
    usage = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 4}}
    whole = {"id": "resp_1", "object": "response", "model": "m", "created_at": 1, "output": []}
    place = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress"}},
        {"type": "response.reasoning_summary_part.added", **place, "part": summary},
        {"type": "response.output_item.done", "output_index": 0, "item": thought},
        {
            "type": "response.output_item.added",
            "output_index": 1,
            "item": call | {"arguments": '{"id": 1}'},
        },
        {"type": "response.completed", "response": whole | {"status": "completed", "usage": usage}},
    ]
    return Reply(events=events if finished else events[:-1])


SIGNERS = [("anthropic:m", claude), ("google:m", gemini), ("openai-responses:gpt-6.1-sol", gpt)]


@pytest.mark.parametrize(("model", "reply"), SIGNERS)
def test_a_signature_goes_back_to_its_own_model_only(server, asker, model, reply):
    server.queue(reply(), reply(), "Done.")
    signer = asker_of(model, server)
    response = signer.ask()
    assert (response.message.reasoning, response.usage) == ("Look it up.", Usage(10, 5, 4))
    assert [call.arguments for call in response.message.calls] == [{"id": 1}]
    signer.ask(after(response.message))
    asker.ask(after(response.message))
    _, own, other = (str(each.body) for each in server.requests)
    assert "c2lnbmVk" in own
    assert "Be brief." in own
    assert "c2lnbmVk" not in other
    assert "Look it up." not in other


@pytest.mark.parametrize(("model", "reply"), SIGNERS)
def test_no_provider_s_unfinished_stream_is_an_answer(server, model, reply):
    server.otherwise = reply(finished=False)
    assert "breaking off" in asker_of(model, server).fail()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("reply", [Reply(status=429), Reply(status=500), Reply(drop_after=0)])
def test_every_request_is_an_attempt_that_the_chain_knows_of(server, model, reply):
    server.otherwise = reply
    asker = asker_of(model, server)
    asker.fail()
    assert len(server.requests) == len(asker.errors) == 3


@pytest.mark.parametrize("model", MODELS)
def test_the_sdks_set_no_timeout(server, model, monkeypatch):
    import httpx2

    limits, send = [], httpx2.AsyncHTTPTransport.handle_async_request

    def noting(transport, request):
        limits.extend(request.extensions["timeout"].values())
        return send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", noting)
    asker_of(model, server).fail()
    assert set(limits) == {None}


@pytest.mark.parametrize("model", MODELS)
def test_retry_after_is_honoured_in_seconds_or_as_a_date(server, model):
    asker = asker_of(model, server)
    waits = ["7", formatdate(time.time() + 60, usegmt=True)]
    server.queue(*(Reply(status=429, headers={"Retry-After": wait}) for wait in waits))
    asker.fail()
    assert asker.pauses == [7, pytest.approx(55, abs=5)]


def test_a_passing_failure_is_retried(server, asker):
    server.queue(Reply(status=503, headers={"Retry-After": "soon"}), Reply(status=408), "Back.")
    assert asker.ask().message.text == "Back."
    assert asker.pauses == [pytest.approx(0.5, rel=0.25), pytest.approx(1, rel=0.25)]


@pytest.mark.parametrize(
    "refusal",
    [
        *(Reply(status=status) for status in (400, 401, 403, 404, 413, 422)),
        Reply(status=429, headers={"Retry-After": "3600"}),
        Reply(status=429, body='{"error": {"code": "insufficient_quota", "message": "Pay."}}'),
    ],
)
def test_a_lasting_refusal_goes_straight_to_the_fallback(server, refusal):
    server.queue(refusal, "From the spare.")
    asker = Asker(server.environ(AGENT_MODEL_FALLBACK="ollama:spare"))
    assert asker.ask().message.text == "From the spare."
    assert asker.asked == ["ollama:scripted", "ollama:spare"]
    assert [each.body["model"] for each in server.requests] == ["scripted", "spare"]
    assert f"refusing: HTTP {refusal.status}" in str(asker.errors[0])


def test_a_spent_quota_with_no_status_is_not_retried(server):
    """Inside a stream, pydantic-ai gives a status only to the types of error that it knows."""
    details = {"error_code": "enforced_spend_limit_reached"}
    spent = {"type": "spend_error", "message": "Pay.", "details": details}
    server.otherwise = Reply(events=[{"type": "error", "error": spent}])
    asker = asker_of("anthropic:m", server)
    assert "Pay." in asker.fail()
    assert (len(server.requests), "HTTP" in str(asker.errors[0])) == (1, False)


def test_a_refusal_is_short_and_never_repeats_the_key(server):
    server.queue(Reply(status=401, body="Wrong key: hunter22. " * 1000))
    message = Asker(server.environ(OLLAMA_API_KEY="hunter22")).fail()
    assert server.requests[0].headers["Authorization"] == "Bearer hunter22"
    assert "hunter22" not in message
    assert len(message) < 600


@pytest.mark.parametrize("reply", [Reply("Late.", delay=30), Reply("a " * 900, gap=0.02)])
def test_a_slow_provider(server, reply):
    server.otherwise = reply
    assert "slow" in Asker(server.environ(AGENT_MODEL_TIMEOUT_S="0.1")).fail()
    assert all(each.hung_up.wait(1) for each in server.requests)


@pytest.mark.parametrize("model", MODELS)
def test_a_provider_that_is_not_listening(model):
    with ModelServer() as stopped:
        asker = asker_of(model, stopped)
    assert stopped.origin.removeprefix("http://") in asker.fail()
    assert [error.trouble for error in asker.errors] == [Trouble.NOT_LISTENING] * 3


@pytest.mark.parametrize(
    ("reply", "trouble"),
    [
        (Reply("Half of it", drop_after=2), Trouble.BREAKING_OFF),
        (Reply("Half of it", finish=None), Trouble.BREAKING_OFF),
        (Reply(calls=[("lookup", {"id": 1})], finish=None), Trouble.BREAKING_OFF),
        (Reply("Half of it", finish="abort"), Trouble.REFUSING),
        (Reply(events=[{"error": {"message": "Out of memory."}}]), Trouble.REFUSING),
        (Reply(events=[{"choices": 7}]), Trouble.REFUSING),
        (Reply(body="data: {oops\n\n"), Trouble.REFUSING),
        (Reply(body="<html>Sign in</html>"), Trouble.REFUSING),
        (Reply(body=""), Trouble.REFUSING),
    ],
)
def test_a_broken_reply_is_never_an_answer(server, asker, reply, trouble):
    server.queue(reply, "Whole.")
    assert asker.ask().message.text == "Whole."
    assert [error.trouble for error in asker.errors] == [trouble]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("reply", [Reply(delay=30), Reply("a b", gap=30)])
def test_cancelling_closes_the_connection(server, model, reply):
    server.queue(reply)
    asker = asker_of(model, server)

    async def cancel():
        task = asyncio.create_task(asker.chain.ask(QUESTION, asker, asker))
        sent = await asyncio.to_thread(server.wait_for, 1)
        await asyncio.sleep(0.02)
        task.cancel()
        await asyncio.wait([task], timeout=1)
        assert task.cancelled()
        assert sent.hung_up.wait(1)

    asyncio.run(cancel())


def test_a_watcher_s_exception_is_not_blamed_on_the_provider(server, asker):
    server.queue(Reply("a b c", gap=0.01))
    asker.streaming = lambda text: 1 / 0
    with pytest.raises(ZeroDivisionError):
        asker.ask()
    assert server.requests[0].hung_up.wait(1)


def test_loops_on_several_threads_share_a_chain_and_leave_nothing_open(server, asker):
    server.otherwise = lambda body: body["messages"][-1]["content"]

    def ask(text):
        return asker.ask(Request("ops", "", (UserMessage(text),))).message.text

    texts = [str(number) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, texts)) == texts
    assert not asker.errors
    assert all(each.hung_up.wait(1) for each in server.requests)
