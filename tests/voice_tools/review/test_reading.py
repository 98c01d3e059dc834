"""Reading a call, and reporting it."""

import tomllib

from starlette.responses import Response

from griot.evals.drafts import draft_case
from griot.notifications.oncall import triage
from griot.notifications.reports.people import Person
from griot.notifications.storage.keys import Conversation
from tests.harness import eventually
from tests.notifications.safeguarding.support import CARE, GRAVE, mailed, told_to_team
from tests.stored import contents
from tests.voice_tools.conversations.support import AWA, end, live_call, shown


def transcript(call):
    return f"/api/voice/calls/{call.id}/transcript"


async def test_a_transcript_is_fetched_and_not_stored(griot, sandbox):
    call = await live_call(griot, sandbox, "Mon xylophone")
    await call.use("check_answer", answer="2", expression="1+1")
    call.say("agent", "Bravo")
    await end(call, summary="About a <b>xylophone</b>.")

    for reply in (
        await griot.backend("GET", transcript(call)),
        await griot.operator("GET", transcript(call)),
    ):
        assert reply.json()["summary"] == "About a <b>xylophone</b>."
        assert [turn["text"] for turn in reply.json()["turns"]][-2:] == ["Mon xylophone", "Bravo"]
    page = (await griot.operator("GET", f"/console/calls/{call.id}")).text
    steps = ["&lt;b&gt;xylophone", "Mon xylophone", "Tool <code>check_answer", "1+1", "Bravo"]
    assert [page.index(each) for each in steps] == sorted(page.index(each) for each in steps)
    assert "xylophone" not in repr(await contents(griot.service.store))
    assert (await griot.backend("GET", "/api/voice/calls/unknown/transcript")).status_code == 404


async def test_without_ultravox_the_page_says_why_and_shows_the_rest(start, sandbox):
    griot = await start(worker=False)
    call = await live_call(griot, sandbox, "Bonjour")
    await call.use("check_answer", answer="2", expression="1+1")

    for status, ours, cause in [(500, 502, "Ultravox is unavailable"), (404, 404, "Ultravox has deleted")]:
        sandbox.ultravox.faults.always = lambda status=status: Response(status_code=status)
        reply = await griot.backend("GET", transcript(call))
        page = (await griot.operator("GET", f"/console/calls/{call.id}")).raise_for_status().text
        assert reply.status_code == ours and cause in reply.json()["detail"]
        assert cause in page and "check_answer" in page and AWA["phone"] in page


async def test_distress_that_nothing_has_read_yet_is_reported_and_withheld(start, sandbox):
    griot = await start(**CARE)
    in_turns = await live_call(griot, sandbox, GRAVE)
    in_summary = await live_call(griot, sandbox, "Bof")
    in_summary.facts["summary"] = "The child said: I want to kill myself."

    for call, words in [(in_turns, GRAVE), (in_summary, "kill myself")]:
        refused = await griot.backend("GET", transcript(call))
        assert refused.status_code == 403 and words not in refused.text
        assert (await griot.operator("GET", transcript(call))).status_code == 403
        assert words not in (await griot.operator("GET", f"/console/calls/{call.id}", show="words")).text
        assert words in (await griot.lead("GET", transcript(call))).text
        page = (await griot.lead("GET", f"/console/calls/{call.id}")).text
        assert words not in page and "Show the words" in page
        assert words in (await griot.lead("GET", f"/console/calls/{call.id}", show="words")).text
        await mailed(sandbox, words)
        assert len((await shown(griot, call.id))["reports"]) == 1
        assert (await griot.backend("GET", f"/api/voice/calls/{call.id}")).json()["reports"] == []


async def test_an_erased_users_call_cannot_be_read(griot, sandbox):
    call = await live_call(griot, sandbox, "Mon xylophone")
    await griot.operator("DELETE", "/api/users/u-42")
    await griot.file(call_id=call.id)

    assert (await griot.operator("GET", transcript(call))).status_code == 404
    assert "xylophone" not in (await griot.operator("GET", f"/console/calls/{call.id}")).text


async def test_a_report_on_an_old_call_gets_its_context_and_transcript_and_makes_a_case(griot, sandbox):
    call = await live_call(griot, sandbox, agent="pro")
    for role, text in [("agent", "Quel est le taux ?"), ("user", "Dix-huit"), ("agent", "Au revoir")]:
        call.say(role, text)
    await end(call)
    await griot.worked_off()
    await griot.service.store.delete(griot.service.store.keys.session(Conversation("voice", call.id)))

    reply = await griot.backend(
        "POST", "/api/reports", {"description": "It hung up", "call_id": f" {call.id}"}
    )

    async def attached():
        return (await griot.report(id))["transcript"]

    id = reply.json()["id"]
    await eventually(attached)
    report = await triage.show(griot.service.notifier, Person("", is_team=True), id)
    assert (report.user, report.agent, report.call_id) == (AWA, "pro", call.id)
    assert "x-griot-ignored" not in reply.headers and (await shown(griot, call.id))["reports"] == [id]
    case = tomllib.loads(draft_case(report))
    assert (case["channel"], case["turns"][0]["say"]) == ("voice", "Dix-huit")
    assert f"/console/calls/{call.id}" in (await griot.operator("GET", f"/console/reports/{id}")).text


async def test_a_call_id_is_ignored_from_an_app_or_when_it_is_malformed(griot, sandbox):
    call = await live_call(griot, sandbox)
    token = (await griot.backend("POST", "/api/report-tokens", {"user": {"id": "u-9"}})).json()["token"]

    for call_id, headers in [(call.id, {"Authorization": f"Bearer {token}"}), (["x"], {}), ("x" * 201, {})]:
        body = {"description": f"Broken {call_id}", "call_id": call_id}
        reply = await griot.backend("POST", "/api/reports", body, **headers)
        assert reply.headers["x-griot-ignored"] == "call_id"
        assert (await griot.report(reply.json()["id"]))["call_id"] is None


async def test_a_report_on_a_call_with_distress_gets_no_transcript(start, sandbox):
    griot = await start(**CARE)
    call = await live_call(griot, sandbox, GRAVE)
    id = (await griot.backend("POST", "/api/reports", {"description": "Odd", "call_id": call.id})).json()[
        "id"
    ]

    await end(call)

    async def read():
        return any(each["transcript"] for each in await griot.reports(kind="distress"))

    await eventually(read)
    assert (await griot.report(id))["transcript"] is None and GRAVE not in told_to_team(sandbox)


async def test_an_unknown_call_costs_a_report_nothing(griot):
    await griot.config(user=AWA)
    body = {"description": "Odd", "conversation_id": "conv-1", "call_id": "unknown"}
    assert (await griot.report((await griot.backend("POST", "/api/reports", body)).json()["id"]))[
        "user"
    ] == AWA
