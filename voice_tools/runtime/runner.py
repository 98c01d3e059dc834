"""A request to a tool: read it, tell a repeat from a new use, and answer by the deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel

from griot.notifications import tracing
from griot.notifications.clock import later
from griot.notifications.reports.report import fingerprint
from griot.notifications.reports.turns import HISTORY_FIELDS
from griot.notifications.storage.jobs import RunTool
from griot.notifications.storage.keys import Conversation, digest
from griot.notifications.storage.quota import Duplicate, LimitReached
from griot.notifications.storage.store import STORE_SECONDS, StoreError, in_time
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.review.distress import report_distress
from griot.voice_tools.runtime import uses
from griot.voice_tools.runtime.arguments import RESERVED, Invalid, read_arguments
from griot.voice_tools.runtime.definition import Tool, ToolCall
from griot.voice_tools.runtime.fingerprints import fingerprints
from griot.voice_tools.runtime.reply import Refused, Reply
from griot.voice_tools.runtime.runs import POLL_SECONDS, Run, Runs, failed
from griot.voice_tools.runtime.state import ToolState
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.runtime.uses import Edit, Use

_GLANCE_SECONDS = 0.25
"""For Redis to say whether a tool that can do without it is running elsewhere."""
_LOST_AFTER_SECONDS = 5


class Runner:
    def __init__(self, toolbox: Toolbox, state: ToolState, runs: Runs) -> None:
        self._toolbox = toolbox
        self._state = state
        self._runs = runs

    async def run(
        self,
        tool: Tool,
        conversation: Conversation,
        request: Mapping[str, Any],
        at: datetime,
        has_left: Callable[[], Awaitable[bool]] | None = None,
    ) -> Reply:
        """Never raises: whatever happens, the agent gets something to say."""
        call = ToolCall(
            tool, self._toolbox.profile, self._state, conversation, request, 0, at, has_left=has_left
        )
        facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"}
        with tracing.span(
            f"execute_tool {tool.name}", conversation, facts | {"gen_ai.tool.name": tool.name}
        ) as span:
            try:
                reply = await self._answer(call)
            except Invalid as invalid:
                reply = invalid.reply(call)
            except Refused as refused:  # By a validator.
                reply = call.refusal(str(refused))
            except LimitReached:
                reply = call.say("limited")
            except Exception as error:
                reply = failed(call, error)
            await _trace(span, call, reply)
            return reply

    async def _answer(self, call: ToolCall) -> Reply:
        tool = call.tool
        call.distress = await self._toolbox.read(tool.name, call.request)
        call.started = asyncio.get_running_loop().time()  # A long text must not use up Redis's share.
        if call.distress:
            await report_distress(call.state, call.profile, call.distress, call.conversation)
        arguments = read_arguments(call)

        is_counted = bool(tool.limit or tool.deduplicate) and not tool.files_reports
        if tool.needs_redis or tool.is_built_in or is_counted:
            call.session = await in_time(call.state.session(call.conversation), _redis_share(call))
            if not call.session and (tool.needs_redis or is_counted):
                return call.say("unavailable")
        if tool.is_built_in and not (is_counted or tool.background):
            async with asyncio.timeout(call.seconds_left):
                return await tool.handler(arguments, call)
        return await self._use(call, arguments, is_counted)

    async def _use(self, call: ToolCall, arguments: BaseModel, is_counted: bool) -> Reply:
        tool, conversation = call.tool, call.conversation
        given = fingerprints(arguments)
        name = uses.PREFIX + digest(tool.name, repr(given))
        if call.session:
            stored: str | None = call.session.memory.get(name, "")
        else:
            stored = await in_time(call.state.recall(conversation, name), _GLANCE_SECONDS)
        if running := self._runs.find(conversation, name):
            return await self._wait(call, running)
        if tool.deduplicate and (released := await _released_reply(call, arguments)):
            return _as_repeat(released)

        is_queued = tool.background and not self._waits_to_the_end(call) and stored is not None
        use = Use(
            tool=tool.name,
            request=dict(call.request) if is_queued else {},
            state="queued" if is_queued else "running",
            queued_at=call.at,
            lost_at=later(tool.longest * (2 if is_queued else 1) + _LOST_AFTER_SECONDS),
            key=call.idempotency_key,
            given=given,
            is_kept=is_counted,
        )
        is_stored = bool(stored) or is_queued or is_counted or (tool.needs_redis and not tool.precomputable)
        run = Run(call, name, use, is_stored)
        if is_stored and (earlier := await self._begin(run)):
            running = self._runs.find(conversation, name)
            return await (self._wait(call, running) if running else self._follow(call, name, earlier))
        if is_queued:
            return self._holding(call, "started")
        call.idempotency_key = use.key
        self._runs.start(run, arguments)
        return await self._wait(call, run)

    async def _begin(self, run: Run) -> Use | None:
        """Store a use and spend its limit, or else return the one that it repeats."""
        call, name, use = run.call, run.name, run.use

        def decide(edit: Edit) -> Use | None:
            earlier = uses.repeated(edit.memory, call.conversation, name, deduplicate=call.tool.deduplicate)
            if earlier:
                if not (earlier.is_kept or earlier.result):
                    edit.write(name, earlier.model_copy(update={"is_kept": True}).model_dump_json())
                return earlier
            if use.state == "queued":
                if edit.is_erased:
                    raise UserErased
                edit.jobs[RunTool(call_id=call.conversation.id, task=name)] = call.at
            uses.begin(edit, name, use, call.quota(use.id))
            return None

        try:
            async with asyncio.timeout(min(STORE_SECONDS, call.seconds_left)):
                return await call.state.edit(call.conversation, decide)
        except (StoreError, TimeoutError) as error:
            if use.state == "running":  # A queued one may start after all, and a repeat then joins it.
                self._runs.withdraw(run)
            raise StoreError("a tool's use could not be stored") from error

    async def _wait(self, call: ToolCall, run: Run) -> Reply:
        """For a use that is running in this process."""
        is_repeat = run.call is not call
        is_answered = await run.is_awaited()  # By another request.
        reply = await self._runs.wait(run, call, self._patience(call))
        if not reply and self._waits_to_the_end(call):
            reply = await self._runs.wait(run, call, None)
        if not reply:
            return self._holding(call, "duplicate" if is_repeat else "started")
        return _as_repeat(reply) if is_answered else reply

    async def _follow(self, call: ToolCall, name: str, use: Use) -> Reply:
        """For a use that has finished, or is running in another process."""
        while not (reply := use.reply):
            if use.is_lost:
                return call.say("unsure")
            if self._patience(call) < POLL_SECONDS and not self._waits_to_the_end(call):
                return self._holding(call, "duplicate")
            await asyncio.sleep(POLL_SECONDS)
            stored = await in_time(call.state.recall(call.conversation, name), _GLANCE_SECONDS)
            if stored == "":  # Redis has lost it.
                return call.say("unsure")
            use = uses.read(stored) or use
        if use.state == "sent":
            return _as_repeat(reply)
        use.state = "sent"
        with suppress(UserErased):
            await in_time(
                call.state.edit(call.conversation, partial(uses.save, name=name, use=use)), _GLANCE_SECONDS
            )
        return reply

    def _waits_to_the_end(self, call: ToolCall) -> bool:
        return call.conversation.mode == "chat" or not self._runs.late

    def _patience(self, call: ToolCall) -> float:
        return 0 if call.tool.background else call.seconds_left

    def _holding(self, call: ToolCall, status: str) -> Reply:
        if self._runs.late and self._runs.late.can_send:
            return Reply(status, call.sentence("holding"), reaction="speaks-once")
        return Reply(status, call.sentence("ask_again"))


def _redis_share(call: ToolCall) -> float:
    return call.seconds_left - max(call.tool.deadline - STORE_SECONDS, 0)


def _as_repeat(reply: Reply) -> Reply:
    if not reply.is_counted or reply.status == "unsure":
        return reply
    return replace(reply, status="duplicate")


async def _released_reply(call: ToolCall, arguments: BaseModel) -> Reply | None:
    """Version 0.2 kept a first reply under a name that it noted in the tool's limit."""
    memory = call.session.memory if call.session else {}
    if not any(name.startswith("reply:") for name in memory):
        return None
    try:
        full = call.quota(fingerprint(arguments.model_dump_json()))._replace(limit=0)
        await call.state.edit(call.conversation, lambda edit: setattr(edit, "spent", full))
    except Duplicate as first:
        return uses.REPLY.validate_json(memory[first.original]) if first.original in memory else None
    except LimitReached:
        pass
    return None


async def _trace(span: tracing.Span, call: ToolCall, reply: Reply) -> None:
    may_quote = span.takes_words and await _may_quote(call)
    if call.error:
        span.fail(type(call.error).__name__, call.error if may_quote else None)
        return
    if reply.is_failure:
        span.fail(reply.status)
    if may_quote:
        given = {key: value for key, value in call.request.items() if key not in (*RESERVED, *HISTORY_FIELDS)}
        span.add_words({"gen_ai.tool.call.arguments": given, "gen_ai.tool.call.result": reply.body})


async def _may_quote(call: ToolCall) -> bool:
    """Never from where there was distress, or may have been."""
    session = call.session or await in_time(call.state.session(call.conversation), 0.1)
    if call.distress or not session:
        return False
    return await in_time(call.state.is_withheld(session, call.conversation), 0.1) is False
