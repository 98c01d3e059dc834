"""Trying a prompt on a share of conversations."""

import json
from collections import Counter

import pytest

from griot.app.sandbox.redis import free_port
from tests.harness import cli, edited_profile, eventually
from tests.voice_tools.conversations.test_alarm import FLASH, compared, report

BLOCKS = {"chat_prompt": ["k12-chat"], "voice_prompt": ["pro-voice"]}
EDITED = {"chat_prompt": ["pro-chat"]}


def trial(share=50, blocks=BLOCKS):
    return {"agents.k12.trial": {"share": share} | blocks}


async def on_trial(griot, ids, channel="chat"):
    usual = griot.service.agents.prompts["k12", channel].version
    return {id for id in ids if (await griot.config(id, channel=channel))["prompt_version"] != usual}


def ids(name, count=30):
    return [f"{name}-{n}" for n in range(count)]


async def test_its_share_is_drawn_apart_from_the_model(start):
    service = (await start(trial(10), worker=False)).service
    drawn, pool = service.agents.trials["k12"].draws, service.pools.current("k12", "chat")
    cells = Counter((drawn(id), pool.pick(id) == FLASH) for id in ids("c", 20_000))
    assert 330 < cells[True, True] < 470 and 1480 < cells[True, False] < 1720


async def test_a_conversation_keeps_its_side_whatever_becomes_of_the_share(start, sandbox, advance):
    await on_trial(await start(), ids("before"))
    griot = await start(trial())
    tried = await on_trial(griot, ids("c"))

    assert 5 < len(tried) < 25 and await on_trial(griot, ids("c"), "voice") == tried
    created = await griot.backend("POST", "/api/voice/calls", {"conversation_id": min(tried)})
    prompt = sandbox.ultravox.calls[created.json()["call_id"]].request["systemPrompt"]
    assert prompt.startswith(griot.service.profile.block("pro-voice"))
    for share in (100, 0):
        advance(7200)
        other = await start(trial(share))
        assert await on_trial(other, ids("c") + ids("before")) == tried
        assert len(await on_trial(other, ids(f"new{share}", 5))) == share / 20


async def test_a_process_that_has_never_read_the_stops_runs_no_trial(start):
    away = await start(trial(100), REDIS_URL=f"redis://127.0.0.1:{free_port()}", worker=False)
    assert await on_trial(away, ids("c", 2)) == set()


@pytest.mark.parametrize("earlier", [{"agents.k12.chat_prompt": EDITED["chat_prompt"]}, trial(100)])
async def test_a_stop_moves_chats_that_an_adoption_or_an_earlier_trial_began(start, earlier):
    await (await start(earlier)).config("live")
    griot = await start(trial(10, EDITED))
    assert await on_trial(griot, ["live"])

    await griot.operator("POST", "/api/agents/k12/trial/stop")

    assert await on_trial(griot, ["live"]) == set()


async def test_a_stop_reaches_every_process_and_chat_and_only_new_ones_join_after_it(start):
    one, two = await start(trial(100)), await start(trial(100))
    await on_trial(two, ids("c", 3))
    await on_trial(two, ids("c", 3), "voice")

    for said in ("is stopped", "already"):
        assert said in (await cli("trial", "stop", "K12", settings=one.settings)).stdout
    await eventually(lambda: two.service.trials.stops)

    assert await on_trial(two, ids("c", 3) + ids("during", 3)) == set()
    assert await on_trial(two, ids("c", 3), "voice") == set()
    assert "stopped by" in (await cli("trial", settings=one.settings)).stdout
    (await two.operator("POST", "/api/agents/k12/trial/resume")).raise_for_status()
    assert await on_trial(two, ids("c", 3) + ids("during", 3) + ["after"]) == {"after"}
    assert (await two.operator("POST", "/api/agents/pro/trial/stop")).status_code == 400


async def test_a_stop_outlasts_any_edit_but_one_of_its_own_blocks(start):
    griot = await start(trial(100))
    await on_trial(griot, ["old"])
    await griot.operator("POST", "/api/agents/k12/trial/stop")

    same = await start(trial(99) | {"tools.report_bug.description": "Reports a bug."})
    half_adopted = await start(trial(100) | {"agents.k12.chat_prompt": BLOCKS["chat_prompt"]})
    edited = await start(trial(100, EDITED))

    assert await on_trial(same, ids("c", 3)) == await on_trial(half_adopted, ids("v", 3), "voice") == set()
    assert await on_trial(edited, ["old", "new"]) == {"new"}


async def test_its_sides_are_compared_over_the_same_days_and_adopting_it_keeps_its_figures(start, advance):
    await on_trial(await start(), ids("before", 7))
    advance(86400)
    griot = await start(trial())
    tried = await on_trial(griot, ids("c"))
    await report(griot, sorted(tried)[:2])

    chat, voice = (await griot.operator("GET", "/api/trials")).json()["items"][0]["comparisons"]

    assert (chat["trial"]["conversations"], chat["usual"]["conversations"]) == (len(tried), 30 - len(tried))
    assert chat["trial"]["reports"] == 2 and chat["trial"]["per_thousand"]["low"] > 0
    assert (len(chat["days"]), voice["days"]) == (1, [])
    adopted = await start(trial() | {f"agents.k12.{key}": blocks for key, blocks in BLOCKS.items()})
    assert (await adopted.config("next"))["prompt_version"] == chat["trial"]["prompt_version"]
    assert (await adopted.operator("GET", "/api/trials")).json()["items"] == []


async def test_the_alarm_stops_a_bad_trial_and_judges_it_afresh_once_it_is_resumed(start):
    griot = await start(trial(20) | {"agents.k12.withdraw_on_alarm": True}, worker=False)
    for number, name in enumerate(("first", "second"), 1):
        await report(griot, sorted(await on_trial(griot, ids(name, 150)))[:15])

        alarms = await compared(griot)

        assert len(alarms) == number and "essai est arrêté" in alarms[0]["description"]
        assert (await griot.operator("GET", "/api/trials")).json()["items"][0]["stopped"]["by"] == "alarm"
        await griot.operator("POST", "/api/agents/k12/trial/resume")
        assert len(await compared(griot)) == number and griot.service.trials.running("k12")


async def test_the_alarm_stops_an_edited_trial_that_kept_its_bad_prompt(start):
    for number, voice in enumerate(("pro-voice", "k12-chat"), 1):
        edits = trial(20, BLOCKS | {"voice_prompt": [voice]}) | {"agents.k12.withdraw_on_alarm": True}
        griot = await start(edits, worker=False)
        await report(griot, sorted(await on_trial(griot, ids(voice, 150)))[:15])

        assert len(await compared(griot)) == len(await compared(griot)) == number
        assert not griot.service.trials.running("k12")


async def test_the_commands_cover_it(start):
    griot = await start(trial(10))
    version = griot.service.agents.trials["k12"].prompts["chat"].version

    checked = await cli("profile", "check", settings=griot.settings)
    shown = await cli("profile", "show", "--trial", "--channel", "chat", "--json", settings=griot.settings)
    synced = await cli("ultravox", "sync", "--dry-run", settings=griot.settings)

    assert f"10% of new conversations get chat prompt {version}" in checked.stdout
    assert json.loads(shown.stdout)["prompt_version"] == version
    assert "a synced agent has no trial" in synced.stdout + synced.stderr


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (trial(101), "trial.share"),
        (trial(10, {}), "give chat_prompt"),
        (trial(10, {"chat_prompt": ["missing"]}), "agents.k12.trial.chat_prompt"),
    ],
)
async def test_a_wrong_trial_is_named(tmp_path, edits, cause):
    profile = edited_profile(tmp_path, edits)
    assert cause in (await cli("profile", "check", settings={"GRIOT_PROFILE": str(profile)})).stderr
