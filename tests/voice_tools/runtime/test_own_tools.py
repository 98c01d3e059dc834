"""Tools and profiles of one's own."""

import asyncio
import json
import re

import pytest
from standardwebhooks import Webhook
from starlette.responses import JSONResponse, Response

from griot.testing import OfflineCall
from tests.harness import cli, edited_profile, eventually

SORRY = "I'm sorry, I can't do that just now. Please try again in a few minutes."
SOURCE = '''
import asyncio

from pydantic import BaseModel

from griot import Reply
from griot import ToolCall
from griot import tool

runs = []


class Room(BaseModel):
    name: str


class Arguments(BaseModel, extra="forbid"):
    slot: str
    room: Room | None = None


@tool(limit=2, deduplicate=True, deadline=1)
async def book(arguments: Arguments, call: ToolCall) -> Reply:
    """Books a slot."""
    runs.append(arguments.slot)
    await asyncio.sleep(0.1)
    if arguments.slot == "crash":
        raise ValueError("a patient's words")
    message = f"Booked for {call.context.user_id}."
    return Reply("booked", message, {"runs": len(runs)}, "speaks-once")


@tool()
def transfer(arguments: Room, call: ToolCall) -> Reply:
    """Moves on."""
    return Reply("ok", "Here you are.", {"systemPrompt": arguments.name}, response_type="new-stage")


@tool()
def leave(arguments: Room, call: ToolCall) -> Reply:
    """Ends the call, or hands over to another thread."""
    import beside

    data = beside.DATA[arguments.name]
    return Reply("ok", "Said.", data, response_type="send-to-thread" if "dataMessage" in data else "hang-up")
'''


@pytest.fixture
def folder(tmp_path):
    edits = {
        "tools.book.python": "own.py",
        "tools.transfer.python": "own.py",
        "tools.leave.python": "own.py",
        "agents.reception.tools": ["book"],
        "agents.reception.ultravox": {},
    }
    (edited_profile(tmp_path / "own", edits, "clinic") / "own.py").write_text(SOURCE)
    data = {
        "plain": {"ticket": 7},
        "farewell": {"farewell": "Bye.", "strict": False},
        "thread": {"dataMessage": {"type": "x"}},
    }
    (tmp_path / "own/beside.py").write_text(f"DATA = {data}")
    return tmp_path / "own"


@pytest.fixture
async def clinic(start, sandbox):
    return await start(
        {"tools.request_callback.deadline": 1},
        base="clinic",
        GRIOT_FORWARD_SECRET=sandbox.receiver.secret,
        CLINIC_REQUEST_CALLBACK_URL=sandbox.receiver.url("desk"),
    )


async def test_a_python_tool_inherits_the_secret_context_limit_and_deduplication(start, folder):
    griot = await start(GRIOT_PROFILE=str(folder))
    await griot.identify(user={"id": "p-1"})
    assert (await griot.request("POST", "/api/voice/tools/book", json={"call_id": "c"})).status_code == 401

    twins = await asyncio.gather(griot.voice("book", slot="Nine"), griot.voice("book", slot=" nine"))
    assert sorted(reply.json()["status"] for reply in twins) == ["booked", "duplicate"]
    for reply in twins:
        assert (reply.json()["message"], reply.json()["runs"]) == ("Booked for p-1.", 1)
        assert reply.headers["x-ultravox-agent-reaction"] == "speaks-once"
    assert [(await griot.voice("book", slot=slot)).json()["status"] for slot in "ab"] == ["booked", "limited"]
    assert "slot" in (await griot.voice("book")).json()["message"]
    staged = await griot.voice("transfer", name="Billing")
    assert staged.json() == {"systemPrompt": "Billing", "toolResultText": "Here you are."}


async def test_a_crash_gets_the_spoken_fallback_and_costs_nothing(start, folder):
    griot = await start(GRIOT_PROFILE=str(folder))
    for slot in ("crash", "crash", "crash"):
        assert (await griot.voice("book", slot=slot)).json() == {"status": "unavailable", "message": SORRY}
    assert (await griot.voice("book", slot="nine")).json()["status"] == "booked"


async def test_both_schemas_come_from_the_definition(start, folder):
    griot = await start(GRIOT_PROFILE=str(folder))
    [chat] = (await griot.config())["request"]["tools"]
    [voice] = (await griot.config(channel="voice"))["request"]["selectedTools"]

    room = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    schema = {
        "type": "object",
        "properties": {"slot": {"type": "string"}, "room": room},
        "required": ["slot"],
    }
    assert chat["function"] == {"name": "book", "description": "Books a slot.", "parameters": schema}
    dynamic = voice["temporaryTool"]["dynamicParameters"]
    assert [(each["name"], each["schema"], each["required"]) for each in dynamic][1] == ("room", room, False)
    assert voice["temporaryTool"]["timeout"] == "1.3s"


async def test_an_author_can_test_a_tool_offline(folder):
    call = OfflineCall.of(folder, user={"id": "p-1"})
    assert (await call.use("opening_hours", day=" Sunday")).message == "We are closed on Sunday."
    assert [(await call.use("book", slot=slot)).status for slot in "aabc"] == [
        "booked",
        "duplicate",
        "booked",
        "limited",
    ]
    await call.use("report_bug", description="It cut me off")
    assert [(report.description, report.user_id) for report in call.reports] == [("It cut me off", "p-1")]


async def test_a_declared_tool_is_forwarded_signed_with_the_callers_context(clinic, sandbox):
    await clinic.identify(user={"id": "p-1"})
    sandbox.receiver.faults.queue.append(
        JSONResponse({"status": "queued", "message": "We will ring.", "place": 3})
    )

    reply = await clinic.voice(
        "request-callback", reason="A visit", time_of_day="MORNING", context={"user": "forged"}
    )

    assert reply.json() == {"status": "queued", "message": "We will ring.", "place": 3}
    [request] = sandbox.receiver.received
    sent = Webhook(sandbox.receiver.secret).verify(request.body, request.headers)
    assert (sent["tool"], sent["call_id"], sent["context"]["user"]) == (
        "request_callback",
        "call-1",
        {"id": "p-1"},
    )
    assert sent["arguments"] == {"reason": "A visit", "time_of_day": "morning"}
    assert (await clinic.voice("request-callback", reason="x", time_of_day="night")).json()[
        "status"
    ] == "invalid"


async def test_a_receiver_that_fails_gets_the_fallback_and_sees_one_id(clinic, sandbox):
    sandbox.receiver.faults.queue.extend(
        [Response("Traceback", 500), Response("No key", 401), Response(None, 302)]
    )
    for _ in range(3):
        assert (await clinic.voice("request-callback", reason="x")).json() == {
            "status": "unavailable",
            "message": SORRY,
        }
    sandbox.receiver.faults.delay = lambda: 3600
    assert (await clinic.voice("request-callback", reason="x")).json()["status"] == "started"
    assert len({request.headers["webhook-id"] for request in sandbox.receiver.received}) == 1


async def test_the_clinic_shows_no_trace_of_deblo_french_or_schools(clinic, sandbox):
    id = await clinic.file("It cut me off", severity="high")
    await eventually(lambda: sandbox.mail.mails and sandbox.twilio.sent)
    [mail] = sandbox.mail.mails
    pages = [(await clinic.operator("GET", path)).text for path in ("/openapi.json", "/metrics", "/console")]
    data = [await clinic.config(), await clinic.config(channel="voice"), await clinic.report(id)]
    seen = [
        mail.part("html"),
        mail.part("plain"),
        sandbox.twilio.sent[0].text,
        json.dumps(data, ensure_ascii=False),
        *pages,
    ]
    assert re.findall(r"(?i)d[eé]blo|[éèêàç]|\b(?:school|pupil|tutor|child|k12|fr)\b", " ".join(seen)) == []


async def test_a_new_profile_runs_as_it_is(tmp_path):
    assert (await cli("profile", "new", "My Shop", cwd=tmp_path)).returncode == 0
    settings = {
        "GRIOT_PROFILE": "My Shop",
        "MY_SHOP_ASSISTANT_LLM_MODEL": "x/y",
        "GRIOT_TOOL_SECRET": "s3cret",
    }
    assert "pool x/y:1" in (await cli("profile", "check", settings=settings, cwd=tmp_path)).stdout
    shown = (await cli("profile", "show", settings=settings, cwd=tmp_path)).stdout
    assert (
        re.search(r"version [0-9a-f]{12}", shown) and "KNOWN_PARAM_CALL_ID" in shown and "s3cret" not in shown
    )
    assert (await cli("profile", "new", "My Shop", cwd=tmp_path)).returncode == 1


async def test_hang_up_and_send_to_thread_get_the_bodies_that_ultravox_expects(start, folder):
    griot = await start(GRIOT_PROFILE=str(folder))
    replies = [await griot.voice("leave", name=name) for name in ("plain", "farewell", "thread")]
    assert [(reply.headers["x-ultravox-response-type"], reply.json()) for reply in replies] == [
        ("hang-up", {"strict": True, "message": "Said."}),
        ("hang-up", {"strict": False, "message": "Bye."}),
        ("send-to-thread", {"callingThreadResultText": "Said.", "dataMessage": {"type": "x"}}),
    ]


async def test_a_forwarded_tool_sets_its_method_and_headers_and_passes_on_any_json(start, sandbox):
    edits = {"tools.request_callback.method": "GET", "tools.request_callback.limit": None}
    edits["tools.request_callback.headers"] = {"Authorization": "Bearer ${DESK_KEY}"}
    url = {"CLINIC_REQUEST_CALLBACK_URL": sandbox.receiver.url("desk") + "?site=1"}
    off = await start(edits, base="clinic", **url)
    assert "the tool request_callback is off until DESK_KEY is set" in off.service.warnings
    griot = await start(edits, base="clinic", DESK_KEY="k-1", **url)
    ours = {"status": "ok", "message": "Answer the caller from this data."}
    for sent, passed_on in [
        ({"slots": [9]}, {"slots": [9]}),
        ([9], {"result": [9]}),
        ({"status": 200}, {"result": {"status": 200}}),
    ]:
        sandbox.receiver.faults.queue.append(JSONResponse(sent))
        assert (await griot.voice("request-callback", reason=f"a&b {sent}")).json() == ours | passed_on
    request = sandbox.receiver.received[1]
    assert (request.headers["authorization"], request.body) == ("Bearer k-1", b"")
    assert request.query == {"site": "1", "reason": "a&b [9]"}


async def test_a_tool_is_tried_from_the_command_line():
    async def call(*arguments):
        return await cli("profile", "call", *arguments, settings={"GRIOT_PROFILE": "clinic"})

    assert (
        json.loads((await call("opening-hours", "day=Sunday")).stdout)["message"]
        == "We are closed on Sunday."
    )
    for arguments, said in [
        (["opening_hours", "day=never"], "invalid"),
        (["opening_hours", "dya=monday"], "dya: is not an argument"),
        (["opening_hours", "monday"], "should be KEY=VALUE"),
        (["request_callback"], "is off until GRIOT_FORWARD_SECRET"),
    ]:
        result = await call(*arguments)
        assert result.returncode == 1 and said in result.stdout + result.stderr
    quiz = await cli(
        "profile", "call", "interactive_quiz", "question=?", 'options=["2","3"]', "expression=1+2"
    )
    assert json.loads(quiz.stdout)["correct_index"] == 1


async def test_a_voice_only_profile_needs_a_few_lines_and_one_prompt(start, sandbox, tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/desk.txt").write_text("You answer the phone.")
    (tmp_path / "profile.toml").write_text(
        'name = "shop"\ntitle = "Shop"\nlocale = "en"\ndefault_agent = "desk"\n'
        '[agents.desk]\nvoice_prompt = ["desk"]\ntools = ["report_bug"]\n[tools.report_bug]\n'
    )
    no_twilio = dict.fromkeys(name for name in sandbox.settings() if "TWILIO" in name or "WHATSAPP" in name)
    griot = await start(GRIOT_PROFILE=str(tmp_path), **dict.fromkeys(no_twilio, ""))
    call = sandbox.ultravox.calls[(await griot.backend("POST", "/api/voice/calls", {})).json()["call_id"]]
    assert "technical team" in (await call.use("report_bug", description="It cuts out")).json()["message"]
    assert "MEDIUM · Other problem" in (await eventually(lambda: sandbox.mail.mails))[0].message["Subject"]
    refused = await griot.backend("POST", "/api/conversations/c/config", {})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (400, "channel")
    assert (await cli("profile", "check", settings={"GRIOT_PROFILE": str(tmp_path)})).returncode == 0


async def test_deblo_can_be_copied_and_shown_as_json_alone(tmp_path):
    assert (await cli("profile", "new", "tutor", "--from", "deblo", cwd=tmp_path)).returncode == 0
    shown = json.loads(
        (await cli("profile", "show", "--json", settings={"GRIOT_PROFILE": "tutor"}, cwd=tmp_path)).stdout
    )
    assert shown["agent"] == "k12" and len(shown["tools"]) == 3 and "Déblo" in shown["prompt"]
