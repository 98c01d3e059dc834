"""Reviewing a finished call's transcript, and attaching it to the call's reports."""

from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.clock import now
from griot.notifications.delivery.submit import Intake
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.turns import Turn, last_turns, read_history
from griot.notifications.retry import SendError, next_try
from griot.notifications.safeguarding import withholding
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.review.reviewer import CALL_TURNS, Reviewer
from griot.voice_tools.ultravox.client import Ultravox

READ = "griot:read"
"""In a call's memory once it has been read to its end."""
_TRIES_FOR_REVIEW = 12
_PASSING_FAILURES = 2


async def read_transcript(
    intake: Intake, ultravox: Ultravox, reviewer: Reviewer, job: jobs.FetchTranscript
) -> None:
    """The job. A transcript is stored only with a report, and fetched only if something needs it."""
    if not ultravox.configured:
        return
    notifier, conversation = intake.notifier, sessions.call_conversation(job.call_id)
    (_, session), waiting = (
        await records.current(notifier.store, conversation.id),
        await _waiting(intake, conversation),
    )
    reviews = reviewer.reads_calls and session.is_ours and not job.reviewed
    if session.was_erased or not (waiting or reviews):
        return
    try:
        history = read_history(messages := await ultravox.messages(job.call_id))
    except SendError as error:
        will_retry = await _retry(notifier, job, error, waiting)
        if reviews:
            is_lasting = error.reason == "setup" or job.failures >= _PASSING_FAILURES or not will_retry
            reviewer.failures.review_failed("voice", error.reason, str(error) if is_lasting else None)
        return

    with reviewer.failures.watching_review("voice"):
        await reviewer.listen_to_call(conversation, session, messages)
        if reviews:
            await reviewer.after_call(conversation, session, history)
            await reviewer.failures.review_worked("voice")
        if session.conversation_state.ended:
            await sessions.remember(notifier.store, conversation, READ, "1")
    await attach(intake, conversation, history)


async def attach(intake: Intake, conversation: Conversation, history: list[Turn]) -> None:
    turns, waiting = last_turns(history, CALL_TURNS), await _waiting(intake, conversation)
    await _note(
        intake.notifier, waiting, "transcript_attached", f"{len(turns)} turns", to_json(turns).decode()
    )


async def _waiting(intake: Intake, conversation: Conversation) -> list[Record]:
    """The call's reports that may have its transcript, and lack it."""
    notifier = intake.notifier
    filed = await notifier.records.filed_from(conversation) if notifier.profile.reports.turns else []
    if not filed or (session := (await records.current(notifier.store, conversation.id))[1]).was_erased:
        return []
    withheld = [record for record in filed if record.policy.withheld]
    if withheld or await session.is_withheld(intake, conversation):
        filed = withheld
    return [record for record in filed if "transcript" not in record.fields]


async def _retry(
    notifier: Notifier, job: jobs.FetchTranscript, error: SendError, waiting: list[Record]
) -> bool:
    """False if it is given up."""
    log.warning("transcript.failed", extra={"call": job.call_id, "reason": error.reason})
    error.permanent &= error.reason != "setup"  # Someone is about to be told, and may mend the key.
    failures, since = job.failures + 1, max((record.created for record in waiting), default=now())
    due = next_try(notifier.profile.oncall.retry, error, failures, since)
    if not due or not (waiting or failures < _TRIES_FOR_REVIEW):
        await _note(notifier, waiting, "transcript_failed", str(error))
        return False
    again = jobs.FetchTranscript(call_id=job.call_id, failures=failures, reviewed=job.reviewed)
    await jobs.add(notifier.store, again, due)
    return True


async def _note(
    notifier: Notifier, reports: list[Record], event: str, detail: str, transcript: str | None = None
) -> None:
    async def edit(record: Record) -> None:
        if transcript and not record.policy.withheld and await withholding.covers(record):
            return
        if "transcript" not in record.fields:  # Else another job got there first.
            record.note(event, detail)
            if transcript:
                record.set("transcript", transcript)

    for record in reports:
        await notifier.records.update(record.id, edit, last_read=record)
