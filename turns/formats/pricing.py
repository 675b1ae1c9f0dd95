"""Calculate the cost of a model call from the prices that genai-prices ships with."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from importlib import metadata
from time import time_ns
from typing import Any, NamedTuple

lazy from genai_prices import Usage as Tokens
lazy from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

from turns.record.model_names import get_bedrock_id

NANODOLLARS_PER_DOLLAR = 10**9

_BASIC_UNITS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_OUTPUT_MEDIA_UNITS = ("output_audio_tokens", "output_image_tokens")
# Units that cost more than the basic unit that contains them, with their price keys.
_PREMIUM_PRICE_KEYS = {
    "cache_write_1h_tokens": "cache_write_1h_mtok",
    "input_audio_tokens": "input_audio_mtok",
    "output_audio_tokens": "output_audio_mtok",
    "output_image_tokens": "output_image_mtok",
    "web_searches": "web_searches_kcount",
}
_MEDIA_MODEL = re.compile(r"audio|realtime|-image")
_PREMIUM_TIERS = {"priority", "fast", "ultrafast"}
# Instrumentations report these for any model that is called through the provider's SDK or protocol.
_PROTOCOL_PROVIDERS = {"openai", "anthropic", "google", "azure"}
_EMBEDDING_PROVIDERS = ("openai", "google", "cohere")
# Each value references its price object, so that the `id` in its key is never reused.
_RATES: dict[tuple[int, int], tuple[Any, tuple[Decimal, ...]]] = {}


class Cost(NamedTuple):
    nanodollars: int
    is_lower_bound: bool


class PricedModel(NamedTuple):
    """A genai-prices `Provider` and `ModelInfo`."""

    provider: Any
    info: Any


@cache
def release() -> str:
    """Return the version of the price list without loading it, which is slow."""
    return metadata.version("genai-prices")


def load() -> None:
    """Load the price list now, so that the first priced call does not wait for it."""
    get_snapshot()


@lru_cache(maxsize=1024)
def find_model(model: str, provider: str | None, host: str | None = None) -> PricedModel | None:
    """Return the price list entry for `model`, or None if it has none."""
    for name, provider_id in _iter_lookups(model, provider, host):
        try:
            return PricedModel(*get_snapshot().find_provider_model(name, None, provider_id, None))
        except LookupError:
            continue
    return None


def _iter_lookups(
    model: str, provider: str | None, host: str | None
) -> Iterator[tuple[str, str | None]]:
    """Yield (model name, provider id) pairs, the most specific first.

    Frameworks often report their own name as the provider, or prefix the model with the provider.
    """
    if bedrock_id := get_bedrock_id(model):
        yield bedrock_id, "aws"
        return
    providers = get_snapshot().providers
    prefix, _, suffix = model.partition("/")
    name = suffix or model
    by_host = (p for p in providers if host and re.match(p.api_pattern, f"https://{host}/"))
    reported_seller = next(by_host, None) or find_provider_by_id(providers, provider or "")
    prefix_seller = find_provider_by_id(providers, prefix) if suffix else None
    for seller, names in ((reported_seller, (model, name)), (prefix_seller, (name, model))):
        if seller:
            yield from ((candidate, seller.id) for candidate in names)
            if seller.id not in _PROTOCOL_PROVIDERS:
                return  # the prices of the model's maker do not apply to another seller
    name = model.rpartition("/")[2]
    yield name, None
    if "embed" in name:
        yield from ((name, provider_id) for provider_id in _EMBEDDING_PROVIDERS)


def calculate_cost(
    model: PricedModel,
    counts: Mapping[str, int],
    time: int | None,
    tier: str | None = None,
    is_aggregate: bool = False,
) -> Cost | None:
    """Return the cost of `counts` at `time` (nanoseconds), or None if it has no known lower bound.

    `counts` is keyed by genai-prices unit and omits what was not reported. `tier` is None for the
    standard service tier. `is_aggregate` means that `counts` is a sum over several requests.
    """
    timestamp = datetime.fromtimestamp((time or time_ns()) / 1e9, UTC)
    context = _find_tier_context(model, tier, timestamp) if tier else None
    if tier and not context and tier not in _PREMIUM_TIERS:
        return None  # a discount of unknown size
    prices = model.info.get_prices(timestamp, context)
    rates = vars(prices)
    if rates.get("input_mtok") is None and any(rates.values()):
        return None  # billed by duration, characters or pages
    threshold = _get_context_threshold(prices, counts.get("input_tokens", 0))
    if is_aggregate and threshold:
        return None  # the long-context rate depends on the size of each request
    is_lower_bound = bool(tier and not context) or _has_unpriced_usage(model, rates, counts)
    if not context and not any(count for unit, count in counts.items() if unit not in _BASIC_UNITS):
        dollars, *unit_rates = _get_linear_rates(prices, threshold)
        for unit, rate in zip(_BASIC_UNITS, unit_rates, strict=True):
            dollars += rate * counts.get(unit, 0)
    else:
        try:
            dollars = _calculate_dollars(prices, counts)
        except ValueError:  # the counts by modality overlap ambiguously, or exceed their totals
            basic_counts = {unit: counts.get(unit, 0) for unit in _BASIC_UNITS}
            dollars, is_lower_bound = _calculate_dollars(prices, basic_counts), True
    return Cost(round(dollars * NANODOLLARS_PER_DOLLAR), is_lower_bound)


def _find_tier_context(model: PricedModel, tier: str, timestamp: datetime) -> dict[str, str] | None:
    """Return the genai-prices `price_context` that selects the prices of `tier` at `timestamp`."""
    if not any(info is model.info for info in model.provider.models):
        return None  # the entry is another provider's, whose tier prices do not apply
    for variant in model.info.price_variants or ():
        is_active = variant.constraint is None or variant.constraint.active(timestamp)
        if is_active and list(variant.when.values()) == [tier]:
            return dict(variant.when)
    return None


def _has_unpriced_usage(
    model: PricedModel, rates: Mapping[str, Any], counts: Mapping[str, int]
) -> bool:
    """Return whether the call may have cost more than `rates` applied to `counts`."""
    if "input_tokens" not in counts or ("output_tokens" not in counts and rates.get("output_mtok")):
        return True
    for unit, price_key in _PREMIUM_PRICE_KEYS.items():
        # Gemini bills audio input at the text rate unless it lists another.
        is_text_rate = unit == "input_audio_tokens" and model.provider.id == "google"
        if counts.get(unit) and rates.get(price_key) is None and not is_text_rate:
            return True
    has_breakdown = any(unit in counts for unit in ("output_text_tokens", *_OUTPUT_MEDIA_UNITS))
    generates_media = _MEDIA_MODEL.search(model.info.id) or any(
        rates.get(_PREMIUM_PRICE_KEYS[unit]) for unit in _OUTPUT_MEDIA_UNITS
    )
    return bool(generates_media and counts.get("output_tokens") and not has_breakdown)


def _calculate_dollars(prices: Any, counts: Mapping[str, int]) -> Decimal:
    tokens = Tokens(**{**dict.fromkeys(_BASIC_UNITS, 0), **counts})
    return Decimal(prices.calc_price(tokens)["total_price"])


def _get_context_threshold(prices: Any, input_tokens: int) -> int:
    """Return the highest long-context threshold that `input_tokens` exceeds, or 0."""
    starts = (tier.start for rate in vars(prices).values() for tier in getattr(rate, "tiers", ()))
    return max((start for start in starts if start < input_tokens), default=0)


def _get_linear_rates(prices: Any, threshold: int) -> tuple[Decimal, ...]:
    """Return the price of a request, then that of each of `_BASIC_UNITS`, above `threshold`.

    Between thresholds the cost is linear in the counts, which saves a slow library call per span.
    """
    if (key := (id(prices), threshold)) not in _RATES:
        sample = {"input_tokens": threshold + 1}
        fixed, base = _calculate_dollars(prices, {}), _calculate_dollars(prices, sample)
        others = (_calculate_dollars(prices, sample | {u: 1}) - base for u in _BASIC_UNITS[1:])
        _RATES[key] = prices, (fixed, (base - fixed) / (threshold + 1), *others)
    return _RATES[key][1]
