"""What a tool is: typed arguments, a description and a handler."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel

from griot.config.context import Context
from griot.config.profile import Profile, fill
from griot.notifications.clock import now
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.quota import Quota
from griot.voice_tools.conversations.records import ToolUse
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.distress import Distress
from griot.voice_tools.runtime.state import ToolState

DEADLINE_SECONDS = 2.2
"""Ultravox's default patience is 2.5 s, the network included."""
BACKGROUND_SECONDS = 30.0
_CODE = re.compile(r"[a-z0-9_-]{1,30}")
"""A forwarded tool's status may be any text, and only a code is kept."""


@dataclass(frozen=True)
class Reply:
    status: str
    message: str
    """What to say, or what to do next: no ids, URLs, emoji or error text."""
    data: Mapping[str, Any] = field(default_factory=dict)
    reaction: Literal["speaks", "listens", "speaks-once"] | None = None
    response_type: Literal["hang-up", "new-stage", "send-to-thread"] | None = None
    report_id: str | None = None
    done: bool = True
    """If not, the use is not counted towards a limit, and a repeat runs again."""

    @property
    def is_failure(self) -> bool:
        return self.status in ("invalid", "unavailable")

    def as_use(self, tool_name: str, at: datetime, seconds: float) -> ToolUse:
        status = self.status if _CODE.fullmatch(self.status) else "answered"
        return ToolUse(
            name=tool_name, status=status, at=at, ms=round(seconds * 1000, 1), failed=self.is_failure
        )

    @property
    def body(self) -> dict[str, Any]:
        return {**self.data, "status": self.status, "message": self.message}

    @property
    def voice_body(self) -> dict[str, Any]:
        """Ultravox reads the body of a special response itself, so that holds its fields and no others."""
        data = self.data
        match self.response_type:
            case "hang-up":  # No model reads this: the message is spoken as it stands.
                return {
                    "strict": bool(data.get("strict", True)),
                    "message": data.get("farewell", self.message),
                }
            case "send-to-thread" if "dataMessage" in data:
                text = data.get("callingThreadResultText", self.message)
                return {"callingThreadResultText": text, "dataMessage": data["dataMessage"]}
            case "new-stage":
                return {**data, "toolResultText": self.message}
        return self.body


Handler = Callable[[Any, "ToolCall"], Awaitable[Reply]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    handler: Handler
    limit: int | None = None
    deduplicate: bool = False
    deadline: float = DEADLINE_SECONDS
    background: bool = False
    """In a call, it answers at once with a holding sentence, and its result is sent into the call later."""
    precomputable: bool = False
    """It has no side effect, so Ultravox may start it while the agent is still speaking."""
    sentences: Sequence[str] = ()
    """The keys that the profile must give under `[tools.NAME.say]`."""
    default_sentences: Mapping[str, str] = field(default_factory=dict)
    """In English, for the keys that the profile leaves out. A new sentence needs one."""
    choices: Callable[[Profile], Mapping[str, Collection[str]]] | None = None
    """Values to offer the model, by argument, when they come from the profile. A mapping describes each."""
    needs_redis: bool = True
    """If not, the handler also runs when the caller's context cannot be read."""
    files_reports: bool = False
    """If so, it is sent the last turns, and spends its limit in the step that stores the report."""
    flags: str | None = None
    """The argument in which the model passes on distress. It is reported before the handler runs."""
    needs_group: str | None = None
    """It is off, and no model is told of it, while this group has no contacts."""
    telephone_only: bool = False
    """It is offered only on the telephone calls that Griot connects."""

    @property
    def slug(self) -> str:
        return self.name.replace("_", "-")

    def sentence(self, profile: Profile, key: str) -> str:
        """The profile's own words come first: those for this tool, then those that all tools share."""
        if own := profile.tools[self.name].say.get(key):
            return own
        if key in self.default_sentences and key not in profile.sentences.model_fields_set:
            return self.default_sentences[key]
        return str(getattr(profile.sentences, key))


def tool(**options: Any) -> Callable[[Callable[[Any, "ToolCall"], Awaitable[Reply] | Reply]], Tool]:
    """Make a tool of `async def name(arguments: Model, call: ToolCall) -> Reply`.

    Options are `Tool`'s fields, and the docstring is the description. A plain `def` runs in a thread.
    """

    def define(function: Callable[[Any, ToolCall], Any]) -> Tool:
        first = next(iter(inspect.signature(function).parameters), "")
        arguments = get_type_hints(function).get(first)
        if not (isinstance(arguments, type) and issubclass(arguments, BaseModel)):
            raise TypeError(
                f"the first parameter of {function.__name__} should be annotated with a pydantic model"
            )

        async def threaded(arguments: BaseModel, call: ToolCall) -> Reply:
            reply: Reply = await asyncio.to_thread(function, arguments, call)
            return reply

        if options.get("background"):
            options.setdefault("deadline", BACKGROUND_SECONDS)
        handler = function if inspect.iscoroutinefunction(function) else threaded
        return Tool(function.__name__, inspect.getdoc(function) or "", arguments, handler, **options)

    return define


@dataclass
class ToolCall:
    """One invocation: where it comes from, and what the handler may do."""

    tool: Tool
    profile: Profile
    state: ToolState
    conversation: Conversation
    request: Mapping[str, Any]
    """The whole body. Any of it may have been written by the model."""
    started: float
    """On the event loop's clock."""
    at: datetime = field(default_factory=now)
    session: Session | None = None
    """None when Redis could not be read."""
    distress: Distress | None = None
    """The distress in the request, which has been reported already."""

    @property
    def context(self) -> Context:
        """The caller, as the backend described them. Never from the model's arguments."""
        return self.session.context if self.session else Context()

    def within_deadline(self) -> asyncio.Timeout:
        return asyncio.timeout_at(self.started + self.tool.deadline)

    def sentence(self, key: str, **values: object) -> str:
        return fill(self.tool.sentence(self.profile, key), **values)

    def say(self, status: str, **values: object) -> Reply:
        """Reply with the profile's sentence for a status."""
        return Reply(status, self.sentence(status, **values))

    def recall(self, name: str) -> str | None:
        """What a tool remembered earlier in this call or conversation."""
        return self.session.memory.get(name) if self.session else None

    async def remember(self, name: str, value: str) -> None:
        await self.state.remember(self.conversation, name, value)

    def quota(self, member: str) -> Quota:
        """The tool's limit: for the whole of a call, or per hour in a chat, which has no end."""
        key = self.state.keys.tool_limit(self.tool.name, self.conversation)
        return Quota(
            key, member, self.tool.limit or 10_000, key.seconds if self.conversation.mode == "voice" else HOUR
        )
