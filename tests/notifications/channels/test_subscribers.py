import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from starlette.responses import RedirectResponse, Response

from griot import ConfigError
from tests.harness import QUICK_RETRIES, cli, eventually

OLD = "whsec_b2xkLTdkMWU1YTkzYzBiNjRmMjg1"


def subscribers(sandbox, secret=None, **events):
    entries = [
        {"url": sandbox.receiver.url(name), "secret": secret or sandbox.receiver.secret, "events": wanted}
        for name, wanted in events.items()
    ]
    return {"GRIOT_SUBSCRIBERS": json.dumps(entries)}


async def test_each_subscriber_gets_the_events_it_asked_for_signed(start, sandbox):
    receiver = sandbox.receiver
    griot = await start(
        **subscribers(sandbox, f"{receiver.secret},{OLD}", calls=["call.*"], reports=["report.*"])
    )
    await griot.event("call.joined")
    id = await griot.file("Ça coupe")
    for action in ("ack", "ack", "resolve", "ack"):
        await griot.operator("POST", f"/api/reports/{id}/{action}")

    await eventually(lambda: len(receiver.received) == 4)
    assert [event["type"] for event in receiver.events("calls")] == ["call.joined"]
    assert sorted((e["type"], e["data"]["id"], e["data"]["state"]) for e in receiver.events("reports")) == [
        ("report.acknowledged", id, "acknowledged"),
        ("report.created", id, "open"),
        ("report.resolved", id, "resolved"),
    ]
    assert len({each.headers["webhook-id"] for each in receiver.received}) == 4
    for each in receiver.received:
        assert Webhook(receiver.secret).verify(each.body, each.headers) == Webhook(OLD).verify(
            each.body, each.headers
        )
        with pytest.raises(WebhookVerificationError):
            Webhook(OLD).verify(each.body + b" ", each.headers)


async def test_retries_keep_the_id_and_follow_no_redirect(start, sandbox, subscriber):
    griot = await start(QUICK_RETRIES, **subscriber)
    redirect = RedirectResponse(sandbox.receiver.url("elsewhere"))
    sandbox.receiver.faults.queue.extend([Response(None, 500), redirect, Response(None, 404)])

    webhook = await griot.delivery(await griot.file(), "webhook", "sent")

    assert [attempt["error"] for attempt in webhook["attempts"]] == ["HTTP 500", "HTTP 307", "HTTP 404", None]
    assert (
        len({(each.name, each.headers["webhook-id"], each.body) for each in sandbox.receiver.received}) == 1
    )


async def test_410_ends_the_attempts_and_a_call_event_can_be_replayed(start, sandbox):
    griot = await start(**subscribers(sandbox, calls=["call.ended"]))
    sandbox.receiver.faults.queue.append(Response(None, 410))
    await griot.event("call.ended")

    await eventually(lambda: griot.metric("griot_dead_letters"))
    [event] = (await griot.operator("GET", "/api/dead-letters")).json()["items"]
    assert [attempt["error"] for attempt in event["deliveries"][0]["attempts"]] == ["HTTP 410"]
    assert (await griot.operator("POST", "/api/dead-letters/replay")).json() == {"replayed": 1}
    await griot.drained()
    assert len(sandbox.receiver.events("calls")) == 2 and not await griot.metric("griot_dead_letters")


async def test_a_dead_letter_is_announced_once_even_if_the_announcement_dies(start, sandbox):
    griot = await start(**subscribers(sandbox, subscriber=["delivery.failed"]))
    sandbox.mail.faults.queue.append("550 No")
    sandbox.receiver.faults.always = lambda: Response(None, 410)
    id = await griot.file()

    async def both_dead():
        return (
            await griot.metric("griot_dead_letters") == 2
            and await griot.metric("griot_pending_deliveries") == 0
        )

    await eventually(both_dead)
    [event] = sandbox.receiver.events()
    assert event["data"] == {
        "id": id,
        "channel": "email",
        "cause": "alert",
        "reason": "refused",
        "attempts": 1,
    }


async def test_a_slow_subscriber_delays_no_alert(start, sandbox, subscriber):
    griot = await start(**subscriber)
    sandbox.receiver.faults.delay = lambda: 3600
    for n in range(60):
        await griot.event("call.joined", f"c{n}")
    id = await griot.file()
    await griot.delivery(id, "email", "sent")
    await griot.delivery(id, "whatsapp", "delivered")
    assert (await griot.delivery(id, "webhook", "pending"))["attempts"] == []


async def test_a_secret_that_is_not_base64_is_refused_without_being_quoted(start, sandbox):
    with pytest.raises(ConfigError, match=r"GRIOT_SUBSCRIBERS.*griot webhook-secret") as refused:
        await start(**subscribers(sandbox, "our-own-4f9c2e71b8", reports=["report.created"]))
    assert "our-own" not in str(refused.value)


async def test_a_new_secret_suits_the_standards_library(start, sandbox):
    secret, another = [(await cli("webhook-secret")).stdout.strip() for _ in range(2)]
    griot = await start(**subscribers(sandbox, secret, reports=["report.created"]))
    await griot.delivery(await griot.file(), "webhook", "sent")
    [event] = sandbox.receiver.received
    assert Webhook(secret).verify(event.body, event.headers) and secret != another
    assert not any("GRIOT_SUBSCRIBERS" in each for each in griot.service.warnings)
