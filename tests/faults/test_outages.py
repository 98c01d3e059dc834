import asyncio
import os

from griot.app.sandbox.twilio import error
from griot.notifications.delivery.worker import LEASE_SECONDS
from tests.faults.support import (
    PATIENCE,
    arrival,
    ask,
    emailed,
    events,
    every_ping,
    exit_status,
    pinged,
    probe,
    ready,
    stored,
)
from tests.harness import CONFIRMATION, eventually


async def status(client, description, call_id="call-1"):
    reply = (await client.voice("report-bug", call_id, description=description)).json()
    assert (reply["message"] == CONFIRMATION) == (reply["status"] in ("reported", "duplicate"))
    return reply["status"]


def timeline(report):
    return [entry["event"] for entry in report["timeline"]]


async def test_without_redis_the_service_does_what_it_can_then_recovers(spawn, sandbox, outage):
    griot = await spawn("serve", GRIOT_DIRECT_CAP="2")
    client, (begin, end) = griot.client, outage
    before = await client.config()
    assert before["pinned"] is True

    begin()
    config, check, alive, readiness, webhook = await asyncio.gather(
        client.config(),
        client.voice("check-answer", answer="huit", expression="√9 + √25"),
        probe(client, "/healthz"),
        probe(client, "/readyz"),
        client.event("call.ended"),
    )
    assert config == before | {"pinned": False}
    assert check.json()["status"] == "correct"
    assert (alive, readiness, webhook.status_code) == (200, 503, 503)
    ids = await asyncio.gather(client.file("un", "call-1"), client.file("deux", "call-2"))
    repeat, beyond_the_cap = await asyncio.gather(status(client, "un"), status(client, "trois"))
    assert (repeat, beyond_the_cap) == ("duplicate", "unavailable")
    await arrival(sandbox, *ids)

    end()
    await ready(client)
    for id in ids:
        assert "sent_directly" in timeline(await stored(client, id))
    assert (await client.config())["pinned"] is True
    assert (await client.event("call.ended")).status_code == 204
    assert await status(client, "un") == "duplicate"
    await arrival(sandbox, ordinary := await client.file())
    assert "sent_directly" not in timeline(await client.report(ordinary))
    assert emailed(sandbox) == pinged(sandbox) == dict.fromkeys([*ids, ordinary], 1)


async def test_without_redis_only_a_channel_that_accepts_earns_a_confirmation(spawn, sandbox, outage):
    client, (begin, end) = (await spawn("serve", GRIOT_DIRECT_CAP="2")).client, outage
    mail, twilio = sandbox.mail.faults, sandbox.twilio.faults
    begin()

    mail.always, twilio.always = lambda: "451 Later", lambda: error(503, 20503)
    assert await status(client, "refusé") == "unavailable"
    mail.delay = twilio.delay = lambda: 3600
    assert await status(client, "en attente") == "unavailable"
    mail.delay = twilio.delay = lambda: 0
    mail.always = lambda: None
    id = await client.file("refusé", "call-1")  # The refusal spent neither the call's quota nor the cap.
    assert (emailed(sandbox), pinged(sandbox)) == ({id: 1}, {})

    await eventually(lambda: twilio.requests == 3)
    twilio.always = lambda: None
    end()
    await arrival(sandbox, id)  # The channel that refused is owed its alert.
    assert emailed(sandbox) == {id: 1}


async def test_a_direct_ping_that_failed_after_its_201_is_noticed_later(spawn, sandbox, redis, tmp_path):
    client = (await spawn("serve", **every_ping(tmp_path, {"oncall.receipt_timeout": 1}))).client
    sandbox.twilio.window_open, sandbox.twilio.receipt_first = False, True
    redis.kill()
    await arrival(sandbox, id := await client.file())

    redis.start()
    await stored(client, id)
    assert "63016" in (await client.delivery(id, "whatsapp", "dead"))["attempts"][0]["error"]


async def test_a_direct_report_that_cannot_be_stored_before_exit_is_logged(spawn, redis):
    griot = await spawn("serve")
    redis.kill()
    await griot.client.file()

    griot.process.terminate()

    assert await exit_status(griot) == 0
    assert "report.never_stored" in events(griot)


async def test_an_outage_longer_than_a_lease_repeats_no_send_and_is_logged_quietly(
    spawn, sandbox, outage, tmp_path
):
    sandbox.mail.faults.delay = lambda: 3600
    profile, (begin, end) = every_ping(tmp_path) | {"SMTP_MAX_CONNECTIONS": "16"}, outage
    one, two = await asyncio.gather(spawn("serve", **profile), spawn("serve", **profile))
    ids = [await one.client.file() for _ in range(6)]
    await eventually(lambda: sandbox.mail.faults.requests == 6, PATIENCE)
    logged = len(events(two))

    begin()
    sandbox.mail.faults.release()
    await asyncio.sleep(LEASE_SECONDS + 1)
    end()

    await ready(one.client)
    for id in ids:
        assert len((await one.client.delivery(id, "email", "sent"))["attempts"]) == 1
    await arrival(sandbox, last := await one.client.file())
    assert emailed(sandbox) == dict.fromkeys([*ids, last], 1)
    noise = [event for event in events(two)[logged:] if not event.startswith(("delivery.", "receipt"))]
    assert "worker.waiting_for_redis" in noise and len(noise) < 25, noise


async def test_a_full_redis_leaves_no_half_written_report_and_recovers(spawn, sandbox, redis, tmp_path):
    client = (await spawn("serve", GRIOT_DIRECT_CAP="0", **every_ping(tmp_path))).client
    await arrival(sandbox, first := await client.file())
    ask(redis, "CONFIG", "SET", "maxmemory", ask(redis, "INFO")["used_memory"] + 300_000)

    ids = [first]
    for n in range(500):
        reply = await client.voice("report-bug", f"call-{n}", description=os.urandom(3500).hex())
        if reply.json()["status"] == "reported":
            ids.append(reply.headers["x-report-id"])
        elif n - len(ids) > 10:  # Near the limit, writes pass or fail as buffers come and go.
            break
    assert reply.json()["status"] == "unavailable" and len(ids) > 1
    ask(redis, "CONFIG", "SET", "maxmemory", 1)
    assert await probe(client, "/readyz") == 503

    records = {key.rpartition(":")[2] for key in ask(redis, "KEYS", "*:record:*")}
    listed = sum(ask(redis, "ZCARD", key) for key in ask(redis, "KEYS", "*:list:*"))
    assert records == set(ids)
    assert (
        listed
        == len(ask(redis, "KEYS", "*:filed:*"))
        == len(ask(redis, "KEYS", "*:quota:tool-*"))
        == len(ids)
    )

    ask(redis, "CONFIG", "SET", "maxmemory", 0)
    await ready(client)
    await arrival(sandbox, *ids, await client.file())


async def test_a_worker_carries_on_after_flushall(spawn, sandbox, redis):
    griot = await spawn("serve")
    await arrival(sandbox, await griot.client.file())

    ask(redis, "FLUSHALL")
    ask(redis, "SCRIPT", "FLUSH")

    await arrival(sandbox, id := await griot.client.file())
    assert [report["id"] for report in await griot.client.reports()] == [id]
    assert "worker.crashed" not in events(griot)


async def test_a_direct_report_is_kept_even_beyond_the_shared_quota(spawn, sandbox, redis):
    client = (await spawn("serve")).client
    known = [await client.file(text, "call-1") for text in ("un", "deux", "trois")]
    redis.kill()
    direct = [await client.file(text, "call-1") for text in ("un", "quatre")]

    redis.start()

    for id in direct:
        await stored(client, id)
    assert {report["id"] for report in await client.reports()} == {*known, *direct}


async def test_pings_sent_directly_count_for_flood_control(start, sandbox, redis):
    griot = await start(GRIOT_DIRECT_CAP="10")
    redis.kill()
    ids = [await griot.file() for _ in range(5)]
    await eventually(lambda: len(sandbox.mail.mails) == 5 and len(sandbox.twilio.sent) == 3)
    await asyncio.to_thread(redis.start)
    for id in ids:
        await stored(griot, id)
    for id in (*ids[3:], await griot.file()):
        await griot.delivery(id, "whatsapp", "summarised")
    assert len(sandbox.twilio.sent) == 3


async def test_a_damaged_flood_window_loses_no_report_that_was_sent_directly(start, sandbox, redis):
    griot = await start(worker=False)
    [phone] = griot.service.notifier.group("whatsapp")
    ask(redis, "SET", griot.service.store.keys.phone(phone.id).name, "text")
    redis.kill()
    await arrival(sandbox, id := await griot.file())

    redis.start()

    assert [each["state"] for each in (await stored(griot, id))["deliveries"]] == ["sent", "sent"]
