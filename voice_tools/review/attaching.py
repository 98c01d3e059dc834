"""Attaching a conversation's transcript to its reports. Nothing else stores a call's."""

from pydantic_core import to_json

from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.record import Record
from griot.notifications.reports.turns import Turn, last_turns
from griot.notifications.safeguarding import withholding
from griot.voice_tools.conversations.unread import Chat
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.reviewer import CALL_TURNS


async def waiting(intake: Intake, case: Case) -> list[Record]:
    """Its reports that lack the transcript, and may come to have it."""
    notifier = intake.notifier
    filed = await notifier.records.filed_from(case.conversation) if notifier.profile.reports.turns else []
    own = [record for record in filed if record.report.conversation == case.conversation]
    is_withheld = case.is_withheld or any(record.policy.withheld for record in filed)
    own = [each for each in own if each.policy.withheld or not is_withheld]
    return [each for each in own if "transcript" not in each.fields or _takes_more(each, case)]


def _takes_more(record: Record, case: Case) -> bool:
    """A chat goes on, and may yet say where a child is."""
    return not case.is_call and record.policy.withheld and record.state != "resolved"


async def attach(intake: Intake, case: Case, *, is_last_try: bool = False) -> None:
    """Only a safeguarding report gets one that is unread. On the last try, the others are told why not."""
    turns = last_turns(case.whole.turns, CALL_TURNS) if case.whole else []
    has_transcript = bool(turns or (case.is_call and case.transcript))

    async def edit(record: Record) -> None:
        if "transcript" in record.fields:
            if _takes_more(record, case):
                await _add_turns(intake, record, turns)
            return
        may_have_it = record.policy.withheld or (case.is_cleared and not await withholding.covers(record))
        if has_transcript and may_have_it:
            record.note("transcript_attached", f"{len(turns)} turns")
            record.set("transcript", to_json(turns).decode())
        elif case.error and is_last_try:
            record.note("transcript_failed", str(case.error))

    for record in await waiting(intake, case):
        await intake.notifier.records.update(record.id, edit, last_read=record)


async def _add_turns(intake: Intake, record: Record, turns: list[Turn]) -> None:
    whole = await intake.notifier.records.get(record.id, record.transaction, "whole")
    if whole and (had := whole.transcript) is not None:
        (chat := Chat()).take(had)
        if new := turns[chat.take(turns) :]:
            whole.note("transcript_attached", f"{len(new)} more turns")
            whole.set("transcript", to_json([*had, *new][-CALL_TURNS:]).decode())
