"""What a mobile app needs: screenshots, reports queued offline, and their state."""

import base64
import random
from datetime import UTC, datetime, timedelta

import pytest

from griot.notifications.reports.screenshot import MAX_BYTES, Screenshot
from tests.app.test_intake import AWA, post, token_for
from tests.harness import QUICK_RETRIES, eventually
from tests.notifications.safeguarding.support import CARE, CARE_ADDRESS, GRAVE, mailed, said, told_to_team
from tests.stored import contents

FIRST_BYTES = {"png": b"\x89PNG\r\n\x1a\n", "jpeg": b"\xff\xd8\xff\xe0", "webp": b"RIFF\n\0\0\0WEBP"}


def image(format="png", size=2000, seed=0):
    return (FIRST_BYTES[format] + random.Random(seed).randbytes(size))[:size]


def encoded(content):
    return base64.b64encode(content).decode()


def attachments(sandbox):
    parts = (part for mail in sandbox.mail.mails for part in mail.message.iter_attachments())
    return [(part.get_content_type(), part.get_content()) for part in parts]


async def is_in_redis(griot, content):
    return encoded(content)[:400] in repr(await contents(griot.service.store))


@pytest.mark.parametrize("seed", range(12))
def test_a_screenshot_is_read_as_each_platform_encodes_it(seed):
    format = list(FIRST_BYTES)[seed % 3]
    content = image(format, 100 + seed, seed)
    forms = [
        encoded(content),
        f"data:image/{format};base64,{encoded(content)}",
        base64.encodebytes(content).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(content).decode().rstrip("="),
    ]
    assert {Screenshot.read(each) for each in forms} == {(format, content)}


async def test_the_largest_screenshot_reaches_each_inbox_and_then_leaves_redis(start, sandbox):
    griot = await start(QUICK_RETRIES, GRIOT_EMAIL_TO="a@example.com,b@example.com")
    sandbox.mail.faults.queue.append("451 Later")
    content = image("jpeg", MAX_BYTES)

    reply = await post(griot, headers=await token_for(griot, user=AWA), screenshot=encoded(content))

    assert reply.json().keys() == {"id", "status", "message"} and "x-griot-ignored" not in reply.headers
    await griot.drained()
    assert attachments(sandbox) == [("image/jpeg", content)] * 2
    assert "Écran blanc" in sandbox.mail.mails[0].part("html")
    assert not await is_in_redis(griot, content)


async def test_what_cannot_be_used_is_named_and_costs_no_report(griot, sandbox):
    cases = [
        ("screenshot", encoded(b"GIF89a" + bytes(50)), "not a PNG"),
        ("screenshot", "écran.png", "not base64"),
        ("screenshot", {"uri": "file:///a.png"}, "base64"),
        ("screenshot", encoded(image(size=MAX_BYTES + 1)), "3 MiB"),
        ("occurred_at", "hier soir", "should be a time"),
        ("occurred_at", "0001-01-01T00:00:00+14:00", "clock"),
        ("occurred_at", "9999-12-31T23:59:59", "clock"),
    ]
    for number, (field, value, cause) in enumerate(cases):
        reply = await post(griot, f"panne {number}", **{field: value})
        assert cause in reply.json()["ignored"][field] and reply.headers["x-griot-ignored"] == field
    await eventually(lambda: len(sandbox.mail.mails) == len(cases))
    assert not attachments(sandbox)
    for field, mebibytes in (("screenshot", 5), ("image", 1)):
        assert (await post(griot, **{field: "A" * mebibytes * 1024 * 1024})).status_code == 413


async def test_screenshots_that_wait_share_a_budget_that_frees_as_they_go(start, sandbox, monkeypatch):
    monkeypatch.setattr("griot.notifications.delivery.screenshots.BUDGET_BYTES", 6000)
    web = await start(worker=False)
    replies = [(await post(web, f"panne {n}", screenshot=encoded(image(seed=n)))).json() for n in range(3)]
    assert ["ignored" in each for each in replies] == [False, False, True]

    await web.operator("DELETE", f"/api/reports/{replies[0]['id']}")
    assert "ignored" not in (await post(web, "panne 3", screenshot=encoded(image(seed=3)))).json()
    await (await start()).drained()
    assert {content for _, content in attachments(sandbox)} == {image(seed=1), image(seed=3)}


@pytest.mark.parametrize("replies", [["552 5.3.4 Message too big"], ["452 4.3.1 No room"] * 3])
async def test_a_mail_server_that_refuses_the_screenshot_still_gets_the_alert(start, sandbox, replies):
    griot = await start(QUICK_RETRIES)
    sandbox.mail.faults.queue.extend(replies)
    id = (await post(griot, screenshot=encoded(image()))).json()["id"]
    await griot.delivery(id, "email", "sent")
    assert len(sandbox.mail.mails) == 1 and not attachments(sandbox)


@pytest.mark.parametrize("distress", ["before", "within", "after", "in a chat that the token does not name"])
async def test_after_distress_the_team_does_not_get_the_screenshot(start, sandbox, distress):
    web = await start(**CARE, worker=False)
    token = await token_for(web, user=AWA, conversation_id=None if "token" in distress else "conv-1")
    if distress not in ("within", "after"):
        await web.config(user=AWA, message=GRAVE)

    reply = await post(
        web, GRAVE if distress == "within" else "Ça bloque", token, screenshot=encoded(image())
    )
    if distress == "after":
        await web.config(user=AWA, message=GRAVE)

    assert ("ignored" in reply.json()) == (distress != "after")
    await (await start(**CARE)).drained()
    assert {mail.recipients[0] for mail in sandbox.mail.mails} == {CARE_ADDRESS, "oncall@example.com"}
    assert not attachments(sandbox) and not await is_in_redis(web, image())


async def test_when_it_was_seen_is_kept_and_shown(start, sandbox):
    griot = await start({"time_zone": "Africa/Lagos"}, **CARE)
    seen = (datetime.now(UTC) - timedelta(days=3)).replace(hour=17, minute=5, second=0, microsecond=0)
    forms = [seen.isoformat(), seen.timestamp(), int(seen.timestamp() * 1000), f"{seen:%Y-%m-%d} 18:05"]

    for number, form in enumerate(forms):
        report = await griot.report((await post(griot, f"panne {number}", occurred_at=form)).json()["id"])
        assert datetime.fromisoformat(report["occurred_at"]) == seen

    await post(griot, GRAVE, occurred_at=seen.isoformat())
    await mailed(sandbox, f"Constaté le: {seen:%Y-%m-%d} 18:05")
    await eventually(lambda: len(sandbox.mail.mails) == 6)  # The last is a report, and a statement too.
    assert all(f"{seen:%Y-%m-%d} 18:05" in mail.part("html") for mail in sandbox.mail.mails)


async def test_a_report_sent_again_after_days_offline_is_no_second_report(griot, advance):
    headers = await token_for(griot, user=AWA) | {"Idempotency-Key": "k"}
    id = (await post(griot, headers=headers)).json()["id"]
    advance(5 * 86400)
    assert (await post(griot, headers=headers)).json()["id"] == id


async def test_a_token_from_before_an_erasure_is_refused_for_as_long_as_any_token_lasts(start):
    griot = await start(**CARE, GRIOT_RETENTION_DAYS="2")
    old = await token_for(griot, user=AWA)
    await griot.operator("DELETE", f"/api/users/{AWA['id']}")

    assert [(await post(griot, text, old)).status_code for text in ("Ça bloque", GRAVE)] == [401, 401]

    stored = await contents(griot.service.store)
    assert AWA["name"] not in repr(stored)
    assert min(each["ttl"] for key, each in stored.items() if ":erased:" in key) > 30 * 86400
    assert (await post(griot, headers=await token_for(griot, user=AWA))).status_code == 202


@pytest.mark.parametrize("context", [{"user": AWA}, {"conversation_id": "conv-1"}, {}])
async def test_an_app_learns_that_its_own_report_was_resolved_and_nothing_of_any_other(
    start, sandbox, subscriber, context
):
    griot = await start(**CARE, **subscriber)
    token = await token_for(griot, **context)
    id = (await post(griot, headers=token)).json()["id"]

    async def status(headers, id=id):
        return await griot.request("GET", f"/api/reports/{id}/status", headers=headers)

    assert (await status(token)).json() == {"id": id, "state": "open", "resolved_at": None}
    await griot.request("POST", f"/api/reports/{id}/resolve", json={"note": "2.2"}, headers=griot.as_operator)
    resolved = (await status(token)).json()
    assert resolved["state"] == "resolved" and resolved["resolved_at"]
    assert (await status(griot.as_backend)).json() == resolved
    events = await eventually(
        lambda: [e for e in sandbox.receiver.events() if e["type"] == "report.resolved"]
    )
    assert events[0]["data"]["note"] == "2.2"

    strangers = [await token_for(griot, user={"id": "other"}), await token_for(griot)]
    assert [(await status(each)).status_code for each in (*strangers, {})] == [404, 404, 401]
    await post(griot, GRAVE, token)
    [disclosure] = await griot.reports(kind="distress")
    assert (await status(token, disclosure["id"])).status_code == 404


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("context", [{}, {"user": AWA}, {"user": AWA, "conversation_id": "last-week"}])
async def test_an_app_shows_the_team_nothing_of_a_user_who_has_had_distress(
    start, sandbox, context, is_first
):
    web = await start(**CARE, worker=False)
    token = await token_for(web, **context)
    steps = [
        lambda: web.config(user=AWA, message=GRAVE) if context else post(web, GRAVE, token),
        lambda: post(web, "Ça bloque", token, screenshot=encoded(image()), turns=said("le xylophone")),
    ]
    for step in steps if is_first else reversed(steps):
        await step()
    await post(
        web, "Un autre", await token_for(web), screenshot=encoded(image(seed=1)), turns=said("le tambour")
    )

    await (await start(**CARE)).drained()

    assert attachments(sandbox) == [("image/png", image(seed=1))]
    assert "tambour" in told_to_team(sandbox) and "xylophone" not in told_to_team(sandbox)


async def test_a_key_whose_report_joined_another_stands_for_that_one(griot, advance):
    token = await token_for(griot, user=AWA)
    ids = [(await post(griot, headers=token | {"Idempotency-Key": key})).json()["id"] for key in "ab"]
    advance(7200)
    assert [(await post(griot, headers=token | {"Idempotency-Key": "b"})).json()["id"]] * 2 == ids
