"""Nothing that is under way undoes an erasure, except what a child has just said."""

import json

import pytest

from griot.notifications.storage.keys import Conversation
from tests.harness import eventually
from tests.notifications.safeguarding.support import (
    CARE,
    CHILD,
    GRAVE,
    WEARY,
    ended_call,
    mailed,
    said,
    skip,
    told_to_team,
)
from tests.stored import contents

SLOW_TOOL = """
import asyncio
from pathlib import Path
from pydantic import BaseModel
from griot import Reply, ToolCall, tool

class Arguments(BaseModel):
    gate: str

@tool(background=True)
async def slow(arguments: Arguments, call: ToolCall) -> Reply:
    "Waits, then remembers."
    Path(arguments.gate).touch()
    while Path(arguments.gate).exists():
        await asyncio.sleep(0.02)
    await call.remember("name", call.context.user["name"])
    return Reply("done", "Done.")
"""


@pytest.fixture
async def griot(start, subscriber):
    return await start(**CARE, **subscriber)


async def erase(griot):
    await griot.resolve_safeguarding()
    return (await griot.operator("DELETE", f"/api/users/{CHILD['id']}")).raise_for_status().json()


async def remains(griot, *words):
    stored = repr(await contents(griot.service.store))
    return [word for word in (*CHILD.values(), *words) if word in stored]


async def test_a_conversation_that_only_a_call_ties_to_the_user_goes_too(griot):
    await griot.config("talk", message=GRAVE)
    await griot.chat("report-bug", "talk", description="xylophone")
    await griot.identify(user=CHILD, conversation_id="talk")

    erased = await erase(griot)

    assert (erased["reports"], erased["calls"], erased["conversations"]) == (2, 1, 1)
    assert await remains(griot, "pendre", "xylophone") == []


async def test_a_live_call_stays_private_and_a_second_erasure_finds_what_it_filed(griot, sandbox):
    await griot.identify(user=CHILD)
    await griot.voice("flag-distress", description="le secret")
    await erase(griot)

    id = await griot.file("xylophone", "call-1", conversation_history=said("le secret", GRAVE))
    await griot.delivery(id, "email", "sent")
    assert "le secret" not in told_to_team(sandbox) and await remains(griot, "le secret", "pendre") == []
    assert (await griot.voice("flag-distress", description=WEARY)).json()["status"] == "reported"
    await mailed(sandbox, WEARY)

    assert (await erase(griot))["reports"] == 2 and await remains(griot, "xylophone", "marre") == []


async def test_a_running_tool_cannot_remember_an_erased_user(start, tmp_path, caplog):
    caplog.set_level("INFO", "griot")
    (file := tmp_path / "slow.py").write_text(SLOW_TOOL)
    griot, gate = await start({"tools.slow": {"python": str(file)}}), tmp_path / "gate"
    await griot.identify(user=CHILD)
    await griot.voice("slow", gate=str(gate))
    await eventually(gate.exists)

    await erase(griot)
    gate.unlink()

    await eventually(lambda: "tool.finished" in caplog.messages)
    assert (await griot.voice("slow", gate="Zalika")).json()["status"] == "unavailable"
    assert await remains(griot) == []


@pytest.mark.parametrize("is_known", [True, False])
async def test_a_late_webhook_does_not_name_the_user_again(griot, sandbox, is_known):
    call = {"metadata": {"user_id": CHILD["id"], "user_name": "Zalika"}, "created": "2020-01-01T00:00:00Z"}
    if is_known:
        await griot.event("call.started", **call)
    await erase(griot)

    await griot.event("call.ended", endReason="system_error", **call)

    await griot.drained()
    ended = [each for each in sandbox.receiver.events() if each["type"] == "call.ended"]
    assert ended and CHILD["id"] not in json.dumps(ended) and await remains(griot) == []


async def test_an_erased_chat_that_goes_on_is_heard_but_its_history_is_not_filed_again(griot, sandbox):
    await griot.config(user=CHILD, message=WEARY)
    await erase(griot)
    await griot.config(turns=said(WEARY, GRAVE))
    await mailed(sandbox, GRAVE)
    assert await remains(griot, "marre") == []


async def test_a_new_conversation_works_as_for_anyone(griot, sandbox, advance):
    await griot.config(user=CHILD, message=WEARY)
    await erase(griot)

    await griot.config("new", user=CHILD)
    await griot.chat("report-bug", "new", description="x", turns=said("bonjour"))
    await ended_call(griot, sandbox, GRAVE)
    skip(griot, advance, 4)

    await mailed(sandbox, GRAVE)
    [bug], [distress] = await griot.reports(), await griot.reports(kind="distress")
    assert bug["turns"] and bug["user"] == distress["user"] == CHILD


@pytest.mark.parametrize("has_expired", [False, True])
async def test_an_old_history_does_not_come_back(griot, has_expired):
    await griot.config(user=CHILD, message=WEARY)
    await erase(griot)
    if has_expired:
        await griot.service.store.delete(griot.service.store.keys.session(Conversation("chat", "conv-1")))
    await griot.config(turns=[*said(WEARY), {"role": "assistant", "content": "Je t'écoute."}])
    assert await remains(griot, "marre") == []


async def test_an_erasure_during_a_config_request_holds_its_message(griot, sandbox, monkeypatch):
    configure = griot.service.pinning.configure

    async def configure_then_erase(*arguments):
        configured = await configure(*arguments)
        await erase(griot)
        return configured

    monkeypatch.setattr(griot.service.pinning, "configure", configure_then_erase)
    await griot.config(user=CHILD, message=GRAVE, turns=said(WEARY, "bonjour"))
    await mailed(sandbox, GRAVE, "effacement")
    [report] = await griot.reports(kind="distress")
    assert report["further_words"] == [] and "erasure_requested" in repr(report["timeline"])
