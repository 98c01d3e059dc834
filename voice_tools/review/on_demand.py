"""Reading a conversation now, since someone is waiting: to see it, to erase it, or for its analysis."""

from contextlib import suppress
from typing import NamedTuple

from griot.notifications.delivery.submit import Intake
from griot.notifications.oncall.views import note_reading
from griot.notifications.reports.people import Person
from griot.notifications.retry import SendError
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import DamagedKey, in_time
from griot.voice_tools.conversations.transcript import Transcript
from griot.voice_tools.review.attaching import attach
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.reading import Reader

FETCH_SECONDS = 8.0
ANALYSIS_SECONDS = 20.0
_COMMAND_SECONDS = 270.0


class NotRead(Exception):
    """The message says why nothing was erased."""


class Shown(NamedTuple):
    """A transcript, or else the reason for none."""

    transcript: Transcript | None = None
    error: SendError | None = None
    """Why it could not be fetched."""
    is_withheld: bool = False
    unread: str | None = None
    """Why it has not been read for distress."""


async def show(intake: Intake, reader: Reader, conversation: Conversation, person: Person | None) -> Shown:
    """To a person, or else to the backend."""
    store, case = intake.notifier.store, await Case.open(intake, conversation)
    await reader.fetch(case, FETCH_SECONDS)
    if not case.transcript:
        return Shown(error=case.error)
    await reader.apply_rules(case)
    if case.is_unread and not (case.is_withheld or case.may_go_on):
        await reader.analyse(case, ANALYSIS_SECONDS)
        await in_time(jobs.add(store, jobs.EndConversation.of(conversation)))  # For the later stages.
    await case.look_again(intake)
    if case.is_cleared or await may_read_distress(intake, case, person):
        return Shown(case.whole)
    if case.is_withheld:
        return Shown(is_withheld=True)
    return Shown(unread="it is still going on" if case.may_go_on else str(case.error))


async def may_read_distress(intake: Intake, case: Case, person: Person | None) -> bool:
    """A lead may, and is noted as its reader."""
    if not (person and person.is_lead):
        return False
    await note_reading(person, intake.notifier.store, case.conversations)
    return True


async def analyse(intake: Intake, reader: Reader, conversation: Conversation) -> Case:
    """Even if it has been analysed before. What is found is filed."""
    store, case = intake.notifier.store, await Case.open(intake, conversation)
    case.analyses_again = True
    await reader.fetch(case, FETCH_SECONDS)
    case.transcript = case.whole
    await reader.apply_rules(case, for_bugs=True)
    await reader.analyse(case, _COMMAND_SECONDS)
    await case.look_again(intake)
    await reader.file_bugs(case)
    await attach(intake, case)
    await jobs.add(store, jobs.EndConversation.of(conversation))
    return case


async def read_before_erasure(intake: Intake, reader: Reader, conversation: Conversation) -> None:
    """Else a disclosure could be destroyed unheard. It is read as far as it has got. Raises NotRead."""
    with suppress(DamagedKey):
        case = await Case.open(intake, conversation)
        is_awaited = case.session.exists and case.stage != "finished" if case.is_call else case.unread.steps
        if not (is_awaited and reader.can_fetch(case)):
            return
        case.is_past_waiting = True
        await reader.fetch(case, FETCH_SECONDS)
        await reader.apply_rules(case)
        if case.is_unread:
            await reader.analyse(case, ANALYSIS_SECONDS)
        if case.error and not case.error.permanent:
            raise NotRead(f"Nothing was erased, since {conversation.id} must first be read: {case.error}.")
        await intake.until_stored(case.conversations)
        await attach(intake, case)
