"""An agent's `before_call` tool, which says who is ringing before the greeting."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from griot.config.context import CLAIMED_ID, Context, read_flat
from griot.config.log import log
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.runtime.definition import ToolCall
from griot.voice_tools.runtime.runs import Runs
from griot.voice_tools.runtime.state import ToolState
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.runtime.uses import Edit

T = TypeVar("T")

WAIT_SECONDS = 2.0
_FROM_THE_LINE = ("id", "phone", "address")


class _BeforeCall(ToolCall):
    async def _edit(self, decide: Callable[[Edit], T]) -> T:
        raise ValueError("there is no call yet to remember anything in, so return it instead")


@dataclass
class Lookup:
    toolbox: Toolbox
    state: ToolState
    runs: Runs

    async def user(self, context: Context, twilio_call: str) -> dict[str, str] | None:
        """The context's user, with what the tool returns if it does so in time."""
        profile = self.toolbox.profile
        if not (tool := self.toolbox.tools.get(profile.agents[str(context.agent)].before_call or "")):
            return context.user
        started, conversation = asyncio.get_running_loop().time(), Conversation("voice", twilio_call)
        call = _BeforeCall(tool, profile, self.state, conversation, {}, started, session=Session(context))
        reply = await self.runs.ask(call, WAIT_SECONDS)
        is_found = bool(reply and reply.is_counted and reply.status != "unsure")
        log.info(
            "caller.looked_up", extra={"tool": tool.name, "twilio_call": twilio_call, "answered": is_found}
        )
        if not (reply and is_found):
            return context.user
        # A caller id can be forged, so nothing that it leads to may pass for proof.
        details = {name: value for name, value in reply.data.items() if name not in _FROM_THE_LINE}
        claimed = {CLAIMED_ID: reply.data["id"]} if reply.data.get("id") is not None else {}
        return read_flat({"user": (context.user or {}) | details | claimed}).user
