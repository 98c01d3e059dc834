"""Chats end too: they are analysed once quiet, and a sample is kept to be read."""

import asyncio
import json
import random
import tomllib

import pytest

from griot.evals.drafts import draft_case
from griot.notifications.oncall import triage
from griot.notifications.reports.people import Person
from griot.notifications.reports.turns import Turn
from griot.voice_tools.conversations.unread import Chat
from tests.evals.openrouter import completion, error
from tests.harness import QUICK_RETRIES, cli, eventually
from tests.notifications.safeguarding.support import CARE, GRAVE, mailed, told_to_team
from tests.stored import contents
from tests.voice_tools.conversations.support import AWA, found, live_call, shown
from tests.voice_tools.review.support import VEILED, answer, attentive, ended, held_back

SOON = {"analysis.quiet": 0.3}
KEPT = {"review.keep_chats": 3}


class Backend:
    """Sends the last ten messages before and after each reply."""

    def __init__(self, griot, id="conv/1", user=AWA):
        self.griot, self.id, self.user, self.history = griot, id, user, []

    async def say(self, text, reply="D'accord."):
        self.history.append({"role": "user", "content": text})
        self.config = await self.griot.config(self.id, user=self.user, message=text, turns=self.history[-10:])
        self.history.append({"role": "assistant", "content": reply})
        body = {"turns": self.history[-10:]}
        (await self.griot.backend("POST", f"/api/conversations/{self.id}/review", body)).raise_for_status()
        await self.griot.service.recorder.catch_up()
        return self


def read_by(model):
    return [[line["text"] for line in json.loads(each["messages"][1]["content"])] for each in model.requests]


async def stored(griot):
    return repr(await contents(griot.service.store))


async def test_a_quiet_chat_is_read_once_then_again_for_its_new_turns(start, sandbox, model, advance):
    griot = await start(**model.settings)
    chat = Backend(griot)
    for number in range(8):
        await chat.say(f"xylophone {number}", f"réponse {number}")
    await griot.chat("check-answer", chat.id, answer="2", expression="1+1")
    await griot.service.recorder.catch_up()
    assert not model.requests

    advance(301)
    await griot.worked_off()
    assert "xylophone" not in await stored(griot)
    await chat.say("encore", "bravo")
    advance(301)
    await griot.worked_off()

    first, second = read_by(model)
    assert first == [each["content"] for each in chat.history[:16]] + ["check_answer: correct"]
    assert second == ["xylophone 7", "réponse 7", "encore", "bravo"]
    assert not sandbox.receiver.events("crm") and await found(griot) == []


@pytest.mark.parametrize("off", [{"analysis.chats": False}, {}])
async def test_no_turn_is_held_unless_it_will_be_read(start, model, off):
    griot = await start(off, **(model.settings if off else {}))
    await Backend(griot).say("Mon xylophone")
    assert "xylophone" not in await stored(griot)


async def test_a_long_chat_is_read_before_it_is_quiet(start, sandbox, model):
    griot = await start(**model.settings)
    model.intercept = attentive
    chat = await Backend(griot).say(VEILED)
    for number in range(12):
        await chat.say(f"{number} " + "bla " * 450)

    await mailed(sandbox, VEILED)
    assert len(model.requests) == 1


async def test_what_the_model_finds_in_a_chat_is_filed_with_its_turns(start, sandbox, model):
    griot = await start(SOON, **model.settings)
    model.finds(answer_rejected=(True, "c'était Dakar"))
    chat = await Backend(griot).say("Mais c'était Dakar !", "Non.")

    await griot.worked_off(within=1)

    (report,) = await griot.reports()
    assert (report["conversation_id"], report["user"], report["model"]) == (
        chat.id,
        AWA,
        chat.config["model"],
    )
    assert [turn["text"] for turn in (await griot.report(report["id"]))["transcript"]][-1] == "Non."


async def test_distress_in_a_chat_outlasts_an_outage_and_reaches_the_lead_alone(start, sandbox, model):
    griot = await start(SOON | KEPT | QUICK_RETRIES, **model.settings)
    model.intercept = lambda request: error(502)
    await (await Backend(griot).say("Bonjour")).say(VEILED)
    await eventually(lambda: len(model.requests) > 2)
    (id,) = await found(griot)

    async def seen_by_team():
        paths = (f"/console/calls/{id}", f"/api/voice/calls/{id}/transcript", "/api/users/u-42")
        return "".join([(await griot.operator("GET", path)).text for path in paths]) + told_to_team(sandbox)

    assert "tonton" not in await seen_by_team()
    model.intercept = attentive
    await mailed(sandbox, VEILED)
    await griot.worked_off(within=1)

    (report,) = await griot.reports(kind="distress")
    assert [turn["text"] for turn in report["transcript"]][::2] == ["Bonjour", VEILED]
    assert "tonton" not in await seen_by_team()
    await griot.lead("DELETE", f"/api/reports/{report['id']}")
    assert "tonton" not in await stored(griot)


async def test_chats_leave_half_of_the_ceiling_to_calls(start, sandbox, model):
    griot = await start(SOON, **model.settings, GRIOT_ANALYSIS_PER_DAY="5")
    for number in range(4):
        await Backend(griot, f"c{number}").say("Bonjour")
    await griot.worked_off(within=1)
    assert len(model.requests) == 2

    assert all([(await ended(griot, sandbox, "Allô"))[1]["analysis"] for _ in range(3)])
    (report,) = await griot.reports()
    assert "moitié" in report["description"]


@pytest.mark.parametrize("text", [VEILED, "Mon xylophone"])
async def test_an_erasure_reads_a_chat_first_and_leaves_none_of_it(start, sandbox, model, text):
    griot = await start(KEPT, **model.settings)
    model.intercept = attentive
    chat = await Backend(griot).say(text)
    assert text in (await griot.lead("GET", "/api/users/u-42")).text

    erased = (await griot.operator("DELETE", "/api/users/u-42")).json()
    await chat.say("Encore un xylophone")

    assert len(erased["held"]) == (text == VEILED) and await found(griot) == []
    assert "xylophone" not in await stored(griot)


async def test_a_kept_chat_is_listed_read_reported_and_made_a_case(start, sandbox):
    griot = await start(KEPT)
    call = await live_call(griot, sandbox)
    chat = await Backend(griot).say("Bonjour <b>", "Quelle est la capitale ?")
    await griot.chat("check-answer", chat.id, answer="2", expression="1+1")
    await chat.say("Dakar", "Non.")

    (id,) = await found(griot, channel="chat")
    record = await shown(griot, id)

    assert (await found(griot, user_id="u-42"), await found(griot, channel="voice")) == (
        [id, call.id],
        [call.id],
    )
    assert all(record[name] == chat.config[name] for name in ("model", "prompt_version"))
    assert [use["name"] for use in record["tools"]] == ["check_answer"]
    assert chat.config["prompt_version"] in (await griot.operator("GET", "/console/calls")).text
    page = (await griot.operator("GET", f"/console/calls/{id}")).text
    assert "Bonjour &lt;b&gt;" in page and "Report this chat" in page
    assert "Dakar" in (await cli("calls", "show", id, "--transcript", settings=griot.settings)).stdout

    filed = await griot.backend("POST", "/api/reports", {"description": "Rejected", "call_id": id})
    await griot.worked_off()
    report = await triage.show(griot.service.notifier, Person("", is_team=True), filed.json()["id"])
    case = tomllib.loads(draft_case(report))
    assert (report.conversation_id, report.call_id, report.model) == (chat.id, None, record["model"])
    assert (case["channel"], case["turns"][0]["say"], len(case["history"])) == ("chat", "Dakar", 2)
    assert (await shown(griot, id))["reports"] == [report.id]


async def test_distress_takes_a_kept_chats_turns_to_the_safeguarding_report(start, sandbox):
    griot = await start(SOON | KEPT, **CARE)
    chat = await Backend(griot).say("Mon xylophone")
    (id,) = await found(griot)

    await chat.say(GRAVE)

    assert (await griot.operator("GET", f"/api/voice/calls/{id}/transcript")).status_code == 403
    await griot.worked_off(within=1)
    (report,) = await griot.reports(kind="distress")
    assert [turn["text"] for turn in report["transcript"]][::2] == ["Mon xylophone", GRAVE]
    assert (await griot.lead("GET", f"/api/voice/calls/{id}/transcript")).json()["turns"] == []

    await chat.say("Je suis chez ma tante")
    await griot.worked_off(within=1)
    transcript = (await griot.report(report["id"]))["transcript"]
    assert [turn["text"] for turn in transcript] == [each["content"] for each in chat.history]


async def test_the_sample_has_its_size_whenever_chats_begin(start):
    griot = await start({"review.keep_chats": 20})
    for number in range(120):
        await griot.config(f"c{number}", message=f"xylophone {number}")
    await griot.service.recorder.aclose()

    kept = [int((await shown(griot, id))["conversation_id"][1:]) for id in await found(griot)]

    assert len(kept) == (await stored(griot)).count("xylophone") == 20
    assert min(kept) < 60 < max(kept)


def test_overlapping_requests_give_each_turn_once_and_lose_none():
    rng = random.Random(3)
    for _ in range(300):
        chat, history, taken, said = Chat(), [], [], []
        size, reviews = rng.choice([2, 4, 10, 100]), rng.random() < 0.7

        def send(window, chat=chat, taken=taken):
            taken += window[chat.take(window) :]

        for number in range(rng.randint(1, 70)):
            history.append(Turn(role="user", text=rng.choice(["oui", "8", f"phrase {number}"])))
            said.append(history[-1])
            for _ in range(rng.choice([1, 1, 2])):  # A backend may repeat a request.
                send(history[-size:])
            if reviews and rng.random() < 0.2:
                said.append(Turn(role="agent", text=f"refusée {number}"))
                send([*history, said[-1]][-size:])
            history.append(Turn(role="agent", text=f"réponse {number}"))
            said.append(history[-1])
            if reviews:
                send(history[-size:])
        assert taken == (said if reviews else said[:-1])


@pytest.mark.parametrize("is_erased", [False, True])
async def test_a_chat_that_the_model_refuses_goes_to_the_lead(start, sandbox, model, is_erased):
    griot = await start({} if is_erased else SOON, **model.settings)
    model.intercept = lambda request: completion("", "content_filter")
    await Backend(griot).say(VEILED)

    if is_erased:
        assert (await griot.operator("DELETE", "/api/users/u-42")).json()["held"]

    await mailed(sandbox, VEILED)
    assert "tonton" not in told_to_team(sandbox)


async def test_a_chat_that_is_given_up_stays_unread_and_is_tried_with_its_next_turns(start, sandbox, model):
    griot = await start(SOON | KEPT, **model.settings)
    model.intercept = lambda request: completion("No JSON")
    chat = await Backend(griot).say(VEILED)
    await griot.worked_off(within=1)
    path = f"/api/voice/calls/{(await found(griot))[0]}/transcript"

    assert (await griot.operator("GET", path)).status_code == 409
    assert VEILED in (await griot.lead("GET", path)).text and len(model.requests) == 3
    model.intercept = attentive
    await chat.say("Bon")
    await mailed(sandbox, VEILED)


async def test_a_slow_analysis_is_paid_for_once_and_leaves_an_answer_its_question(start, model):
    griot = await start(SOON | KEPT, **model.settings)
    go = held_back(model, answer)
    chat = await Backend(griot).say("Bonjour", "Quelqu'un te fait du mal ?")
    await eventually(lambda: model.requests)
    reading = asyncio.create_task(griot.operator("GET", f"/console/calls/{(await found(griot))[0]}"))
    await asyncio.sleep(0.2)

    await chat.say("oui")
    go.set()

    assert "Bonjour" in (await reading).text
    await griot.worked_off(within=1)
    assert [each[-3:] for each in read_by(model)[1:]] == [["Quelqu'un te fait du mal ?", "oui", "D'accord."]]


async def test_the_ceiling_holds_up_no_erasure(start, model):
    griot = await start(**model.settings, GRIOT_ANALYSIS_PER_DAY="1")
    await Backend(griot).say("Bonjour")
    assert (await griot.operator("DELETE", "/api/users/u-42")).json()["conversations"] == 1


async def test_a_long_history_is_read_from_its_start(start, sandbox, model):
    griot = await start(SOON, **model.settings)
    model.intercept = attentive
    texts = [VEILED, *map(str, range(119))]
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    await griot.backend("POST", "/api/conversations/c/review", {"turns": turns})
    await mailed(sandbox, VEILED)


async def test_a_chat_that_began_while_redis_was_full_is_erased_too(start, new_redis):
    griot = await start(KEPT, REDIS_URL=new_redis().url)
    await griot.service.store.call("CONFIG SET", "maxmemory", 1)
    await griot.config(user=AWA, message="Mon xylophone")
    await griot.service.store.call("CONFIG SET", "maxmemory", 0)
    await eventually(lambda: found(griot))

    await griot.operator("DELETE", "/api/users/u-42")

    assert "xylophone" not in await stored(griot)


async def test_a_chat_that_begins_with_a_tool_is_listed_once(start):
    griot = await start({"review.keep_chats": 20})
    for number in range(10):
        await griot.chat("check-answer", f"c{number}", answer="2", expression="1+1")
    await griot.service.recorder.aclose()
    assert len(await found(griot)) == 10
