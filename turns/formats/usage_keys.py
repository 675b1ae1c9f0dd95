"""The names under which producers report usage, keyed by genai-prices unit.

`total_tokens` and `tool_prompt_tokens` are not units; they only serve to normalise the others.
"""

from typing import NamedTuple

type KeyTable = dict[str, tuple[str, ...]]


def build_table(prefix: str = "", **names: str) -> KeyTable:
    """Return a table from each field to its space-separated `names`, each with `prefix`."""
    return {field: tuple(prefix + name for name in text.split()) for field, text in names.items()}


class AttributeFamily(NamedTuple):
    """The span attributes of one convention. The first name that has a value is used."""

    names: KeyTable
    excludes_cache: bool = False  # from the input count, unless the total shows otherwise
    is_aggregate: bool = False


def _build_genai_table(prefix: str) -> KeyTable:
    return build_table(
        prefix,
        input_tokens="input_tokens prompt_tokens",
        output_tokens="output_tokens completion_tokens",
        cache_read_tokens="""cache_read.input_tokens cache_read_input_tokens cache_read_tokens
            input_tokens.cached input_tokens.cache_read cached_input_tokens cached_tokens
            prompt_cached_tokens details.cache_read_tokens details.cache_read_input_tokens""",
        cache_write_tokens="""cache_write.input_tokens cache_creation.input_tokens
            cache_creation_input_tokens cache_write_input_tokens cache_write_tokens
            cache_creation_tokens input_tokens.cache_write prompt_cache_creation_tokens
            details.cache_write_tokens details.cache_creation_input_tokens""",
        cache_write_1h_tokens="cache_creation.ephemeral_1h_input_tokens",
        output_reasoning_tokens="""reasoning.output_tokens reasoning_tokens output_tokens.reasoning
            details.reasoning_tokens details.thoughts_tokens experimental.reasoning_tokens
            thinking_tokens""",
        input_audio_tokens="audio.input_tokens details.input_audio_tokens",
        input_image_tokens="image.input_tokens",
        cache_audio_read_tokens="audio.cache_read.input_tokens details.cache_audio_read_tokens",
        cache_image_read_tokens="image.cache_read.input_tokens",
        output_text_tokens="text.output_tokens",
        output_audio_tokens="audio.output_tokens details.output_audio_tokens",
        output_image_tokens="image.output_tokens",
    ) | {
        "total_tokens": (
            f"{prefix}total_tokens",
            "llm.usage.total_tokens",
            "codex.usage.total_tokens",
        )
    }


_GENAI = _build_genai_table("gen_ai.usage.")
_GENAI["output_reasoning_tokens"] += (
    "llm.usage.reasoning_tokens",
    "codex.usage.reasoning_output_tokens",
)
_GENAI["cache_read_tokens"] += ("agentscope.usage.cache_input_tokens",)
_GENAI["cache_write_tokens"] += ("agentscope.usage.cache_creation_input_tokens",)
_OPENINFERENCE = build_table(
    "llm.token_count.",
    input_tokens="prompt",
    output_tokens="completion",
    total_tokens="total",
    cache_read_tokens="prompt_details.cache_read",
    cache_write_tokens="prompt_details.cache_write",
    output_reasoning_tokens="completion_details.reasoning",
    input_audio_tokens="prompt_details.audio",
    output_audio_tokens="completion_details.audio",
)
_VERCEL = build_table(
    "ai.usage.",
    input_tokens="inputTokens promptTokens tokens",
    output_tokens="outputTokens completionTokens",
    total_tokens="totalTokens",
    cache_read_tokens="inputTokenDetails.cacheReadTokens cachedInputTokens",
    cache_write_tokens="inputTokenDetails.cacheWriteTokens",
    output_reasoning_tokens="outputTokenDetails.reasoningTokens reasoningTokens",
)
_CLAUDE_CODE = build_table(
    input_tokens="input_tokens",
    output_tokens="output_tokens",
    cache_read_tokens="cache_read_tokens",
    cache_write_tokens="cache_creation_tokens",
)
_CODEX_LOG = build_table(
    input_tokens="input_token_count",
    output_tokens="output_token_count",
    cache_read_tokens="cached_token_count",
    cache_write_tokens="cache_write_token_count",
    output_reasoning_tokens="reasoning_token_count",
)
_CODEX_TURN = build_table(
    "codex.turn.token_usage.",
    input_tokens="input_tokens",
    output_tokens="output_tokens",
    total_tokens="total_tokens",
    cache_read_tokens="cached_input_tokens",
    cache_write_tokens="cache_write_input_tokens",
    output_reasoning_tokens="reasoning_output_tokens",
)
_OPENLLMETRY = build_table(
    "llm.usage.",
    input_tokens="prompt_tokens",
    output_tokens="completion_tokens",
    total_tokens="total_tokens",
)

ATTRIBUTE_FAMILIES = (
    AttributeFamily(_GENAI),
    AttributeFamily(_OPENINFERENCE),
    AttributeFamily(_VERCEL),
    AttributeFamily(_OPENLLMETRY),
    AttributeFamily(_CLAUDE_CODE, excludes_cache=True),
    AttributeFamily(_CODEX_LOG),
    AttributeFamily(_CODEX_TURN, is_aggregate=True),
    AttributeFamily(_build_genai_table("gen_ai.aggregated_usage."), is_aggregate=True),
)

# Attributes whose value is a usage object, as JSON or as a Python `repr`.
USAGE_OBJECT_ATTRIBUTES = (
    "gen_ai.usage.raw",
    "langfuse.observation.usage_details",
    "langsmith.metadata.usage_metadata",
    "mlflow.chat.tokenUsage",
    "metadata.usage_object",
    "braintrust.metrics",
    "usage",
)
PROVIDER_METADATA_ATTRIBUTE = "ai.response.providerMetadata"  # a response fragment per provider
# In US dollars: a number, or an object of numbers.
COST_ATTRIBUTES = (
    "llm.cost.total",
    "gen_ai.usage.cost",
    "gen_ai.usage.total_cost",
    "gen_ai.cost.total_cost",
    "operation.cost",
    "cost_usd",
    "langfuse.observation.cost_details",
    "mlflow.llm.cost",
)
# The tier that served the request precedes the requested one.
TIER_ATTRIBUTES = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "anthropic.response.service_tier",
    "gen_ai.response.service_tier",
    "openai.request.service_tier",
    "gen_ai.openai.request.service_tier",
    "gen_ai.request.service_tier",
)
ADDRESS_ATTRIBUTES = ("server.address", "gen_ai.openai.api_base", "openai.api_base")

# The remaining names are keys of decoded objects, in lower case and without underscores.

# The members of a response that contain its usage object, directly or through another of them.
CONTAINER_KEYS = frozenset(
    [
        "usage",
        "usagemetadata",
        "usagedetails",
        "tokenusage",
        "lasttokenusage",
        "responsemetadata",
        "llmoutput",
        "replies",
        "meta",
        "response",
        "message",
        "kwargs",
        "meta",
        "metadata",
        "metrics",
        "info",
        "amazon-bedrock-invocationmetrics",
    ]
)
COST_KEYS = ("cost", "costusd", "totalcost", "totalcostusd", "costdetails")
TIER_KEYS = ("servicetier", "servicetier.type", "traffictype")

OBJECT_KEYS = build_table(
    input_tokens="""prompttokens inputtokens prompttokencount promptevalcount inputtokencount
        requesttokens inputtokens.total billedunits.inputtokens input""",
    output_tokens="""completiontokens outputtokens candidatestokencount responsetokencount evalcount
        outputtokencount generationtokencount responsetokens outputtokens.total
        billedunits.outputtokens output""",
    total_tokens="totaltokens totaltokencount total",
    tool_prompt_tokens="tooluseprompttokencount",
    cache_read_tokens="""prompttokensdetails.cachedtokens inputtokensdetails.cachedtokens
        inputtokendetails.cachedtokens inputtokendetails.cacheread inputtokendetails.cachereadtokens
        inputtokendetails.prioritycacheread inputtokendetails.flexcacheread inputdetails.cacheread
        inputtokens.cacheread cachereadinputtokens cachereadinputtokencount cachedcontenttokencount
        cachedcontenttokens cachedinputtokens cachereadtokens cachedtokens cachedprompttokens
        promptcachedtokens promptcachehittokens inputcachedtokens inputcacheread cacheread""",
    cache_write_tokens="""prompttokensdetails.cachewritetokens inputtokensdetails.cachewritetokens
        prompttokensdetails.cachecreationtokens inputtokendetails.cachecreation
        inputtokendetails.cachewritetokens inputdetails.cachewrite inputtokens.cachewrite
        cachecreationinputtokens cachewriteinputtokens cachewriteinputtokencount cachewritetokens
        cachecreationtokens promptcachecreationtokens inputcachecreation inputcachewritetokens
        cachewrite""",
    cache_write_5m_tokens="""cachecreation.ephemeral5minputtokens cachedetails.5m cachewrite5mtokens
        inputtokendetails.ephemeral5minputtokens inputcachecreation5m
        inputephemeral5minputtokens""",
    cache_write_1h_tokens="""cachecreation.ephemeral1hinputtokens cachedetails.1h cachewrite1htokens
        inputtokendetails.ephemeral1hinputtokens inputcachecreation1h
        inputephemeral1hinputtokens""",
    output_reasoning_tokens="""completiontokensdetails.reasoningtokens thoughtstokencount
        outputtokensdetails.reasoningtokens outputtokensdetails.thinkingtokens thoughtstokens
        outputtokendetails.reasoning outputtokendetails.reasoningtokens outputdetails.reasoning
        outputtokendetails.priorityreasoning outputtokendetails.flexreasoning outputtokens.reasoning
        reasoningoutputtokens reasoningtokens outputreasoningtokens outputreasoning""",
    input_audio_tokens="""prompttokensdetails.audiotokens prompttokensdetails.audio
        inputtokensdetails.audiotokens inputtokendetails.audiotokens inputtokendetails.audio
        inputaudiotokens inputaudio""",
    input_image_tokens="""prompttokensdetails.imagetokens prompttokensdetails.image
        inputtokensdetails.imagetokens inputtokendetails.imagetokens inputimagetokens""",
    cache_audio_read_tokens="""cachetokensdetails.audio cacheaudioreadtokens
        inputtokendetails.cachedtokensdetails.audiotokens""",
    cache_image_read_tokens="""cachetokensdetails.image cacheimagereadtokens
        inputtokendetails.cachedtokensdetails.imagetokens""",
    output_text_tokens="""completiontokensdetails.texttokens candidatestokensdetails.text
        responsetokensdetails.text outputtokendetails.texttokens outputtexttokens""",
    output_audio_tokens="""completiontokensdetails.audiotokens candidatestokensdetails.audio
        responsetokensdetails.audio outputtokendetails.audiotokens outputtokendetails.audio
        outputaudiotokens outputaudio""",
    output_image_tokens="""completiontokensdetails.imagetokens candidatestokensdetails.image
        outputtokensdetails.imagetokens outputimagetokens""",
    web_searches="servertooluse.websearchrequests websearches",
)
# Anthropic's, Bedrock's and Claude Code's keys, beside which `inputtokens` excludes the cache.
EXCLUSIVE_CACHE_KEYS = frozenset(
    [
        "cachereadinputtokens",
        "cachecreationinputtokens",
        "cachereadinputtokencount",
        "cachecreationtokens",
    ]
)
# Gemini's keys, beside which the output count excludes reasoning.
EXCLUSIVE_REASONING_KEYS = frozenset({"thoughtstokencount", "thoughtstokens"})
