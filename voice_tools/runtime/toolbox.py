"""Running a profile's tools: validate, find the caller, apply the limit, and answer by the deadline."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from griot.config.files import faults
from griot.config.log import log
from griot.config.profile import Profile
from griot.config.text import fold
from griot.notifications import tracing
from griot.notifications.reports.report import as_text
from griot.notifications.reports.turns import HISTORY_FIELDS
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.quota import LimitReached
from griot.notifications.storage.store import STORE_SECONDS, Store, StoreError, in_time
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.review.distress import Distress, read_request, report_distress
from griot.voice_tools.runtime import tasks
from griot.voice_tools.runtime.definition import Reply, Tool, ToolCall
from griot.voice_tools.runtime.limits import REPLY, run_within_limit
from griot.voice_tools.runtime.schemas import chat_tool, parameters, tools_digest, ultravox_definition
from griot.voice_tools.runtime.state import ToolState
from griot.voice_tools.runtime.tasks import Task

RESERVED = {"call_id", "conversation_id"}
"""Fields of a request that are never a tool's arguments."""
_LEFT_OUT = {"null", "None", "NULL"}
"""What some models write for an optional argument that they mean to leave out."""


class BackgroundToolCannotChangeTheCall(Exception):
    """Ultravox reads a response type from a tool's own reply, which a background tool has already given."""


class Toolbox:
    def __init__(self, profile: Profile, tools: Iterable[Tool], *, has_safeguarding: bool = False) -> None:
        self.profile = profile
        self.reads_reports = has_safeguarding or "distress" in profile.review.rules
        self.reads_conversations = self.reads_reports and bool(profile.review.rules)
        """For distress. Every rule may quote a conversation in a report."""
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

    async def run(
        self,
        tool: Tool,
        state: ToolState,
        conversation: Conversation,
        request: Mapping[str, Any],
        at: datetime,
    ) -> Reply:
        """Never raises: whatever happens, the agent gets something to say."""
        call = ToolCall(
            tool, self.profile, state, conversation, request, asyncio.get_running_loop().time(), at
        )
        return await _answer(call, self._listen_and_run(call))

    async def run_task(self, task: Task, state: ToolState, conversation: Conversation) -> Reply:
        """Run a background tool's handler. Its limit was spent when it was queued. Never raises."""
        started = asyncio.get_running_loop().time()
        call = ToolCall(self.tools[task.tool], self.profile, state, conversation, task.request, started)

        async def run() -> Reply:
            call.session = await state.session(conversation)
            return await _handle(call, _arguments(call))

        return await _answer(call, run())

    async def read(self, tool_name: str, request: Mapping[str, Any]) -> Distress | None:
        """The distress in a request to a tool."""
        tool = self.tools.get(tool_name)
        if not (tool and (self.reads_conversations or (tool.files_reports and self.reads_reports))):
            return None
        return await read_request(
            self.profile, request, as_text(request.get(tool.flags)) if tool.flags else None
        )

    async def _listen_and_run(self, call: ToolCall) -> Reply:
        call.distress = await self.read(call.tool.name, call.request)
        call.started = asyncio.get_running_loop().time()  # A long text must not use up Redis's share.
        if call.distress:
            await report_distress(call.state, self.profile, call.distress, call.conversation)
        return await _run(call)


async def _answer(call: ToolCall, work: Awaitable[Reply]) -> Reply:
    """Within a span, and with the profile's sentence in place of any exception."""
    name, kind = call.tool.name, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"}
    with tracing.span(f"execute_tool {name}", call.conversation, kind | {"gen_ai.tool.name": name}) as span:
        try:
            reply = await work
        except Exception as error:
            _note_failure(call, error)
            span.fail(type(error).__name__, error if await _may_quote(call, span) else None)
            return call.say("unavailable")
        if reply.is_failure:
            span.fail(reply.status)
        if await _may_quote(call, span):
            given = {
                key: value for key, value in call.request.items() if key not in (*RESERVED, *HISTORY_FIELDS)
            }
            span.add_words({"gen_ai.tool.call.arguments": given, "gen_ai.tool.call.result": reply.body})
        return reply


async def _may_quote(call: ToolCall, span: tracing.Span) -> bool:
    """Only if the operator has opted in, and never from where there was distress, or may have been."""
    if not span.takes_words or call.distress or not call.session:
        return False
    return await in_time(call.state.is_withheld(call.session, call.conversation), 0.1) is False


def _note_failure(call: ToolCall, error: Exception) -> None:
    facts = {"tool": call.tool.name}
    if isinstance(error, StoreError | UserErased):  # Not the tool's fault.
        log.warning("tool.unavailable", extra=facts | {"error": type(error).__name__})
        return
    if isinstance(error, SendError | TimeoutError):
        log.warning("tool.unavailable", extra=facts, exc_info=error)
    else:
        log.error("tool.crashed", extra=facts, exc_info=error)
    call.state.note_failure(call.tool.name, error)


async def _run(call: ToolCall) -> Reply:
    tool = call.tool
    try:
        arguments = _arguments(call)
    except ValidationError as error:
        return call.say("invalid", fields=", ".join(dict(faults(error))))
    if tool.background and call.conversation.mode == "voice" and call.state.store:
        return await _queue(call, arguments, call.state.store)
    left = call.started + min(STORE_SECONDS, tool.deadline) - asyncio.get_running_loop().time()
    call.session = await in_time(call.state.session(call.conversation), left)
    if tool.needs_redis and not call.session:
        return call.say("unavailable")
    if (tool.limit or tool.deduplicate) and not tool.files_reports:
        return await run_within_limit(call, arguments, partial(_handle, call, arguments))
    return await _handle(call, arguments)


def _arguments(call: ToolCall) -> BaseModel:
    given = {name: value for name, value in call.request.items() if name not in RESERVED}
    for name in [
        name for name, value in given.items() if isinstance(value, str) and value.strip() in _LEFT_OUT
    ]:
        schema = parameters(call.tool, call.profile)
        choices = {fold(str(each)) for each in schema["properties"].get(name, {}).get("enum", ())}
        if name not in schema["required"] and fold(given[name]) not in choices:
            del given[name]
    return call.tool.arguments.model_validate(given)


async def _queue(call: ToolCall, arguments: BaseModel, store: Store) -> Reply:
    """Leave a background tool to a worker, and give the agent something to say meanwhile."""
    tool, task = call.tool, Task(tool=call.tool.name, request=dict(call.request), queued_at=call.at)
    name = tasks.task_name(tool.name, arguments)
    try:
        async with asyncio.timeout(STORE_SECONDS):
            found = await tasks.start(
                store, call.conversation, name, task, call.quota(task.id), once=tool.deduplicate
            )
    except LimitReached:
        return call.say("limited")
    if found.result:
        return replace(REPLY.validate_python(found.result), status="duplicate")
    return Reply(
        "started" if found.id == task.id else "duplicate", call.sentence("holding"), reaction="speaks-once"
    )


async def _handle(call: ToolCall, arguments: BaseModel) -> Reply:
    async with call.within_deadline():
        reply = await call.tool.handler(arguments, call)
    if (
        call.tool.background
        and call.conversation.mode == "voice"
        and reply.response_type not in (None, "hang-up")
    ):
        raise BackgroundToolCannotChangeTheCall(f"{reply.response_type} needs a tool that is not background")
    if reply.data or reply.response_type:  # Fail here, where there is a sentence for it, not in the route.
        to_json(reply.voice_body if call.conversation.mode == "voice" else reply.body)
    return reply
