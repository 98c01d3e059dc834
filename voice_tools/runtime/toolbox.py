"""A profile's tools: which there are, how models are told of them, and reading a request for distress."""

from collections.abc import Iterable, Mapping
from typing import Any

from griot.config.profile import Profile
from griot.notifications.reports.report import as_text
from griot.voice_tools.review.distress import Distress, read_request
from griot.voice_tools.runtime.definition import Tool
from griot.voice_tools.runtime.schemas import chat_tool, secret_names, tools_digest, ultravox_definition


class Toolbox:
    def __init__(self, profile: Profile, tools: Iterable[Tool], *, has_safeguarding: bool = False) -> None:
        self.profile = profile
        self.reads_distress = has_safeguarding or "distress" in profile.review.rules
        self.tools = {tool.name: tool for tool in tools}

    def of_agent(self, agent: str) -> list[Tool]:
        """Those that it always has."""
        return [self.tools[name] for name in self.names(agent)]

    def names(self, agent: str | None = None, *, telephone_only: bool = False) -> list[str]:
        listed = self.profile.agents[agent].tools if agent else self.tools
        tools = (self.tools[name] for name in listed if name in self.tools)
        return [tool.name for tool in tools if tool.telephone_only == telephone_only]

    def for_chat(self, name: str) -> dict[str, Any]:
        return chat_tool(self.tools[name], self.profile)

    def for_ultravox(self, name: str, public_url: str) -> dict[str, Any]:
        return ultravox_definition(self.tools[name], self.profile, public_url)

    def digest(self, agent: str) -> str:
        return tools_digest(self.of_agent(agent), self.profile)

    def secret_arguments(self, tool_name: str) -> set[str]:
        return secret_names(self.tools[tool_name].arguments) if tool_name in self.tools else set()

    async def read(self, tool_name: str, request: Mapping[str, Any]) -> Distress | None:
        """The distress in a request to a tool."""
        tool = self.tools.get(tool_name)
        if not (tool and self.reads_distress):
            return None
        return await read_request(
            self.profile, request, as_text(request.get(tool.flags)) if tool.flags else None
        )
