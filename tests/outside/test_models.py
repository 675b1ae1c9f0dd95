"""Finish reasons, errors and usage, as ADK, the providers and pydantic-ai give them."""

import asyncio

import genai_prices
import pytest
from google.genai import types
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import google
from pydantic_ai.models.anthropic import _response as anthropic
from pydantic_ai.models.openai import _responses_model as openai
from pydantic_ai.usage import RequestUsage

from tests.records import read, session, turns_of
from tests.runs import Queued
from turns.jobs.foreground import run_here
from turns.record.outcomes import Outcome, outcome_of_error, outcome_of_finish
from turns.runner import wire
from turns.runner.agents import Agent, App
from turns.runner.chain import ModelChain, ModelError

MEANS = {"length": Outcome.TRUNCATED, "content_filter": Outcome.BLOCKED, "error": Outcome.FAILED}
MODEL = "claude-haiku-4-5"
WRITING = genai_prices.Usage(input_tokens=1000, cache_write_tokens=800, output_tokens=10)


def test_a_providers_finish_reason_means_what_pydantic_ai_takes_it_for():
    maps = (
        google._FINISH_REASON_MAP,
        anthropic.FINISH_REASON_MAP,
        openai.RESPONSES_FINISH_REASON_MAP,
    )
    theirs = {reason: MEANS.get(means) for each in maps for reason, means in each.items()}
    theirs["cancelled"] = Outcome.CANCELLED  # pydantic-ai has no word for it
    # It maps these to nothing or to a stop, although the reply is not a finished answer.
    theirs |= dict.fromkeys(
        ("OTHER", "IMAGE_OTHER", "pause_turn", "compaction"), Outcome.INCOMPLETE
    )
    assert {reason: outcome_of_finish(reason) for reason in theirs} == theirs
    assert {reason.value for reason in types.FinishReason} <= theirs.keys()


@pytest.mark.parametrize(
    ("raised", "outcome"),
    [
        (exceptions.OutputTokenLimitExceeded, "truncated"),
        (exceptions.IncompleteToolCall, "truncated"),
        (exceptions.ContentFilterError, "blocked"),
        (exceptions.UsageLimitExceeded, "budget_exhausted"),
        (exceptions.RunTimedOut, "budget_exhausted"),
        (exceptions.RunCancelled, "cancelled"),
        (asyncio.CancelledError, "cancelled"),
    ],
)
def test_an_exception_on_a_span_gives_its_outcome(raised, outcome):
    assert outcome_of_error(f"{raised.__module__}.{raised.__name__}") == outcome


@pytest.mark.parametrize("stated", ["OTHER", "insufficient_system_resource", "incomplete"])
def test_a_reply_that_stopped_for_no_good_reason_is_no_answer(stated):
    reply = ModelResponse([TextPart("Half of")], provider_details={"finish_reason": stated})
    with pytest.raises(ModelError, match=stated):
        wire.response_from(reply, "m")


@pytest.mark.parametrize(("candidates", "by"), [(20, "Gemini"), (50, "LiteLLM")])
def test_adks_thoughts_count_once(db, candidates, by):
    counts = {"promptTokenCount": 100, "thoughtsTokenCount": 30, "totalTokenCount": 150}
    usage = counts | {"candidatesTokenCount": candidates}
    (turn,) = read(session().asks("Why?").replies("So.", usageMetadata=usage))
    assert (turn["input_tokens"], turn["output_tokens"]) == (100, 50)


@pytest.mark.django_db(transaction=True)
def test_tokens_written_to_a_cache_have_their_own_price(project):
    cost = pytest.approx(float(genai_prices.calc_price(WRITING, MODEL).total_price))
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10}
    told = {"modelVersion": MODEL, "usageMetadata": usage, "cacheCreationTokenCount": 800}
    assert read(session().asks("Why?").replies("So.", **told))[0]["cost_usd"] == cost

    counted = RequestUsage(input_tokens=1000, cache_write_tokens=800, output_tokens=10)
    reply = ModelResponse(
        [TextPart("So.")], usage=counted, provider_details={"finish_reason": "stop"}
    )
    chain = ModelChain([Queued(f"anthropic:{MODEL}", a=[wire.response_from(reply, MODEL)])])
    run_here(App("tests", [Agent("a", "")]), chain, project, "tester", "a", "Why?")
    assert turns_of(project)[0]["cost_usd"] == cost
