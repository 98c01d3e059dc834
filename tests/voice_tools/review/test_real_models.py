"""The analysis request, against a mock that refuses what Claude, OpenAI and OpenRouter refuse."""

import httpx
import pytest

from griot.config.schema import AnalysisField
from griot.notifications.retry import SendError
from griot.voice_tools.llm import EndpointSettings, Stop, complete
from griot.voice_tools.review.analysis import questions
from tests.evals.openrouter import KEY, SCHEMA, OpenRouter, completion, error, over_budget

KINDS = [
    {"choices": ["booking", "other"]},
    *({"type": each} for each in ("boolean", "string", "integer", "number")),
]
ROUTING = {"require_parameters": True, "data_collection": "deny", "zdr": True}


@pytest.fixture
def router():
    router = OpenRouter()
    router.intercept = lambda request: completion("{}")
    return router


async def ask(router, model, kinds=KINDS):
    fields = {f"field_{index}": AnalysisField(description="What", **kind) for index, kind in enumerate(kinds)}
    request = questions.request(model, fields, [{"role": "user", "text": "Hello"}]) | {"provider": ROUTING}
    settings = EndpointSettings(OPENROUTER_API_KEY=KEY, OPENROUTER_BASE_URL="http://127.0.0.1/api/v1")
    async with httpx.AsyncClient(transport=httpx.ASGITransport(router.app)) as http:
        return await complete(settings, http, request, 10, lambda bill: None)


@pytest.mark.parametrize("model", ["anthropic/claude-haiku-4.5", "openai/gpt-5-mini", "~openai/gpt-latest"])
@pytest.mark.parametrize("kinds", [KINDS[:1], KINDS[1:2] * 9, KINDS * 20], ids=["choices", "nine", "hundred"])
async def test_the_request_is_taken(router, model, kinds):
    assert await ask(router, model, kinds)


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
async def test_openais_models_are_reached_whichever_limit_their_endpoints_take(router, limit):
    router.zdr["openai/gpt-5-mini"] = [[*SCHEMA, limit]]
    assert await ask(router, "openai/gpt-5-mini")


async def test_another_models_reply_is_bounded(router):
    await ask(router, "anthropic/claude-haiku-4.5")
    assert router.requests[0]["max_tokens"] == 4096


async def test_the_in_flight_budget_passes_and_no_credit_does_not(router):
    router.intercept = lambda request: over_budget(120)
    with pytest.raises(SendError) as raised:
        await ask(router, "lab/model")
    assert (raised.value.permanent, raised.value.retry_after, raised.value.reason) == (
        False,
        120,
        "rate_limited",
    )

    router.intercept = lambda request: error(402, headers={"Retry-After": "120"})
    with pytest.raises(Stop, match="credit"):
        await ask(router, "lab/model")
