"""A process holds what it has confirmed until its alerts have gone, whatever Redis forgets."""

import asyncio

import pytest

from griot.app.sandbox.twilio import error
from tests.faults.support import ask, emailed, exit_status, pinged, ready, stored
from tests.harness import QUICK_RETRIES, eventually
from tests.notifications.safeguarding.support import (
    BEATEN,
    CARE,
    CARE_ADDRESS,
    CHILD,
    GRAVE,
    WEARY,
    care_mails,
    care_pings,
    mailed,
    said,
    skip,
    told_to_team,
)
from tests.stored import client, dump, restore
from tests.voice_tools.review.test_chat import review

HOLDER = "griot.notifications.delivery.holder"


@pytest.fixture(autouse=True)
def quick_holder(monkeypatch):
    monkeypatch.setattr(f"{HOLDER}.CHECK_SECONDS", 0.2)
    monkeypatch.setattr(f"{HOLDER}.AWAY_SECONDS", 3)


@pytest.fixture(params=["restarts empty", "evicts its records"])
def forget(request, redis):
    async def forget():
        if request.param == "restarts empty":
            redis.kill()
            await asyncio.to_thread(redis.start_empty)
        else:
            ask(redis, "DEL", *ask(redis, "KEYS", "*:record:*"))

    return forget


def held(griot):
    return [each.id for each in griot.service.intake.holder]


async def flag(griot, text):
    reply = await griot.voice("flag-distress", description=text)
    return reply.json()["status"], reply.headers.get("x-report-id")


async def test_a_report_that_redis_forgets_is_stored_again_and_repeats_no_alert(start, sandbox, forget):
    griot = await start(QUICK_RETRIES)
    sandbox.mail.faults.always = lambda: "451 Later"
    await griot.identify(user=CHILD)
    id = await griot.file("Le son coupe", "call-1", severity="high")
    await griot.delivery(id, "whatsapp", "delivered")

    await forget()

    report = await stored(griot, id)
    assert (report["description"], report["severity"], report["user"]) == ("Le son coupe", "high", CHILD)
    assert "stored_again" in [entry["event"] for entry in report["timeline"]]
    assert (await griot.voice("report-bug", description="Le son coupe")).headers["x-report-id"] == id
    sandbox.mail.faults.always = lambda: None
    await griot.drained()
    assert emailed(sandbox) == pinged(sandbox) == {id: 1}
    await eventually(lambda: not held(griot))


async def test_statements_that_redis_forgets_are_emailed_though_a_ping_had_gone(
    start, sandbox, forget, advance
):
    one, two = await start(QUICK_RETRIES, **CARE), await start(QUICK_RETRIES, **CARE, worker=False)
    sandbox.mail.faults.always = lambda: "451 Later"
    (_, id), _ = await flag(one, "peur un"), await flag(two, "peur deux")
    await eventually(lambda: care_pings(sandbox))

    await forget()

    async def has_both():
        report = repr(await stored(one, id))
        return "peur un" in report and "peur deux" in report

    await eventually(has_both)
    sandbox.mail.faults.always = lambda: None
    skip(one, advance, 11)
    await mailed(sandbox, "peur un", "peur deux")
    assert len(await one.reports(kind="distress")) == 1 and "peur" not in told_to_team(sandbox)


async def test_further_words_that_a_stale_replica_lacks_are_added_again(start, redis):
    web = await start(**CARE, worker=False)
    _, id = await flag(web, "peur un")
    stale = dump(redis)
    await flag(web, "peur deux")

    with client(redis) as direct:
        direct.flushall()
    restore(redis, stale)  # Nothing is awaited in between, so the service sees only the stale copy.

    async def has_them():
        return [each["text"] for each in (await web.report(id))["further_words"]] == ["peur deux"]

    await eventually(has_them)


async def test_alerts_whose_queue_was_evicted_are_queued_again(start, sandbox, redis):
    id = await (await start(worker=False)).file()
    ask(redis, "DEL", *ask(redis, "KEYS", "*:jobs:*"), *ask(redis, "KEYS", "*:pending"))
    await start()
    await eventually(lambda: id in emailed(sandbox))


async def test_a_process_that_confirmed_only_a_repeat_holds_the_report_too(start, sandbox, redis):
    first, second = await start(**CARE, worker=False), await start(**CARE, worker=False)
    id, _ = await first.file("Le son coupe", "call-2"), await flag(first, "peur")
    await second.voice("report-bug", "call-2", description="Le son coupe")
    assert (await flag(second, "peur"))[0] == "duplicate"
    await first.stop()

    ask(redis, "FLUSHALL")

    await start(**CARE)
    await mailed(sandbox, "peur")
    await eventually(lambda: id in emailed(sandbox))


@pytest.mark.parametrize("fault", ["down", "full"])
async def test_what_redis_had_is_sent_directly_if_redis_stays_away(start, sandbox, redis, fault):
    web = await start(**CARE, worker=False)
    id, _ = await web.file(), await flag(web, "peur")

    redis.kill() if fault == "down" else ask(redis, "CONFIG", "SET", "maxmemory", 1)

    await mailed(sandbox, "peur")
    await eventually(lambda: id in emailed(sandbox).keys() & pinged(sandbox).keys() and care_pings(sandbox))
    await asyncio.to_thread(redis.start) if fault == "down" else ask(redis, "CONFIG", "SET", "maxmemory", 0)
    await eventually(lambda: not held(web))
    await (await start(**CARE)).drained()
    assert len(sandbox.mail.mails) == len(sandbox.twilio.sent) == 2


@pytest.mark.parametrize("removal", ["/api/users/child-7781", "/api/reports/{id}"])
async def test_what_was_erased_or_deleted_elsewhere_is_let_go(start, redis, removal):
    web, other = await start(worker=False), await start(worker=False)
    await web.identify(user=CHILD)
    id, kept = await web.file("xylophone", "call-1"), await web.file()

    (await other.operator("DELETE", removal.format(id=id))).raise_for_status()
    await eventually(lambda: held(web) == [kept])
    ask(redis, "FLUSHALL")

    await stored(web, kept)
    assert [each["id"] for each in await web.reports()] == [kept]


async def test_what_another_worker_has_sent_or_a_person_has_seen_is_let_go(start, sandbox):
    web = await start(worker=False)
    await web.lead("POST", f"/api/reports/{await web.file()}/ack")
    owed = await web.file()
    await eventually(lambda: held(web) == [owed])
    await start()
    await eventually(lambda: not held(web))


async def test_a_report_stored_again_quotes_no_turns_since_distress_may_have_been_forgotten(start, redis):
    web = await start(worker=False)
    id = await web.file(conversation_history=said("xylophone"))
    ask(redis, "FLUSHALL")
    assert (await stored(web, id))["turns"] == []


@pytest.mark.parametrize("bound", [{"MAX_HELD": 3}, {"MAX_BYTES": 14_000}])
async def test_at_its_bound_the_oldest_stored_bug_gives_way_and_nothing_unstored_does(
    start, redis, monkeypatch, bound
):
    for name, value in bound.items():
        monkeypatch.setattr(f"{HOLDER}.{name}", value)
    web = await start(**CARE, worker=False)
    _, disclosure = await flag(web, "peur")
    ids = [await web.file() for _ in range(4)]
    assert held(web) == [disclosure, *ids[2:]]

    redis.kill()
    replies = [await flag(web, f"peur {n}") for n in range(4)]
    assert [status for status, _ in replies] == ["reported"] * 3 + ["unavailable"]


async def test_a_graver_repeat_is_sent_without_redis_too(start, sandbox, redis):
    griot = await start()
    redis.kill()
    ids = [await griot.file("Ça coupe", "call-1", severity=level) for level in ("low", "critical")]
    again = await griot.voice("report-bug", description="Ça coupe", severity="high")
    assert (again.json()["status"], again.headers["x-report-id"]) == ("duplicate", ids[1])


@pytest.mark.parametrize("repeated", [False, True])
async def test_with_redis_full_words_that_were_refused_once_are_tried_again(start, sandbox, redis, repeated):
    griot = await start(GRIOT_SAFEGUARDING_EMAIL_TO=CARE_ADDRESS)
    ask(redis, "CONFIG", "SET", "maxmemory", 1)
    sandbox.mail.faults.queue.append("451 Later")

    assert (await flag(griot, "peur"))[0] == "unavailable"
    if repeated:
        assert (await flag(griot, "peur"))[0] == "duplicate"

    await mailed(sandbox, "peur")


@pytest.mark.parametrize("redis_returns", [True, False])
async def test_an_exit_waits_for_words_that_a_slow_mail_server_has_not_yet_taken(
    spawn, sandbox, redis, redis_returns
):
    griot = await spawn("serve", **CARE)
    if not redis_returns:
        sandbox.mail.faults.always = lambda: "451 Later"
        sandbox.twilio.faults.always = lambda: error(503, 20503)
        await flag(griot.client, "peur")
        await eventually(lambda: sandbox.mail.faults.requests)
    redis.kill()
    sandbox.mail.faults.delay = lambda: 4
    sandbox.mail.faults.always = sandbox.twilio.faults.always = lambda: None
    if redis_returns:
        assert (await flag(griot.client, "peur"))[0] == "reported"
        await asyncio.to_thread(redis.start)

    griot.process.terminate()

    assert await exit_status(griot) == 0
    assert "peur" in care_mails(sandbox)[0]
    assert not redis_returns or "peur" in repr(dump(redis))


async def test_words_are_stored_without_waiting_for_a_mail_server_that_hangs(start, sandbox, redis):
    griot = await start(**CARE)
    sandbox.mail.faults.delay = lambda: 3600
    redis.kill()
    _, id = await flag(griot, "peur")
    await asyncio.to_thread(redis.start)

    await stored(griot, id)

    sandbox.mail.faults.release()
    await griot.drained()
    assert len(care_mails(sandbox)) == len(care_pings(sandbox)) == 1


async def test_a_pause_retells_nothing_erased_or_resolved_and_loses_nothing_unheard(start, sandbox, outage):
    griot, (begin, end) = await start(**CARE), outage
    await griot.config("erased", user=CHILD, message=GRAVE)
    await griot.config("resolved", user={"id": "child-2"}, message=BEATEN)
    await griot.drained()
    await griot.resolve_safeguarding()
    await griot.operator("DELETE", f"/api/users/{CHILD['id']}")

    begin()
    histories = {"erased": GRAVE, "resolved": BEATEN, "unheard": WEARY}
    await asyncio.gather(*(griot.config(id, turns=said(text, "7 × 8 ?")) for id, text in histories.items()))
    await asyncio.to_thread(end)
    await ready(griot)

    await mailed(sandbox, WEARY)
    await eventually(lambda: not held(griot))
    states = {each["conversation_id"]: each["state"] for each in await griot.reports(kind="distress")}
    assert states == {"resolved": "resolved", "unheard": "open"} and len(care_mails(sandbox)) == 3


@pytest.mark.parametrize("fault", ["down", "full"])
async def test_a_historys_last_turn_is_sent_without_redis_and_no_older_one(start, sandbox, redis, fault):
    griot = await start(**CARE)
    redis.kill() if fault == "down" else ask(redis, "CONFIG", "SET", "maxmemory", 1)

    await review(griot, "Bonjour", GRAVE, "Reprenons les fractions.")
    await griot.voice("report-bug", description="Le son coupe", conversation_history=said(WEARY, BEATEN))

    await mailed(sandbox, GRAVE, BEATEN)
    # A Redis that is only full can say that nothing was erased, so the email may quote the turns.
    assert len(care_mails(sandbox)) == 2 and (WEARY in "".join(care_mails(sandbox))) == (fault == "full")


async def test_flagged_words_are_kept_out_of_a_bug_report_without_redis(start, sandbox, redis):
    griot, words = await start(**CARE), "le xylophone de tonton, le soir"
    redis.kill()
    _, id = await flag(griot, words)
    await griot.file(words, "call-1")
    await eventually(lambda: len(sandbox.mail.mails) == 2)
    assert id in told_to_team(sandbox) and words not in told_to_team(sandbox)


async def test_no_phone_rings_again_when_what_redis_had_is_sent_directly(start, sandbox, redis):
    griot = await start(**CARE)
    sandbox.mail.faults.always = lambda: "451 Later"
    texts = [f"peur {n}." for n in range(4)]
    for text in texts:
        await flag(griot, text)
        await eventually(lambda: care_pings(sandbox))
    ids = [await griot.file() for _ in range(5)]
    for id in ids:
        await griot.delivery(id, "whatsapp", "delivered", "summarised")
    await eventually(
        lambda: (
            sum(send.is_waived for each in griot.service.intake.holder for send in each.sends.values()) == 2
        )
    )
    pings = len(sandbox.twilio.sent)

    redis.kill()
    sandbox.mail.faults.always = lambda: None

    await mailed(sandbox, *texts)
    await eventually(lambda: all(id in told_to_team(sandbox) for id in ids))
    assert len(sandbox.twilio.sent) == pings == 4


async def test_after_a_failover_a_statement_is_not_taken_for_another_with_its_number(
    start, sandbox, redis, advance, monkeypatch
):
    griot = await start(**CARE, GRIOT_DIRECT_CAP="0")
    _, id = await flag(griot, "peur un")
    await griot.drained()
    stale = dump(redis)
    monkeypatch.setattr(f"{HOLDER}.CHECK_SECONDS", 3600)
    await flag(griot, "peur deux")
    ask(redis, "FLUSHALL")
    restore(redis, stale)
    await flag(griot, "peur trois")
    skip(griot, advance, 20)
    await mailed(sandbox, "peur trois")
    await griot.lead("POST", f"/api/reports/{id}/ack")  # So no reminder follows.

    monkeypatch.setattr(f"{HOLDER}.CHECK_SECONDS", 0.2)

    async def is_stored_again():
        return len((await griot.report(id))["further_words"]) == 2

    await eventually(is_stored_again)
    skip(griot, advance, 20)
    await mailed(sandbox, "peur deux")


async def test_a_report_that_a_ping_confirmed_is_still_held_when_that_ping_fails(
    start, sandbox, redis, monkeypatch
):
    monkeypatch.setattr("griot.notifications.delivery.held._LOOK_SECONDS", 0)
    griot = await start(QUICK_RETRIES)
    sandbox.mail.faults.always, sandbox.twilio.sends_receipts = lambda: "451 Later", False
    redis.kill()
    id = await griot.file()
    await asyncio.to_thread(redis.start)
    await stored(griot, id)
    await sandbox.twilio.receipt(sandbox.twilio.sent[0], "undelivered", 63016)
    [ours] = griot.service.intake.holder
    await eventually(lambda: not ours.is_accepted)

    ask(redis, "FLUSHALL")
    await stored(griot, id)
    sandbox.mail.faults.always = lambda: None

    await eventually(lambda: id in emailed(sandbox))
