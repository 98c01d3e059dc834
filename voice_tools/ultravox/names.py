"""The names of what `griot ultravox sync` makes. They are all that Griot needs to know it again.

An agent's template holds no metadata, but a call's events give the agent's name. So the name carries the
agent and its prompt version, and ends with a digest of the template, whose secrets may not be readable.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from griot.notifications.storage.keys import digest

_AGENT = re.compile(r"griot-(\w+)-(\w+)-([0-9a-f]{12})-[0-9a-f]{6}")
_TOOL = re.compile(r"griot-(\w+)-\w+")
_MAX_TOOL_NAME = 40
MAX_AGENT_NAME = 64


class SyncedAgent(NamedTuple):
    deployment: str
    agent: str
    prompt_version: str


def agent_name(synced: SyncedAgent, template: str) -> str:
    return f"griot-{'-'.join(synced)}-{digest(template)[:6]}"


def read_agent_name(name: object) -> SyncedAgent | None:
    found = _AGENT.fullmatch(str(name))
    return SyncedAgent(*found.groups()) if found else None


def agent_of(call: Mapping[str, Any]) -> SyncedAgent | None:
    agent = call.get("agent")
    return read_agent_name(agent.get("name")) if isinstance(agent, dict) else None


def tool_name(deployment: str, tool: str) -> str:
    name = f"griot-{deployment}-{tool}"
    return name if len(name) <= _MAX_TOOL_NAME else f"{name[: _MAX_TOOL_NAME - 5]}_{digest(tool)[:4]}"


def is_our_tool(deployment: str, name: object) -> bool:
    found = _TOOL.fullmatch(str(name))
    return found is not None and found[1] == deployment
