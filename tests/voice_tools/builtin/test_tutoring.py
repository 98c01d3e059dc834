"""`check_answer`, `interactive_quiz` and `flag_distress`, through their routes."""

import json
import re

import pytest

from griot.app.sandbox import ON_CALL
from griot.app.sandbox.redis import free_port
from griot.notifications.figures.counts import daily
from tests.harness import eventually

QUIZ = {"question": "Combien font √9 + √25 ?", "options": ["8", "14", "3", "5"], "expression": "√9 + √25"}
CARER = "+15550100007"
SAFEGUARDING = {"GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com", "GRIOT_SAFEGUARDING_WHATSAPP_TO": CARER}


@pytest.mark.parametrize("channel", ["chat", "voice"])
async def test_the_incident_cannot_happen_again(griot, sandbox, channel):
    if channel == "voice":
        created = (await griot.backend("POST", "/api/voice/calls", {})).json()
        model, use = created["model"], sandbox.ultravox.calls[created["call_id"]].use
    else:
        model, use = (await griot.config())["model"], griot.chat

    quiz = (await use("interactive_quiz", **QUIZ, correct_index=1)).json()
    assert (quiz["status"], quiz["correct_index"]) == ("corrected", 0)
    for answer in ("8", "3 + 5 = 8", "huit", "A — 8", "réponse A", 8):
        verdict = (await use("check_answer", answer=answer)).json()
        assert (verdict["status"], verdict["computation"]) == ("correct", "√9 + √25 = 3 + 5 = 8")
    wrong = (await use("check_answer", answer="je dis B")).json()
    assert wrong["status"] == "incorrect" and not re.search(r"\d|huit", wrong["message"])
    assert (await use("check_answer", answer="C — 8")).json()["status"] == "clarify"

    [(cohort, counts)] = (await daily(griot.service.store, 2)).items()
    assert (cohort.model, counts) == (model, {"conversations": 1, "quizzes": 1, "corrections": 1})


async def test_a_quiz_belongs_to_its_own_conversation(griot):
    await griot.chat("interactive-quiz", "one", **QUIZ, correct_index=0)
    assert (await griot.chat("check-answer", "two", answer="8")).json()["status"] == "cannot_check"
    assert (await griot.voice("check-answer", "one", answer="8")).json()["status"] == "cannot_check"


async def test_quizzes_as_models_really_send_them(griot):
    cases = [
        (QUIZ | {"correct_index": "0"}, "verified", 0),
        (QUIZ | {"correct_index": "b", "options": [14, 8]}, "verified", 1),
        (QUIZ | {"correct_index": 9, "options": json.dumps(["3", "5", "8"])}, "corrected", 2),
        (QUIZ | {"correct_index": 0, "options": ["7", "9"]}, "invalid", None),
        (QUIZ | {"correct_index": 0, "options": ["8", "16/2"]}, "invalid", None),
        (QUIZ | {"options": "8"}, "invalid", None),
        (
            {"question": "Capitale du Mali ?", "options": ["Dakar", "Bamako"], "correct_index": 1},
            "unverified",
            1,
        ),
    ]
    for quiz, status, index in cases:
        reply = (await griot.chat("interactive-quiz", **quiz)).json()
        assert (reply["status"], reply.get("correct_index")) == (status, index), quiz
    assert (await griot.chat("check-answer", answer="A")).json()["status"] == "cannot_check"


async def test_what_cannot_be_proven_gets_no_verdict(griot):
    for answer, expression, status in [
        ("8 ou 9", "3+5", "clarify"),
        ("1", "9^9^9^9", "cannot_check"),
        ("", "1", "invalid"),
    ]:
        assert (await griot.voice("check-answer", answer=answer, expression=expression)).json()[
            "status"
        ] == status


async def test_flag_distress_is_off_until_someone_would_hear_of_it(griot, start):
    assert (await griot.voice("flag-distress", description="x")).status_code == 404
    assert "flag_distress" not in json.dumps(await griot.config())
    on = (await (await start(**SAFEGUARDING)).config("new"))["request"]
    assert "flag_distress" in json.dumps(on["tools"]) and "flag_distress" in json.dumps(on["messages"])


async def test_distress_goes_to_safeguarding_alone_outside_the_bug_quota_and_flood_control(
    start, sandbox, subscriber
):
    griot = await start(
        {"reports.per_user_per_hour": 1, "oncall.flood.pings": 1}, **SAFEGUARDING, **subscriber
    )
    await griot.identify(user={"id": "u-1"})
    replies = [
        await griot.voice("flag-distress", f"call-{n}", description="je veux disparaître") for n in (1, 2)
    ]
    assert [reply.json()["status"] for reply in replies] == ["reported", "reported"]
    assert all("adulte en qui tu as confiance" in reply.json()["message"] for reply in replies)

    await eventually(lambda: len(sandbox.mail.mails) == len(sandbox.twilio.sent) == 2)
    assert all(
        mail.recipients == ["care@example.com"] and "disparaître" in mail.part("html")
        for mail in sandbox.mail.mails
    )
    assert all(
        ping.to == f"whatsapp:{CARER}" and "disparaître" not in ping.text for ping in sandbox.twilio.sent
    )
    id = replies[0].headers["x-report-id"]
    assert id not in await sandbox.twilio.write(griot.url, ON_CALL, f"ack {id}")
    assert id in await sandbox.twilio.write(griot.url, CARER, f"ack {id}")
    assert await griot.reports() == [] and len(await griot.reports(kind="distress")) == 2

    history = [{"role": "MESSAGE_ROLE_USER", "text": "je veux disparaître"}]
    bug = await griot.file(call_id="call-1", conversation_history=history)
    await griot.delivery(bug, "webhook", "sent")
    assert [event["data"]["id"] for event in sandbox.receiver.events()] == [bug]
    call = (await griot.backend("GET", "/api/voice/calls/call-1")).json()
    assert "disparaître" not in json.dumps([await griot.report(bug), call], ensure_ascii=False)


async def test_with_redis_away_a_bug_report_carries_no_turns_and_distress_still_does(start, sandbox):
    griot = await start(**SAFEGUARDING, REDIS_URL=f"redis://127.0.0.1:{free_port()}", worker=False)
    history = [{"role": "MESSAGE_ROLE_USER", "text": "je veux disparaître"}]
    for tool in ("flag-distress", "report-bug"):
        assert (await griot.voice(tool, description="x", conversation_history=history)).json()[
            "status"
        ] == "reported"
    await eventually(lambda: len(sandbox.mail.mails) == 2)
    quoted = {mail.recipients[0]: "disparaître" in mail.part("plain") for mail in sandbox.mail.mails}
    assert quoted == {"care@example.com": True, "oncall@example.com": False}
