"""Telling the engineer that one model draws clearly more reports."""

import statistics

import pytest

from benchmarks.alarm import Traffic, hours_to_catch, months_with_a_false_alarm
from griot.notifications.figures import variants
from griot.notifications.figures.variants import Day, excesses
from griot.voice_tools.conversations.alarm import compare_variants
from tests.harness import eventually

HAIKU, FLASH = "anthropic/claude-haiku-4.5", "google/gemini-3-flash-preview"


async def begin(griot, count=150):
    """The ids of new conversations, by model."""
    by_model = {HAIKU: [], FLASH: []}
    for id in (f"c-{n}" for n in range(count)):
        by_model[(await griot.config(id))["model"]].append(id)
    return by_model


async def report(griot, ids, times=1):
    for id in ids:
        for n in range(times):
            assert (await griot.chat("report-bug", id, description=f"problem {n}")).json()[
                "status"
            ] == "reported"


async def compared(griot):
    await compare_variants(griot.service.intake, griot.service.pools, griot.service.trials)
    return await griot.reports(source="system")


async def test_the_engineer_is_told_once_with_the_counts_despite_flood_control(griot, sandbox, advance):
    begun = await begin(griot)
    await report(griot, begun[HAIKU][:1] + begun[FLASH][:15])
    advance(6)

    [alarm] = await eventually(lambda: griot.reports(source="system"))
    assert (alarm["model"], alarm["agent"], alarm["severity"]) == (FLASH, "k12", "high")
    assert f"sur {len(begun[FLASH])}, contre 1 sur {len(begun[HAIKU])} " in alarm["description"]
    await eventually(lambda: any(alarm["id"] in ping.text for ping in sandbox.twilio.sent))

    await report(griot, begun[FLASH][15:20])
    assert len(await compared(griot)) == 1
    assert (await griot.operator("GET", "/api/stats")).json()["total"]["automatic"] == 0
    assert griot.service.pools.current("k12", "chat").weight(FLASH) == 20


async def test_a_profile_may_let_it_withdraw_the_model_and_an_undo_stands(start):
    griot = await start({"agents.k12.withdraw_on_alarm": True}, worker=False)
    await report(griot, (await begin(griot))[FLASH][:15])

    [alarm] = await compared(griot)
    assert griot.service.profile.labels.alarm_withdrawn in alarm["description"]
    assert str(griot.service.pools.current("k12", "chat")) == f"{HAIKU}:80,{FLASH}:0"

    await griot.operator("DELETE", "/api/agents/k12/pools/chat")
    await compared(griot)
    assert griot.service.pools.current("k12", "chat").weight(FLASH) == 20


async def test_a_conversation_counts_once_however_many_turns_and_reports(start):
    griot = await start(worker=False)
    begun = await begin(griot)
    await begin(griot)
    await report(griot, begun[FLASH][:2], times=3)

    [group] = await variants.rivals(griot.service.store)
    assert {each.value: tuple(map(sum, zip(*days, strict=True))) for each, days in group.items()} == {
        HAIKU: (len(begun[HAIKU]), 0),
        FLASH: (len(begun[FLASH]), 2),
    }
    assert await compared(griot) == []


@pytest.mark.parametrize(
    ("own", "others", "alarmed"),
    [
        ([Day(200, 20)], [Day(800, 8)], True),
        ([Day(200, 2)] * 27 + [Day(50, 15)], [Day(800, 8)] * 27 + [Day(200, 2)], True),
        ([Day(200, 100)], [Day(800, 400)], False),  # An outage hits both.
        ([Day(200_000, 3000)], [Day(800_000, 8000)], False),  # Certain, but small.
        ([Day(0, 50)], [Day(800, 0)], False),  # It was withdrawn, and its old conversations go on.
        ([Day(200, 50)], [Day(0, 0)], False),
    ],
)
def test_what_counts_as_clearly_more(own, others, alarmed):
    assert [each.variant for each in excesses([{"own": own, "others": others}])] == ["own"] * alarmed


def test_in_simulation_equal_variants_seldom_raise_it_and_a_fivefold_rate_soon_does():
    assert months_with_a_false_alarm(Traffic(300, 0.01), 60) < 3
    assert statistics.median(hours_to_catch(Traffic(1000, 0.01), 5, 20)) < 72
