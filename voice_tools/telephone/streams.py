"""Telling a dropped call from one that has ended well. Twilio may report an error for either."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

from griot.notifications.clock import now
from griot.notifications.retry import SendError
from griot.notifications.storage.store import Store, in_time
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.line import Line
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.ultravox.client import Ultravox

_POLL_SECONDS = 0.25
_ENDED_WELL = ("agent_hangup", "timeout")


async def judge(
    store: Store, ultravox: Ultravox, call_id: str, seconds: float, *, has_error: bool = False
) -> Literal["ended", "dropped", "unclear"]:
    """By the call's end reason, from its webhook or else from Ultravox. Without one in time, by the error."""
    give_up_at = time.monotonic() + seconds
    while True:
        known = await in_time(records.current(store, call_conversation(call_id)), 0.5)
        reason, line = (known[0].end_reason, Line.of(known[1])) if known else (None, Line())
        has_error = has_error or line.stream_error
        if not reason and ultravox.configured:
            with suppress(SendError, TimeoutError):
                call = await asyncio.wait_for(ultravox.call(call_id), 1)
                reason = call.get("endReason") or (None if call.get("joined") else "unjoined")
        if reason in _ENDED_WELL or (line.has_left(now()) and reason != "system_error"):
            return "ended"
        if reason in records.FAILURES or (reason and has_error):
            return "dropped"
        if time.monotonic() > give_up_at:
            return "dropped" if has_error else "unclear"
        await asyncio.sleep(_POLL_SECONDS)
