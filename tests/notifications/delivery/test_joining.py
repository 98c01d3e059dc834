"""A report joins another only if it adds no severity, category or screen."""

import random

import pytest

from griot.config.schema import SEVERITIES
from griot.testing import OfflineCall
from tests.harness import CONFIRMATION, eventually
from tests.voice_tools.review.test_chat import BUTTON, QUESTION, grace_ends, review

WORDS = "ça marche pas"
AWA = {"id": "u-42", "name": "Awa"}


async def by_app(griot, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return await griot.backend("POST", "/api/reports", {"description": WORDS, "user": AWA} | body, **headers)


async def by_voice(griot, **body):
    return await griot.voice("report-bug", **{"description": WORDS} | body)


async def by_chat(griot, **body):
    return await griot.chat("report-bug", **{"description": WORDS} | body)


def outcome(reply):
    return reply.json()["status"], reply.headers.get("x-report-id")


@pytest.mark.parametrize("send", [by_app, by_voice, by_chat])
async def test_the_same_words_are_a_new_report_if_they_are_graver_or_about_something_else(griot, send):
    low = outcome(await send(griot, severity="low"))
    critical = outcome(await send(griot, severity="critical"))
    audio = outcome(await send(griot, severity="low", category="audio"))

    assert [status for status, _ in (low, critical, audio)] == ["reported"] * 3
    assert outcome(await send(griot, severity="low")) == ("duplicate", low[1])
    assert outcome(await send(griot, severity="high")) == ("duplicate", critical[1])
    assert outcome(await send(griot, severity="low", category="audio")) == ("duplicate", audio[1])
    await griot.delivery(critical[1], "email", "sent")
    assert len(await griot.reports()) == 3


@pytest.mark.parametrize("seed", range(3))
async def test_whatever_is_confirmed_is_in_a_report_that_says_as_much(start, seed):
    griot, rng = await start({"reports.per_user_per_hour": 100}, worker=False), random.Random(seed)
    sent = []
    for _ in range(25):
        given = {
            "severity": rng.choice(SEVERITIES),
            "category": rng.choice(["", "audio", "crash"]),
            "screen": rng.choice(["", "quiz", "payment"]),
        }
        status, id = outcome(await by_app(griot, **given))
        report = await griot.report(id)
        assert SEVERITIES.index(report["severity"]) >= SEVERITIES.index(given["severity"])
        assert given["category"] in ("", report["category"]) and given["screen"] in ("", report["screen"])
        assert status == "duplicate" or given not in sent
        sent.append(given)


async def test_a_key_that_is_reused_for_a_graver_report_is_refused_and_a_retry_is_not(griot):
    _, id = outcome(await by_app(griot, "k", severity="low"))
    assert (await by_app(griot, "k", severity="critical")).status_code == 422
    await griot.operator("POST", f"/api/reports/{id}/resolve")
    assert outcome(await by_app(griot, "k", severity="low")) == ("duplicate", id)


async def test_a_repeat_of_a_deleted_report_is_filed(griot):
    await griot.operator("DELETE", f"/api/reports/{await griot.file(WORDS, 'call-1')}")
    await griot.report(await griot.file(WORDS, "call-1"))


async def test_the_models_graver_report_after_a_complaint_is_alerted_and_found(griot, sandbox, advance):
    await griot.config(message=BUTTON)
    await grace_ends(griot, advance)

    reply = await by_chat(griot, description="8 refusé", severity="high", category="answer_rejected")

    status, id = outcome(reply)
    assert status == "reported" and [each["id"] for each in await griot.reports(q="refusé")] == [id]
    await griot.delivery(id, "email", "sent")


async def test_words_that_join_are_kept_on_the_report_found_and_emailed(start, sandbox):
    web = await start(worker=False)
    id = (await review(web, QUESTION, "8", "Pas tout à fait !"))["findings"][0]["report_id"]

    for _ in range(2):
        reply = await by_chat(web, description="Mon xylophone est juste", category="answer_rejected")
        assert outcome(reply) == ("duplicate", id)

    [found] = await web.reports(q="xylophone")
    assert (found["id"], [each["text"] for each in found["further_words"]]) == (
        id,
        ["Mon xylophone est juste"],
    )
    assert outcome(await by_chat(web, description="Et le son coupe"))[0] == "reported"
    await start()
    await eventually(lambda: any("xylophone" in mail.part("html") for mail in sandbox.mail.mails))


async def test_griots_graver_finding_is_not_swallowed_by_the_models_report(griot):
    _, low = outcome(await by_chat(griot, severity="low", category="answer_rejected"))
    id = (await review(griot, QUESTION, "8", "Pas tout à fait !"))["findings"][0]["report_id"]
    assert id != low and (await griot.report(id))["severity"] == "high"


async def test_a_critical_report_past_the_limit_is_confirmed_and_only_the_first(griot):
    for text in ("un", "deux", "trois"):
        await griot.file(text, "call-1")

    reply = await by_voice(griot, severity="critical")

    assert reply.json() == {"status": "reported", "message": CONFIRMATION}
    id = reply.headers["x-report-id"]
    assert outcome(await by_voice(griot, severity="critical")) == ("duplicate", id)
    assert outcome(await by_voice(griot, description="autre", severity="critical")) == ("limited", None)
    assert (await griot.report(id))["limited"] == ["autre"]


async def test_an_offline_call_follows_the_same_rule():
    call = OfflineCall.of("deblo")
    sent = [("a", "low"), ("a", "high"), ("a", "medium"), ("b", "low"), ("c", "low"), ("c", "critical")]
    replies = [await call.use("report_bug", description=text, severity=level) for text, level in sent]
    statuses = ["reported", "reported", "duplicate", "reported", "limited", "reported"]
    assert [reply.status for reply in replies] == statuses


async def test_a_complaint_is_not_swallowed_by_an_earlier_lesser_report(griot, advance):
    await griot.config(message="bonjour")
    await griot.chat("report-bug", description="Une faute de frappe", severity="low")
    advance(120)
    await griot.config(message=BUTTON)
    await grace_ends(griot, advance)
    assert [each["severity"] for each in await griot.reports()] == ["medium", "low"]
