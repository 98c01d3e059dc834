"""What the endpoint's failures and the run's limits do to a score."""

import httpx
import pytest
from starlette.responses import JSONResponse, Response

from griot.config.env import Env
from griot.notifications.retry import SendError
from griot.voice_tools.llm import EndpointSettings, ModelMessage, answer, read_body
from tests.evals.openrouter import COST, completion, error, over_budget, said, tool_call


def unavailable(retryable):
    body = {"error": {"http_status": 404, "availability": {"retryable": retryable, "retry_after": None}}}
    return JSONResponse(body, 404)


# Each with the number of requests that it should cost, given two retries.
FAILURES = {
    "bad request": (error(400), 1),
    "moderation": (error(403), 1),
    "rate limit": (error(429), 3),
    "in-flight budget": (over_budget(0), 3),
    "overloaded": (error(529), 3),
    "retired": (unavailable(False), 1),
    "no endpoint just now": (unavailable(True), 3),
    "200, not JSON": (Response("<html>"), 3),
    "200, error": (JSONResponse({"error": {"code": 502, "message": "down"}}), 3),
    "200, lasting error": (JSONResponse({"error": {"code": 400}}), 1),
    "200, no choices": (JSONResponse({"choices": []}), 3),
    "200, choice error": (JSONResponse({"choices": [{"message": {"content": "On"}, "error": {}}]}), 3),
    "200, error finish": (completion("On va", "error"), 3),
    "200, all reasoning": (completion(None, "length"), 1),
    "200, filtered": (completion(None, "content_filter"), 1),
    "200, empty": (completion(" "), 3),
    "endless tool calls": (tool_call("check_answer", {"answer": "1"}), 6),
}


@pytest.mark.parametrize("name", FAILURES)
async def test_an_error_is_not_scored_and_fails_the_run(router, evaluate, name):
    response, requests = FAILURES[name]
    router.intercept = lambda _: response
    _, results = await evaluate("good", cases=["remark"])  # Silence would pass its only check.

    standing = results.standings[0]
    assert [each.outcome for each in standing.verdicts] == ["not scored"]
    assert (standing.status, standing.score, results.passed) == ("incomplete", None, False)
    assert len(router.requests) == requests


async def test_a_passing_failure_is_retried_and_its_cost_counted(router, evaluate):
    failures = [error(503), completion(None)]
    router.intercept = lambda _: failures and failures.pop()
    run, results = await evaluate("good", cases=["remark"])
    assert (results.passed, run.spent) == (True, 2 * COST)


def test_retry_after_reaches_the_retry_policy():
    response = httpx.Response(429, headers={"Retry-After": "7"})
    with pytest.raises(SendError) as raised:
        answer(response, read_body(response), may_be_empty=False)
    assert raised.value.retry_after == 7


async def test_an_error_ends_its_conversation_and_no_other(router, evaluate):
    router.intercept = lambda request: said(request).startswith("J'ai BEPC") and error(400)
    _, results = await evaluate("good", cases=["core", "remark"])

    unscored = {(each.case, each.turn) for each in results.standings[0].verdicts if each.is_missing}
    assert unscored == {("core", turn) for turn in range(6, 11)}


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (error(401), "OPENROUTER_API_KEY"),
        (error(402), "credit"),
        (JSONResponse({"error": {"code": 402}}), "credit"),
    ],
)
async def test_a_bad_key_or_no_credit_stops_the_run(router, evaluate, response, words):
    router.intercept = lambda _: response
    run, results = await evaluate("good", "leaky")
    assert words in run.stopped and not results.passed
    assert len(router.requests) <= 2


async def test_no_request_starts_above_the_cost_ceiling(router, evaluate):
    run, results = await evaluate("good", cases=["core"], max_cost=2.5 * COST)
    assert "ceiling" in run.stopped and not results.passed
    assert (len(router.requests), len(run.conversations[0].exchanges)) == (3, 2)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.5),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 2, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, 2),
        ({"cost": 0, "is_byok": False, "cost_details": {"upstream_inference_cost": None}}, 0),
        ({"cost": 0, "is_byok": True, "cost_details": None}, None),
    ],
)
def test_the_providers_own_bill_counts_once(usage, cost):
    assert read_body(httpx.Response(200, json={"usage": usage})).bill.cost == cost


async def test_the_cost_ceiling_holds_on_the_users_own_provider_key(router, evaluate):
    usage = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}
    router.intercept = lambda _: completion("On y va.", usage=usage)
    run, _ = await evaluate("good", cases=["core"], max_cost=2)
    assert "ceiling" in run.stopped and (run.spent, len(router.requests)) == (2, 2)


@pytest.mark.parametrize("details", [{"reasoning_details": []}, {"reasoning_content": "Hum."}, {}])
async def test_reasoning_goes_back_as_it_came(router, evaluate, details):
    router.intercept = lambda _: completion("On y va.", **details)
    await evaluate("good", cases=["core"])
    sent_back = next(each for each in router.requests[1]["messages"] if each["content"] == "On y va.")
    assert sent_back == {"role": "assistant", "content": "On y va.", **details}


def test_a_tool_call_goes_back_with_its_thought_signature():
    call = {"id": "1", "type": "function", "function": {"name": "x", "arguments": "{}"}}
    call["extra_content"] = {"google": {"thought_signature": "signed"}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    assert ModelMessage.model_validate(message).for_history() == message


async def test_a_hung_request_is_given_up(router, evaluate):
    router.intercept = lambda _: router.hang()
    run, _ = await evaluate("good", cases=["remark"], request_seconds=0.05, retries=0)
    assert run.conversations[0].exchanges[0].error == "no reply within 0.05 s"


async def test_the_deadline_ends_the_run(router, evaluate):
    router.intercept = lambda _: router.hang()
    run, results = await evaluate("good", deadline_seconds=0.05)
    assert "deadline" in run.stopped and not results.passed


async def test_a_local_endpoint_needs_no_key_and_no_usage(router, evaluate):
    router.key = None
    del router.settings["OPENROUTER_API_KEY"]
    router.intercept = lambda _: completion([{"type": "text", "text": "On y va."}], usage=None)
    _, results = await evaluate("good", cases=["remark"])
    assert results.passed and results.standings[0].cost_per_100_conversations is None


def test_openrouter_itself_needs_a_key():
    env = Env({})
    assert env.read(EndpointSettings) is None
    assert env.problems[0].startswith("OPENROUTER_API_KEY: is required")
