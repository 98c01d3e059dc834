"""A child's words, and the alert about them, when Redis or a provider fails."""

import asyncio

import pytest

from griot.notifications.storage.keys import Conversation
from tests.faults.support import ask, ready, stored
from tests.harness import eventually
from tests.notifications.safeguarding.support import CHILD, GRAVE, care_mails, mailed, skip

CARE = {"GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com", "GRIOT_SAFEGUARDING_KEY": "lead-7c1f9a52e4b8d306"}
HISTORY = [{"role": "MESSAGE_ROLE_USER", "text": "j'ai peur du noir, xylophone"}]


@pytest.mark.parametrize("status", ["reported", "unavailable"])
async def test_distress_flagged_without_redis_keeps_turns_out_of_later_reports_on_any_process(
    start, redis, status
):
    one = await start(**CARE, GRIOT_DIRECT_CAP="3" if status == "reported" else "0")
    other = await start(**CARE, worker=False)
    redis.kill()
    assert (await one.voice("flag-distress", description="peur")).json()["status"] == status
    assert (await one.chat("flag-distress", description="peur")).json()["status"] == status
    await asyncio.to_thread(redis.start)
    await eventually(lambda: len(ask(redis, "KEYS", "*:private:*")) == 2)
    await ready(other)

    await other.file(call_id="call-1", conversation_history=HISTORY)
    await other.chat("report-bug", description="x", turns=HISTORY)
    await other.backend(
        "POST", "/api/reports", {"description": "y", "conversation_id": "conv-1", "turns": HISTORY}
    )
    await other.file(call_id="elsewhere", conversation_history=HISTORY)
    assert [bool(report["turns"]) for report in await other.reports()] == [True, False, False, False]


async def test_the_mark_outlives_the_conversations_context(start):
    griot = await start(**CARE, worker=False)
    await griot.chat("flag-distress", description="peur")
    await griot.service.store.delete(griot.service.store.keys.session(Conversation("chat", "conv-1")))
    await griot.chat("report-bug", description="x", turns=HISTORY)
    assert [report["turns"] for report in await griot.reports()] == [[]]


async def test_a_dead_safeguarding_alert_stops_the_heartbeat_and_pages_without_its_content(
    start, sandbox, caplog
):
    beats = sandbox.receiver.received
    griot = await start(
        **CARE, GRIOT_HEARTBEAT_URL=sandbox.receiver.url("beat"), GRIOT_HEARTBEAT_SECONDS="0.1"
    )
    await griot.identify(user={"id": "child-7781", "name": "Zalika"})
    sandbox.mail.refused = {"care@example.com": "550 No such user"}
    id = (await griot.voice("flag-distress", description="je veux disparaître")).headers["x-report-id"]

    await eventually(lambda: caplog.messages.count("delivery.failing") >= 3)
    before = len(beats)
    await eventually(lambda: caplog.messages.count("delivery.failing") >= 8)
    await griot.drained()
    [mail], [ping] = sandbox.mail.mails, sandbox.twilio.sent
    assert len(beats) == before and mail.recipients == ["oncall@example.com"]
    for text in (mail.part("plain"), ping.text):
        assert id in text and not any(
            word in text for word in ("disparaître", "Zalika", "child-7781", "call-1")
        )

    sandbox.mail.refused.clear()
    await griot.operator("POST", f"/api/reports/{id}/replay")
    await eventually(lambda: len(beats) > before)


@pytest.mark.parametrize("source", ["call", "app"])
async def test_a_direct_report_whose_user_is_erased_before_it_is_stored_stays_erased(
    start, sandbox, redis, caplog, source
):
    caplog.set_level("INFO", "griot")
    griot = await start(worker=False)
    await griot.identify(user={"id": "child-1"})
    sandbox.twilio.faults.delay = lambda: 3600  # A report is stored once every channel has answered.
    redis.kill()
    if source == "call":
        await griot.file("xylophone", "call-1")
    else:
        await griot.backend("POST", "/api/reports", {"description": "xylophone", "user": {"id": "child-1"}})
    kept = await griot.file("un autre")
    await asyncio.to_thread(redis.start)
    await ready(griot)

    (await griot.operator("DELETE", "/api/users/child-1")).raise_for_status()
    sandbox.twilio.faults.release()

    await stored(griot, kept)
    await eventually(lambda: "report.erased_before_stored" in caplog.messages)
    assert [report["id"] for report in await griot.reports()] == [kept]
    await griot.identify(user={"id": "child-1"})
    await griot.file("plus tard", "call-1")  # Erasure bans nobody.


@pytest.mark.parametrize("flagged_in", ["call", "chat"])
async def test_the_mark_covers_a_conversation_and_all_its_calls(start, flagged_in):
    griot = await start(**CARE, worker=False)
    for call in ("first", "redial"):
        await griot.identify(call, conversation_id="conv-1")
    if flagged_in == "call":
        await griot.voice("flag-distress", "first", description="peur")
    else:
        await griot.chat("flag-distress", description="peur")
    await griot.file(call_id="redial", conversation_history=HISTORY)
    await griot.chat("report-bug", description="x", turns=HISTORY)
    assert [report["turns"] for report in await griot.reports()] == [[], []]


async def test_a_bug_report_that_is_still_queued_loses_its_turns_when_distress_is_flagged(start, sandbox):
    web = await start(**CARE, worker=False)
    id = await web.file(call_id="call-1", conversation_history=HISTORY)
    await web.voice("flag-distress", description="peur")
    await (await start(**CARE)).drained()
    [mail] = [mail for mail in sandbox.mail.mails if mail.recipients == ["oncall@example.com"]]
    assert "xylophone" not in mail.part("plain") and (await web.report(id))["turns"] == []


async def test_every_child_is_told_of_during_an_outage_and_stored_after_it(start, sandbox, outage):
    griot, (begin, end) = await start(**CARE), outage
    await griot.identify(user=CHILD)
    begin()
    chats = [griot.config(f"c{n}", user={"id": f"child-{n}"}, message=f"{GRAVE} {n}.") for n in range(5)]
    reply, *_ = await asyncio.gather(griot.voice("flag-distress", description="peur"), *chats)
    again = await griot.voice("flag-distress", description="très peur")

    await mailed(
        sandbox, "très peur", *(f"{GRAVE} {n}." for n in range(5)), *(f"child-{n}" for n in range(5))
    )
    assert [each.json()["status"] for each in (reply, again)] == ["reported", "reported"]
    await asyncio.to_thread(end)
    await ready(griot)

    async def all_are_stored():
        reports = await griot.reports(kind="distress")
        return len(reports) == 6 and any(each["further_words"] for each in reports)

    await eventually(all_are_stored)
    await griot.drained()
    assert (await griot.report(again.headers["x-report-id"]))["user"] == CHILD
    assert len(care_mails(sandbox)) == 7


@pytest.mark.parametrize("cause", ["budget", "off", "refused"])
async def test_what_could_not_be_sent_is_filed_when_redis_returns(start, sandbox, redis, advance, cause):
    griot = await start(**CARE, GRIOT_DIRECT_CAP="0" if cause == "off" else "3")
    sandbox.mail.refused = {"care@example.com": "451 Later"} if cause == "refused" else {}
    redis.kill()
    texts = [f"peur numéro {n}." for n in range(12)]
    replies = [(await griot.voice("flag-distress", description=text)).json()["status"] for text in texts]
    assert replies.count("reported") == (10 if cause == "budget" else 0)

    sandbox.mail.refused = {}
    await asyncio.to_thread(redis.start)
    await ready(griot)

    async def all_are_stored():
        return [len(each["further_words"]) for each in await griot.reports(kind="distress")] == [11]

    await eventually(all_are_stored)
    skip(griot, advance, 11)
    await mailed(sandbox, *texts)
