"""Handing an ended call to subscribers, as `call.completed`. It goes once, whatever has failed."""

import asyncio
from typing import Any

from pydantic_core import to_json

from griot.notifications.channels.subscribers import COMPLETED
from griot.notifications.notifier import Notifier
from griot.notifications.storage.store import in_time
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.line import Line
from griot.voice_tools.conversations.records import ToolUse
from griot.voice_tools.conversations.transcript import ToolExchange, parsed
from griot.voice_tools.review.case import Case

_POLL_SECONDS = 0.25
_NO_WORDS = {"arguments": None, "result": None}


def is_wanted(notifier: Notifier, case: Case) -> bool:
    return notifier.is_wanted(COMPLETED) and case.session.conversation_state.ended and not case.stage


async def is_owed(notifier: Notifier, case: Case) -> bool:
    """Version 0.2 noted no stage, and kept the event."""
    id = records.completed_event_id(case.conversation.id)
    return is_wanted(notifier, case) and not await notifier.records.existing([id])


async def await_outcome(notifier: Notifier, case: Case) -> None:
    """A transfer ends the call before anyone has picked up."""
    line = Line.of(case.session)
    while is_wanted(notifier, case) and line.awaits_outcome():
        await asyncio.sleep(_POLL_SECONDS)
        if session := await in_time(sessions.read(notifier.store, case.conversation)):
            line = Line.of(session)


async def hand_over(notifier: Notifier, case: Case) -> None:
    """It is stored as if withheld, with its words apart, so that later distress can still remove them."""
    conversation, transcript = case.conversation, case.transcript

    async def add(transaction: Transaction) -> None:
        if await records.read_stage(transaction, conversation) or not await is_owed(notifier, case):
            return
        if not (call := await records.update(transaction, conversation, if_lost=case.record)):
            return
        uses, _ = await records.uses_of(notifier.store, call.call_id)
        data = call.model_dump(exclude={"at", "state", "channel"}) | {
            "user_id": call.user_id,
            "tools": [use.model_dump() | _NO_WORDS for use in uses],
            "summary": None,
            "turns": [],
            "analysis": notifier.profile.analysis.without_words(call.analysis),
            "transcript_error": None if transcript else str(case.error),
            "withheld": bool(transcript) or case.is_withheld,
        }
        id = records.completed_event_id(call.call_id)
        event = notifier.publish(transaction, COMPLETED, data, call.user_id, id)
        if event and transcript and case.is_cleared:
            exchanges = [each for each in transcript.exchanges if each.name in notifier.profile.tools]
            words = {"summary": transcript.call_summary, "turns": transcript.turns, "analysis": call.analysis}
            event.set(
                "words", to_json(words | {"tools": _tools(uses, exchanges), "withheld": False}).decode()
            )
        records.write_stage(transaction, conversation, "handed_over")

    if is_wanted(notifier, case):
        await transact(notifier.store, add, replicated=True)


def _tools(uses: list[ToolUse], exchanges: list[ToolExchange]) -> list[dict[str, Any]]:
    """Each use with what the transcript says of it. What only the transcript has comes last."""
    tools, left = [], exchanges[::-1]
    for use in reversed(uses):  # The oldest may be gone.
        alike = (
            each for each in left if each.name == use.name and each.status in (use.status, "started", None)
        )
        exchange = next(alike, None) or next((each for each in left if each.name == use.name), None)
        left = [each for each in left if each is not exchange]
        tools.append(use.model_dump() | (_words(exchange) if exchange else _NO_WORDS))
    unrecorded = (
        {"name": each.name, "status": each.status, "at": None, "ms": None, "failed": each.failed}
        | _words(each)
        for each in reversed(left)
    )
    return [*reversed(tools), *unrecorded]


def _words(exchange: ToolExchange) -> dict[str, Any]:
    return {"arguments": parsed(exchange.arguments), "result": parsed(exchange.result)}
