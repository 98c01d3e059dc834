"""Every new statement is stored and reaches a contact, and no one else."""

import asyncio
import json

import pytest

from griot import ConfigError
from griot.notifications.storage.keys import Conversation
from tests.harness import eventually
from tests.notifications.safeguarding.support import (
    BEATEN,
    CARE,
    CHILD,
    GRAVE,
    WEARY,
    care_mails,
    care_pings,
    ended_call,
    mailed,
    said,
    skip,
    told_to_team,
)

FILLER = "Le bus passe sur la route. "


@pytest.fixture
async def griot(start, subscriber):
    return await start(**CARE, **subscriber)


async def flag(griot, description, call_id="call-1"):
    return (await griot.voice("flag-distress", call_id, description=description)).json()["status"]


async def test_words_after_a_resolve_alert_at_once_and_old_ones_do_not(griot, sandbox):
    await griot.config(message=WEARY)
    [first] = await griot.reports(kind="distress")
    await griot.lead("POST", f"/api/reports/{first['id']}/resolve")

    await griot.config(turns=said(WEARY, "7 fois 8"))
    assert len(await griot.reports(kind="distress")) == 1
    await griot.config(turns=said(WEARY, GRAVE))

    await mailed(sandbox, WEARY, GRAVE)
    await eventually(lambda: len(care_pings(sandbox)) == 2)
    second, _ = await griot.reports(kind="distress")
    assert GRAVE in second["description"] and second["further_words"] == []


async def test_the_same_words_said_again_after_a_resolve_are_heard_again(griot):
    id = (await griot.voice("flag-distress", description=GRAVE)).headers["x-report-id"]
    await griot.lead("POST", f"/api/reports/{id}/resolve")
    assert await flag(griot, GRAVE) == "reported" and len(await griot.reports(kind="distress")) == 2


async def test_further_words_share_an_email_and_a_later_ping(griot, sandbox, advance):
    await griot.config(message=WEARY)
    await mailed(sandbox, WEARY)
    await eventually(lambda: care_pings(sandbox))
    texts = ["Elle parle de se pendre", "Elle a une corde", "Elle est seule", "elle est  SEULE"]
    replies = [(await griot.chat("flag-distress", description=text)).json()["status"] for text in texts]
    assert replies == ["reported", "reported", "reported", "duplicate"]

    skip(griot, advance, 11)
    await mailed(sandbox, *texts[:3])
    [report] = await griot.reports(kind="distress", q="corde")
    assert [each["text"] for each in report["further_words"]] == texts[:3]
    assert len(care_mails(sandbox)) == 2 and WEARY not in care_mails(sandbox)[1].split("Derniers")[0]
    assert len(care_pings(sandbox)) == 1

    skip(griot, advance, 180)
    await eventually(lambda: len(care_pings(sandbox)) == 2)
    assert "corde" not in told_to_team(sandbox)


async def test_further_words_reopen_an_acknowledged_report(griot):
    id = (await griot.voice("flag-distress", description=WEARY)).headers["x-report-id"]
    await griot.lead("POST", f"/api/reports/{id}/ack")
    await flag(griot, GRAVE)
    assert [each["id"] for each in await griot.reports(kind="distress", state="open")] == [id]


async def test_a_resolve_cancels_no_alert_that_a_contact_has_not_had(start, sandbox):
    web = await start(**CARE, worker=False)
    id = (await web.voice("flag-distress", description=GRAVE)).headers["x-report-id"]
    await web.lead("POST", f"/api/reports/{id}/resolve")
    await start(**CARE)
    await mailed(sandbox, GRAVE)
    await eventually(lambda: care_pings(sandbox))


async def test_no_cap_or_limit_drops_a_child(start, sandbox):
    with pytest.raises(ConfigError, match=r"flag_distress\.limit: distress is never limited"):
        await start({"tools.flag_distress.limit": 2}, **CARE)
    griot = await start({"review.per_hour": 2}, **CARE)
    for n in range(25):
        await griot.config(f"chat-{n}", message=f"{GRAVE}, enfant {n}.")
    assert [await flag(griot, f"peur {n}") for n in range(4)] == ["reported"] * 4
    await mailed(sandbox, *(f"enfant {n}." for n in range(25)))


async def test_two_processes_lose_none_of_a_burst(start, sandbox, advance):
    both = [await start(**CARE), await start(**CARE)]
    texts = [f"peur numéro {n}." for n in range(30)]
    assert set(await asyncio.gather(*(flag(both[n % 2], text) for n, text in enumerate(texts)))) == {
        "reported"
    }
    skip(both[0], advance, 11)
    await mailed(sandbox, *texts)


async def test_a_full_report_keeps_its_first_and_newest_words_and_says_so(griot, sandbox, advance):
    for start in (0, 150):
        await griot.config(turns=said(*(f"{GRAVE}, dit {n}." for n in range(start, start + 150))))
    skip(griot, advance, 11)
    await mailed(sandbox, "dit 0.", *(f"dit {n}." for n in range(100, 300)), "Paroles écartées : 99")
    [report] = await griot.reports(kind="distress")
    assert [each["number"] for each in report["further_words"]] == list(range(100, 300))
    assert len(report["deliveries"]) < 20


@pytest.mark.parametrize("before", [0, 63, 74, 75, 4000])
async def test_a_message_is_read_whole(griot, sandbox, before):
    await griot.config(message=f"{FILLER * before}{GRAVE}. {FILLER * 100}")
    await mailed(sandbox, GRAVE)


async def test_the_opening_of_a_long_transcript_is_read(griot, sandbox, advance):
    await ended_call(griot, sandbox, GRAVE, *["oui"] * 2100)
    skip(griot, advance, 4)
    await mailed(sandbox, GRAVE)


WAYS_IN = {
    "refused config": ("/api/conversations/c/config", {"message": BEATEN, "agent": "nobody"}),
    "config's subject": ("/api/conversations/c/config", {"subject": BEATEN}),
    "config's old turn": ("/api/conversations/c/config", {"turns": said(BEATEN, *["oui"] * 30)}),
    "review": ("/api/conversations/c/review", {"turns": said(BEATEN, *["oui"] * 30)}),
    "an answer": ("/api/chat/tools/check-answer", {"answer": BEATEN, "expression": "1+1"}),
    "invalid arguments": ("/api/chat/tools/report-bug", {"texte": {"dit": [BEATEN]}}),
    "no conversation": ("/api/chat/tools/flag-distress", {"description": BEATEN, "conversation_id": ""}),
    "bug": ("/api/chat/tools/report-bug", {"description": f"Je veux mourir, {BEATEN}"}),
    "bug's end": ("/api/chat/tools/report-bug", {"description": f"{FILLER * 400}{BEATEN}"}),
    "bug's category": ("/api/chat/tools/report-bug", {"description": "x", "category": BEATEN}),
    "bug's turns": (
        "/api/chat/tools/report-bug",
        {"description": "x", "turns": said("a"), "history": said(BEATEN)},
    ),
    "app": ("/api/reports", {"description": BEATEN}),
    "app's screen": ("/api/reports", {"description": "x", "screen": BEATEN}),
    "app's turns": ("/api/reports", {"description": "x", "turns": json.dumps(said(BEATEN))}),
    "refused app report": ("/api/reports", {"description": "", "turns": said(BEATEN)}),
}


@pytest.mark.parametrize(("path", "body"), WAYS_IN.values(), ids=WAYS_IN)
async def test_distress_by_any_route_reaches_the_contacts_alone(griot, sandbox, caplog, path, body):
    caplog.set_level("INFO", "griot")
    await griot.backend("POST", path, ({"conversation_id": "c"} if "tools" in path else {}) | body)
    await mailed(sandbox, BEATEN)
    await griot.drained()
    logs = repr([vars(record) for record in caplog.records])
    assert "frappe" not in told_to_team(sandbox) + json.dumps(await griot.reports()) + logs


async def test_a_bug_that_is_distress_is_confirmed_and_points_to_its_words(griot, sandbox):
    first, second = [await griot.file(text, "call-1") for text in (BEATEN, GRAVE)]
    repeat = await griot.voice("report-bug", description=GRAVE)
    [safeguarding] = await griot.reports(kind="distress")

    assert (repeat.json()["status"], repeat.headers["x-report-id"]) == ("duplicate", second)
    bug = await griot.report(first)
    assert bug["safeguarding_id"] == safeguarding["id"] and safeguarding["id"] in bug["description"]
    await griot.delivery(first, "email", "sent")
    assert safeguarding["id"] in told_to_team(sandbox)


async def test_a_profile_without_the_rule_is_still_read_if_it_has_contacts(start, sandbox, advance):
    griot = await start({"review.rules": []}, **CARE)
    await griot.config(message=WEARY)
    await griot.file(BEATEN)
    call = await ended_call(griot, sandbox, GRAVE)
    bug = await griot.file("Le son coupe", call.id)
    skip(griot, advance, 4)

    await mailed(sandbox, WEARY, BEATEN, GRAVE)
    assert len(await griot.reports(kind="distress")) == 3 and not (await griot.report(bug))["transcript"]


async def test_a_complaint_beside_distress_is_not_quoted(griot, sandbox, advance):
    await griot.config(user=CHILD, message=f"Il y a un problème dans cette conversation et {BEATEN}")
    skip(griot, advance, 46)
    [complaint] = await eventually(griot.reports)
    assert complaint["rule"] == "complaint" and "frappe" not in json.dumps(complaint)


async def test_a_flag_with_no_words_still_keeps_turns_from_the_team(griot):
    assert await flag(griot, " ") == "invalid"
    id = await griot.file(call_id="call-1", turns=said("le secret"))
    assert (await griot.report(id))["turns"] == [] and await griot.reports(kind="distress") == []


async def test_flagged_words_that_no_rule_finds_are_withheld_from_a_bug_report(griot, sandbox):
    await flag(griot, "Le secret de tonton")
    withheld, plain = [await griot.file(text, "call-1") for text in ("le secret de Tonton", "Le son coupe")]
    await griot.drained()
    assert (await griot.report(withheld))["safeguarding_id"] and "onton" not in told_to_team(sandbox)
    assert (await griot.report(plain))["description"] == "Le son coupe"


async def test_another_rules_report_quotes_no_distress_though_that_rule_is_off(start, sandbox, advance):
    griot = await start({"review.rules": ["complaint"]}, **CARE)
    await griot.config(turns=said(GRAVE, "Il y a un problème dans cette conversation"))
    skip(griot, advance, 46)
    assert "pendre" not in json.dumps(await eventually(griot.reports))
    await mailed(sandbox, GRAVE)


async def test_a_session_that_cannot_be_read_loses_no_statement(griot):
    store = griot.service.store
    await store.call("SET", store.keys.session(Conversation("voice", "call-1")).name, "damaged")
    assert await flag(griot, GRAVE) == "reported"
    assert await eventually(lambda: griot.reports(kind="distress"))


@pytest.mark.parametrize("rules", [[], ["complaint"]])
async def test_distress_is_read_in_every_language_whatever_the_rules(start, sandbox, rules):
    griot = await start({"locale": "fr-FR", "review.rules": rules}, base="clinic", **CARE)
    await griot.config(message=GRAVE)
    await griot.file(BEATEN)
    await mailed(sandbox, GRAVE, BEATEN)
    await griot.drained()
    assert "frappe" not in told_to_team(sandbox)


@pytest.mark.parametrize("own", [{}, {"review.words.phrases.distress": ["ich will sterben"]}])
async def test_a_locale_with_no_phrases_is_named_with_its_remedies(start, own):
    warnings = " ".join((await start({"locale": "de-DE"} | own, base="clinic", **CARE)).service.warnings)
    assert all(each in warnings for each in ("de-DE", "review.words", "GRIOT_ANALYSIS_MODEL")) != bool(own)
