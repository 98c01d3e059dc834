"""The one job at a call's end, while webhooks, the model and Redis fail."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from griot.notifications.storage.transaction import write
from griot.voice_tools.conversations.records import CHECK_SECONDS
from tests.evals.openrouter import error
from tests.harness import QUICK_RETRIES, cli, eventually
from tests.notifications.safeguarding.support import CARE, GRAVE, care_mails, mailed, skip, told_to_team
from tests.stored import contents
from tests.voice_tools.conversations.support import completed, crm, end, live_call, shown
from tests.voice_tools.review.support import PATIENCE, VEILED, answer, attentive, ended, held_back

REJECTED = [("agent", "Combien font trois plus cinq ?"), ("user", "huit"), ("agent", "Pas tout à fait !")]


def end_unheard(call):
    call.facts |= {"ended": (datetime.now(UTC) - timedelta(minutes=1)).isoformat(), "endReason": "hangup"}
    call.facts["summary"] = "A short call."


async def test_a_call_is_fetched_once_for_all_that_follows_it(start, sandbox, model, advance):
    griot = await start(**model.settings)
    call = await live_call(griot, sandbox, "Bonjour")
    for role, text in REJECTED:
        call.say(role, text)
    id = (await call.use("report_bug", description="Le son grésille")).headers["x-report-id"]
    before = sandbox.ultravox.faults.requests

    await end(call)
    await call.bill()

    assert (await completed(sandbox))["turns"] and (await griot.report(id))["transcript"]
    skip(griot, advance, CHECK_SECONDS + 1)
    await griot.worked_off()
    assert (sandbox.ultravox.faults.requests - before, len(model.requests)) == (2, 1)  # Messages, summary.


async def test_billing_stands_for_an_end_that_never_came(start, sandbox):
    griot = await start(**crm(sandbox), **CARE)
    call = await live_call(griot, sandbox, GRAVE)
    end_unheard(call)

    await call.bill()

    await mailed(sandbox, GRAVE)
    assert (await completed(sandbox))["end_reason"] == "hangup"


async def test_with_no_webhook_ultravox_is_asked_and_the_team_is_told(start, sandbox, advance):
    griot = await start(**crm(sandbox), **CARE)
    calls = [await live_call(griot, sandbox, text) for text in (GRAVE, "Deux", "Trois", "Longue")]
    for call in calls[:3]:
        end_unheard(call)

    advance(CHECK_SECONDS + 1)

    await mailed(sandbox, GRAVE)
    await completed(sandbox, 3)
    (report,) = await eventually(griot.reports)
    assert "webhooks" in report["description"] and (await shown(griot, calls[3].id))["state"] == "joined"
    await griot.worked_off()
    end_unheard(calls[3])
    advance(CHECK_SECONDS + 1)
    assert (await completed(sandbox, 4))["turns"][-1]["text"] == "Longue"


@pytest.mark.parametrize("has_webhook", [True, False])
async def test_a_call_known_only_by_its_tools_is_read(start, sandbox, advance, has_webhook):
    griot = await start(**CARE)
    call = sandbox.ultravox._add_call({})
    call.say("user", GRAVE)
    await griot.voice("check-answer", call.id, answer="2", expression="1+1")
    await griot.voice("check-answer", "made-up", answer="2", expression="1+1")
    await griot.service.recorder.catch_up()
    end_unheard(call)

    if has_webhook:
        await griot.event("call.ended", call.id)
    advance(0 if has_webhook else CHECK_SECONDS + 1)

    await mailed(sandbox, GRAVE)
    assert await griot.reports() == []


async def test_no_word_leaves_until_the_model_has_read_it(start, sandbox, model):
    griot = await start(**model.settings)
    model.intercept = lambda request: error(502)
    call = await live_call(griot, sandbox, VEILED)
    for role, text in REJECTED:
        call.say(role, text)
    id = await griot.file("Le son grésille", call.id)
    path = f"/api/voice/calls/{call.id}/transcript"
    assert "still going on" in (await griot.backend("GET", path)).json()["detail"]

    await end(call)
    await eventually(lambda: len(model.requests) > 4)
    assert (await griot.report(id))["transcript"] is None and not sandbox.receiver.events("crm")
    model.intercept = attentive

    assert (await completed(sandbox))["withheld"]
    await mailed(sandbox, VEILED)
    await griot.drained()
    reports = await griot.reports()
    assert "answer_rejected" in [each["rule"] for each in reports]
    assert "tonton" not in told_to_team(sandbox) + json.dumps(reports)
    assert (await griot.backend("GET", path)).status_code == 403


@pytest.mark.parametrize("text", [VEILED, "Mon xylophone"])
async def test_an_event_that_cannot_wait_goes_without_words_and_reading_goes_on(
    start, sandbox, model, monkeypatch, text
):
    monkeypatch.setattr(PATIENCE, 1)
    griot = await start(QUICK_RETRIES, **model.settings)
    model.intercept = lambda request: error(502)
    call = await live_call(griot, sandbox, text)
    id = await griot.file("Le son grésille", call.id)
    await end(call)

    event = await completed(sandbox)

    assert (event["withheld"], event["turns"], event["analysis_error"]) == (True, [], "HTTP 502")
    path = f"/api/voice/calls/{call.id}/transcript"
    assert (await griot.backend("GET", path)).status_code == 409
    assert text not in (await griot.operator("GET", f"/console/calls/{call.id}")).text
    assert text in (await griot.lead("GET", path)).text
    model.intercept = attentive
    await eventually(lambda: is_analysed(griot, call))
    await griot.worked_off(within=1)
    assert bool((await griot.report(id))["transcript"]) == (text != VEILED) == (not care_mails(sandbox))
    assert len(sandbox.receiver.events("crm")) == 1


async def is_analysed(griot, call):
    return (await shown(griot, call.id))["analysis"]


async def test_whoever_asks_for_a_transcript_at_the_end_waits_for_the_one_analysis(start, sandbox, model):
    griot = await start(**model.settings)
    go = held_back(model, answer)
    call = await end(await live_call(griot, sandbox, "Mon xylophone"))

    asking = asyncio.gather(
        *(griot.backend("GET", f"/api/voice/calls/{call.id}/transcript") for _ in range(3))
    )
    await eventually(lambda: model.requests)
    go.set()

    assert all("xylophone" in reply.text for reply in await asking)
    await completed(sandbox)
    await griot.worked_off()
    assert len(model.requests) == 1


async def test_a_full_redis_costs_no_second_analysis_and_distress_goes_directly(
    start, sandbox, model, new_redis
):
    griot = await start(**model.settings, REDIS_URL=new_redis().url, GRIOT_ANALYSIS_PER_DAY="1")
    go, store = held_back(model, attentive), griot.service.store
    await end(await live_call(griot, sandbox, VEILED))
    await eventually(lambda: model.requests)

    await store.call("CONFIG SET", "maxmemory", 1)
    go.set()
    await mailed(sandbox, VEILED)
    await asyncio.sleep(1.5)
    await store.call("CONFIG SET", "maxmemory", 0)

    assert (await completed(sandbox))["withheld"]
    await griot.worked_off()
    (report,) = await griot.reports(kind="distress")
    assert report["transcript"] and (len(model.requests), len(care_mails(sandbox))) == (1, 1)


@pytest.mark.parametrize("found_by", ["the rules", "the model", "another process", "another, later"])
async def test_a_redis_that_restarts_empty_forgets_no_distress(start, sandbox, model, new_redis, found_by):
    settings = model.settings | {"REDIS_URL": new_redis().url}
    griot, web = await start(**settings), await start(**settings, worker=False)
    go = held_back(model, attentive)
    call = await live_call(web, sandbox, {"the rules": GRAVE, "the model": VEILED}.get(found_by, "Bof"))
    if found_by == "another process":
        await web.voice("flag-distress", call.id, description="Elle a peur")
    await end(call)
    await eventually(lambda: model.requests)
    if found_by == "another, later":
        await web.voice("flag-distress", call.id, description="Elle a peur")
        await web.stop()
    await griot.drained()

    await griot.service.store.call("FLUSHALL")
    go.set()

    event = await completed(sandbox)
    assert (event["withheld"], event["turns"], event["user_id"]) == (True, [], "u-42")
    assert event["end_reason"] == "hangup"


async def test_a_worker_that_is_killed_after_the_analysis_does_not_pay_again(start, spawn, sandbox, model):
    griot = await start(**model.settings, worker=False)
    model.finds(answer_rejected=(True, "c'était Dakar"))
    call = await live_call(griot, sandbox, "Mais c'était Dakar !")
    worker = await spawn("worker", **model.settings)
    await end(call)
    await eventually(lambda: is_analysed(griot, call), 40)

    worker.kill()
    await start(**model.settings)

    assert (await completed(sandbox))["analysis"]["answer_rejected"]
    assert [each["rule"] for each in await griot.reports()] == ["analysis"] and len(model.requests) == 1


async def test_an_erasure_takes_the_replies_that_are_held_for_a_retry(start, sandbox, model):
    griot = await start(**model.settings, worker=False)
    model.finds(answer_rejected=(False, "Mon xylophone"))
    call = await live_call(griot, sandbox, "Mon xylophone")
    await cli("calls", "analyse", call.id, settings=griot.settings)
    assert "xylophone" in repr(await contents(griot.service.store))

    await griot.operator("DELETE", "/api/users/u-42")

    assert "xylophone" not in repr(await contents(griot.service.store))


async def test_the_three_jobs_that_version_0_2_queued_do_the_work_once(start, sandbox, model):
    web = await start(**model.settings, worker=False)
    call = await live_call(web, sandbox, "Mon xylophone")
    id, store = await web.file("Le son grésille", call.id), web.service.store
    await end(call)
    await store.delete(store.keys.jobs("ends", False))
    for lane, job in [
        ("ultravox", {"name": "transcript", "failures": 0, "reviewed": False}),
        ("ultravox", {"name": "transcript", "failures": 0, "reviewed": True}),
        ("calls", {"name": "complete_call", "may_be_foreign": False}),
    ]:
        text = json.dumps(job | {"lane": lane, "call_id": call.id})
        await write(store, "XADD", store.keys.jobs(lane, False), "*", "job", text)

    griot = await start(**model.settings)

    assert (await completed(sandbox))["turns"] and (await griot.report(id))["transcript"]
    await griot.worked_off()
    await griot.drained()
    assert (len(model.requests), len(sandbox.receiver.events("crm"))) == (1, 1)


async def test_a_call_past_the_ceiling_is_read_once_there_is_room(start, sandbox, model, advance):
    griot = await start(**model.settings, GRIOT_ANALYSIS_PER_DAY="1")
    model.intercept = attentive
    await ended(griot, sandbox, "Bonjour")
    assert (await ended(griot, sandbox, VEILED))[1]["withheld"]
    await griot.worked_off()

    advance(86401)

    await mailed(sandbox, VEILED)
