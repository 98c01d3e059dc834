"""Calls to find and read."""

import json

from tests.harness import eventually

AWA = {"id": "u-42", "name": "Awa", "phone": "+2250707123456"}
SOURCE = '''
import sqlite3

from pydantic import BaseModel

from griot import Reply, ToolCall, tool


class Arguments(BaseModel):
    slot: str


@tool()
async def book(arguments: Arguments, call: ToolCall) -> Reply:
    """Books a slot."""
    if arguments.slot == "crash":
        sqlite3.connect(":memory:").execute("select zebra")
    return Reply("booked", "Booked.")
'''


def with_book(tmp_path):
    """Profile edits that give the clinic a tool which can crash."""
    (tmp_path / "book.py").write_text(SOURCE)
    tools = ["report_bug", "next_visit", "book"]
    return {"tools.book": {"python": str(tmp_path / "book.py")}, "agents.reception.tools": tools}


def crm(sandbox, **others):
    """A subscriber to `call.completed`, and any others by name with their events."""
    entries = [
        {"url": sandbox.receiver.url(name), "secret": sandbox.receiver.secret}
        | ({"events": events} if events else {})
        for name, events in ({"crm": ["call.completed"]} | others).items()
    ]
    return {"GRIOT_SUBSCRIBERS": json.dumps(entries)}


async def live_call(griot, sandbox, *texts, **context):
    created = await griot.backend("POST", "/api/voice/calls", {"user": AWA} | context)
    call = sandbox.ultravox.calls[created.raise_for_status().json()["call_id"]]
    await call.join()
    for text in texts:
        call.say("user", text)
    return call


async def end(call, reason="hangup", summary="A short call."):
    call.facts["summary"] = summary
    await call.end(reason)
    return call


async def shown(griot, call_id):
    return (await griot.operator("GET", f"/api/voice/calls/{call_id}")).raise_for_status().json()


async def found(griot, **filters):
    page = (await griot.operator("GET", "/api/voice/calls", **filters)).raise_for_status().json()
    return [each["call_id"] for each in page["items"]]


async def completed(sandbox, number=1):
    await eventually(lambda: len(sandbox.receiver.events("crm")) >= number, 30)
    return sandbox.receiver.events("crm")[number - 1]["data"]
