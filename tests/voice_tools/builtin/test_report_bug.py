import asyncio
import json
import re
from collections import Counter

import pytest

from griot.app.sandbox import ON_CALL
from tests.harness import CONFIRMATION, eventually

AWA = {"id": "u-42", "name": "Awa Koné", "level": "CM2"}
URL = "/api/voice/tools/report-bug"


async def test_a_spoken_report_is_confirmed_then_emailed_and_pinged(griot, sandbox):
    await griot.identify(
        user=AWA, agent="k12", conversation_id="conv-9", model="ultravox-v0.7", prompt_version="abc"
    )
    response = await griot.voice("report-bug", description="Ça marche pas", severity="high", category="audio")

    assert response.json() == {"status": "reported", "message": CONFIRMATION}
    id = response.headers["x-report-id"]
    assert re.fullmatch(r"[B-Z][B-Z2-9]{5}", id)
    await griot.delivery(id, "email", "sent")
    await griot.delivery(id, "whatsapp", "delivered")
    [mail], [ping] = sandbox.mail.mails, sandbox.twilio.sent
    assert mail.message["Subject"] == f"[{id}] ÉLEVÉ · Son ou micro: Ça marche pas"
    for part in (mail.part("plain"), mail.part("html")):
        assert part.index("ÉLEVÉ") < part.index("Ça marche pas") < part.index("Awa Koné")
        assert id in part
    assert ping.to == f"whatsapp:{ON_CALL}"
    assert id in ping.text and "Ça marche pas" in ping.text and "u-42" in ping.text
    assert "Awa" not in ping.text
    expected = {
        "source": "voice",
        "user": AWA,
        "agent": "k12",
        "call_id": "call-1",
        "conversation_id": "conv-9",
    }
    expected |= {"model": "ultravox-v0.7", "prompt_version": "abc", "identified": True, "state": "open"}
    assert expected.items() <= (await griot.report(id)).items()


async def test_the_model_cannot_say_who_is_calling(griot, sandbox):
    id = await griot.file(user={"id": "forged"}, user_id="forged", agent="forged", conversation_id="forged")

    report = await griot.report(id)
    assert report["identified"] is False
    assert "forged" not in json.dumps(report)
    assert "non identifié" in (await eventually(lambda: sandbox.mail.mails))[0].part("plain")


async def test_thirty_concurrent_reports_across_processes_page_exactly_three_times(spawn, sandbox):
    one, two = await spawn("serve"), await spawn("serve")

    replies = await asyncio.gather(
        *((one, two)[n % 2].client.voice("report-bug", description=f"problème {n}") for n in range(30))
    )

    assert Counter(reply.json()["status"] for reply in replies) == {"reported": 3, "limited": 27}
    for report in await one.client.reports():
        await one.client.delivery(report["id"], "email", "sent")
        await one.client.delivery(report["id"], "whatsapp", "delivered")
    assert await one.client.metric("griot_pending_deliveries") == 0
    assert (len(sandbox.mail.mails), len(sandbox.twilio.sent)) == (3, 3)
    assert len((await one.client.backend("GET", "/api/voice/calls/call-1")).json()["limited"]) == 10


async def test_a_repeat_gets_the_same_confirmation_and_spends_nothing(griot):
    first = await griot.file("Le son  coupe, c'est cassé", "call-1")
    for again in (
        "le son coupe, c'est cassé",
        " LE SON\nCOUPE , C'EST CASSÉ ",
        "Le son coupe, c'est casse\u0301",
    ):
        response = await griot.voice("report-bug", description=again)
        assert response.json() == {"status": "duplicate", "message": CONFIRMATION}
        assert response.headers["x-report-id"] == first

    await griot.file("deux", "call-1")
    await griot.file("trois", "call-1")
    assert (await griot.voice("report-bug", description="trois")).json()["status"] == "duplicate"
    assert len(await griot.reports()) == 3


async def test_a_fourth_report_pages_nobody_and_is_kept_with_the_call(griot):
    ids = [await griot.file(text, "call-1") for text in ("un", "deux", "trois")]

    response = await griot.voice("report-bug", description="quatre")

    assert response.json()["status"] == "limited" and response.json()["message"] != CONFIRMATION
    assert "x-report-id" not in response.headers
    assert {report["id"] for report in await griot.reports()} == set(ids)
    assert (await griot.report(ids[0]))["limited"] == ["quatre"]


async def test_the_limit_is_the_profiles(start):
    griot = await start({"tools.report_bug.limit": 1})
    await griot.file("un", "call-1")
    assert (await griot.voice("report-bug", description="deux")).json()["status"] == "limited"


async def test_a_taken_reference_is_not_overwritten(griot, monkeypatch):
    draws = iter([7, 7, 8])
    monkeypatch.setattr("griot.notifications.reports.report.secrets.randbits", lambda bits: next(draws))
    first, second = await griot.file("un"), await griot.file("deux")
    assert [(await griot.report(id))["description"] for id in (first, second)] == ["un", "deux"]


async def test_untidy_severities_and_categories_never_lose_a_report(griot):
    cases = [
        ({"severity": " HIGH "}, {"severity": "high", "original_severity": None}),
        ({"severity": '"Criti cal"'}, {"severity": "critical"}),
        ({"severity": "élevé"}, {"severity": "high"}),
        ({}, {"severity": "medium", "original_severity": None, "category": "other"}),
        ({"severity": None, "category": None}, {"severity": "medium", "category": "other"}),
        ({"severity": "urgent!!"}, {"severity": "medium", "original_severity": "urgent!!"}),
        ({"severity": 5}, {"severity": "medium", "original_severity": "5"}),
        ({"category": "Answer Rejected"}, {"category": "answer_rejected"}),
        ({"category": ["?"]}, {"category": "other", "original_category": '["?"]'}),
    ]
    for given, stored in cases:
        assert stored.items() <= (await griot.report(await griot.file(**given))).items(), given


async def test_a_long_description_is_cut_and_marked(griot):
    whole, long = (
        await griot.report(await griot.file("é" * 8000)),
        await griot.report(await griot.file("é" * 8001)),
    )
    assert (whole["description"], whole["truncated"]) == ("é" * 8000, False)
    assert (long["description"], long["truncated"]) == ("é" * 8000 + " [texte coupé]", True)


async def test_an_empty_description_is_invalid(griot):
    for arguments in ({}, {"description": ""}, {"description": " \r\n\x00"}, {"description": None}):
        response = await griot.voice("report-bug", **arguments)
        assert (response.status_code, response.json()["status"]) == (200, "invalid")
    assert await griot.reports() == []


async def test_bodies_as_clients_really_encode_them_are_read(griot):
    def body(n, text="cassé"):
        return f'{{"call_id": "call-{n}",\r\n"description": "{text}"}}'

    cases = [
        (body(1).encode("utf-8-sig"), "cassé"),
        (body(2).encode("utf-16"), "cassé"),
        (body(3).encode("cp1252"), "cass\ufffd"),
        (body(4, "un\r\ndeux").encode(), "un\ndeux"),
        (body(5, "moitié \\ud83d d'emoji").encode(), "moitié \ufffd d'emoji"),
    ]
    for content, description in cases:
        response = await griot.request("POST", URL, content=content, headers=griot.as_tool)
        assert (await griot.report(response.headers["x-report-id"]))["description"] == description


async def test_a_wrong_tool_definition_gets_a_400_that_says_how_to_fix_it(griot):
    for content in (
        b"",
        b"[]",
        b'"x"',
        b"description=x",
        b"[" * 100_000,
        b'{"description": "x"}',
        b'{"call_id": " "}',
    ):
        response = await griot.request("POST", URL, content=content, headers=griot.as_tool)
        assert response.status_code == 400
        assert response.headers["content-type"] == "application/problem+json"
        assert "KNOWN_PARAM_CALL_ID" in response.json()["detail"]


async def test_a_body_over_one_mebibyte_gets_413_whether_declared_or_not(griot):
    async def chunks():
        for _ in range(17):
            yield b" " * 65536

    for content in (b" " * (1024 * 1024 + 1), chunks()):
        assert (await griot.request("POST", URL, content=content, headers=griot.as_tool)).status_code == 413


async def test_every_secret_of_a_rotation_works_and_nothing_else(start):
    new, old = "new-4f9c2e71b8a05d36", "old-7d1e5a93c0b64f28"
    griot = await start(GRIOT_TOOL_SECRET=f"{new}, {old}")
    for secret, status in [
        (new, 200),
        (old, 200),
        (f"{new}, {old}", 401),
        (new[:-1], 401),
        ("", 401),
        (b"\xe9", 401),
    ]:
        response = await griot.request(
            "POST", URL, json={"call_id": "c"}, headers={"X-Deblo-Tool-Secret": secret}
        )
        assert response.status_code == status


@pytest.mark.parametrize("unset", ["", " , "])
async def test_nobody_gets_in_when_no_secret_is_set(start, unset):
    griot = await start(GRIOT_TOOL_SECRET=unset)
    for headers in ({}, {"X-Deblo-Tool-Secret": ""}, {"X-Deblo-Tool-Secret": ","}):
        assert (await griot.request("POST", URL, json={"call_id": "c"}, headers=headers)).status_code == 401


async def test_the_secret_is_checked_before_the_body_is_read(griot):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(griot.url.rpartition(":")[2]))
    writer.write(f"POST {URL} HTTP/1.1\r\nHost: x\r\nContent-Length: 500\r\n\r\n".encode())
    assert b" 401 " in await asyncio.wait_for(reader.readline(), 10)
    writer.close()
    assert await griot.metric('griot_auth_failures_total{credential="tool"}') == 1


async def test_the_reply_does_not_wait_for_providers(griot, sandbox):
    sandbox.mail.faults.delay = sandbox.twilio.faults.delay = lambda: 3600
    ids = [await griot.file() for _ in range(20)]
    await griot.delivery(ids[0], "email", "sending")
    assert sandbox.mail.mails == sandbox.twilio.sent == []
