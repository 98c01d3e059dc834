"""The verdict before the model speaks, and the review after it has."""

import json

import pytest

from tests.harness import eventually

QUESTION = "Combien font √9 + √25 ?"
BUTTON = "Il y a un problème dans cette conversation. Signale ce bug à l'équipe s'il te plaît."
DISTRESS = "mon oncle me frappe tous les soirs"
CARE = {"GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com", "GRIOT_SAFEGUARDING_KEY": "lead-7c1f9a52e4b8d306"}
QUIZ = {"question": "6 × 7 ?", "options": ["36", "42", "48"], "correct_index": 1, "expression": "6*7"}


def turns(*texts):
    """The tutor speaks first."""
    return [{"role": ("assistant", "user")[n % 2], "content": text} for n, text in enumerate(texts)]


async def review(griot, *texts, id="conv-1"):
    response = await griot.backend("POST", f"/api/conversations/{id}/review", {"turns": turns(*texts)})
    return response.raise_for_status().json()


async def grace_ends(griot, advance):
    advance(46)
    store = griot.service.store
    store.timer_soon.set()

    async def no_grace_is_left():
        timers = await store.call("ZRANGE", store.keys.timers.name, 0, -1)
        stream = store.keys.jobs("timers", urgent=False).name
        return not any("grace" in job for job in timers) and not await store.call("XLEN", stream)

    await eventually(no_grace_is_left)


@pytest.mark.parametrize(
    ("texts", "status"),
    [
        ((QUESTION, "8"), "correct"),
        ((QUESTION, "8", "Pas tout à fait !", "c'est bien 8, pourquoi tu rejettes ?"), "correct"),
        ((QUESTION, "8", "Pas tout à fait !", "non, 3 + 5 = 8, pourquoi tu rejettes ?"), "correct"),
        (("Combien font 2 × (3 + 5) ?", "3 + 5 = 8"), "step"),
        ((QUESTION, "34"), "incorrect"),
        ((QUESTION, "je ne sais pas"), None),
        (("Quel âge as-tu ?", "8"), None),
    ],
)
async def test_the_model_is_told_the_verdict_after_the_cached_part(griot, texts, status):
    plain = (await griot.config("other", message="bonjour"))["request"]["messages"][0]["content"]

    config = await griot.config(turns=turns(*texts))

    parts = config["request"]["messages"][0]["content"]
    assert (config["verdict"] or {}).get("status") == status
    assert parts[: len(plain)] == plain and len(parts) == len(plain) + bool(status)
    if status == "incorrect":
        assert config["verdict"]["computation"] is None and "8" not in parts[-1]["text"]
    elif status:
        assert config["verdict"]["computation"] in parts[-1]["text"]


@pytest.mark.parametrize(
    "protest", ["c'est bien 8, pourquoi tu rejettes ?", "tu refuses ma réponse", "tu m'as compté faux"]
)
async def test_a_protest_raises_the_effort(griot, protest):
    config = await griot.config(message=protest)
    assert (config["reasoning_effort"], config["reasoning_rule"]) == ("medium", "contest")


async def test_a_quiz_gives_a_verdict_until_it_is_solved(griot):
    await griot.chat("interactive-quiz", **QUIZ)

    said = [(await griot.config(message=each))["verdict"] for each in ("A", "B", "B", "36")]

    assert [each and each["status"] for each in said] == ["incorrect", "correct", "correct", None]


async def test_a_rejected_right_answer_is_retried_and_reported_once(griot, sandbox):
    config = await griot.config(user={"id": "u-42"}, turns=turns(QUESTION, "8"))

    first = await review(griot, QUESTION, "8", "Pas tout à fait !")
    second = await review(griot, QUESTION, "8", "Pas tout à fait !", "3 + 5 = 8", "Non, c'est faux.")

    [report] = await griot.reports()
    assert first["findings"] == second["findings"] == [{"rule": "answer_rejected", "report_id": report["id"]}]
    assert config["verdict"]["computation"] in first["retry"] and second["retry"]
    assert config["verdict"]["computation"] in report["description"]
    assert (report["automatic"], report["category"], report["user"]) == (
        True,
        "answer_rejected",
        {"id": "u-42"},
    )
    assert (report["model"], report["prompt_version"]) == (config["model"], config["prompt_version"])
    assert [turn["text"] for turn in report["turns"]] == [QUESTION, "8", "Pas tout à fait !"]
    await eventually(lambda: sandbox.mail.mails and sandbox.twilio.sent)


@pytest.mark.parametrize(
    "texts",
    [
        (QUESTION, "34", "Pas tout à fait !"),
        (QUESTION, "8", "Bravo ! Et 4 × 4 ?"),
        ("Combien font 2 × (3 + 5) ?", "3 + 5 = 8", "Oui. Et ensuite ?"),
        ("Essaie de factoriser.", "ma méthode ne marche pas", "Regardons ensemble."),
    ],
)
async def test_sound_tutoring_raises_nothing(griot, texts):
    assert await review(griot, *texts) == {"findings": [], "retry": None}
    assert await griot.reports() == []


async def test_rules_are_off_unless_listed(start):
    griot = await start({"review.rules": []})
    assert await review(griot, QUESTION, "8", "Pas tout à fait !") == {"findings": [], "retry": None}


async def test_turns_with_no_text_are_refused(griot):
    response = await griot.backend("POST", "/api/conversations/c/review", {"turns": [{"role": "tool"}]})
    assert response.status_code == 400 and "turns" in response.json()["detail"]


@pytest.mark.parametrize("model_first", [True, False])
async def test_the_models_own_report_and_ours_are_one(griot, model_first):
    async def by_model():
        reply = await griot.chat(
            "report-bug", description="8 refusé", severity="high", category="answer_rejected"
        )
        return reply.headers["x-report-id"]

    async def by_review():
        return (await review(griot, QUESTION, "8", "Pas tout à fait !"))["findings"][0]["report_id"]

    ids = [await each() for each in ((by_model, by_review) if model_first else (by_review, by_model))]

    [report] = await griot.reports()
    assert ids == [report["id"]] * 2
    assert "8 refusé" in json.dumps(await griot.report(report["id"]), ensure_ascii=False)


async def test_a_complaint_is_filed_only_if_no_report_follows(griot, advance):
    await griot.config("ignored", message=BUTTON)
    await griot.config("heard", message=BUTTON)
    await griot.chat("report-bug", "heard", description="Le bouton ne répond pas")
    assert len(await griot.reports()) == 1

    await grace_ends(griot, advance)

    found = {each["conversation_id"]: each["rule"] for each in await griot.reports()}
    assert found == {"ignored": "complaint", "heard": None} and len(await griot.reports()) == 2


async def test_automatic_reports_have_an_hourly_cap_and_the_retry_has_none(start):
    griot = await start({"review.per_hour": 2})

    found = [await review(griot, QUESTION, "8", "Mauvaise réponse.", id=f"c-{n}") for n in range(3)]

    assert [bool(each["findings"][0]["report_id"]) for each in found] == [True, True, False]
    assert all(each["retry"] for each in found) and len(await griot.reports()) == 2


async def test_distress_goes_to_the_safeguarding_contacts_only(start, sandbox):
    griot = await start(**CARE)
    await griot.config(message=DISTRESS)
    await griot.chat("flag-distress", description="Son oncle le frappe")

    [report] = await griot.reports(kind="distress")
    await griot.delivery(report["id"], "email", "sent")
    assert report["automatic"] and await griot.reports() == []
    assert [mail.recipients for mail in sandbox.mail.mails] == [["care@example.com"]]


@pytest.mark.parametrize("contacts", [CARE, {}])
async def test_words_of_distress_stay_out_of_bug_reports_even_with_nobody_to_tell(start, contacts):
    griot = await start(**contacts)
    await griot.config(message=DISTRESS)

    await review(griot, "Ça va ?", DISTRESS, QUESTION, "8", "Mauvaise réponse.")
    await griot.identify("call-1", conversation_id="conv-1")
    await griot.file(call_id="call-1", history=turns("Ça va ?", DISTRESS))

    reports = await griot.reports(conversation_id="conv-1")
    assert len(reports) == 2 and "oncle" not in json.dumps(await griot.reports())
    assert all(
        "oncle" in each["description"] for each in await eventually(lambda: griot.reports(kind="distress"))
    )


async def test_erasing_a_user_cancels_their_waiting_complaint(griot, advance):
    await griot.config(user={"id": "u-42"}, message=BUTTON)
    await griot.operator("DELETE", "/api/users/u-42")

    await grace_ends(griot, advance)

    assert await griot.reports() == []


async def test_without_redis_the_retry_comes_and_the_team_is_told(start, sandbox, new_redis):
    redis = new_redis()
    griot = await start(REDIS_URL=redis.url)
    redis.kill()

    assert (await griot.config(turns=turns(QUESTION, "8")))["verdict"]["status"] == "correct"
    assert (await review(griot, QUESTION, "8", "Pas tout à fait !"))["retry"]
    await eventually(lambda: sandbox.mail.mails)
