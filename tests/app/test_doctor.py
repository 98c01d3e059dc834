"""`griot doctor` on hosted Redis, WhatsApp's template and OpenRouter's models."""

import socket

import pytest
from starlette.routing import Route

from griot.app import durability
from griot.app.doctor import redis
from griot.config.settings import Storage
from tests.evals.openrouter import KEY, SCHEMA, OpenRouter, error
from tests.harness import cli

NO_CONFIG = ("--rename-command", "CONFIG", "")
TEMPLATE = "HX" + "1" * 32
HIDDEN = "cannot be checked here"
ELASTICACHE = {"aof_enabled": 0, "maxmemory": 10**9, "maxmemory_policy": "noeviction"}


@pytest.fixture
def doctor(settings):
    """`await doctor("subject", SETTING="…")` gives the exit status, and the lines about that subject."""

    async def doctor(subject, **overrides):
        result = await cli("doctor", settings=settings | overrides)
        findings = result.stdout.replace("\n      Fix:", " Fix:").splitlines()
        return result.returncode, [line for line in findings if line[6:].startswith(subject)]

    return doctor


@pytest.mark.parametrize("hidden", [NO_CONFIG, (*NO_CONFIG, "--rename-command", "INFO", "")])
async def test_it_passes_on_a_host_that_hides_its_settings(doctor, new_redis, hidden):
    url = new_redis("--appendonly", "no", *hidden).url
    status, [line] = await doctor("Redis persistence", REDIS_URL=url)
    assert status == 0 and line.startswith("warn") and HIDDEN in line


@pytest.mark.parametrize(
    ("info", "persistence", "eviction"),
    [
        (ELASTICACHE, "warn", "ok"),
        (ELASTICACHE | {"maxmemory_policy": "volatile-lru"}, "warn", "FAIL"),
        ({"maxmemory_policy": "volatile-lru"}, "warn", "warn"),
        ({"upstash_version": "1.13.3", "maxmemory_policy": "noeviction"}, "warn", "ok"),
        ({"aof_enabled": 1}, "warn", "warn"),
        ({"aof_enabled": 0, "appendfsync": "always", "maxmemory_policy": "allkeys-lru"}, "FAIL", "FAIL"),
    ],
)
def test_unsafe_is_told_from_cannot_be_checked(info, persistence, eviction):
    findings = [durability.persistence(info), durability.eviction(info)]
    assert [each.level for each in findings] == [persistence, eviction]
    assert all((HIDDEN in each.detail) == (each.level == "warn") for each in findings)


@pytest.mark.parametrize(("limit", "level"), [(2, "warn"), (20, "ok")])
async def test_it_checks_the_connection_limit(doctor, new_redis, limit, level):
    _, [line] = await doctor("Redis connections", REDIS_URL=new_redis("--maxclients", str(limit)).url)
    assert line.startswith(level) and f"of {limit} are in use" in line


def test_each_running_process_needs_room_for_its_successor():
    storage = Storage.model_validate({"REDIS_URL": "redis://"})
    info = {"maxclients": 20, "connected_clients": 13}
    assert [redis.connections(info, storage, workers).level for workers in (1, 6)] == ["ok", "warn"]


@pytest.mark.parametrize(
    ("approval", "level", "words"),
    [
        ({}, "ok", "approved as UTILITY"),
        ({"category": "MARKETING"}, "warn", "63049"),
        ({"status": "pending"}, "warn", "pending"),
        ({"status": "rejected", "rejection_reason": "INVALID_FORMAT"}, "FAIL", "INVALID_FORMAT"),
        ({"status": "Paused"}, "FAIL", "paused"),
        ({"status": None, "category": None}, "FAIL", "unsubmitted"),
        ({"status": {"new": "form"}}, "warn", "cannot be checked"),
        (None, "FAIL", "TWILIO_WHATSAPP_CONTENT_SID"),
    ],
)
async def test_it_reads_the_templates_approval(doctor, sandbox, approval, level, words):
    if approval is not None:
        sandbox.twilio.templates[TEMPLATE] = "Alert {{1}} now"
        sandbox.twilio.approval |= approval
    status, [line] = await doctor("WhatsApp template", TWILIO_WHATSAPP_CONTENT_SID=TEMPLATE)
    assert line.startswith(level) and words in line and status == (level == "FAIL")


@pytest.fixture
def router(sandbox):
    router = OpenRouter()
    router.models = [
        {"id": "lab/haiku-4.5"},
        {"id": "lab/free:free", "reasoning": {"mandatory": True}},
        {"id": "lab/old", "expiration_date": "2027-01-31"},
        {"id": "openai/gpt-5-mini"},
        {"id": "~lab/listed-latest"},
    ]
    sandbox.app.routes[:0] = router.app.routes
    return router


@pytest.fixture
def openrouter(sandbox, router):
    """The settings for the stand-in."""
    return {
        "OPENROUTER_API_KEY": KEY,
        "OPENROUTER_BASE_URL": f"{sandbox.url}/api/v1",
        "DEBLO_PRO_LLM_MODEL": "lab/haiku-4.5",
    }


@pytest.mark.parametrize(
    ("pool", "level", "words"),
    [
        ("lab/haiku-4.5:nitro:80,lab/free:free:20", "ok", "lab/free:free"),
        ("lab/haiku-4.5:80,lab/haiku-45:20", "FAIL", "did you mean lab/haiku-4.5?"),
        ("lab/old", "warn", "2027-01-31"),
        ("~lab/haiku-latest", "warn", "alias"),
    ],
)
async def test_it_checks_the_chat_models_names(doctor, openrouter, pool, level, words):
    status, [line] = await doctor("k12 chat models", **openrouter, DEBLO_K12_LLM_MODEL_POOL=pool)
    assert line.startswith(level) and words in line and status == (level == "FAIL")


async def test_it_checks_an_overrides_names_too(doctor, openrouter, settings):
    result = await cli("pool", "set", "k12", "chat", "lab/haiku-45", settings=settings)
    assert "Not in the deployed pool: lab/haiku-45" in result.stderr
    _, [line] = await doctor("k12 chat models", **openrouter)
    assert "does not list lab/haiku-45" in line


async def test_the_models_need_a_key_and_a_list(doctor, openrouter, sandbox):
    assert await doctor("k12 chat models", **openrouter | {"OPENROUTER_API_KEY": ""}) == (0, [])
    status, lines = await doctor("OpenRouter", **openrouter | {"OPENROUTER_BASE_URL": f"{sandbox.url}/none"})
    assert status == 0 and "key cannot be checked" in lines[0] and "could not be listed" in lines[1]


async def test_a_revoked_key_fails_though_the_models_are_listed_to_anyone(doctor, openrouter):
    status, [line] = await doctor("OpenRouter", **openrouter | {"OPENROUTER_API_KEY": "sk-or-revoked"})
    assert status == 1 and "refuses the key" in line and "OPENROUTER_API_KEY" in line


async def test_a_model_that_must_reason_cannot_have_no_effort(doctor, openrouter):
    pool = {
        "DEBLO_K12_LLM_MODEL_POOL": "lab/haiku-4.5:1,lab/free:free:1",
        "DEBLO_K12_REASONING_EFFORT": "none",
    }
    status, [line] = await doctor("k12 chat models", **openrouter, **pool)
    assert status == 1 and "lab/free:free must reason" in line


@pytest.mark.parametrize(
    ("model", "endpoints", "level", "words"),
    [
        ("lab/haiku-4.5:nitro", [["max_tokens"], [*SCHEMA, "max_tokens"]], "ok", "zero-retention"),
        ("openai/gpt-5-mini", [], "ok", "zero-retention"),
        ("lab/haiku-45", [], "FAIL", "did you mean lab/haiku-4.5?"),
        ("lab/haiku-4.5", [], "FAIL", "has no zero-retention endpoint"),
        ("lab/haiku-4.5", [["response_format", "max_tokens"]], "FAIL", "lacks structured_outputs"),
        ("lab/haiku-4.5", [SCHEMA, ["max_tokens"]], "FAIL", "lacks max_tokens"),
        ("lab/haiku-4.5", [None], "warn", "could not be listed"),
        ("~lab/haiku-latest", [], "warn", "alias"),
        ("~lab/listed-latest", [], "warn", "alias"),
    ],
)
async def test_it_checks_the_analysis_model(doctor, router, openrouter, model, endpoints, level, words):
    router.zdr = {"lab/haiku-4.5": endpoints, "~lab/listed-latest": []}
    pool = {"DEBLO_K12_LLM_MODEL_POOL": "lab/haiku-4.5"}
    status, [line] = await doctor("analysis model", **openrouter, **pool, GRIOT_ANALYSIS_MODEL=model)
    assert line.startswith(level) and words in line and status == (level == "FAIL")


async def test_it_says_nothing_of_analysis_while_that_is_off(doctor, openrouter):
    assert (await doctor("analysis", **openrouter))[1] == []


@pytest.mark.parametrize(
    ("model", "path", "level", "words"),
    [
        ("small", "v1", "ok", "small"),
        ("smal:latest", "v1", "warn", "did you mean small:latest?"),
        ("small", "locked", "FAIL", "OPENROUTER_API_KEY"),
        ("small", "none", "warn", "OPENROUTER_BASE_URL"),
    ],
)
async def test_another_endpoint_is_only_asked_for_its_models(
    doctor, router, sandbox, model, path, level, words
):
    router.models = [{"id": "small:latest"}]
    sandbox.app.routes[:0] = [Route("/v1/models", router._models), Route("/locked/models", error(401))]
    local = {"GRIOT_ANALYSIS_MODEL": model, "OPENROUTER_BASE_URL": f"{sandbox.url}/{path}"}
    status, [line] = await doctor(("analysis model", "model endpoint", "OpenRouter", "k12 chat"), **local)
    assert line.startswith(level) and words in line and status == (level == "FAIL")


async def test_analysis_at_an_endpoint_that_is_down_fails(doctor):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        status, [line] = await doctor("model endpoint", GRIOT_ANALYSIS_MODEL="small", OPENROUTER_BASE_URL=url)
    assert status == 1 and "cannot be reached" in line


@pytest.mark.parametrize(
    ("account", "cause"), [({"type": "Trial"}, "trial"), ({"status": "suspended"}, "suspended")]
)
async def test_a_twilio_account_that_cannot_take_calls_fails(start, sandbox, account, cause):
    griot = await start(base="clinic")
    sandbox.twilio.account |= account
    lines = (await cli("doctor", settings=griot.settings)).stdout.splitlines()
    assert any(line.startswith("FAIL") and cause in line for line in lines)
