"""Receipts, answers, escalation, quiet hours and floods."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from griot.app.sandbox import ON_CALL
from griot.app.sandbox.twilio import error
from griot.config.env import Env
from griot.config.profile import load_profile
from griot.config.schema import Flood
from griot.notifications.oncall import flood
from griot.notifications.oncall.quiet_hours import ping_time
from griot.notifications.reports.report import Report
from griot.notifications.storage.pings import Window
from tests.harness import BACKUP, QUICK_RETRIES, edited_profile, eventually

PROFILE = load_profile(Env({}))
WORDS = PROFILE.replies
SMS = {"TWILIO_SMS_FROM": "+15550100000", "GRIOT_SMS_TO": ON_CALL}
LADDER = {"GRIOT_BACKUP_WHATSAPP_TO": BACKUP, "TWILIO_CALL_FROM": "+15550100000", "GRIOT_CALL_TO": ON_CALL}
WHATSAPP = f"whatsapp:{ON_CALL}"


def steps(*after):
    return {
        "oncall.escalation.steps": [
            {"after": a, "to": to} for a, to in zip(after, ("whatsapp", "backup", "call"), strict=True)
        ]
    }


async def pings(sandbox, count):
    await eventually(lambda: len(sandbox.twilio.sent) >= count, 30)
    return sandbox.twilio.sent


async def test_twilios_signature_vector(start):
    griot = await start(
        GRIOT_PUBLIC_URL="https://alerts.example.test", TWILIO_AUTH_TOKEN="test-token", worker=False
    )
    form = {
        "Body": "reçu",
        "ErrorCode": "",
        "MessageSid": "SM1",
        "MessageStatus": "delivered",
        "To": "whatsapp:+2250700000000",
    }
    assert griot.service.twilio.signed("/twilio/status?alert=42", form, "t9G/AZwAg84191ND7mPxBEly84M=")
    assert not griot.service.twilio.signed("/twilio/status?alert=43", form, "t9G/AZwAg84191ND7mPxBEly84M=")


async def test_a_receipt_only_moves_forward_and_needs_twilios_signature(griot, sandbox):
    sandbox.twilio.sends_receipts = False
    await griot.delivery(id := await griot.file(), "whatsapp", "sent")
    [ping] = sandbox.twilio.sent
    url = ping.form["StatusCallback"].partition("#")[0]
    for headers in ({}, {"X-Twilio-Signature": "forged"}, {"X-Twilio-Signature": b"\xe9"}):
        assert (
            await sandbox.http.post(url, data={"MessageStatus": "failed"}, headers=headers)
        ).status_code == 401

    for status, expected in [
        ("sent",) * 2,
        ("queued", "sent"),
        ("read",) * 2,
        ("delivered", "read"),
        ("failed", "read"),
        ("new", "read"),
    ]:
        assert (await sandbox.twilio.receipt(ping, status)).status_code == 204
        assert (await griot.delivery(id, "whatsapp", "sent", "delivered"))["receipt"] == expected
    assert (await griot.report(id))["state"] == "open"


@pytest.mark.parametrize(("window_open", "state"), [(True, "delivered"), (False, "dead")])
async def test_a_receipt_that_outruns_the_201_has_the_last_word(griot, sandbox, window_open, state):
    sandbox.twilio.receipt_first, sandbox.twilio.window_open = True, window_open
    id = await griot.file()

    async def answered():
        return (await griot.delivery(id, "whatsapp", state))["provider_id"]

    assert await eventually(answered) == sandbox.twilio.sent[0].sid


async def test_a_failed_receipt_falls_back_once(start, sandbox):
    griot = await start({"oncall.receipt_timeout": 0.3}, **SMS, **LADDER)
    sandbox.twilio.window_open = False
    id = await griot.file()

    assert "63016" in (await griot.delivery(id, "whatsapp", "dead"))["error"]
    await griot.delivery(id, "sms", "delivered", cause="fallback")
    await sandbox.twilio.receipt(sandbox.twilio.sent[0], "failed", 63016)
    await griot.worked_off(within=10)
    assert [ping.to for ping in sandbox.twilio.sent] == [WHATSAPP, ON_CALL]


async def test_silence_falls_back_to_the_next_contact_and_no_further(start, sandbox):
    griot = await start({"oncall.receipt_timeout": 0.3}, **LADDER)
    sandbox.twilio.sends_receipts = False
    await griot.delivery(await griot.file(), "whatsapp", "sent", cause="fallback")
    await griot.worked_off(within=10)
    assert [ping.to for ping in sandbox.twilio.sent] == [WHATSAPP, f"whatsapp:{BACKUP}"]


async def test_a_lost_callback_is_made_up_for_by_asking(start, sandbox):
    griot = await start({"oncall.receipt_timeout": 1}, **SMS, GRIOT_PUBLIC_URL="")
    await griot.delivery(await griot.file(), "whatsapp", "delivered")
    assert len(sandbox.twilio.sent) == 1


async def test_a_receipt_for_a_passing_fault_sends_a_new_message(start, sandbox):
    griot = await start(QUICK_RETRIES)
    sandbox.twilio.sends_receipts = False
    await griot.delivery(id := await griot.file(), "whatsapp", "sent")
    sandbox.twilio.sends_receipts = True
    await sandbox.twilio.receipt(sandbox.twilio.sent[0], "failed", 63018)
    assert len((await griot.delivery(id, "whatsapp", "delivered"))["attempts"]) == 2


@pytest.mark.parametrize(
    "urgent", [{"severity": "critical"}, {"severity": "low", "category": "answer_rejected"}]
)
async def test_an_ignored_urgent_report_goes_through_every_step_then_stops(start, sandbox, urgent):
    griot = await start(steps(0.6, 0.3, 0.3), **LADDER)
    await griot.delivery(await griot.file(severity="high"), "whatsapp", "delivered")
    id = await griot.file(**urgent)

    await pings(sandbox, 5)
    await griot.worked_off(within=10)
    _, _, repeat, _, call = sandbox.twilio.sent
    assert [ping.to for ping in sandbox.twilio.sent] == [WHATSAPP] * 3 + [f"whatsapp:{BACKUP}", ON_CALL]
    assert "RAPPEL" in repeat.text and id in repeat.text
    assert (await griot.report(id))["state"] == "open"  # Voicemail may have answered.
    assert await sandbox.twilio.press(call, "1") == f"{id} : pris en charge."


async def test_an_escalation_survives_a_kill_and_a_reply_stops_it(spawn, start, sandbox, tmp_path):
    profile = edited_profile(tmp_path / "profile", steps(3, 3, 0.1))
    server = await spawn("serve", GRIOT_PROFILE=str(profile), **LADDER)
    await server.client.delivery(id := await server.client.file(severity="critical"), "whatsapp", "delivered")
    server.kill()
    server.start()
    await server.ready(sandbox.http)

    assert "RAPPEL" in (await pings(sandbox, 2))[1].text
    assert await sandbox.twilio.write(server.url, ON_CALL, "ACK") == f"{id} : pris en charge."
    await (await start(worker=False, **LADDER)).worked_off(within=10)
    assert len(sandbox.twilio.sent) == 2


async def test_a_new_urgent_report_starts_at_the_bottom_once_the_last_is_acknowledged(start, sandbox):
    griot = await start(steps(0.5, 600, 600), **LADDER)
    for count in (2, 4):
        id = await griot.file(severity="critical")
        await pings(sandbox, count)
        await griot.operator("POST", f"/api/reports/{id}/ack")
    assert [ping.to for ping in sandbox.twilio.sent] == [WHATSAPP] * 4


async def test_a_report_that_joins_an_escalation_late_still_gets_every_step(start, sandbox):
    griot = await start(steps(0.3, 1.5, 0.3), **LADDER)
    await griot.file(severity="critical")
    await pings(sandbox, 2)
    late = await griot.file(severity="critical")

    await pings(sandbox, 8)
    await griot.worked_off(within=10)
    taken = [
        entry["detail"].partition(",")[0]
        for entry in (await griot.report(late))["timeline"]
        if entry["event"] == "escalated"
    ]
    assert taken == ["backup", "call", "whatsapp", "backup", "call"] and len(sandbox.twilio.sent) == 8


async def test_a_lost_escalation_timer_is_set_again(start, sandbox):
    web = await start(steps(0.1, 600, 600), worker=False)
    await web.file(severity="critical")
    await web.lose_jobs()
    await start(steps(0.1, 600, 600), GRIOT_HEARTBEAT_SECONDS="0.2")
    assert "RAPPEL" in (await pings(sandbox, 1))[0].text


async def test_a_bare_ack_never_takes_an_alert_that_did_not_get_through(griot, sandbox):
    await griot.delivery(seen := await griot.file(), "whatsapp", "delivered")
    sandbox.twilio.faults.queue.append(error(400, 21211))
    await griot.delivery(unseen := await griot.file(), "whatsapp", "dead")
    assert await sandbox.twilio.write(griot.url, ON_CALL, "ok") == f"{seen} : pris en charge."

    await griot.operator("POST", f"/api/reports/{unseen}/resolve")
    assert await griot.metric("griot_dead_letters") == 0  # A ping for a closed report is owed to nobody.


async def test_replaying_a_night_of_dead_reminders_is_not_a_flood(start, sandbox, advance):
    griot = await start(steps(0.05, 600, 600))
    sandbox.twilio.faults.always = lambda: error(401, 20003)
    ids = []
    for _ in range(8):
        await griot.delivery(
            id := await griot.file(severity="critical"), "whatsapp", "dead", cause="escalation1"
        )
        ids.append(id)
    sandbox.twilio.faults.always = lambda: None
    await griot.stop()

    later = await start()
    advance(120)
    await later.operator("POST", "/api/dead-letters/replay")
    for id in ids:
        await later.delivery(id, "whatsapp", "delivered", "summarised", cause="escalation1")
    assert len({ping.text.partition(" :")[0] for ping in sandbox.twilio.sent}) <= 5


async def test_a_hundred_critical_reports_escalate_as_one(start, sandbox, advance):
    workers = [await start(steps(300, 600, 600)) for _ in range(2)]
    ids = []
    for _ in range(10):
        ids += await asyncio.gather(*(workers[n % 2].file(severity="critical") for n in range(10)))
    await eventually(lambda: len(sandbox.mail.mails) == 100, 40)
    advance(300)

    [reminder] = await eventually(lambda: [ping for ping in sandbox.twilio.sent if "RAPPEL" in ping.text], 40)
    assert "CRITIQUE · 100 signalements" in reminder.text
    await sandbox.twilio.write(workers[0].url, ON_CALL, "ack")
    assert {each["id"] for each in await workers[0].reports(state="acknowledged", limit=200)} == set(ids)
    assert len(sandbox.twilio.sent) == 4


async def test_the_night_of_120_reports_is_five_pings_and_120_emails(start, sandbox, advance):
    """Two workers. The summary is due when the ten-minute window ends."""
    workers = [await start({"oncall.escalation.steps": []}) for _ in range(2)]

    async def report(n):
        griot = workers[n % 2]
        await griot.identify(
            f"c{n}", model="ultravox-bad" if n % 4 else "ultravox-good", prompt_version="v-new"
        )
        return await griot.file(
            f"panne {n}", f"c{n}", severity="critical" if n in (60, 90) else "low", category="audio"
        )

    for batch in range(12):
        await asyncio.gather(*(report(n) for n in range(batch * 10, batch * 10 + 10)))
        await pings(sandbox, 3)

    async def only_the_summary_is_owed():
        return await workers[0].metric("griot_pending_deliveries") == 1

    await eventually(only_the_summary_is_owed, 40)
    advance(600)
    *early, first_critical, summary = await pings(sandbox, 5)
    assert len(early) == 3 and "panne 60" in first_critical.text
    for fact in ("CRITIQUE · 116 signalements", "Son ou micro", "ultravox-bad", "v-new"):
        assert fact in summary.text
    await eventually(lambda: len(sandbox.mail.mails) == 120)
    await sandbox.twilio.write(workers[0].url, ON_CALL, "Je prends", OriginalRepliedMessageSid=summary.sid)
    assert len(await workers[1].reports(state="acknowledged", limit=200)) == 116
    assert (len(sandbox.twilio.sent), len(sandbox.mail.mails)) == (5, 120)


async def test_the_end_of_a_twilio_outage_is_not_a_flood(start, sandbox):
    griot = await start(QUICK_RETRIES)
    sandbox.twilio.faults.always = lambda: error(503, 20503)
    ids = [await griot.file() for _ in range(10)]
    await eventually(lambda: sandbox.twilio.faults.requests > 9)
    sandbox.twilio.faults.always = lambda: None
    states = [(await griot.delivery(id, "whatsapp", "delivered", "summarised"))["state"] for id in ids]
    assert states.count("delivered") == len(sandbox.twilio.sent) == 3


@given(st.lists(st.tuples(st.integers(0, 400), st.booleans()), max_size=60))
def test_no_window_holds_more_than_three_pings_and_one_critical(arrivals):
    recent_pings, at, sent, last_critical = Window(), datetime(2026, 1, 1, tzinfo=UTC), [], None
    window = timedelta(seconds=600)
    for n, (gap, critical) in enumerate(arrivals):
        at += timedelta(seconds=gap)
        first_critical = critical and (last_critical is None or at - last_critical >= window)
        ping, policy = flood.Ping(str(n), critical, at), Flood(pings=3, window=600)
        if flood.has_room(recent_pings, ping, policy):
            flood.count(recent_pings, ping, policy)
            sent.append((at, critical))
            last_critical = at if critical else last_critical
        else:
            assert not first_critical
        recent = [critical for then, critical in sent if at - then < window]
        assert len(recent) <= 3 + any(recent)


@pytest.mark.parametrize(
    ("at", "fields", "rings"),
    [
        ("2026-01-10T21:30Z", {}, "2026-01-11T06:00Z"),
        ("2026-01-11T03:00Z", {}, "2026-01-11T06:00Z"),
        ("2026-03-28T22:00Z", {}, "2026-03-29T05:00Z"),  # The clocks change that night.
        ("2026-01-11T06:00Z", {}, None),
        ("2026-01-11T20:59Z", {}, None),
        ("2026-01-11T03:00Z", {"severity": "medium"}, None),
        ("2026-01-11T03:00Z", {"category": "answer_rejected"}, None),
    ],
)
def test_quiet_hours_hold_low_severities_until_morning(tmp_path, at, fields, rings):
    edits = {"time_zone": "Europe/Paris", "oncall.quiet_hours": {"start": "22:00", "end": "07:00"}}
    profile = load_profile(Env({"GRIOT_PROFILE": str(edited_profile(tmp_path, edits))}))
    report = Report(
        **{"created_at": at, "source": "chat", "severity": "low", "category": "other", "description": "x"}
        | fields
    )
    assert ping_time(profile, report) == datetime.fromisoformat(rings or at)


async def test_a_held_ping_is_emailed_at_once_and_cancelled_by_an_acknowledgement(start, sandbox):
    begin, end = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))
    griot = await start({"oncall.quiet_hours": {"start": begin, "end": end}})
    await griot.delivery(id := await griot.file(severity="low"), "email", "sent")
    assert f"T{end}:00" in (await griot.delivery(id, "whatsapp", "pending"))["next_attempt_at"]
    await griot.operator("POST", f"/api/reports/{id}/ack")
    await griot.delivery(id, "whatsapp", "cancelled")
    assert sandbox.twilio.sent == []
