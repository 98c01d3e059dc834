"""What a tool is, and what one invocation of it may do."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypedDict, TypeVar, Unpack

from pydantic import BaseModel

from griot.config.context import Context
from griot.config.profile import Profile, fill
from griot.notifications.clock import now
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.store import keep_trying
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.distress import Distress
from griot.voice_tools.runtime import uses
from griot.voice_tools.runtime.fingerprints import fingerprints
from griot.voice_tools.runtime.reply import Reply, as_data
from griot.voice_tools.runtime.state import ToolState

DEADLINE_SECONDS = 2.2
"""Ultravox's default patience is 2.5 s, the network included."""
SLOW_SECONDS = 30.0

T = TypeVar("T")
Handler = Callable[[Any, "ToolCall"], Awaitable[Reply]]
Choices = Callable[[Profile], Mapping[str, Collection[str]]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    handler: Handler
    needs_redis: bool = True
    """Its handler needs the caller's context. One with a limit or deduplication needs Redis anyway."""

    # The options of `@tool`, which a profile can override.
    limit: int | None = None
    deduplicate: bool = False
    deadline: float = DEADLINE_SECONDS
    background: bool = False
    """In a call, it answers at once with a holding sentence, and its result is sent into the call later."""
    precomputable: bool = False
    """It has no side effect, so Ultravox may start it while the agent is still speaking."""
    sentences: Sequence[str] = ()
    """The keys that the profile must give under `[tools.NAME.say]`."""

    # What `@built_in` adds.
    is_built_in: bool = False
    default_sentences: Mapping[str, str] = field(default_factory=dict)
    """In English, for the keys that the profile leaves out. A new sentence needs one."""
    choices: Choices | None = None
    """Values to offer the model, by argument, when they come from the profile. A mapping describes each."""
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

    @property
    def longest(self) -> float:
        """How many seconds it may run for. The agent waits only until its deadline."""
        return self.deadline if self.background else max(self.deadline, SLOW_SECONDS)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """As pydantic writes it."""
        return self.arguments.model_json_schema()

    def sentence(self, profile: Profile, key: str) -> str:
        """The profile's own words come first: those for this tool, then those that all tools share."""
        if own := profile.tools[self.name].say.get(key):
            return own
        if key in self.default_sentences and key not in profile.sentences.model_fields_set:
            return self.default_sentences[key]
        return str(getattr(profile.sentences, key))


class _BuiltIn(TypedDict, total=False):
    needs_redis: bool
    default_sentences: Mapping[str, str]
    choices: Choices
    files_reports: bool
    flags: str
    needs_group: str
    telephone_only: bool


def built_in(**fields: Unpack[_BuiltIn]) -> Callable[[Tool], Tool]:
    """Above `@tool`, for Griot's own tools and an extension's. They bound their own work by the deadline."""
    return lambda tool: replace(tool, is_built_in=True, **fields)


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
    """None when Redis could not be read, or the tool has no need of it."""
    distress: Distress | None = None
    """The distress in the request, which has been reported already."""
    idempotency_key: str = field(default_factory=lambda: secrets.token_hex(10))
    """The same when the agent repeats a use that failed, so that your backend can tell."""
    error: Exception | None = None
    """What the handler raised."""
    recalled: dict[str, str] = field(default_factory=dict)
    """A digest of each value that the handler has read."""
    has_left: Callable[[], Awaitable[bool]] | None = None
    """Whether the sender of the request has stopped waiting for its reply."""

    @property
    def context(self) -> Context:
        """The caller, as the backend described them. Never from the model's arguments."""
        return self.session.context if self.session else Context()

    @property
    def seconds_left(self) -> float:
        return self.started + self.tool.deadline - asyncio.get_running_loop().time()

    def sentence(self, key: str, **values: object) -> str:
        return fill(self.tool.sentence(self.profile, key), **values)

    def say(self, status: str, **values: object) -> Reply:
        """Reply with the profile's sentence for a status."""
        return Reply(status, self.sentence(status, **values))

    def reply_with(self, returned: object) -> Reply:
        """For whatever a tool's function returns."""
        if isinstance(returned, Reply):
            message = str(returned.message or "")
            return replace(
                returned, status=str(returned.status), message=message, data=as_data(returned.data)
            )
        if isinstance(returned, str) and returned.strip():
            return Reply("ok", returned)
        if returned is None or isinstance(returned, str):
            return Reply("ok", self.sentence("done"))
        return Reply("ok", self.sentence("result"), as_data(returned))

    def refusal(self, reason: object) -> Reply:
        return Reply("refused", self.sentence("refused"), {"reason": reason}, done=False)

    def recall(self, name: str) -> str | None:
        """What a tool remembered earlier in this conversation."""
        memory = self.session.memory if self.session else {}
        self.recalled[name] = uses.digest_of(memory, name)
        return memory.get(name)

    async def remember(self, name: str, value: str) -> None:
        if self.tool.is_built_in:
            await self.state.edit(self.conversation, lambda edit: edit.write(name, value))
        else:
            await self._edit(partial(uses.remember, tool=self.tool.name, name=name, value=value))

    async def allow_again(self, tool_name: str, /, **arguments: object) -> None:
        """After undoing what a tool did, with these arguments if any are named. It may then do that again."""
        if tool_name not in self.profile.tools:
            raise ValueError(f"the profile has no tool named {tool_name}")
        self.recalled |= await self._edit(
            partial(uses.allow_again, tool=tool_name, given=fingerprints(arguments))
        )

    async def _edit(self, decide: Callable[[uses.Edit], T]) -> T:
        """It waits out an outage. The tool may have acted, and an error would invite a repeat."""
        return await keep_trying(partial(self.state.edit, self.conversation, decide))

    def quota(self, member: str) -> Quota:
        """The tool's limit: for the whole of a call, or per hour in a chat, which has no end."""
        key = self.state.keys.tool_limit(self.tool.name, self.conversation)
        seconds = key.seconds if self.conversation.mode == "voice" else HOUR
        return Quota(key, member, self.tool.limit or 10_000, seconds)
