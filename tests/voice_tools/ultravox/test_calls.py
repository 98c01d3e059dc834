"""Creating Ultravox calls, and following them through their webhooks."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
from starlette.responses import JSONResponse, Response

from griot.app.sandbox.call import webhook_headers
from griot.app.sandbox.redis import free_port
from griot.notifications.retry import SendError
from griot.voice_tools.conversations.records import EVENTS
from griot.voice_tools.ultravox.client import signed
from tests.harness import CONFIRMATION, QUICK_RETRIES, eventually
from tests.ultravox_schema import needs_schemas, validate

AWA = {"id": "u-42", "name": "Awa"}
BODY = b'{"event":"call.ended","call":{"callId":"3c90c3cc-0d44-4b50-8888-8dd25736052a"}}'
VECTORS = {
    "2026-01-01T00:00:00.000000": "05fd3fa1697596bbec8d4fa1067c5475576552aa38732c7d5aba59b019daf248",
    "2026-01-01T00:00:00.000000+00:00": "8ddf1c4c3081fac77771a25c6669a77da40d9e6c9e8e79418564e1d4a10783c9",
}


async def create(griot, sandbox, **context):
    response = await griot.backend("POST", "/api/voice/calls", {"user": AWA} | context)
    assert response.status_code == 201, response.text
    return sandbox.ultravox.calls[response.json()["call_id"]]


async def state(griot, call_id="call-1"):
    return (await griot.backend("GET", f"/api/voice/calls/{call_id}")).json()


@needs_schemas
@pytest.mark.parametrize("base", ["deblo", "clinic"])
async def test_the_create_call_body_fits_ultravoxs_schema_with_unknown_keys_forbidden(start, sandbox, base):
    griot = await start(
        base=base, GRIOT_SAFEGUARDING_EMAIL_TO="a@example.com", GRIOT_FORWARD_SECRET=sandbox.receiver.secret
    )
    body = (await create(griot, sandbox, medium={"twilio": {}})).request

    validate(body, "ultravox.v1.StartCallRequest")
    body["selectedTools"][0]["temporaryTool"]["timeOut"] = "1s"
    with pytest.raises(jsonschema.ValidationError):
        validate(body, "ultravox.v1.StartCallRequest")


async def test_a_whole_call_from_creation_to_transcript(start, sandbox, subscriber):
    griot = await start(**subscriber, DEBLO_K12_VOICE_MODEL_POOL="ultravox-v0.6:1")
    response = await griot.backend("POST", "/api/voice/calls", {"user": AWA, "conversation_id": "conv-1"})
    created = response.json()
    call = sandbox.ultravox.calls[created["call_id"]]
    assert (created["join_url"], created["model"]) == (call.json["joinUrl"], "ultravox-v0.6")
    assert call.request["recordingEnabled"] is False
    assert {tool["temporaryTool"]["timeout"] for tool in call.request["selectedTools"][:-1]} == {"2.5s"}
    assert (await state(griot, call.id))["state"] == "created"

    await call.join()
    assert (await state(griot, call.id))["state"] == "joined"
    for n in range(12):
        call.say(("user", "agent")[n % 2], f"phrase {n}.")
    reply = await call.use("report_bug", description="Ça coupe", severity="high")
    assert reply.json()["message"] == CONFIRMATION
    call.stage, sandbox.ultravox.page_size = 1, 5
    call.say("user", "au revoir")
    await call.end()
    await call.bill()

    id = reply.headers["x-report-id"]

    async def attached():
        return (await griot.report(id))["transcript"]

    assert [turn["text"] for turn in await eventually(attached)][1:] == [
        f"phrase {n}." for n in range(12)
    ] + ["au revoir"]
    report = await griot.report(id)
    assert (report["user"], report["prompt_version"]) == (AWA, created["prompt_version"])
    assert [turn["text"] for turn in report["turns"]] == [f"phrase {n}." for n in range(2, 12)]
    await eventually(
        lambda: sandbox.mail.mails and sandbox.twilio.sent and len(sandbox.receiver.events()) == 5
    )
    assert "phrase 11." in sandbox.mail.mails[0].part("html") and "phrase" not in sandbox.twilio.sent[0].text
    assert {event["type"] for event in sandbox.receiver.events()} == {*EVENTS, "report.created"}
    assert {"state": "ended", "end_reason": "hangup", "reports": [id]}.items() <= (
        await state(griot, call.id)
    ).items()

    secrets = [
        griot.settings[name] for name in ("GRIOT_TOOL_SECRET", "ULTRAVOX_WEBHOOK_SECRET", "ULTRAVOX_API_KEY")
    ]
    assert not any(secret in response.text for secret in secrets)
    passed_on = json.dumps(
        [sandbox.receiver.events(), await state(griot, call.id), report], ensure_ascii=False
    )
    assert not any(text in passed_on for text in (*secrets, "wss://", call.request["systemPrompt"][:30]))
    assert not any(word in json.dumps(sandbox.receiver.events()) for word in ("Awa", "phrase"))


async def test_a_call_that_the_backend_creates_from_the_config_is_identified(griot, sandbox):
    body = (await griot.config(channel="voice", user=AWA))["request"]
    created = await sandbox.http.post(
        f"{sandbox.url}/api/calls", json=body, headers={"X-API-Key": sandbox.ultravox.api_key}
    )
    call = sandbox.ultravox.calls[created.json()["callId"]]
    await call.join()
    report = await griot.report((await call.use("report_bug", description="x")).headers["x-report-id"])
    assert (report["user"], report["conversation_id"], report["model"]) == (AWA, "conv-1", "ultravox-v0.7")


@pytest.mark.parametrize("status", [429, 503])
async def test_a_short_wait_for_capacity_is_absorbed_and_a_long_one_passed_on(griot, sandbox, status):
    sandbox.ultravox.faults.queue.append(Response(None, status, {"Retry-After": "0.05"}))
    await create(griot, sandbox)
    sandbox.ultravox.faults.queue.append(Response(None, status, {"Retry-After": "30"}))
    response = await griot.backend("POST", "/api/voice/calls", {})
    assert (response.status_code, response.headers["retry-after"]) == (status, "30")
    assert (sandbox.ultravox.faults.requests, len(sandbox.ultravox.calls)) == (3, 1)


async def test_a_call_whose_reply_was_lost_is_found_not_created_twice(start, sandbox):
    griot = await start(ULTRAVOX_TIMEOUT_SECONDS="0.5")
    await create(griot, sandbox)
    sandbox.ultravox.reply_delay = 3600
    call = await create(griot, sandbox, conversation_id="slow")
    assert len(sandbox.ultravox.calls) == 2 and call.request["metadata"]["conversation_id"] == "slow"


async def test_failures_to_create_name_their_cause_and_create_nothing(start, sandbox):
    sandbox.ultravox.faults.queue.extend([JSONResponse({}, 402), JSONResponse({}, 500)])
    cases = [
        ({}, 502, "subscription"),
        ({}, 502, "HTTP 500"),
        ({"ULTRAVOX_API_KEY": "wrong"}, 502, "ULTRAVOX_API_KEY"),
        ({"ULTRAVOX_API_KEY": ""}, 503, "ULTRAVOX_API_KEY"),
        ({"GRIOT_PUBLIC_URL": ""}, 503, "GRIOT_PUBLIC_URL"),
        ({"ULTRAVOX_BASE_URL": f"http://127.0.0.1:{free_port()}"}, 502, "cannot be reached"),
    ]
    for settings, status, cause in cases:
        response = await (await start(worker=False, **settings)).backend("POST", "/api/voice/calls", {})
        assert response.status_code == status and cause in response.json()["detail"]
    assert sandbox.ultravox.calls == {}


async def test_an_event_that_outruns_creation_is_not_undone(griot, sandbox):
    sandbox.ultravox.reply_delay = 3600
    creating = asyncio.create_task(create(griot, sandbox))
    [early] = (await eventually(lambda: sandbox.ultravox.calls)).values()
    await early.end("unjoined")
    sandbox.ultravox.faults.release()
    await creating
    assert {"state": "ended", "end_reason": "unjoined", "user": AWA}.items() <= (
        await state(griot, early.id)
    ).items()


@pytest.mark.parametrize(("timestamp", "signature"), VECTORS.items())
def test_the_fixed_signature_vectors_within_the_window_both_ways(timestamp, signature):
    def check(seconds=0, body=BODY, given=signature, secrets=("other", "test-secret-0123456789")):
        return signed(
            body, timestamp, given, secrets, 60, datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        )

    assert check() and check(60) and check(-60) and check(given=f"{'0' * 64} , {signature} ")
    assert not any(
        [check(61), check(-61), check(body=BODY + b" "), check(secrets=()), check(given="é"), check(given="")]
    )


async def test_only_a_fresh_signature_gets_in(start):
    new, old = "new-4f9c2e71b8a05d36", "old-7d1e5a93c0b64f28"
    griot = await start(ULTRAVOX_WEBHOOK_SECRET=f"{new},{old}", ULTRAVOX_WEBHOOK_WINDOW_SECONDS="600")
    now = datetime.now(UTC)
    cases = [
        (webhook_headers(BODY, old), 204),
        (webhook_headers(BODY, new, f"{now - timedelta(minutes=5):%Y-%m-%dT%H:%M:%SZ}"), 204),
        (webhook_headers(BODY, new, f"{now + timedelta(hours=2):%Y-%m-%dT%H:%M:%S}+02:00"), 204),
        (webhook_headers(BODY, new, (now + timedelta(minutes=11)).isoformat()), 401),
        (webhook_headers(BODY, new, str(int(now.timestamp()))), 401),
        (webhook_headers(BODY, "wrong"), 401),
        ({"X-Ultravox-Webhook-Signature": "00"}, 401),
        ({}, 401),
    ]
    for headers, status in cases:
        assert (
            await griot.request("POST", "/webhooks/ultravox", content=BODY, headers=headers)
        ).status_code == status
    closed = await start(ULTRAVOX_WEBHOOK_SECRET="")
    assert (await closed.event("call.ended")).status_code == 401


async def test_unknown_events_and_fields_are_accepted(griot):
    assert (await griot.event("call.teleported", extra={"a": 1})).status_code == 204
    assert (
        await griot.event("call.joined", extra=[], metadata="odd", model=5, endReason={})
    ).status_code == 204
    assert (await state(griot))["state"] == "joined"


async def test_any_order_and_repetition_gives_the_same_state_and_one_event_each(start, sandbox, subscriber):
    one, two = [await start({"review.rules": []}, **subscriber) for _ in range(2)]
    facts = [
        {"created": "t0"},
        {"joined": "t1"},
        {"ended": "t2", "endReason": "hangup"},
        {"billedDuration": "6s"},
    ]
    calls = {
        event: {k: v for each in facts[: n + 1] for k, v in each.items()} for n, event in enumerate(EVENTS)
    }
    rng, finals = random.Random(4), []
    for n in range(24):
        events = [*EVENTS, *rng.choices(EVENTS, k=rng.randint(0, 6))]
        rng.shuffle(events)
        posts = [
            rng.choice((one, two)).event(each, f"c{n}", metadata={"user_id": "u"}, **calls[each])
            for each in events
        ]
        if n % 2:
            await asyncio.gather(*posts)
        else:
            steps = []
            for post in posts:
                await post
                steps.append(["created", "joined", "ended"].index((await state(one, f"c{n}"))["state"]))
            assert steps == sorted(steps)
        finals.append(await state(one, f"c{n}") | {"call_id": "", "at": ""})

    assert all(final == finals[0] for final in finals)
    assert (finals[0]["state"], finals[0]["end_reason"], finals[0]["billed_duration"]) == (
        "ended",
        "hangup",
        "6s",
    )

    await one.drained()
    heard = sorted((event["data"]["call_id"], event["type"]) for event in sandbox.receiver.events())
    assert heard == sorted((f"c{n}", event) for n in range(24) for event in EVENTS)


async def test_an_inbound_call_gets_its_context_from_its_metadata(griot):
    metadata = {"user_id": "u-7", "user_name": "Kofi", "agent": "pro", "ultravox.sip.from": "+225"}
    await griot.event("call.started", metadata=metadata, model="ultravox-v0.7")
    report = await griot.report(await griot.file(call_id="call-1"))
    assert (report["user"], report["agent"], report["model"]) == (
        {"id": "u-7", "name": "Kofi"},
        "pro",
        "ultravox-v0.7",
    )


async def test_a_call_that_ends_in_an_error_reports_itself_under_a_cap(start):
    griot = await start({"reports.call_failures.per_hour": 2})
    reasons = ["hangup", "system_error", "connection_error", "system_error"]
    for n, reason in [*enumerate(reasons), (1, "system_error")]:
        assert (await griot.event("call.ended", f"c{n}", endReason=reason)).status_code == 204

    reports = await griot.reports()
    assert [(each["call_id"], each["source"], each["severity"]) for each in reports] == [
        ("c2", "system", "high"),
        ("c1", "system", "high"),
    ]
    assert "connection_error" in reports[0]["description"] and (await state(griot, "c3"))["state"] == "ended"


async def test_a_transcript_is_retried_and_reaches_a_report_filed_after_the_end(start, sandbox):
    griot = await start(QUICK_RETRIES | {"review.rules": []})
    call = await create(griot, sandbox)
    call.say("user", "allô")
    await call.end()
    await griot.worked_off(within=5)
    assert sandbox.ultravox.faults.requests == 1  # No report, no fetch.

    sandbox.ultravox.faults.queue.extend([Response(None, 503), Response("<html>")])
    id = await griot.file(call_id=call.id)

    async def attached():
        return (await griot.report(id))["transcript"]

    assert await eventually(attached) == [{"role": "user", "text": "allô"}]


async def test_a_profile_that_keeps_no_turns_asks_for_none_and_stores_none(start, sandbox):
    griot = await start({"reports.turns": 0})
    call = await create(griot, sandbox)
    assert "CONVERSATION_HISTORY" not in json.dumps(call.request)
    id = await griot.file(conversation_history=[{"role": "MESSAGE_ROLE_USER", "text": "secret"}])
    assert (await griot.report(id))["turns"] == []


async def test_endless_pages_are_bounded_and_our_key_stays_on_our_host(griot, sandbox):
    pages = iter(range(1000))
    elsewhere = sandbox.receiver.url("elsewhere")
    sandbox.ultravox.faults.always = lambda: JSONResponse(
        {"results": [{}], "next": f"{elsewhere}?cursor={next(pages)}"}
    )
    with pytest.raises(SendError, match="more than 200 pages"):
        await griot.service.ultravox.messages("c")
    assert sandbox.receiver.received == []


async def test_a_webhook_that_cannot_be_used_is_logged_without_its_content(griot, caplog):
    for body in (
        b'{"event": "call.xylophone"}',
        b'{"event": "call.ended", "call": "xylophone"}',
        b"xylophone",
    ):
        headers = webhook_headers(body, griot.settings["ULTRAVOX_WEBHOOK_SECRET"])
        await griot.request("POST", "/webhooks/ultravox", content=body, headers=headers)
    logged = [vars(record) for record in caplog.records if record.message == "webhook.unusable"]
    assert len({each["reason"] for each in logged}) == 3 and "xylophone" not in repr(logged)


async def test_the_backend_speaks_into_a_live_call_and_ends_it(griot, sandbox):
    call = await create(griot, sandbox)

    async def send(id=call.id, **body):
        return (await griot.backend("POST", f"/api/voice/calls/{id}/messages", body)).status_code

    assert (await send(say="Trop tôt"), await send("unknown", say="x")) == (409, 409)
    await call.join()
    assert [await send(**body) for body in ({}, {"say": " "}, {"say": "a", "hang_up": "b"})] == [400] * 3
    assert (await send(say="Plus qu'une minute."), await send(hang_up="Au revoir !")) == (204, 204)
    assert call.data_messages == [
        {"type": "forced_agent_message", "content": "Plus qu'une minute."},
        {"type": "hang_up", "message": "Au revoir !"},
    ]
    assert ((await state(griot, call.id))["end_reason"], await send(say="Trop tard")) == ("agent_hangup", 409)
    sandbox.ultravox.faults.always = lambda: Response(None, 500)
    assert await send(say="x") == 502


@pytest.mark.parametrize("kind", ["json", "hash"])
async def test_a_context_that_the_backend_keeps_is_read_and_never_touched(start, settings, kind):
    pattern = f"{settings['GRIOT_KEY_PREFIX']}-backend:call:{{call_id}}"
    griot = await start(GRIOT_CONTEXT_KEY=pattern, worker=False)
    store, key, kept = (
        griot.service.store,
        pattern.format(call_id="call-1"),
        {"user_id": "u-9", "user_name": "Kofi"},
    )
    write = (
        ("SET", key, json.dumps(kept))
        if kind == "json"
        else ("HSET", key, "user_id", "u-9", "user_name", "Kofi")
    )
    await store.call(*write)
    await store.call("SET", pattern.format(call_id="garbled"), "{")

    assert (await griot.report(await griot.file(call_id="call-1")))["user"] == {"id": "u-9", "name": "Kofi"}
    assert (await griot.report(await griot.file(call_id="garbled")))["identified"] is False
    assert (await griot.operator("DELETE", "/api/users/u-9")).json()["reports"] == 1
    assert await store.call("TTL", key) == -1
    await griot.identify(user=AWA)
    assert (await griot.report(await griot.file("autre", "call-1")))["user"] == AWA


async def test_the_backends_key_adds_details_to_a_user_whom_the_metadata_names(start, settings):
    pattern = f"{settings['GRIOT_KEY_PREFIX']}-backend:call:{{call_id}}"
    griot = await start(GRIOT_CONTEXT_KEY=pattern, worker=False)
    for id in ("u-9", "someone-else"):
        await griot.event("call.joined", id, metadata={"user_id": id})
        await griot.service.store.call(
            "HSET", pattern.format(call_id=id), "user_id", "u-9", "user_name", "Kofi"
        )

    assert (await state(griot, "u-9"))["user"] == {"id": "u-9", "name": "Kofi"}
    assert (await state(griot, "someone-else"))["user"] == {"id": "someone-else"}


async def test_a_flat_user_id_that_is_too_long_is_named_as_ignored(griot):
    response = await griot.backend("PUT", "/api/voice/calls/call-1/context", {"user_id": "u" * 201})
    assert response.headers["x-griot-ignored"] == "user_id"


async def test_the_context_route_reads_the_flat_form(griot):
    body = {"user_id": 7, "user_name": "Kofi", "agent": "k12", "credits": 3}
    response = await griot.backend("PUT", "/api/voice/calls/call-1/context", body)
    assert (response.status_code, response.headers["x-griot-ignored"]) == (204, "credits")
    assert (await state(griot))["user"] == {"id": "7", "name": "Kofi"}
