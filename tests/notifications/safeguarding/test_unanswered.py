"""When nobody answers a safeguarding report, or nobody can look for distress."""

import pytest
from starlette.responses import JSONResponse

from tests.harness import QUICK_RETRIES, cli, eventually
from tests.notifications.safeguarding.support import (
    CARE,
    CARE_ADDRESS,
    CHILD,
    GRAVE,
    WEARY,
    care_mails,
    care_pings,
    ended_call,
    mailed,
    skip,
    told_to_team,
)


async def flagged(griot, description=GRAVE):
    await griot.identify(user=CHILD)
    return (await griot.voice("flag-distress", description=description)).headers["x-report-id"]


async def test_contacts_are_reminded_twice_and_then_the_engineer_gets_only_the_reference(
    start, sandbox, advance
):
    griot = await start(**CARE)
    id = await flagged(griot)
    for count in (1, 2, 3):
        await eventually(lambda count=count: len(care_mails(sandbox)) == len(care_pings(sandbox)) == count)
        assert await griot.reports() == []
        skip(griot, advance, 301)

    [warning] = await eventually(griot.reports)
    await griot.drained()
    assert all("RAPPEL" in mail and GRAVE in mail for mail in care_mails(sandbox)[1:])
    assert id in warning["description"] and (warning["user"], warning["call_id"]) == (None, None)
    assert len(care_mails(sandbox)) == 3 and "pendre" not in told_to_team(sandbox)


async def test_an_acknowledgement_stops_the_reminders_and_further_words_start_them_again(
    start, sandbox, advance
):
    griot = await start(**CARE)
    id = await flagged(griot, WEARY)
    await griot.lead("POST", f"/api/reports/{id}/ack")
    skip(griot, advance, 301)
    store = griot.service.store

    async def no_reminder_is_set():
        return not await store.call("ZCARD", store.keys.reminders.name)

    await eventually(no_reminder_is_set)
    assert not any("RAPPEL" in mail for mail in care_mails(sandbox))

    await flagged(griot)
    skip(griot, advance, 301)
    await eventually(lambda: any("RAPPEL" in mail and GRAVE in mail for mail in care_mails(sandbox)))


async def test_with_no_contact_the_words_are_stored_and_the_engineer_is_told_at_once(griot, sandbox, advance):
    await griot.config(message=GRAVE)
    [report] = await griot.reports(kind="distress")
    await eventually(lambda: report["id"] in told_to_team(sandbox))
    assert GRAVE in report["description"] and "pendre" not in told_to_team(sandbox)

    await griot.config(message=WEARY)
    assert len(await griot.reports()) == 1
    skip(griot, advance, 301)

    async def is_told_again():
        return len(await griot.reports()) == 2

    await eventually(is_told_again)


async def test_dismissing_all_dead_letters_keeps_safeguardings(start, sandbox):
    griot = await start(**CARE)
    sandbox.mail.refused = {CARE_ADDRESS: "550 No such user"}
    id = await flagged(griot)
    await griot.delivery(id, "email", "dead")

    assert (await griot.operator("POST", "/api/dead-letters/dismiss")).json() == {
        "dismissed": 0,
        "kept": [id],
    }
    assert id in (await cli("reports", "dismiss", "--all", settings=griot.settings)).stdout
    assert (await griot.lead("POST", f"/api/reports/{id}/dismiss")).json() == {"dismissed": 1}


async def test_a_refused_key_is_reported_and_the_calls_are_read_once_it_is_mended(start, sandbox, advance):
    griot = await start({"oncall.retry": {"first": 0.3, "longest": 0.5}}, **CARE)
    await ended_call(griot, sandbox, GRAVE)
    sandbox.ultravox.faults.always = lambda: JSONResponse({"detail": "Invalid API key."}, 403)
    skip(griot, advance, 4)

    [warning] = await eventually(griot.reports)
    assert "403" in warning["description"]
    assert await griot.metric('griot_review_failures_total{channel="voice",reason="setup"}') >= 2
    sandbox.ultravox.faults.always = lambda: None
    await mailed(sandbox, GRAVE)


async def test_a_passing_failure_shows_only_in_the_metric(start, sandbox, advance):
    griot = await start(QUICK_RETRIES, **CARE)
    for n in range(3):
        await ended_call(griot, sandbox, f"{GRAVE} {n}")
        sandbox.ultravox.faults.queue.append(JSONResponse({}, 503))
        skip(griot, advance, 4)
        await mailed(sandbox, f"{GRAVE} {n}")
    assert await griot.metric("griot_review_failures_total") == 3 and await griot.reports() == []


@pytest.mark.parametrize("message", ["8", f"8. {GRAVE}"])
async def test_a_review_that_crashes_is_reported_and_stops_neither_a_turn_nor_distress(
    start, monkeypatch, message
):
    griot = await start(**CARE)
    monkeypatch.setattr("griot.tutor.review.reader.Reader.read", lambda *_: 1 / 0)
    for _ in range(3):
        assert (await griot.config(message=message))["verdict"] is None
    [warning] = await eventually(griot.reports)
    assert "ZeroDivisionError" in warning["description"]
    assert len(await griot.reports(kind="distress")) == (GRAVE in message)


async def test_a_report_that_was_unreadable_when_its_reminder_was_due_gets_it_once_mended(
    start, sandbox, advance, caplog
):
    griot = await start(**CARE, GRIOT_HEARTBEAT_SECONDS="0.1")
    id, store = await flagged(griot), griot.service.store
    await griot.drained()
    await store.call("HSET", store.keys.record(id).name, "t:never", "")
    skip(griot, advance, 301)
    await eventually(lambda: "record.unreadable" in caplog.messages)

    await store.call("HDEL", store.keys.record(id).name, "t:never")

    await eventually(lambda: any("RAPPEL" in mail for mail in care_mails(sandbox)))
