"""Reading the calls that still await it, since an erasure would destroy a disclosure unheard."""

from collections.abc import Iterable

from griot.notifications.delivery.submit import Intake
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import DamagedKey
from griot.voice_tools.conversations import records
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
    for conversation in (each for each in conversations if each.mode == "voice"):
        try:
            call, session = await records.current(intake.notifier.store, conversation.id)
        except DamagedKey:
            continue
        awaits_analysis = analyst and call.analysis is None and not call.analysis_error
        if not session.events or call.state == "created" or (READ in session.memory and not awaits_analysis):
            continue
        try:
            transcript = await reader.read(call.call_id)
        except NoTranscript as error:
            if error.is_gone:
                continue
            raise NotRead(
                f"Nothing was erased: the call {call.call_id} must first be read, and {error}."
            ) from None
        if analyst and awaits_analysis:
            await analyst.analyse(call.call_id, transcript, _ANALYSIS_SECONDS)
        await attach(intake, conversation, transcript.turns)
