import pytest

from studio.accounts.credentials import issue_token
from studio.accounts.models import Role
from tests.records import send, turns_of
from tests.traces import Trace
from turns.record.model_names import get_canonical_model_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt-4o-2024-08-06", "gpt-4o"),
        ("openai/gpt-4o-mini-2024-07-18", "gpt-4o-mini"),
        ("gpt-4-0613", "gpt-4"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5"),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku"),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("global.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6"),
        ("models/gemini-2.0-flash-001", "gemini-2.0-flash"),
        ("deepseek-r1-0528", "deepseek-r1-0528"),
        ("ollama:qwen3:4b", "ollama:qwen3:4b"),
        ("meta-llama/Llama-3.3-70B", "meta-llama/Llama-3.3-70B"),
        ("ranker-12345678", "ranker-12345678"),
        ("openai/", "openai/"),
    ],
)
def test_canonical_model_names(name, expected):
    assert get_canonical_model_name(name) == get_canonical_model_name(expected) == expected


@pytest.mark.both_modes
def test_a_requested_and_a_dated_name_are_one_model_in_charts_and_search(project, client):
    names = ["gpt-4o", "gpt-4o-2024-08-06"]
    failed, succeeded = Trace(), Trace(Trace().clock + 10**9)
    failed.model(None, model=names[0], error="RateLimitError")
    succeeded.model(None, "Yes.", model=names[0], attributes={"gen_ai.response.model": names[1]})
    send(project, failed.spans, succeeded.spans)
    assert [turn["steps"][0]["model"] for turn in turns_of(project)] == names

    headers = {"Authorization": f"Bearer {issue_token(project, 'reader', Role.VIEWER)}"}
    for name in names:
        found = client.get("/api/v1/turns", {"q": f"model:{name}"}, headers=headers).json()
        overview = client.get("/api/v1/overview", {"model": name}, headers=headers).json()
        assert len(found["items"]) == 2
        assert (overview["total"]["uses"], overview["total"]["errors"]) == (2, 1)
        assert [model["name"] for model in overview["models"]] == ["gpt-4o"]
