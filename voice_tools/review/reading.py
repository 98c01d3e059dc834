"""Fetching what was said on a call. It is read for distress before anyone is given it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from griot.notifications.delivery.submit import Intake
from griot.notifications.oncall.views import note_reading
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import as_text
from griot.notifications.reports.turns import Turn, read_history
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import conversations_of
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.sessions import Session, call_conversation
from griot.voice_tools.review.reviewer import Reviewer
from griot.voice_tools.ultravox.client import Ultravox

FETCH_SECONDS = 8.0


class NoTranscript(Exception):
    """The message says why, and holds nobody's words."""

    def __init__(self, message: str, *, is_gone: bool = False, may_pass: bool = False) -> None:
        super().__init__(message)
        self.is_gone = is_gone
        self.may_pass = may_pass


@dataclass
class ToolExchange:
    name: str
    arguments: str = ""
    result: str | None = None
    failed: bool = False
    role: str = "tool"


@dataclass
class Transcript:
    messages: list[dict[str, Any]]
    call_summary: str | None = None
    error: str | None = None
    """Why it is empty, if it could not be fetched."""

    @cached_property
    def turns(self) -> list[Turn]:
        return read_history(self.messages)

    @cached_property
    def steps(self) -> list[Turn | ToolExchange]:
        """The turns, and between them each tool call with its result."""
        of_role = {"MESSAGE_ROLE_TOOL_CALL": "call", "MESSAGE_ROLE_TOOL_RESULT": "result"}
        steps: list[Turn | ToolExchange] = []
        unanswered: dict[str, ToolExchange] = {}
        for message in self.messages:
            kind, name = of_role.get(str(message.get("role"))), as_text(message.get("toolName"))
            id, text = as_text(message.get("invocationId")) or name, as_text(message.get("text"))
            if not kind:
                steps += read_history([message])
                continue
            if kind == "call" or id not in unanswered:
                unanswered[id] = ToolExchange(name, text if kind == "call" else "")
                steps.append(unanswered[id])
            if kind == "result":
                exchange = unanswered.pop(id)
                exchange.result, exchange.failed = text, bool(message.get("errorDetails"))
        return steps


class CallReader:
    def __init__(self, intake: Intake, ultravox: Ultravox, reviewer: Reviewer) -> None:
        self._intake = intake
        self._store = intake.notifier.store
        self._ultravox = ultravox
        self._reviewer = reviewer

    async def read(self, call_id: str, seconds: float = FETCH_SECONDS) -> Transcript:
        """Raises NoTranscript. Ask `is_withheld` afterwards, since this may be what finds the distress."""
        if not self._ultravox.configured:
            raise NoTranscript("ULTRAVOX_API_KEY is not set")
        await self._session(call_id)
        try:
            async with asyncio.timeout(seconds):
                transcript = Transcript(await self._ultravox.messages(call_id))
        except TimeoutError:
            raise NoTranscript("Ultravox did not answer in time", may_pass=True) from None
        except SendError as error:
            if error.status in (404, 410):
                raise NoTranscript("Ultravox has deleted this call, or never had it", is_gone=True) from None
            raise NoTranscript(f"Ultravox is unavailable: {error}", may_pass=not error.permanent) from None
        await self._reviewer.listen_to_call(
            call_conversation(call_id), await self._session(call_id), transcript.messages
        )
        await self.add_call_summary(call_id, transcript)
        return transcript

    async def add_call_summary(self, call_id: str, transcript: Transcript) -> None:
        """If Ultravox has one yet. It may put plainly the distress that the rules missed in the turns."""
        with suppress(SendError, TimeoutError):
            transcript.call_summary = await asyncio.wait_for(
                self._ultravox.call_summary(call_id), FETCH_SECONDS / 2
            )
        is_known = await self.is_withheld(call_id) and not await self._store.server.has_evicted()
        if transcript.call_summary and not is_known:
            session = await self._session(call_id)
            await self._reviewer.listen_to_call_summary(
                call_conversation(call_id), session, transcript.call_summary
            )

    async def may_show(self, call_id: str, person: Person | None) -> bool:
        """Whether a person, or else the backend, may have its words. After distress, a reading is noted."""
        if not await self.is_withheld(call_id):
            return True
        if not (person and person.is_lead):
            return False
        call, _ = await records.current(self._store, call_id)
        await note_reading(person, self._store, conversations_of(call.call_id, call.conversation_id))
        return True

    async def is_withheld(self, call_id: str) -> bool:
        """Whether there was distress in the call, or in its conversation, or may have been."""
        _, session = await records.current(self._store, call_id)
        return await session.is_withheld(self._intake, call_conversation(call_id))

    async def _session(self, call_id: str) -> Session:
        _, session = await records.current(self._store, call_id)
        if session.was_erased:
            raise NoTranscript("this call's user was erased", is_gone=True)
        return session
