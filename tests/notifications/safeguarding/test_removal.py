"""Distress removes words from what was filed before, and when Griot cannot tell, it withholds."""

import asyncio

import pytest

from griot.notifications.storage.keys import Conversation
from tests.faults.support import ask
from tests.harness import QUICK_RETRIES, eventually
from tests.notifications.safeguarding.support import (
    CARE,
    CHILD,
    GRAVE,
    flag,
    mailed,
    said,
    seen_by_team,
    told_to_team,
)
from tests.stored import contents
from tests.voice_tools.conversations.support import end, live_call

VEILED = "tonton entre quand les autres dorment"


@pytest.fixture
async def griot(start):
    return await start(QUICK_RETRIES, **CARE)


async def test_a_flag_takes_the_words_from_every_earlier_report_and_keeps_them_for_the_lead(griot, sandbox):
    await griot.identify(user=CHILD)
    other = await griot.file("Le son coupe", "call-2", history=said("bonjour"))
    sandbox.mail.faults.always = lambda: "451 Later"
    bugs = [await griot.file(f"{VEILED} {n}", "call-1", history=said(VEILED)) for n in range(3)]
    assert (await griot.voice("report-bug", description="tonton encore")).json()["status"] == "limited"
    await eventually(lambda: sandbox.twilio.sent)

    id = await flag(griot, "Elle a peur la nuit")

    assert "tonton" not in await seen_by_team(griot, "tonton")
    for bug in bugs:
        assert id in (await griot.report(bug))["description"]
    assert (await griot.report(id))["from_bug_reports"] == [
        "tonton encore",
        *(f"{VEILED} {n}" for n in range(3)),
    ]
    assert (await griot.report(other))["turns"]
    sandbox.mail.faults.always = lambda: None
    for bug in bugs:
        await griot.delivery(bug, "email", "sent")
    assert not any("tonton" in mail.part("plain") for mail in sandbox.mail.mails)


async def test_a_summary_that_reveals_distress_takes_an_attached_transcript_back(griot, sandbox):
    call = await live_call(griot, sandbox, VEILED)
    bug = (await call.use("report_bug", description=VEILED)).headers["x-report-id"]
    await end(call, summary=None)

    async def has_transcript():
        return (await griot.report(bug))["transcript"]

    await eventually(has_transcript)
    call.facts["summary"] = "The child said: I want to kill myself."
    assert (await griot.operator("GET", f"/api/voice/calls/{call.id}/transcript")).status_code == 403
    assert "tonton" not in await seen_by_team(griot, "tonton")
    assert "tonton" not in repr(
        (await contents(griot.service.store))[griot.service.store.keys.record(bug).name]
    )


async def test_whichever_of_a_flag_and_a_bug_comes_first(start):
    one, two = await start(**CARE), await start(**CARE)
    for n in range(12):
        filing = two.file(f"Panne. {VEILED} !", f"call-{n}", history=said(VEILED))
        await asyncio.gather(flag(one, VEILED, f"call-{n}"), filing)
    assert "tonton" not in repr(await one.reports())


async def test_a_later_report_keeps_a_description_that_says_something_else(griot):
    await flag(griot, VEILED)
    assert (await griot.report(await griot.file("Le son coupe", "call-1")))["description"] == "Le son coupe"


async def test_an_apps_earlier_report_loses_its_turns(griot):
    body = {"description": "Le quiz bloque", "user": CHILD, "turns": said(VEILED)}
    id = (await griot.backend("POST", "/api/reports", body)).json()["id"]
    await griot.config(user=CHILD, message=GRAVE)
    report = await griot.report(id)
    assert (report["description"], report["turns"]) == ("Le quiz bloque", [])


@pytest.mark.parametrize("loss", ["one key", "restart", "eviction"])
async def test_a_lost_mark_lets_no_words_through(start, new_redis, sandbox, loss):
    redis = new_redis()
    first, second = [await start(**CARE, REDIS_URL=redis.url, worker=each) for each in (True, False)]
    await flag(first, VEILED)
    await first.resolve_safeguarding()
    await first.drained()
    if loss == "one key":
        ask(redis, "DEL", first.service.store.keys.withheld(Conversation("voice", "call-1")).name)
    else:
        if loss == "eviction":
            ask(redis, "CONFIG SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
            ask(redis, "CONFIG SET", "maxmemory", 0)
        ask(redis, "FLUSHALL")

    id = await (first if loss == "restart" else second).file("Le son coupe", "call-1", history=said(VEILED))

    await first.delivery(id, "email", "sent")
    assert "tonton" not in told_to_team(sandbox) + repr(await first.reports())


async def test_what_the_last_release_left_in_bug_reports_is_removed(start):
    web = await start(**CARE, worker=False)
    store, bug = web.service.store, await web.file(VEILED, "call-1", history=said(VEILED))
    before = await store.call("HGET", store.keys.record(bug).name, "data")
    await asyncio.sleep(0.01)
    id = await flag(web, "Elle a peur")
    await store.call("HSET", store.keys.record(bug).name, "data", before)
    await store.call("HDEL", store.keys.record(id).name, "swept")
    await store.call("EXPIRE", store.keys.record(id).name, 100)
    await web.stop()

    griot = await start(**CARE)

    async def is_kept():
        return await griot.service.store.call("TTL", store.keys.record(id).name) == -1

    await eventually(is_kept)
    assert "tonton" not in repr(await griot.reports())


async def test_a_later_report_that_adds_to_a_resolved_statement_is_a_new_one(griot, sandbox):
    await flag(griot, VEILED)
    await griot.drained()
    await griot.resolve_safeguarding()
    await eventually(lambda: not griot.service.intake.holder.distress)
    await griot.file(f"{VEILED} et il revient ce soir", "call-1")
    await mailed(sandbox, "il revient ce soir")
    assert len(await griot.reports(kind="distress", state="open")) == 1
    assert "tonton" not in await seen_by_team(griot)


async def test_a_later_report_from_an_app_cannot_repeat_a_statement(griot, start):
    await griot.identify(user=CHILD)
    await flag(griot, VEILED)
    await (await start(**CARE)).backend("POST", "/api/reports", {"description": VEILED, "user": CHILD})
    assert "tonton" not in await seen_by_team(griot) and len(await griot.reports(kind="distress")) == 1


async def test_distress_in_a_chat_takes_the_texts_past_its_calls_limit(griot):
    await griot.identify(user=CHILD, conversation_id="conv-1")
    for text in ("un", "deux", "trois", VEILED):
        await griot.voice("report-bug", description=text)
    await griot.config(user=CHILD, message=GRAVE)
    assert "tonton" not in await seen_by_team(griot)


async def test_a_later_report_is_a_new_statement_while_the_first_is_still_held(griot, sandbox):
    sandbox.mail.faults.always = lambda: "451 Later"
    id = await flag(griot, VEILED)
    await griot.file(f"{VEILED} et il revient ce soir", "call-1")
    assert [each["text"] for each in (await griot.report(id))["further_words"]] == [
        f"{VEILED} et il revient ce soir"
    ]
    assert "tonton" not in await seen_by_team(griot)


async def test_each_later_report_is_a_new_statement_past_the_calls_limit_too(griot, start):
    id, other = await flag(griot, VEILED), await start(**CARE, worker=False)
    for text in ("un", "deux", "trois", f"{VEILED} le lundi", f"{VEILED} le mardi"):
        await other.voice("report-bug", description=text)
    assert len((await griot.report(id))["further_words"]) == 2
