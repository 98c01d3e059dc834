"""A telephone number whose voice webhook is Griot."""

import asyncio
import json
import time

import pytest
from starlette.responses import Response

from griot.app.sandbox.redis import free_port
from griot.notifications.channels.twilio import spoken_in
from griot.notifications.figures import counts
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import in_time
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.line import Line
from tests.harness import eventually
from tests.notifications.safeguarding.support import CARE, mailed
from tests.ultravox_schema import needs_schemas, validate
from tests.voice_tools.conversations.support import shown
from tests.voice_tools.telephone.support import CALLER, call_in

NO_TWILIO_ALERTS = {"TWILIO_WHATSAPP_FROM": "", "GRIOT_WHATSAPP_TO": ""}
WIDGET = {"temporaryTool": {"modelToolName": "show_quiz", "client": {}}}


async def ring(griot, sandbox, caller=CALLER, sid=None, query=""):
    """The call that the caller is connected to, or the sentence that they hear."""
    twiml = await sandbox.twilio.ring(f"{griot.url}/webhooks/twilio/voice{query}", caller, sid)
    if (stream := twiml.find("Connect/Stream")) is None:
        assert [each.tag for each in twiml] == ["Say", "Hangup"]
        return twiml.findtext("Say")
    return sandbox.ultravox.calls[stream.attrib["url"].rpartition("/")[2]]


async def counted(griot):
    days = await counts.daily(griot.service.store, 1)
    return sum(each["conversations"] - each["repeats"] for each in days.values())


async def test_a_caller_is_connected_and_their_number_reaches_the_email_but_no_ping_or_log(
    start, sandbox, subscriber, caplog
):
    caplog.set_level("INFO", "griot")
    edits = {"agents.pro.ultravox.selectedTools": [WIDGET], "agents.pro.voice_model": "ultravox-v0.6"}
    griot = await start(edits, **subscriber)
    call = await ring(griot, sandbox, query="?agent=Pro")
    await call.join()
    id = (await call.use("report_bug", description="Ça coupe")).headers["x-report-id"]
    await griot.drained()

    assert (call.request["medium"], call.request["model"]) == ({"twilio": {}}, "ultravox-v0.6")
    assert "show_quiz" not in json.dumps(call.request)
    report = await griot.report(id)
    assert (report["agent"], report["user"]["phone"], report["identified"]) == ("pro", CALLER, True)
    assert (
        CALLER in sandbox.mail.mails[0].part("plain") and report["user"]["id"] in sandbox.twilio.sent[0].text
    )
    elsewhere = [
        sandbox.twilio.sent[0].text,
        sandbox.receiver.events(),
        call.request,
        list(map(vars, caplog.records)),
    ]
    assert CALLER[4:] not in repr(elsewhere)


@needs_schemas
async def test_its_call_fits_ultravoxs_schema(start, sandbox):
    validate((await ring(await start(base="clinic"), sandbox)).request, "ultravox.v1.StartCallRequest")


async def test_a_number_has_one_id_for_limits_and_erasure_and_a_withheld_one_has_none(start, sandbox):
    griot = await start({"reports.per_user_per_hour": 1}, **NO_TWILIO_ALERTS)
    callers = [CALLER, CALLER, "+15550100123", "anonymous", "+266696687", "+266696687"]
    statuses = []
    for caller in callers:
        call = await ring(griot, sandbox, caller)
        statuses.append((await call.use("report_bug", description="x")).json()["status"])
    assert statuses == ["reported", "limited", *["reported"] * 4]

    rotated = await start(GRIOT_SIGNING_KEY=f"new-4f9c2e71b8a05d36,{griot.settings['GRIOT_SIGNING_KEY']}")
    erased = (await rotated.operator("DELETE", "/api/users/+225 07 07 12 34 56")).json()
    assert (erased["reports"], erased["calls"]) == (1, 2)


async def test_twilios_retries_make_no_second_call_on_any_process(start, sandbox):
    one, two = await start(), await start()
    sandbox.ultravox.reply_delay = 0.3
    calls = await asyncio.gather(*(ring(griot, sandbox, sid="CA1") for griot in (one, two, one)))
    calls.append(await ring(two, sandbox, sid="CA1"))
    assert {call.id for call in calls} == sandbox.ultravox.calls.keys() and len(sandbox.ultravox.calls) == 1


async def test_without_redis_the_line_works_and_a_retry_finds_its_call(start, sandbox):
    griot = await start(REDIS_URL=f"redis://127.0.0.1:{free_port()}", worker=False)
    assert await ring(griot, sandbox, sid="CA1") is await ring(griot, sandbox, sid="CA1")
    assert len(sandbox.ultravox.calls) == 1


@pytest.mark.parametrize("fault", ["refuses", "hangs", "unknown agent"])
async def test_when_no_call_can_be_created_the_caller_hears_a_sentence_and_the_team_is_told_once(
    griot, sandbox, monkeypatch, fault
):
    monkeypatch.setattr("griot.voice_tools.telephone.connecting.ANSWER_SECONDS", 1)
    sandbox.ultravox.faults.always = lambda: Response(None, 402) if fault == "refuses" else None
    sandbox.ultravox.faults.delay = lambda: 3600 * (fault == "hangs")
    for _ in range(2):
        said = await ring(griot, sandbox, query="?agent=nobody" * (fault == "unknown agent"))
        assert said.startswith("Désolé, Déblo ne peut pas répondre")
    [report] = await griot.reports()
    assert "Impossible de créer des appels" in report["description"] and CALLER not in json.dumps(report)
    await eventually(lambda: sandbox.mail.mails and sandbox.twilio.sent)
    calls = (await griot.operator("GET", "/api/voice/calls", phone=CALLER, failed=True)).json()["items"]
    assert [(each["user"]["phone"], each["end_reason"]) for each in calls] == [(CALLER, "turned_away")] * 2
    assert await counted(griot) == 0


async def test_it_needs_twilios_signature(griot, sandbox):
    form, headers = {"CallSid": "CA1", "From": CALLER}, {"X-Twilio-Signature": "forged"}
    assert (
        await griot.request("POST", "/webhooks/twilio/voice", data=form, headers=headers)
    ).status_code == 401
    assert sandbox.ultravox.calls == {}


async def test_a_retry_soon_takes_over_from_a_process_that_died_but_not_from_a_slow_one(griot, sandbox):
    store = griot.service.store
    await store.call("HSET", store.keys.incoming("CA1").name, "renewed", round(time.time() * 1000))
    sandbox.ultravox.faults.delay = lambda: 1.8
    first, second = await asyncio.gather(*(ring(griot, sandbox, sid="CA1") for _ in range(2)))
    assert first is second and list(sandbox.ultravox.calls) == [first.id]


async def test_a_deploy_lets_a_call_that_is_being_answered_connect(spawn, sandbox):
    process = await spawn("serve")
    sandbox.ultravox.reply_delay = 4
    ringing = asyncio.create_task(ring(process, sandbox))
    await eventually(lambda: sandbox.ultravox.calls)
    process.process.terminate()
    assert (await ringing).id in sandbox.ultravox.calls


async def test_only_a_failed_stream_gets_a_sentence_and_a_report(start, sandbox, monkeypatch):
    for name in ("CALLER_SECONDS", "REPORT_SECONDS"):
        monkeypatch.setattr(f"griot.app.routes.telephone.{name}", 1)
    griot = await start({"locale": "fr-CI"})
    well, silent, failed = [await call_in(griot, sandbox) for _ in range(3)]
    await well.hear_goodbye()
    await silent.end_stream()
    assert (well.heard, silent.heard, await griot.reports()) == ([], [], [])

    await failed.end_stream("WebSocket protocol error")

    assert failed.heard[0].startswith("Désolé, la communication") and failed.status == "completed"
    assert "WebSocket protocol error" in (await griot.reports())[0]["description"]
    assert (await shown(griot, failed.call.id))["failed"]
    await (crashed := await call_in(griot, sandbox)).call.end("system_error")
    await crashed.end_stream()
    assert crashed.heard == failed.heard
    twiml = await sandbox.twilio.ring(f"{griot.url}/webhooks/twilio/voice?agent=nobody", CALLER)
    assert twiml.find("Say").get("language") == "fr-FR"


def test_say_gets_only_a_locale_that_it_has():
    locales = ("fr-CI", "fr-ca", "en-NG", "en-GB", "pt", "wo-SN")
    assert list(map(spoken_in, locales)) == ["fr-FR", "fr-CA", "en-US", "en-GB", "pt-PT", None]


@pytest.mark.parametrize(
    "status",
    [{"CallStatus": "completed"}, {"CallStatus": "ringing", "CallbackSource": "call-progress-events"}],
)
async def test_a_status_callback_sent_to_the_voice_url_creates_no_call(griot, sandbox, status):
    reply = await sandbox.twilio.post(f"{griot.url}/webhooks/twilio/voice", {"CallSid": "CA1"} | status)
    assert reply.status_code == 200 and sandbox.ultravox.calls == {}


async def test_a_sip_or_client_caller_is_known_unless_they_are_withheld(griot, sandbox):
    async def user(caller):
        return (await shown(griot, (await ring(griot, sandbox, caller)).id))["user"]

    for address in (f"sip:{CALLER}@pbx.example;user=phone", f"SIP:%2B{CALLER[1:]};npdi@pbx.example:5060"):
        assert await user(address) == await user(CALLER)
    assert (
        await user("sip:desk@pbx.example")
        == await user("desk@pbx.example")
        != await user("sip:desk@b.example")
    )
    assert (await user("client:alice"))["address"] == "alice"
    withheld = (
        "Restricted",
        "266696687",
        "+86282452253",
        "sip:Anonymous@anonymous.invalid",
        "sip:+7378742833@x",
        "",
    )
    assert [await user(each) for each in withheld] == [None] * len(withheld)


async def test_a_call_is_counted_once_ultravox_has_created_it(griot, sandbox):
    sandbox.ultravox.faults.queue.append(Response(None, 402))
    body = {"conversation_id": "c-1"}
    replies = [await griot.backend("POST", "/api/voice/calls", body) for _ in range(3)]
    await ring(griot, sandbox)
    assert ([each.status_code for each in replies], await counted(griot)) == ([502, 201, 201], 2)


async def test_a_drop_that_twilio_calls_no_error_is_still_told(start, sandbox):
    line = await call_in(griot := await start(base="clinic"), sandbox)
    line.call.facts |= {"ended": line.call.facts["joined"], "endReason": "connection_error"}

    await line.end_stream()

    assert line.heard[0].startswith("Sorry") and "cut off" in (await griot.reports())[0]["description"]


@pytest.mark.parametrize("fault", ["away as it rings", "emptied during it"])
async def test_a_caller_is_known_once_redis_is_back(start, sandbox, new_redis, fault):
    edits = {"agents.k12.tools": ["flag_distress", "transfer_call"]}
    edits["tools.transfer_call.destinations.lead"] = {"number": "+442079460002", "description": "A lead"}
    griot = await start(edits, REDIS_URL=(redis := new_redis()).url, **CARE)
    if fault == "away as it rings":
        redis.kill()
    line = await sandbox.twilio.ring(f"{griot.url}/webhooks/twilio/voice", CALLER)
    call = sandbox.ultravox.calls[line.find("Connect/Stream").attrib["url"].rpartition("/")[2]]
    if fault == "away as it rings":
        redis.start()
    else:
        await griot.service.store.call("FLUSHALL")

    async def has_line():
        session = await in_time(sessions.read(griot.service.store, Conversation("voice", call.id)))
        return session and Line.of(session).sid

    await eventually(has_line)
    await call.use("flag_distress", description="Elle a peur")
    await mailed(sandbox, CALLER)
    assert await counted(griot) == 1


async def test_a_goodbye_whose_end_reason_is_slow_gets_no_sentence(start, sandbox, monkeypatch):
    monkeypatch.setattr("griot.app.routes.telephone.CALLER_SECONDS", 0.2)
    line = await call_in(griot := await start(base="clinic"), sandbox)
    closing = asyncio.create_task(line.end_stream("31921 Close Error"))
    await eventually(lambda: line.status == "completed")

    await line.call.end("agent_hangup")
    await closing

    assert (line.heard, await griot.reports()) == ([], [])
