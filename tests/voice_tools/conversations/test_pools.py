"""Overriding a pool while the service runs."""

import pytest

from tests.harness import cli, eventually

HAIKU, FLASH = "anthropic/claude-haiku-4.5", "google/gemini-3-flash-preview"
DEPLOYED = f"{HAIKU}:80,{FLASH}:20"
K12_CHAT = "/api/agents/k12/pools/chat"


@pytest.fixture(autouse=True)
def follow_quickly(monkeypatch):
    monkeypatch.setattr("griot.voice_tools.conversations.pools.FOLLOW_SECONDS", 0.05)


async def override(griot, pool, path=K12_CHAT):
    return await griot.request("PUT", path, json={"pool": pool}, headers=griot.as_operator)


async def new_conversations(griot, batch):
    return {(await griot.config(f"{batch}-{n}"))["model"] for n in range(30)}


def follows(griot, pool):
    return eventually(lambda: str(griot.service.pools.current("k12", "chat")) == pool)


async def test_every_process_follows_it_and_so_does_a_restarted_one(start):
    one, other = await start(), await start(worker=False)
    assert (await override(one, f" {HAIKU} : 1 ")).json()["deployed"] == DEPLOYED

    await follows(other, f"{HAIKU}:1")
    for number, griot in enumerate([one, other, await start(worker=False)]):
        assert await new_conversations(griot, number) == {HAIKU}

    assert (await one.operator("DELETE", K12_CHAT)).json()["overridden_at"] is None
    await follows(other, DEPLOYED)
    assert await new_conversations(other, "after") == {HAIKU, FLASH}


async def test_the_last_one_known_holds_while_redis_is_away(start, new_redis):
    redis = new_redis()
    griot = await start(REDIS_URL=redis.url, worker=False)
    await override(griot, HAIKU)
    redis.kill()
    await griot.service.pools.refresh_if_possible()

    config = await griot.config("conv-1")
    assert (config["model"], config["pinned"]) == (HAIKU, False)
    assert (await override(griot, FLASH)).status_code == 503


async def test_the_command_withdraws_then_moves_then_undoes(griot):
    async def pool(*args):
        return await cli("pool", *args, settings=griot.settings)

    assert (await griot.config("conv-1"))["model"] == FLASH
    assert f"k12 chat: {HAIKU}:80,{FLASH}:0" in (await pool("withdraw", "K12", "Chat", FLASH)).stdout
    await follows(griot, f"{HAIKU}:80,{FLASH}:0")
    assert (await griot.config("conv-1"))["model"] == FLASH
    assert await new_conversations(griot, "new") == {HAIKU}
    assert "an override, by command line" in (await pool()).stdout
    assert "override" in (await cli("doctor", settings=griot.settings)).stdout

    assert "still serves image and audio" in (await pool("withdraw", "k12", "chat", FLASH, "--now")).stderr
    await follows(griot, f"{HAIKU}:80")
    assert (await griot.config("conv-1"))["model"] == HAIKU

    last = await pool("withdraw", "k12", "chat", HAIKU)
    assert last.returncode and "would be empty" in last.stderr
    assert (await pool("undo", "k12", "chat")).stdout == f"k12 chat: {DEPLOYED}\n"


async def test_a_call_is_created_on_the_overridden_voice_pool(griot, sandbox):
    await override(griot, "ultravox-v0.6", "/api/agents/k12/pools/voice")
    assert (await griot.backend("POST", "/api/voice/calls", {"agent": "k12"})).json()[
        "model"
    ] == "ultravox-v0.6"


@pytest.mark.parametrize(
    ("path", "pool", "cause"),
    [
        (K12_CHAT, "", "at least one model"),
        (K12_CHAT, " , ", "at least one model"),
        (K12_CHAT, f"{HAIKU}:0,{FLASH}:0", "at least one model"),
        (K12_CHAT, "a:-1,b:2", "whole number"),
        (K12_CHAT, "<b>", "not a model name"),
        ("/api/agents/nobody/pools/chat", HAIKU, "agent"),
        ("/api/agents/k12/pools/fax", HAIKU, "channel"),
    ],
)
async def test_a_faulty_override_changes_nothing(griot, path, pool, cause):
    response = await override(griot, pool, path)
    assert response.status_code == 400 and cause in response.text
    assert not any(
        each["overridden_at"] for each in (await griot.operator("GET", "/api/pools")).json()["items"]
    )
