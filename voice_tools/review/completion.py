"""The job that follows a call's end: its analysis, then `call.completed`, which goes whatever has failed."""

import asyncio
import time

from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.channels.subscribers import COMPLETED
from griot.notifications.notifier import Notifier
from griot.notifications.storage.jobs import CompleteCall
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import records
from griot.voice_tools.review.analysis.analyst import ANALYSIS_SECONDS, Analyst
from griot.voice_tools.review.reading import CallReader, NoTranscript, Transcript
from griot.voice_tools.ultravox import events

FETCH_PAUSES = (1, 2, 4, 8)
CALL_SUMMARY_PAUSES = (2, 3)
_FETCH_SECONDS = 15


async def complete_call(
    notifier: Notifier, reader: CallReader, analyst: Analyst | None, job: CompleteCall
) -> None:
    call_id, started = job.call_id, time.monotonic()
    call, session = await records.current(notifier.store, call_id)
    is_ours = session.is_ours or (await records.uses_of(notifier.store, call_id))[0]
    if session.was_erased or (job.may_be_foreign and not is_ours):
        return
    if job.resumed and call.analysis is not None:
        analyst = None
    if not (analyst or notifier.is_wanted(COMPLETED)):
        return
    try:
        transcript = await _fetch(reader, call_id)
    except NoTranscript as cause:
        transcript = Transcript([], error=str(cause))
        log.warning("call.completed_without_transcript", extra={"call": call_id, "cause": transcript.error})
    if analyst:
        await analyst.analyse(call_id, transcript, started + ANALYSIS_SECONDS - time.monotonic())
    await asyncio.sleep(started + events.LATE_REPORT_SECONDS - time.monotonic())  # A flag may be on its way.
    await _publish(
        notifier, call_id, None if await reader.is_withheld(call_id) else transcript, transcript.error
    )


async def _fetch(reader: CallReader, call_id: str) -> Transcript:
    """The waits are within the job, so that the words are held in memory and not fetched again."""
    pauses = iter(FETCH_PAUSES)
    while True:
        try:
            transcript = await reader.read(call_id, _FETCH_SECONDS)
            break
        except NoTranscript as error:
            if not (error.may_pass and (pause := next(pauses, 0))):
                raise
            await asyncio.sleep(pause)
    for pause in CALL_SUMMARY_PAUSES:
        if transcript.messages and not transcript.call_summary:
            await asyncio.sleep(pause)
            await reader.add_call_summary(call_id, transcript)
    return transcript


async def _publish(
    notifier: Notifier, call_id: str, transcript: Transcript | None, error: str | None
) -> None:
    """It is stored as if withheld, with its words apart, so that later distress can still remove them."""
    id = records.completed_event_id(call_id)

    async def add(transaction: Transaction) -> None:
        call = await records.update(transaction, call_id)
        if not call or await transaction.read(notifier.keys.record(id), "kind"):  # Erased, or sent already.
            return
        tools, _ = await records.uses_of(notifier.store, call_id)
        data = call.model_dump(exclude={"at", "state"}) | {"user_id": call.user_id, "tools": tools}
        data |= {"summary": None, "turns": [], "transcript_error": error, "withheld": True}
        data |= {"analysis": notifier.profile.analysis.without_words(call.analysis)}
        if (event := notifier.publish(transaction, COMPLETED, data, call.user_id, id)) and transcript:
            words = {"summary": transcript.call_summary, "turns": transcript.turns, "analysis": call.analysis}
            event.set("words", to_json(words | {"withheld": False}).decode())

    await transact(notifier.store, add, replicated=True)
