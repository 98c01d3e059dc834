"""A profile whose tools are the functions of one file."""

import json
import re
import textwrap

from tests.harness import edited_profile, eventually

HEAD = """
import asyncio, functools, threading, time
from datetime import date, datetime, time as Time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID, uuid4
from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator
from griot import Refused, Reply, ToolCall, tool

HERE = Path(__file__).parent

def act(what):
    with (HERE / "acts").open("a") as file:
        print(what, file=file)

def gate():
    while not (HERE / "open").exists():
        time.sleep(0.01)
"""


class Tools:
    """`act()` in a tool notes what it did. `gate()` blocks until the test calls `release()`."""

    def __init__(self, folder, source, **edits):
        source = textwrap.dedent(source)
        names = re.findall(r"^@tool.*\n(?:@.*\n)*(?:async )?def (\w+)", source, re.MULTILINE)
        listed = {f"tools.{name}.python": "own.py" for name in names}
        listed |= {f"tools.{name}.description": "Does it." for name in names}
        listed |= {"agents.reception.tools": names, "secret_header": "X-Deblo-Tool-Secret"}
        self.folder = edited_profile(folder, listed | edits, "clinic")
        (self.folder / "own.py").write_text(HEAD + source)
        self.settings = {"GRIOT_PROFILE": str(self.folder)}

    @property
    def acts(self):
        file = self.folder / "acts"
        return file.read_text().splitlines() if file.exists() else []

    def release(self):
        (self.folder / "open").touch()


async def join(client, sandbox):
    call = sandbox.ultravox.calls[(await client.backend("POST", "/api/voice/calls", {})).json()["call_id"]]
    await call.join()
    return call


async def result(call, number=1):
    """What was sent into the call."""
    await eventually(lambda: len(call.data_messages) >= number, 30)
    message = call.data_messages[number - 1]
    assert message["type"] == "user_text_message"
    return json.loads(re.fullmatch(r'<tool_result name="\w+">([^<]*)</tool_result> .+', message["text"])[1])
