"""Knowing who is ringing before the greeting."""

import json

import pytest
from starlette.responses import JSONResponse

from tests.harness import cli, edited_profile
from tests.stored import contents
from tests.voice_tools.conversations.support import end, found, shown
from tests.voice_tools.telephone.support import CALLER, call_in

SOURCE = '''
import asyncio

from griot import Refused, ToolCall, tool


@tool
async def find(call: ToolCall) -> dict:
    """Finds the patient."""
    match call.context.user["phone"][-1]:
        case "1":
            raise KeyError("zebra")
        case "2":
            await asyncio.sleep(3)
        case "3":
            raise Refused("Unknown")
        case "4":
            await call.remember("patient", "p-1")
    return {"id": "p-1", "name": "Zalika", "phone": "+15550109999", "visits": 3}


@tool
async def needy(day: str) -> dict:
    """Needs an argument."""
'''


@pytest.fixture
def edits(tmp_path):
    (tmp_path / "find.py").write_text(SOURCE)
    return {"tools.find": {"python": str(tmp_path / "find.py")}, "agents.reception.before_call": "find"}


async def test_what_it_returns_joins_the_user_and_its_id_is_only_claimed(start, sandbox, edits):
    griot = await start(edits, base="clinic")
    call = (await call_in(griot, sandbox)).call
    id = (await call.use("report_bug", description="It crackles")).headers["x-report-id"]

    user = (await shown(griot, call.id))["user"]
    assert user.pop("id").startswith("caller-")
    assert user == {"claimed_id": "p-1", "name": "Zalika", "phone": CALLER, "visits": "3"}
    assert '{"name": "Zalika"}' in call.request["systemPrompt"] and "find" not in [
        each.get("temporaryTool", {}).get("modelToolName") for each in call.request["selectedTools"]
    ]
    assert await found(griot, user_id="p-1") == [call.id]
    assert [each["id"] for each in await griot.reports(user_id="p-1")] == [id]

    await (await end(call)).bill()
    await griot.worked_off()
    erased = (await griot.operator("DELETE", "/api/users/p-1")).json()
    assert (erased["calls"], erased["reports"], erased["ultravox_deleted"]) == (1, 1, 1)
    stored = repr(await contents(griot.service.store))
    assert "Zalika" not in stored and CALLER not in stored


@pytest.mark.parametrize("last_digit", "1234")
async def test_if_it_fails_or_is_slow_the_call_goes_on_without_it(start, sandbox, edits, last_digit):
    griot = await start(edits, base="clinic")
    call = (await call_in(griot, sandbox, CALLER[:-1] + last_digit)).call
    assert call.is_live and (await shown(griot, call.id))["user"].keys() == {"id", "phone"}


async def test_it_may_be_forwarded(start, sandbox):
    entry = {"url": sandbox.receiver.url("find"), "description": "Finds the patient."}
    edits = {"tools.find": entry, "agents.reception.before_call": "find"}
    griot = await start(edits, base="clinic", GRIOT_FORWARD_SECRET=sandbox.receiver.secret)
    sandbox.receiver.faults.queue.append(JSONResponse({"id": 7, "name": "Zalika"}))

    call = (await call_in(griot, sandbox)).call

    assert json.loads(sandbox.receiver.received[0].body)["context"]["user"]["phone"] == CALLER
    assert {"claimed_id": "7", "name": "Zalika"}.items() <= (await shown(griot, call.id))["user"].items()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nothing", "is not in [tools]"), ("next_visit", "take it out of tools"), ("needy", "is given none")],
)
async def test_a_tool_that_cannot_serve_is_named(tmp_path, edits, name, cause):
    edits |= {"tools.needy": edits["tools.find"], "agents.reception.before_call": name}
    profile = edited_profile(tmp_path / "own", edits, "clinic")
    assert cause in (await cli("profile", "check", settings={"GRIOT_PROFILE": str(profile)})).stderr


async def test_a_patient_who_is_turned_away_is_found_and_erased(start, sandbox, edits):
    griot = await start(edits, base="clinic")
    sandbox.ultravox.faults.queue.append(JSONResponse({}, 402))
    await call_in(griot, sandbox)
    assert len(await found(griot, user_id="p-1")) == 1

    await griot.operator("DELETE", "/api/users/p-1")

    assert "Zalika" not in repr(await contents(griot.service.store))
