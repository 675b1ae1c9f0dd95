import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turns.formats import usage_keys
from turns.formats.usage import (
    merge_usage,
    price_auxiliary_usage,
    price_usage,
    read_response_usage,
    read_span_usage,
)
from turns.record.events import NO_USAGE, Usage

TIME = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * 10**9
SONNET = "claude-sonnet-4-5"
SONNET_PROFILE = "anthropic.claude-sonnet-4-5-20250929-v1:0"

# Each reports 1,000 input tokens, of which 300 were read from the cache and 100 written to it,
# and 50 output tokens.
CACHED_RESPONSES = {
    "openai chat": """{"usage": {"prompt_tokens": 1000, "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 300, "cache_write_tokens": 100}}}""",
    "openai responses": """{"response": {"output": [], "usage": {"input_tokens": 1000,
        "output_tokens": 50,
        "input_tokens_details": {"cached_tokens": 300, "cache_write_tokens": 100}}}}""",
    "anthropic": """{"message": {"usage": {"input_tokens": 600, "output_tokens": 50,
        "cache_read_input_tokens": 300, "cache_creation_input_tokens": 100,
        "cache_creation": {"ephemeral_5m_input_tokens": 100}, "service_tier": "standard"}}}""",
    "litellm": """{"prompt_tokens": 1000, "completion_tokens": 50,
        "cache_read_input_tokens": 300, "cache_creation_input_tokens": 100}""",
    "mlflow": """{"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050,
        "cache_read_input_tokens": 300, "cache_creation_input_tokens": 100}""",
    "bedrock": """{"usage": {"inputTokens": 600, "outputTokens": 50, "totalTokens": 1050,
        "cacheReadInputTokens": 300, "cacheWriteInputTokens": 100}}""",
    "langchain": """{"kwargs": {"usage_metadata": {"input_tokens": 1000, "output_tokens": 50,
        "input_token_details": {"cache_read": 300, "cache_creation": 100}}}}""",
    "langfuse buckets": """{"input": 600, "output": 30, "output_reasoning": 20,
        "input_cache_read": 300, "input_cache_creation": 100}""",
    "langfuse subsets": """{"input": 1000, "output": 50, "total": 1050,
        "input_cache_read": 300, "input_cache_creation": 100}""",
    "langfuse anthropic": """{"input": 600, "output": 50,
        "cache_read_input_tokens": 300, "cache_creation_input_tokens": 100}""",
    "vercel": """{"usage": {"inputTokens": 1000, "outputTokens": 50,
        "inputTokenDetails": {"cacheReadTokens": 300, "cacheWriteTokens": 100}}}""",
    "vercel provider": """{"inputTokens": {"total": 1000, "cacheRead": 300, "cacheWrite": 100},
        "outputTokens": {"total": 50}}""",
    "codex": """{"input_tokens": 1000, "output_tokens": 50, "cached_input_tokens": 300,
        "cache_write_input_tokens": 100}""",
}
CACHED_SPANS = {
    "genai": (
        "gen_ai.usage.",
        {"input_tokens": "1000", "output_tokens": 50.0}
        | {"cache_read.input_tokens": "300.0", "cache_write.input_tokens": 100},
    ),
    "genai with a total beside the cache": (
        "gen_ai.usage.",
        {"prompt_tokens": 600, "completion_tokens": 50, "total_tokens": 1050}
        | {"cache_read_input_tokens": 300, "cache_write_input_tokens": 100},
    ),
    "openinference": (
        "llm.token_count.",
        {"prompt": 1000, "completion": 50}
        | {"prompt_details.cache_read": 300, "prompt_details.cache_write": 100},
    ),
    "claude code": (
        "",
        {"input_tokens": 600, "output_tokens": 50}
        | {"cache_read_tokens": 300, "cache_creation_tokens": 100},
    ),
    "codex": (
        "",
        {"input_token_count": "1000", "output_token_count": "50"}
        | {"cached_token_count": 300, "cache_write_token_count": 100},
    ),
    "vercel 5 on anthropic": (
        "ai.",
        {"usage.inputTokens": 600, "usage.outputTokens": 50, "usage.cachedInputTokens": 300}
        | {"response.providerMetadata": f'{{"anthropic": {CACHED_RESPONSES["anthropic"]}}}'},
    ),
    "litellm": ("metadata.", {"usage_object": str(json.loads(CACHED_RESPONSES["litellm"]))}),
}
CACHED_COST = 600 * 3000 + 300 * 300 + 100 * 3750 + 50 * 15000


def price_span(model, provider=None, attributes=None):
    """Price a span with 1,000 input tokens, 100 output tokens and `attributes`."""
    counts = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    return price_usage(read_span_usage(counts | (attributes or {})), model, provider, TIME)


def assert_cached_usage(reported):
    usage = price_usage(reported, SONNET, None, TIME)
    assert (usage.input, usage.output, usage.cached) == (1000, 50, 300)
    assert (usage.cost, usage.unpriced) == (CACHED_COST, None)


@pytest.mark.parametrize("producer", CACHED_RESPONSES)
def test_input_includes_the_cache_once_in_every_response_format(producer):
    assert_cached_usage(read_response_usage(CACHED_RESPONSES[producer]))


@pytest.mark.parametrize("producer", CACHED_SPANS)
def test_input_includes_the_cache_once_in_every_span_convention(producer):
    prefix, values = CACHED_SPANS[producer]
    assert_cached_usage(read_span_usage({prefix + name: value for name, value in values.items()}))


@pytest.mark.parametrize(
    "response",
    [
        {"promptTokenCount": 10, "candidatesTokenCount": 30, "thoughtsTokenCount": 20},
        {"prompt_token_count": 10, "candidates_token_count": 50, "thoughts_token_count": 20}
        | {"total_token_count": 60},
        {"prompt_tokens": 10, "completion_tokens": 50, "reasoning_tokens": 20},
        {"prompt_tokens": 10, "completion_tokens": 30, "total_tokens": 60}
        | {"completion_tokens_details": {"reasoning_tokens": 20}},
    ],
)
def test_output_includes_reasoning_once(response):
    usage = price_usage(read_response_usage(response), None, None, TIME)
    assert usage == Usage(input=10, output=50, reasoning=20, unpriced=1)


def test_ollama_counts_are_read():
    reported = read_response_usage({"message": {}, "prompt_eval_count": 26, "eval_count": 9})
    assert reported.counts == {"input_tokens": 26, "output_tokens": 9}


def test_merging_completes_counts_in_either_order():
    span = read_span_usage({"gen_ai.usage.input_tokens": 600, "gen_ai.usage.output_tokens": 50})
    response = read_response_usage(CACHED_RESPONSES["anthropic"])
    assert_cached_usage(merge_usage(span, response))
    assert_cached_usage(merge_usage(response, span, response))


@pytest.mark.parametrize("value", [-1, True, "many", "NaN", float("inf"), 10**400, [3], None])
def test_an_invalid_count_is_not_reported(value):
    reported = read_span_usage({"gen_ai.usage.input_tokens": value, "llm.cost.total": value})
    assert price_usage(reported, SONNET, None, TIME) == NO_USAGE


OBJECT_KEYS = sorted(
    {part for keys in usage_keys.OBJECT_KEYS.values() for key in keys for part in key.split(".")}
    | {*usage_keys.COST_KEYS, "usage", "servicetier", "modality"}
)
JSON_VALUES = st.recursive(
    st.none() | st.integers(-1, 2000) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(OBJECT_KEYS), inner),
    max_leaves=12,
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(OBJECT_KEYS), JSON_VALUES), st.integers(0, 2000))
def test_any_usage_object_gives_consistent_counts(response, input_count):
    reported = read_response_usage(response | {"prompt_tokens": input_count})
    usage = price_usage(reported, "gpt-realtime", None, TIME)
    assert usage.input >= (usage.cached or 0)
    assert (usage.output or 0) >= (usage.reasoning or 0)
    assert usage.unpriced or usage.cost >= 0


@pytest.mark.parametrize(
    ("model", "provider", "attributes", "expected_usd"),
    [
        (f"global.{SONNET_PROFILE}", "strands-agents", {}, 0.0045),
        (f"eu.{SONNET_PROFILE}", "anthropic", {}, 0.00495),
        (f"bedrock/converse/us.{SONNET_PROFILE}", "litellm", {}, 0.00495),
        (f"arn:aws:bedrock:us-east-1:1:inference-profile/us.{SONNET_PROFILE}", None, {}, 0.00495),
        (f"{SONNET}-20250929", "aws", {"gen_ai.request.model": f"global.{SONNET_PROFILE}"}, 0.0045),
        ("us.amazon.nova-pro-v1:0", "langchain", {"server.address": "127.0.0.1"}, 0.00112),
        ("gpt-4o", "llama_index", {"server.address": "api.openai.com"}, 0.0035),
        (f"anthropic/{SONNET}", "gcp.vertex.agent", {}, 0.0045),
        ("models/gemini-2.5-flash", "google", {}, 0.00055),
        ("gpt-4o", "openai", {"llm.cost.total": 9}, 0.0035),
        ("prod-deployment", None, {"llm.cost.total": "0.002"}, 0.002),
        ("prod", None, {"langfuse.observation.cost_details": '{"input": 1, "output": 2}'}, 3),
        ("gpt-4o", "openai", {"server.address": "10.0.0.5", "operation.cost": 0.002}, 0.002),
        ("gpt-5", "openai", {"openai.response.service_tier": "default"}, 0.00225),
        ("gpt-5", "openai", {"openai.response.service_tier": "priority"}, 0.0045),
        ("gpt-5", "openai", {"openai.request.service_tier": "flex"}, 0.001125),
        (SONNET, "anthropic", {"anthropic.response.service_tier": "batch"}, 0.00225),
        ("gemini-2.5-flash-image", None, {"gen_ai.usage.image.output_tokens": 100}, 0.0033),
        (
            "gpt-realtime",
            None,
            {"gen_ai.usage.audio.input_tokens": 500, "gen_ai.usage.audio.output_tokens": 100},
            0.0244,
        ),
        (SONNET, None, {"usage": {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}}, 0.0075),
        (SONNET, None, {"usage": {"server_tool_use": {"web_search_requests": 2}}}, 0.0245),
    ],
)
def test_exact_costs(model, provider, attributes, expected_usd):
    usage = price_span(model, provider, attributes)
    assert (usage.cost, usage.unpriced) == (round(expected_usd * 1e9), None)


@pytest.mark.parametrize(
    ("model", "attributes", "bound_usd"),
    [
        (SONNET, {"anthropic.response.service_tier": "priority"}, 0.0045),
        ("gpt-4o-audio-preview", {"gen_ai.usage.audio.output_tokens": 100}, 0.0035),
        ("gemini-2.5-flash-image", {}, 0.00055),
        ("gpt-4o", {"gen_ai.usage.output_tokens": None}, 0.0025),
    ],
)
def test_partly_priced_usage_is_a_lower_bound(model, attributes, bound_usd):
    usage = price_span(model, None, attributes)
    assert (usage.cost, usage.unpriced) == (round(bound_usd * 1e9), 1)


@pytest.mark.parametrize(
    ("model", "provider", "attributes"),
    [
        ("deepseek-r1:7b", "openai", {}),
        ("deepseek-r1", "Ollama", {"operation.cost": 0.1}),
        ("hosted_vllm/gpt-oss-20b", "litellm", {}),
        ("gpt-oss-20b", None, {"gen_ai.request.model": "ollama_chat/gpt-oss-20b"}),
        ("gpt-oss-20b", "openai", {"server.address": "localhost"}),
        ("gpt-oss-20b", "openai", {"server.address": "::1"}),
        ("gpt-oss-20b", "openai", {"gen_ai.openai.api_base": "http://192.168.1.4:8000/v1/"}),
        ("gpt-4o", "groq", {}),
        ("prod-deployment", None, {"gen_ai.cost.total_cost": 0.0}),
        ("gpt-4o", "openai", {"openai.response.service_tier": "flex"}),
        ("whisper-1", "openai", {}),
    ],
)
def test_no_cost_without_an_applicable_price(model, provider, attributes):
    assert price_span(model, provider, attributes) == Usage(1000, 100, unpriced=1)


def test_a_tier_price_does_not_apply_before_its_start_date():
    reported = read_response_usage({"input": 1000, "output": 100, "service_tier": "priority"})
    usage = price_usage(reported, "gpt-5", "openai", TIME - 365 * 86_400 * 10**9)
    assert (usage.cost, usage.unpriced) == (2_250_000, 1)


def test_a_sum_of_calls_is_not_priced_at_the_long_context_rate():
    prefix = "gen_ai.aggregated_usage."
    reported = read_span_usage({f"{prefix}input_tokens": 300_000, f"{prefix}output_tokens": 10})
    assert price_usage(reported, SONNET, None, TIME) == Usage(300_000, 10, unpriced=1)


def test_an_embedding_adds_cost_but_no_tokens():
    reported = read_span_usage({"llm.token_count.prompt": 50_000})
    assert price_auxiliary_usage(reported, "text-embedding-3-small", None, TIME) == Usage(
        cost=10**6
    )
    assert price_auxiliary_usage(reported, "in-house-embedder", None, TIME) == Usage(unpriced=1)
