"""Children's data: lifetimes, erasure and logs."""

import json
import re
import signal
import time
from logging import makeLogRecord
from types import SimpleNamespace

import pytest

from griot.app.logs import JsonFormatter
from griot.app.sandbox import ON_CALL
from griot.app.sandbox.twilio import error
from griot.notifications.storage.keys import DAY
from tests.harness import BACKUP, cli, eventually
from tests.stored import contents

CHILD = {"id": "child-7781", "name": "Zalika Ouedraogo", "level": "CM2"}
WORD = "xylophone"
EVERYTHING = {
    "GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com",
    "GRIOT_SAFEGUARDING_KEY": "lead-7c1f9a52e4b8d306",
    "GRIOT_BACKUP_WHATSAPP_TO": BACKUP,
}


async def use_everything(griot, sandbox):
    """One child on every path, leaving deliveries sent, pending, dead and summarised."""
    await griot.config("warm-up", message="Bonjour")  # A new process is slow until it has read its rules.
    sandbox.mail.faults.queue.append(f"554 Refused for {WORD}")
    sandbox.twilio.faults.queue.append(error(429, 20429, f"Slow down, {WORD}", Retry_After="600"))
    created = (
        await griot.backend("POST", "/api/voice/calls", {"user": CHILD, "conversation_id": "talk-1"})
    ).json()
    call = sandbox.ultravox.calls[created["call_id"]]
    await call.join()
    call.say("user", f"mon {WORD}")
    replies = [await call.use("report_bug", description=f"{WORD} {n}", severity="critical") for n in range(4)]
    await call.use(
        "interactive_quiz", question=f"{WORD} ?", options=["2", "3"], correct_index=1, expression="1+1"
    )
    await call.use("check_answer", answer=WORD)
    await call.end()
    await call.bill()
    id = replies[0].headers["x-report-id"]

    async def attached():
        return (await griot.report(id))["transcript"]

    await eventually(attached)
    await griot.file(f"{WORD} avant", "late-call")
    await griot.identify("late-call", user=CHILD)
    await griot.config("chat-1", user=CHILD, message=WORD)
    await griot.chat("report-bug", "chat-1", description=WORD, turns=[{"role": "user", "content": WORD}])
    await griot.chat("flag-distress", "chat-1", description=WORD)
    token = (await griot.backend("POST", "/api/report-tokens", {"user": CHILD})).json()["token"]
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "k"}
    assert (await griot.backend("POST", "/api/reports", {"description": WORD}, **headers)).status_code == 202
    await griot.backend("POST", "/api/reports", {"description": WORD, "user": WORD})
    await griot.request("GET", f"/console/link/{token}?user={CHILD['id']}")

    await sandbox.twilio.write(griot.url, ON_CALL, "ack")
    await griot.resolve_safeguarding()
    return id, token


@pytest.fixture
async def griot(start, subscriber):
    return await start(**EVERYTHING, **subscriber, GRIOT_RETENTION_DAYS="7", GRIOT_STATS_DAYS="40")


DAYS_KEPT = {":stats:|:counters$": 40, ":(pin|arms|reported):": 30, ":record:": 7, "": 8}


async def test_every_key_has_a_lifetime_from_the_retention_settings(griot, sandbox):
    await use_everything(griot, sandbox)

    keys = await contents(griot.service.store)
    assert [key for key, each in keys.items() if each["ttl"] == -1] == []
    assert len(keys) > 50 and any(key.endswith(":timers") for key in keys)
    for key, each in keys.items():
        days = next(days for kind, days in DAYS_KEPT.items() if re.search(kind, key))
        assert each["ttl"] <= days * DAY, key
        is_needed_for_erasure = re.search(":(user|filed):", key) and ":quota:" not in key
        assert each["ttl"] > 7 * DAY or not is_needed_for_erasure
        assert each["ttl"] <= 7 * DAY or WORD not in repr(each)


async def test_erasing_a_user_leaves_no_trace_and_spares_others(griot, sandbox):
    await griot.identify("other-call", user={"id": "other"})
    await griot.delivery(other := await griot.file(call_id="other-call"), "whatsapp", "delivered")
    id, _ = await use_everything(griot, sandbox)
    traces = (WORD, CHILD["id"], "Zalika")
    before = repr(await contents(griot.service.store))
    assert all(trace in before for trace in traces)

    erased = (await griot.operator("DELETE", f"/api/users/{CHILD['id']}", ultravox="true")).json()

    assert erased == {
        "reports": 8,
        "calls": 2,
        "conversations": 2,
        "held": [],
        "ultravox_deleted": 2,
        "ultravox_failed": {},
    }
    left = await contents(griot.service.store)
    assert [key for key, each in left.items() if any(trace in key + repr(each) for trace in traces)] == []
    assert sandbox.ultravox.calls == {}
    assert (await griot.operator("GET", f"/api/reports/{id}")).status_code == 404
    assert [report["id"] for report in await griot.reports()] == [other]
    assert await griot.metric("griot_dead_letters") == 0


async def test_shortening_retention_leaves_older_reports_listed_and_erasable(start, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(
            "griot.notifications.clock.time",
            SimpleNamespace(time_ns=lambda: time.time_ns() - 10 * DAY * 10**9),
        )
        before = await start(worker=False)
        await before.identify(user=CHILD)
        kept, expired = await before.file("un", "call-1"), await before.file("deux")
    await before.stop()
    store = (await start(worker=False)).service.store
    await store.call("DEL", store.keys.record(expired).name)

    after = await start(GRIOT_RETENTION_DAYS="2", GRIOT_HEARTBEAT_SECONDS="0.1")
    await after.config(user=CHILD)

    async def trimmed():
        return await store.call("ZCARD", store.keys.listing("bug", "open", "medium").name) == 1

    await eventually(trimmed)
    assert [report["id"] for report in await after.reports()] == [kept]
    assert await store.call("TTL", store.keys.user(CHILD["id"]).name) > 30 * DAY
    assert (await after.operator("DELETE", f"/api/users/{CHILD['id']}")).json()["reports"] == 1


async def test_erasure_cancels_pending_deliveries_and_says_what_ultravox_still_holds(start, sandbox):
    web = await start(worker=False)
    created = (await web.backend("POST", "/api/voice/calls", {"user": CHILD})).json()
    await web.file(call_id=created["call_id"])

    result = await cli("users", "erase", CHILD["id"], "--ultravox", settings=web.settings)
    assert (
        result.returncode == 1 and "425" in json.loads(result.stdout)["ultravox_failed"][created["call_id"]]
    )

    griot = await start()
    await griot.delivery(await griot.file("un autre"), "email", "sent")
    assert len(sandbox.mail.mails) == 1
    sandbox.ultravox.calls[created["call_id"]].facts["billingStatus"] = "BILLING_STATUS_BILLED"
    assert (await cli("users", "erase", CHILD["id"], "--ultravox", settings=web.settings)).returncode == 0
    assert sandbox.ultravox.calls == {}


async def test_the_logs_hold_ids_and_outcomes_but_no_secret_name_or_spoken_word(spawn, sandbox, subscriber):
    server = await spawn("serve", **EVERYTHING, **subscriber)
    id, token = await use_everything(server.client, sandbox)
    await server.client.operator("DELETE", f"/api/users/{CHILD['id']}")
    server.process.send_signal(signal.SIGTERM)
    await eventually(lambda: server.process.poll() == 0)

    log = server.log.read_text()
    events = {json.loads(line)["event"] for line in log.splitlines()}
    assert id in log and events >= {
        "tool.called",
        "delivery.sent",
        "delivery.retry",
        "delivery.dead",
        "user.erased",
    }
    secrets = [
        value for name, value in server.settings.items() if name.endswith(("_SECRET", "_KEY", "_TOKEN"))
    ]
    private = [*secrets, sandbox.receiver.secret, token, WORD, "Zalika", CHILD["id"], ON_CALL, "wss://"]
    assert len(secrets) == 8 and [each for each in private if each in log] == []


def test_an_exceptions_text_stays_out_of_the_logs():
    try:
        raise ValueError(WORD)
    except ValueError as crash:
        record = makeLogRecord(
            {"name": "library", "msg": "failed: %s", "args": (WORD,), "levelname": "ERROR"}
        )
        record.exc_info = (ValueError, crash, None)
    line = JsonFormatter().format(record)
    assert json.loads(line)["error"] == "ValueError" and WORD not in line
