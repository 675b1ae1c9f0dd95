from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from turns.formats.usage import ReportedUsage, price_usage

COUNT = st.integers(0, 150_000)
MODELS = ["gpt-4o-mini", "gemini-2.5-pro", "claude-sonnet-4-5", "deepseek-chat", "perplexity/sonar"]


@given(st.sampled_from(MODELS), COUNT, COUNT, COUNT, COUNT, st.integers(17 * 10**8, 18 * 10**8))
@example("gemini-2.5-pro", 200_000, 10, 0, 0, 18 * 10**8)
@example("gemini-2.5-pro", 200_001, 10, 0, 0, 18 * 10**8)
def test_the_cost_is_the_librarys(model, fresh, output, read, written, seconds):
    sent = fresh + read + written
    counts = {"input_tokens": sent, "output_tokens": output}
    counts |= {"cache_read_tokens": read, "cache_write_tokens": written}
    tokens = genai_prices.Usage(**counts)
    moment = datetime.fromtimestamp(seconds, UTC)
    provider, _, name = model.rpartition("/")
    by = {"provider_id": provider or None, "genai_request_timestamp": moment}
    price = genai_prices.calc_price(tokens, name, **by).total_price
    usage = price_usage(ReportedUsage(counts), model, None, seconds * 10**9)
    assert usage.cost == pytest.approx(float(price) * 1e9, abs=1)
