"""Reading the calls that still await it, since an erasure would destroy a disclosure unheard."""

from collections.abc import Iterable

from griot.notifications.delivery.submit import Intake
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import DamagedKey
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.review.analysis.analyst import Analyst
from griot.voice_tools.review.reading import CallReader, NoTranscript
from griot.voice_tools.review.transcripts import READ, attach

_ANALYSIS_SECONDS = 20


class NotRead(Exception):
    """The message says why nothing was erased."""


async def read_awaiting(
    intake: Intake, reader: CallReader, analyst: Analyst | None, conversations: Iterable[Conversation]
) -> None:
    """A call that is still going on is read as far as it has got. Raises NotRead."""
    store, fields = intake.notifier.store, intake.notifier.profile.analysis.fields.values()
    analyst = analyst if any(each.report == "distress" for each in fields) else None
    for conversation in (each for each in conversations if each.mode == "voice"):
        try:
            session = await sessions.read(store, conversation)
        except DamagedKey:
            continue
        call, _ = await records.current(store, conversation.id)
        owed_analysis = analyst if call.analysis is None else None
        if session.exists and not session.was_erased and (owed_analysis or READ not in session.memory):
            await _read(intake, reader, owed_analysis, conversation)


async def _read(intake: Intake, reader: CallReader, analyst: Analyst | None, call: Conversation) -> None:
    refusal = f"Nothing was erased, since the call {call.id} must first be read"
    try:
        transcript = await reader.read(call.id)
    except NoTranscript as error:
        if error.is_gone:
            return
        raise NotRead(f"{refusal}: {error}.") from None
    if analyst and any(turn.role == "user" for turn in transcript.turns):
        reading = await analyst.analyse(call.id, transcript, _ANALYSIS_SECONDS)
        if reading.error:
            raise NotRead(f"{refusal} by the analysis model: {reading.error}")
    await attach(intake, call, transcript.turns)
