"""A tool's limit and deduplication. A repeat gets the first reply, and a failure costs nothing."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace

from pydantic import BaseModel, TypeAdapter

from griot.notifications.reports.report import fingerprint
from griot.notifications.storage.quota import Duplicate, LimitReached, Quota
from griot.notifications.storage.store import in_time
from griot.voice_tools.runtime.definition import Reply, ToolCall

REPLY = TypeAdapter(Reply)
_AFTER_SECONDS = 0.2
"""For a write after the handler. What that did is done, so its reply stands even if Redis fails."""


async def run_within_limit(
    call: ToolCall, arguments: BaseModel, handle: Callable[[], Awaitable[Reply]]
) -> Reply:
    run_id = f"reply:{secrets.token_hex(8)}"  # Also the name under which the reply is remembered.
    quota = call.quota(fingerprint(arguments.model_dump_json()) if call.tool.deduplicate else run_id)
    try:
        async with call.within_deadline():
            await call.state.spend(quota, run_id)
    except LimitReached:
        return call.say("limited")
    except Duplicate as duplicate:
        return await _refund_on_failure(call, quota, _first_reply(call, duplicate.original))

    reply = await _refund_on_failure(call, quota, handle())
    if call.tool.deduplicate and is_done(reply):
        await in_time(call.remember(run_id, REPLY.dump_json(reply).decode()), _AFTER_SECONDS)
    return reply


async def _first_reply(call: ToolCall, run_id: str) -> Reply:
    """Wait for the first run's reply. If that outlasts our deadline too, its process has died."""
    async with call.within_deadline():
        while not (stored := (await call.state.session(call.conversation)).memory.get(run_id)):
            await asyncio.sleep(0.05)
    return replace(REPLY.validate_json(stored), status="duplicate")


async def _refund_on_failure(call: ToolCall, quota: Quota, work: Awaitable[Reply]) -> Reply:
    reply = None
    try:
        reply = await work
        return reply
    finally:
        if not (reply and is_done(reply)):
            await in_time(call.state.refund(quota), _AFTER_SECONDS)


def is_done(reply: Reply) -> bool:
    return reply.done and not reply.is_failure
