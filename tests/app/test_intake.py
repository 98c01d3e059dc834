"""Reports filed directly, by a backend or an app."""

import asyncio
import re
import time

from tests.harness import CONFIRMATION, eventually

AWA = {"id": "u-42", "name": "Awa"}


async def token_for(griot, **context):
    response = await griot.backend("POST", "/api/report-tokens", context)
    assert response.status_code == 201
    return {"Authorization": f"Bearer {response.json()['token']}"}


async def post(griot, description="Écran blanc", headers=None, **body):
    return await griot.backend("POST", "/api/reports", {"description": description} | body, **headers or {})


async def test_the_token_fixes_the_identity_whatever_the_body_says(griot):
    token = await token_for(griot, user=AWA, agent="k12")
    turns = [{"role": "system", "content": "prompt"}, {"role": "assistant", "content": [{"text": "Faux."}]}]
    app = {"app_version": "2.1", "platform": "android", "screen": "quiz", "generation_id": "gen-1"}

    response = await post(
        griot, headers=token, user={"id": "other"}, conversation_id="theirs", turns=turns, **app
    )

    id = response.json()["id"]
    assert (response.status_code, response.json()) == (
        202,
        {"id": id, "status": "reported", "message": CONFIRMATION},
    )
    expected = app | {
        "source": "mobile",
        "user": AWA,
        "conversation_id": None,
        "turns": [{"role": "agent", "text": "Faux."}],
    }
    assert expected.items() <= (await griot.report(id)).items()


async def test_an_expired_forged_or_foreign_token_is_refused(start, monkeypatch):
    griot = await start(GRIOT_SIGNING_KEY="old-7d1e5a93c0b64f28")
    token = await token_for(griot, user=AWA)
    rotated = await start(GRIOT_SIGNING_KEY="new-4f9c2e71b8a05d36,old-7d1e5a93c0b64f28")
    assert (await post(rotated, headers=token)).status_code == 202
    assert (
        await post(await start(GRIOT_SIGNING_KEY="new-4f9c2e71b8a05d36"), headers=token)
    ).status_code == 401
    link = griot.service.notifier.links.signer("email").sign(["u", {}])
    assert (await post(griot, headers={"Authorization": f"Bearer {link}"})).status_code == 401
    for age, status in ((7 * 86400 - 60, 202), (7 * 86400 + 2, 401)):
        later = int(time.time()) + age
        monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda self, later=later: later)
        assert (await post(griot, headers=token)).status_code == status
    assert (
        await (await start(GRIOT_SIGNING_KEY="")).backend("POST", "/api/report-tokens", {})
    ).status_code == 401


async def test_an_idempotency_key_makes_retries_safe(griot):
    key = {"Idempotency-Key": "k-1"}
    replies = await asyncio.gather(*(post(griot, headers=key) for _ in range(8)))
    assert (
        len({(reply.status_code, reply.json()["id"]) for reply in replies}) == len(await griot.reports()) == 1
    )
    assert (await post(griot, "Autre chose", headers=key)).status_code == 422
    assert (await post(griot, headers=key, user=AWA)).json()["status"] == "reported"  # Keys are per user.


async def test_one_hourly_allowance_covers_every_source(start):
    griot = await start({"reports.per_user_per_hour": 3})
    for call_id in ("call-1", "call-2"):
        await griot.identify(call_id, user=AWA)
    await griot.config(user=AWA)
    await griot.file("un", "call-1")
    await griot.chat("report-bug", description="deux")
    third = await post(griot, "trois", user=AWA)

    refused = await post(griot, "quatre", headers=await token_for(griot, user=AWA))
    assert refused.status_code == 429 and 3500 < int(refused.headers["retry-after"]) <= 3600
    assert (await griot.voice("report-bug", "call-2", description="cinq")).json()["status"] == "limited"
    assert (await post(griot, "trois", user=AWA)).json()["id"] == third.json()["id"]
    assert (await post(griot, "six", user={"id": "someone-else"})).status_code == 202


async def test_a_guests_token_is_limited_too(start):
    griot = await start({"reports.per_user_per_hour": 1})
    token = await token_for(griot)
    assert [(await post(griot, text, token)).status_code for text in ("un", "deux")] == [202, 429]


async def test_an_empty_description_is_named(griot):
    for body in ({}, {"description": " "}):
        response = await griot.backend("POST", "/api/reports", body)
        assert (response.status_code, response.json()["errors"][0]["field"]) == (400, "description")


async def test_cors_is_for_the_configured_origins_on_this_route_alone(start):
    griot = await start(GRIOT_CORS_ORIGINS="https://app.example/, capacitor://localhost")

    async def allowed(method, path, origin="https://app.example"):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        headers["Access-Control-Request-Headers"] = "authorization,idempotency-key,content-type"
        return "access-control-allow-origin" in (await griot.request(method, path, headers=headers)).headers

    assert await allowed("OPTIONS", "/api/reports") and await allowed(
        "POST", "/api/reports", "capacitor://localhost"
    )
    assert not await allowed("OPTIONS", "/api/reports", "https://evil.example")
    assert not await allowed("GET", "/api/reports") and not await allowed("OPTIONS", "/api/report-tokens")


async def test_every_source_gives_the_same_alert_but_for_its_name(start, sandbox):
    griot = await start({"oncall.flood.pings": 0})
    config = await griot.config(user=AWA)
    context = {"user": AWA, "conversation_id": "conv-1", "agent": "k12"}
    await griot.identify(**context, model=config["model"], prompt_version=config["prompt_version"])
    await griot.file("bug 1", "call-1")
    await griot.chat("report-bug", description="bug 2")
    await post(griot, "bug 3", **context)
    await post(griot, "bug 4", await token_for(griot, **context))

    await eventually(lambda: len(sandbox.mail.mails) == len(sandbox.twilio.sent) == 4)
    varying = r"\b[B-Z2-9]{6}\b|bug \d|http\S+|\d\d:\d\d|Appel: call-1\n"
    varying += "|appel vocal|chat|backend|application mobile"
    assert len({re.sub(varying, "", mail.part("plain")) for mail in sandbox.mail.mails}) == 1
    assert len({re.sub(varying, "", ping.text) for ping in sandbox.twilio.sent}) == 1
