"""The right people, the right amount: what flood control counts, and what gets past a limit."""

import pytest
from starlette.responses import HTMLResponse

from griot.app.sandbox.twilio import error
from tests.harness import QUICK_RETRIES, eventually


@pytest.mark.parametrize("reply", [error(504, 20504), error(500, 20500), HTMLResponse("Unavailable", 503)])
async def test_an_attempt_that_may_have_rung_counts(start, sandbox, advance, reply):
    griot = await start(QUICK_RETRIES | {"oncall.escalation.steps": [], "oncall.fallback": []})
    sandbox.twilio.faults.always = lambda: reply
    for id in [await griot.file() for _ in range(3)]:
        await griot.delivery(id, "whatsapp", "summarised")
    assert sandbox.twilio.faults.requests == 3

    advance(600)  # The summary goes, and its own retries count too.
    await eventually(lambda: sandbox.twilio.faults.requests == 7)
    await griot.worked_off(within=5)
    assert sandbox.twilio.faults.requests == 7

    sandbox.twilio.faults.always = lambda: None
    advance(600)
    [summary] = await eventually(lambda: sandbox.twilio.sent)
    assert "3 signalements" in summary.text


async def test_an_escalation_step_that_may_have_rung_is_not_repeated_freely(start, sandbox):
    griot = await start(QUICK_RETRIES | {"oncall.escalation.steps": [{"after": 1, "to": "whatsapp"}]})
    await griot.delivery(id := await griot.file(severity="critical"), "whatsapp", "delivered")
    sandbox.twilio.faults.always = lambda: error(504, 20504)
    await griot.delivery(id, "whatsapp", "summarised", cause="escalation1")
    assert sandbox.twilio.faults.requests <= 4


async def test_a_callback_for_a_message_that_twilio_took_despite_its_error_ends_the_retries(start, sandbox):
    griot = await start({"oncall.retry.first": 600})
    sandbox.twilio.faults.queue.append(error(503, 20503))
    id = await griot.file()
    await eventually(lambda: griot.metric('griot_deliveries_total{channel="whatsapp",outcome="retry"'))
    [phone] = griot.service.notifier.group("whatsapp")
    url = f"{griot.url}/webhooks/twilio/status?delivery={id}_alert-{phone.id}&attempt=1"
    await sandbox.twilio.post(url, {"MessageStatus": "sent"})
    assert (await griot.delivery(id, "whatsapp", "sent"))["next_attempt_at"] is None


async def test_slack_gets_three_messages_then_a_summary(start, sandbox, advance):
    griot = await start({"oncall.first": ["slack"]}, GRIOT_SLACK_WEBHOOK_URL=sandbox.receiver.url("slack"))
    for id in [await griot.file() for _ in range(10)]:
        await griot.delivery(id, "slack", "sent", "summarised")
    assert len(sandbox.receiver.received) == 3
    advance(600)
    await eventually(lambda: len(sandbox.receiver.received) == 4)
    assert "7 signalements" in sandbox.receiver.events("slack")[-1]["text"]


async def test_the_first_critical_text_past_a_calls_limit_reaches_the_team_once(griot, sandbox):
    for text in ("un", "deux", "trois"):
        await griot.delivery(await griot.file(text, "call-1", severity="low"), "whatsapp", "delivered")
    assert (await griot.voice("report-bug", description="haut", severity="high")).json()[
        "status"
    ] == "limited"

    replies = [
        await griot.voice("report-bug", description=text, severity="critical")
        for text in ("tout est noir", "tout est noir", "autre chose")
    ]

    assert [each.json()["status"] for each in replies] == ["reported", "duplicate", "limited"]
    id = replies[0].headers["x-report-id"]
    assert [each.headers.get("x-report-id") for each in replies] == [id, id, None]
    await griot.drained()
    assert len(sandbox.mail.mails) == len(sandbox.twilio.sent) == 4
    assert "tout est noir" in sandbox.twilio.sent[-1].text and "CRITIQUE" in sandbox.twilio.sent[-1].text


async def test_so_does_the_first_past_a_users_hourly_allowance_but_not_a_reused_key(start):
    griot = await start({"reports.per_user_per_hour": 1}, worker=False)

    async def post(text, severity="critical", **headers):
        body = {"description": text, "severity": severity, "user": {"id": "u"}}
        return (await griot.backend("POST", "/api/reports", body, **headers)).status_code

    assert await post("un", "low", **{"Idempotency-Key": "k"}) == 202
    assert await post("deux", **{"Idempotency-Key": "k"}) == 422
    assert [await post("trois"), await post("quatre")] == [202, 429]
    assert [report["description"] for report in await griot.reports()] == ["trois", "un"]
