"""One record that cannot be read stops nothing else."""

import pytest

from griot.notifications.delivery import housekeeping
from griot.notifications.storage.keys import Conversation
from tests.harness import cli, eventually

CHILD = {"id": "child-1"}
DAMAGE = {
    "data is not JSON": [("HSET", "data", "{")],
    "data is not text": [("HSET", "data", b"\xff")],
    "no kind": [("HDEL", "kind")],
    "an unknown state": [("HSET", "state", "eaten")],
    "a time out of range": [("HSET", "created", "9" * 30)],
    "a delivery": [("HSET", "d:alert-x", "[]")],
    "the timeline": [("HSET", "t:never", "")],
    "the transcript": [("HSET", "transcript", "[1]")],
    "not a hash": [("DEL",), ("SET", "text")],
}


async def damage(griot, id, commands=DAMAGE["data is not JSON"]):
    for name, *arguments in commands:
        await griot.service.store.call(name, griot.service.store.keys.record(id).name, *arguments)


async def test_it_is_left_out_of_lists_and_exports_shown_apart_and_still_erased(start):
    griot = await start(worker=False)
    store, sound, damaged = griot.service.store, await griot.file(), []
    for name, commands in DAMAGE.items():
        await griot.identify(name, user=CHILD)
        damaged.append(await griot.file(call_id=name))
        await damage(griot, damaged[-1], commands)
    damaged.append(await griot.file(call_id="identified later"))
    await griot.identify("identified later", user=CHILD)
    await damage(griot, damaged[-1])

    assert [report["id"] for report in await griot.reports()] == [sound]
    for path in ("/console", "/api/exports/reports.csv", "/api/exports/reports.jsonl"):
        assert sound in (await griot.operator("GET", path)).raise_for_status().text
    assert "10 unreadable items" in (await griot.operator("GET", "/console")).text
    listed = (await griot.operator("GET", "/api/dead-letters")).json()["unreadable"]
    assert {each["id"] for each in listed} == set(damaged)
    for path in (f"/api/reports/{damaged[0]}", f"/console/reports/{damaged[0]}"):
        response = await griot.operator("GET", path)
        assert response.status_code == 422 and "cannot be read" in response.text
    assert "cannot be read" in (await cli("reports", "show", damaged[0], settings=griot.settings)).stderr
    assert "10 unreadable" in (await cli("doctor", settings=griot.settings)).stdout

    assert (await griot.operator("DELETE", "/api/users/child-1")).json()["reports"] == 10
    assert await store.call("EXISTS", *(store.keys.record(id).name for id in damaged)) == 0
    assert (await griot.metric("griot_unreadable"), await griot.metric("griot_pending_deliveries")) == (0, 2)


async def test_a_summary_and_an_escalation_go_out_without_it(start, sandbox, advance):
    griot = await start({"oncall.flood.pings": 1})
    await griot.delivery(await griot.file(), "whatsapp", "delivered")
    ids = [await griot.file(category="answer_rejected") for _ in range(3)]
    for id in ids:
        await griot.delivery(id, "whatsapp", "summarised")
    await damage(griot, ids[0])
    advance(600)
    await eventually(lambda: len(sandbox.twilio.sent) == 3)
    assert all("2 signalements" in ping.text for ping in sandbox.twilio.sent[1:])


async def test_the_team_hears_that_its_alerts_were_not_sent_and_it_is_unlisted_once_gone(
    start, sandbox, monkeypatch
):
    web = await start(worker=False)
    await damage(web, id := await web.file())
    monkeypatch.setattr(housekeeping, "LOST_AFTER_SECONDS", 0)
    griot = await start(GRIOT_HEARTBEAT_SECONDS="0.1")
    await eventually(lambda: any(f"{id} est illisible" in mail.part("plain") for mail in sandbox.mail.mails))
    await griot.drained()

    await damage(griot, id, [("DEL",)])

    async def unlisted():
        return await griot.metric("griot_unreadable") == 0

    await eventually(unlisted)


@pytest.mark.parametrize("damaged", ["context", "window", "progress"])
async def test_unreadable_working_state_loses_no_alert(start, sandbox, damaged):
    griot = await start({"oncall.escalation.steps": [{"after": 0.1, "to": "whatsapp"}]})
    store, [phone] = griot.service.store, griot.service.notifier.group("whatsapp")
    key, field = {
        "context": (store.keys.session(Conversation("voice", "call-1")), "context"),
        "window": (store.keys.phone(phone.id), "gate"),
        "progress": (store.keys.escalation, "climb"),
    }[damaged]
    await store.call("HSET", key.name, field, "{")
    await griot.file(call_id="call-1", severity="critical")
    await eventually(lambda: len(sandbox.twilio.sent) == 2)


async def test_a_mended_records_alerts_are_sent(start, sandbox, monkeypatch):
    web = await start(worker=False)
    store, id = web.service.store, await web.file("xylophone")
    data = await store.call("HGET", store.keys.record(id).name, "data")
    await damage(web, id)
    monkeypatch.setattr(housekeeping, "LOST_AFTER_SECONDS", 0)
    griot = await start(GRIOT_HEARTBEAT_SECONDS="0.1")
    await eventually(lambda: sandbox.mail.mails)
    await griot.drained()
    await damage(web, id, [("HSET", "data", data)])
    await eventually(lambda: any("xylophone" in mail.part("plain") for mail in sandbox.mail.mails))


async def test_a_key_of_the_wrong_type_is_a_crash_of_its_job_and_not_an_outage(griot, sandbox, caplog):
    store, [phone] = griot.service.store, griot.service.notifier.group("whatsapp")
    await store.call("SET", store.keys.phone(phone.id).name, "text")
    await griot.file()
    await eventually(lambda: "job.crashed" in caplog.messages)
    await store.delete(store.keys.phone(phone.id))
    await eventually(lambda: sandbox.twilio.sent)
    assert "worker.waiting_for_redis" not in caplog.messages
