"""`griot doctor` on hosted Redis, WhatsApp's template and OpenRouter's models."""

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from griot.app import durability
from griot.app.doctor import redis
from griot.config.settings import Storage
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
def openrouter(sandbox):
    """The settings for a stand-in that lists three models."""
    models = [
        {"id": "lab/haiku-4.5"},
        {"id": "lab/free:free", "reasoning": {"mandatory": True}},
        {"id": "lab/old", "expiration_date": "2027-01-31"},
    ]

    async def listed(request):
        if request.headers.get("authorization") != "Bearer sk-or-test":
            return JSONResponse({"error": {"code": 401}}, 401)
        return JSONResponse({"data": models})

    sandbox.app.routes.insert(0, Route("/openrouter/models", listed))
    return {
        "OPENROUTER_API_KEY": "sk-or-test",
        "OPENROUTER_BASE_URL": f"{sandbox.url}/openrouter",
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
    status, [line] = await doctor("OpenRouter", **openrouter | {"OPENROUTER_API_KEY": "wrong"})
    assert status == 1 and "check OPENROUTER_API_KEY" in line
    status, [line] = await doctor("OpenRouter", **openrouter | {"OPENROUTER_BASE_URL": f"{sandbox.url}/none"})
    assert status == 0 and "could not be listed" in line


async def test_a_model_that_must_reason_cannot_have_no_effort(doctor, openrouter):
    pool = {
        "DEBLO_K12_LLM_MODEL_POOL": "lab/haiku-4.5:1,lab/free:free:1",
        "DEBLO_K12_REASONING_EFFORT": "none",
    }
    status, [line] = await doctor("k12 chat models", **openrouter, **pool)
    assert status == 1 and "lab/free:free must reason" in line
