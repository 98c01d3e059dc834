"""A call or a chat that someone stays in, playing both the user and the model."""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from griot.app.http.problems import Problem
from griot.app.sandbox.call import FakeCall
from griot.app.sandbox.line import FakeLine
from griot.app.sandbox.stage import CALLER, Stage, within
from griot.notifications.reports.turns import TOOL_RESULT
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.runtime.definition import Tool
from griot.voice_tools.runtime.schemas import parameters


class TalkLine(NamedTuple):
    who: Literal["user", "agent", "tool", "griot", "crash"]
    text: str
    arguments: dict[str, Any] | None = None
    reply: Any = None
    ms: float = 0
    is_stale: bool = False
    """The latest edit had been refused, so the code from before it answered."""
    trace: str = ""


@dataclass
class Talk:
    stage: Stage
    agent: str
    user: dict[str, str]
    id: str = field(default_factory=lambda: f"sandbox-{secrets.token_hex(4)}")
    steps: list[TalkLine] = field(default_factory=list)
    calls: list[FakeCall] = field(default_factory=list)
    """None in a chat, and more than one if the caller came back from a transfer."""
    line: FakeLine | None = None
    _messages_seen = _sentences_seen = _crashes_seen = 0

    async def start(self, channel: str) -> None:
        """Raises httpx.HTTPError."""
        body = {"agent": self.agent, "user": self.user, "conversation_id": self.id}
        if channel == "chat":
            await self._configure([])
        elif channel == "telephone":
            url = f"{self.stage.url}/webhooks/twilio/voice?agent={self.agent}"
            self.user = {"phone": self.user.get("phone", CALLER)}
            self.steps.append(TalkLine("griot", "Griot knows a telephone caller by their number alone."))
            self.line = await self.stage.sandbox.twilio.call_in(url, self.user["phone"])
        else:
            self.calls.append(await self.stage.post_call(body))
            await self.calls[0].join()
        self.catch_up()

    @property
    def conversations(self) -> list[Conversation]:
        return [Conversation("voice", call.id) for call in self.calls] or [Conversation("chat", self.id)]

    @property
    def is_live(self) -> bool:
        return self.calls[-1].is_live if self.calls else not self.line

    @property
    def tools(self) -> list[Tool]:
        """As they are now. A real call keeps those that it began with, but here an edit is to be tried."""
        toolbox = self.stage.service.toolbox
        if self.agent not in toolbox.profile.agents:
            return []
        for_the_line = toolbox.names(self.agent, telephone_only=True) if self.line else []
        return [toolbox.tools[name] for name in (*toolbox.names(self.agent), *for_the_line)]

    async def say(self, role: Literal["user", "agent"], text: str) -> None:
        if self.calls:
            self.calls[-1].say(role, text)
            return
        self.steps.append(TalkLine(role, text))
        if role == "user":
            config = await self._configure(self._turns)
            told = config["verdict"] and config["request"]["messages"][0]["content"][-1]["text"]
        else:
            told = (await self.stage.post(f"/api/conversations/{self.id}/review", {"turns": self._turns}))[
                "retry"
            ]
        if told:
            self.steps.append(TalkLine("griot", f"Griot tells the model: {told}"))

    async def use(self, tool: Tool, typed: dict[str, str]) -> None:
        stage, arguments = self.stage, _arguments(parameters(tool, self.stage.service.profile), typed)
        if self.calls:
            call = self.calls[-1]
            call.request["selectedTools"] = stage.service.agents.selected([each.name for each in self.tools])
            results, response = len(call.data_messages), await call.use(tool.name, **arguments)
        else:
            body = arguments | {"conversation_id": self.id, "turns": self._turns}
            response = await stage.request(f"/api/chat/tools/{tool.slug}", body)
        reply, ms = response.raise_for_status().json(), response.elapsed.total_seconds() * 1000
        self.steps.append(TalkLine("tool", tool.name, arguments, reply, ms, is_stale=bool(stage.problems)))

        async def has_result() -> bool:
            return len(call.data_messages) > results

        if self.calls and tool.background and reply.get("status") == "started":
            await within(5, has_result)
        await asyncio.gather(*stage.sandbox.twilio.callbacks)

    async def end(self) -> None:
        call = self.calls[-1]
        call.facts["summary"] = "A call that was played in the sandbox."
        await call.end()
        await call.bill()

    def catch_up(self) -> None:
        """Add what has been said on the line or in the call, and what has crashed, since the last step."""
        if self.line:
            self.steps += [
                TalkLine("griot", f"Twilio says: {each}") for each in self.line.heard[self._sentences_seen :]
            ]
            self._sentences_seen = len(self.line.heard)
            if self.line.call and self.line.call not in self.calls:
                self.calls.append(self.line.call)
        messages = [each for call in self.calls for each in call.messages]
        for message in messages[self._messages_seen :]:
            if message["text"].startswith(TOOL_RESULT):
                self.steps.append(TalkLine("griot", f"Griot sends into the call: {message['text']}"))
            elif (role := message["role"].removeprefix("MESSAGE_ROLE_").lower()) in ("user", "agent"):
                self.steps.append(TalkLine(role, message["text"]))
        self._messages_seen = len(messages)
        # An agent's before_call tool runs under Twilio's id, since there is no call yet.
        ours = [*self.conversations, *([Conversation("voice", self.line.sid)] if self.line else [])]
        crashes = [each for each in self.stage.crashes.logged if each.conversation in ours]
        self.steps += [
            TalkLine("crash", each.tool, trace=each.trace) for each in crashes[self._crashes_seen :]
        ]
        self._crashes_seen = len(crashes)

    @property
    def _turns(self) -> list[dict[str, str]]:
        return [
            {"role": step.who, "content": step.text} for step in self.steps if step.who in ("user", "agent")
        ]

    async def _configure(self, turns: list[dict[str, str]]) -> Any:
        body = {"agent": self.agent, "user": self.user, "turns": turns}
        return await self.stage.post(f"/api/conversations/{self.id}/config", body)


def _arguments(schema: dict[str, Any], typed: dict[str, str]) -> dict[str, Any]:
    """What is not valid JSON goes as text, so that the tool's own refusal is seen. Raises Problem."""
    given: dict[str, Any] = {name: text for name, value in typed.items() if (text := value.strip())}
    if gone := sorted(given.keys() - schema["properties"].keys()):
        raise Problem(
            409, f"The tool has been edited, and no longer takes {', '.join(gone)}. It was not used."
        )
    for name, text in given.items():
        if schema["properties"][name].get("type") == "array":
            given[name] = [line.strip() for line in text.splitlines() if line.strip()]
        if schema["properties"][name].get("type") != "string":
            with suppress(ValueError, RecursionError):
                value = json.loads(text)
                json.dumps(
                    value, allow_nan=False, ensure_ascii=False
                ).encode()  # Python reads more than JSON.
                given[name] = value
    return given
