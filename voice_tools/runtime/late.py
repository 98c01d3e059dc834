"""A result that comes after the agent has stopped waiting: it is sent into the call, or else reported."""

import asyncio
import logging
from typing import Literal

from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.clock import now
from griot.notifications.delivery import warnings
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.turns import TOOL_RESULT
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations.recorder import Recorder
from griot.voice_tools.runtime.definition import ToolCall
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.uses import Use
from griot.voice_tools.ultravox.client import CallNotLive, Ultravox

Outcome = Literal["sent", "ask_again", "call_ended", "not_sent"]

_PAUSES = (0, 0.5, 2, 5)
"""Before each try at sending. Later than that, the conversation has moved on."""


class LateResults:
    def __init__(self, ultravox: Ultravox, recorder: Recorder, intake: Intake) -> None:
        self._ultravox = ultravox
        self._recorder = recorder
        self._intake = intake

    @property
    def can_send(self) -> bool:
        return self._ultravox.configured

    async def tell(self, call: ToolCall, reply: Reply) -> Outcome:
        if call.conversation.mode == "chat" or not self.can_send:
            return "ask_again"
        if reply.response_type in (None, "hang-up"):
            return await self._send(call.conversation.id, _data_message(call, reply))
        # Ultravox reads any other response type only from a tool's own reply.
        outcome = await self._send(call.conversation.id, _data_message(call, call.say("ready")))
        return "ask_again" if outcome == "sent" else outcome

    def record(self, call: ToolCall, reply: Reply, outcome: Outcome) -> None:
        """On the call's record, it replaces the use's start."""
        use = reply.as_use(call.tool.name, call.at, (now() - call.at).total_seconds())
        if outcome == "not_sent":
            use = use.model_copy(update={"status": outcome, "failed": True})
        self._recorder.add(call.conversation, use)
        facts = {
            "tool": use.name,
            call.conversation.mode: call.conversation.id,
            "failed": not reply.is_counted,
        }
        level = logging.WARNING if outcome == "not_sent" else logging.INFO
        log.log(level, "tool.finished", extra=facts | {"outcome": outcome})

    async def report(self, conversation: Conversation, use: Use) -> None:
        """Once for each use. It names no argument and no result, since those are a user's words."""
        reply = use.reply
        status = reply.as_use(use.tool, use.queued_at, 0).status if reply else "unsure"
        failure = warnings.TOOL_UNSURE if status == "unsure" else warnings.TOOL_UNTOLD
        log.error(
            "tool.%s",
            failure.label.removeprefix("tool_"),
            extra={"tool": use.tool, conversation.mode: conversation.id},
        )
        await warnings.warn(
            self._intake,
            failure,
            use.id,
            about=conversation,
            tool=use.tool,
            status=status,
            key=use.key or use.id,
        )

    async def _send(self, call_id: str, message: dict[str, str]) -> Outcome:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            try:
                await self._ultravox.send_into_call(call_id, message)
                return "sent"
            except CallNotLive:
                return "call_ended"
            except SendError as error:
                if error.permanent or error.may_have_arrived:
                    break
        return "not_sent"


def _data_message(call: ToolCall, reply: Reply) -> dict[str, str]:
    if reply.response_type == "hang-up":
        return {"type": "hang_up", "message": reply.voice_body["message"]}
    # With no "<" in it, the result cannot close its tag and pose as something else.
    result = to_json(reply.body).decode().replace("<", "\\u003c")
    text = (
        f'{TOOL_RESULT} name="{call.tool.name}">{result}</tool_result> {call.sentence("background_result")}'
    )
    urgency = "later" if reply.reaction == "listens" else "soon"
    return {"type": "user_text_message", "text": text, "urgency": urgency}
