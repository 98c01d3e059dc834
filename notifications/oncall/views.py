"""Records as each person may see them. The API, the console, exports and the command line all come here."""

from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from griot.config.log import log
from griot.notifications.channels.masking import mask, mask_id
from griot.notifications.clock import later
from griot.notifications.reports import summaries
from griot.notifications.reports.delivery import Attempt, DeliveryState
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record, TimelineEntry
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import Report, State
from griot.notifications.reports.turns import Turn
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store, in_time

_IN_MASKED_ALERT = {
    "id",
    "created_at",
    "kind",
    "source",
    "severity",
    "category",
    "identified",
    "agent",
    "model",
}
_WITHOUT_WORDS = {*_IN_MASKED_ALERT, "prompt_version", "call_id", "conversation_id", "rule"}
_ONE_READING_SECONDS = 600
"""A person who opens the same words again within this time is not named again."""


class DeliveryView(BaseModel):
    channel: str
    to: str
    cause: str
    state: DeliveryState
    next_attempt_at: datetime | None
    attempts: list[Attempt]
    error: str | None
    provider_id: str | None
    receipt: str | None
    summary: str | None


class ReportView(Report, frozen=True):
    state: State
    note: str | None
    deliveries: list[DeliveryView]
    timeline: list[TimelineEntry]
    transcript: list[Turn] | None
    limited: tuple[str, ...] = ()
    """What else was said in this call once its quota was spent."""
    from_bug_reports: tuple[str, ...] = ()
    """Of a safeguarding report: the descriptions that were moved to it."""
    withheld: bool = False
    """Its words and its user are left out, since they are for the safeguarding role."""


class NoticeView(BaseModel):
    """A summary of several reports, or an event for subscribers."""

    id: str
    kind: str
    created_at: datetime
    state: State
    note: str | None
    covers: list[str]
    data: dict[str, Any]
    deliveries: list[DeliveryView]
    timeline: list[TimelineEntry]


async def view(person: Person, record: Record) -> ReportView | NoticeView:
    if record.is_report:
        return await report_view(person, record)
    return NoticeView(
        id=record.id,
        kind=record.kind,
        created_at=record.created,
        covers=list(await summaries.covered(record.transaction.store, record.id)),
        data=record.data,
        **_without_notes(record) if person.sees_masked else _progress(record),
    )


async def whole_views(
    person: Person, records: Records, ids: Iterable[str]
) -> AsyncIterator[ReportView | NoticeView]:
    """With their transcripts, so do not keep many."""
    async for record in records.each(ids, "whole"):
        yield await view(person, record)


async def report_view(person: Person, record: Record) -> ReportView:
    """Whoever is given words of distress is named on the report's timeline."""
    if record.policy.withheld and person.is_lead:
        await _note_reading(person, record)
        return _whole(record)
    return listed(person, record)


def listed(person: Person, record: Record) -> ReportView:
    """For a list, which shows words of distress to nobody."""
    report = record.report
    if record.policy.withheld:
        known = report.model_dump(include=_WITHOUT_WORDS)
        return ReportView(**known, description="", transcript=None, withheld=True, **_without_notes(record))
    if person.sees_masked:
        known = report.model_dump(include=_IN_MASKED_ALERT)
        known |= {"user": {"id": mask_id(report.user_id)} if report.user_id else None}
        description = mask(report.description, report.user)
        return ReportView(**known, description=description, transcript=None, **_without_notes(record))
    return _whole(record)


def unsigned_note(shown: ReportView | NoticeView) -> str:
    """What version 0.2 stored as a note, with no name or time. Later ones are on the timeline."""
    signed = "\n".join(each.detail for each in shown.timeline if each.event == "note")
    return (shown.note or "").removesuffix(signed).strip()


async def note_reading(person: Person, store: Store, conversations: Iterable[Conversation]) -> None:
    """On their safeguarding reports, when what was said in them is shown."""
    for conversation in conversations:
        for record in await Records(store).filed_from(conversation):
            if record.policy.withheld:
                await _note_reading(person, record)


async def _note_reading(person: Person, record: Record) -> None:
    """A Redis that takes no writes must not keep a lead from reading."""

    async def note(record: Record) -> bool:
        last_said = [each.at for each in record.report.further_words[-1:]]
        since = max([later(-_ONE_READING_SECONDS), *last_said])
        if not any(
            (each.event, each.by) == ("read", person.name) and each.at > since for each in record.timeline
        ):
            record.note("read", by=person)
        return True

    if not await in_time(Records(record.transaction.store).update(record.id, note)):
        log.warning("report.reading_not_noted", extra={"report": record.id, "by": person.name})


def _whole(record: Record) -> ReportView:
    return ReportView(
        **record.report.__dict__,
        transcript=record.transcript,
        from_bug_reports=record.moved_words,
        **_progress(record),
    )


def _without_notes(record: Record) -> dict[str, Any]:
    timeline = [each for each in record.timeline if each.event != "note"]
    return _progress(record) | {"note": None, "timeline": timeline}


def _progress(record: Record) -> dict[str, Any]:
    deliveries = [
        DeliveryView(
            **{name: value for name, value in delivery if name in DeliveryView.model_fields},
            next_attempt_at=delivery.due if delivery.state == "pending" else None,
            error=delivery.attempts[-1].error if delivery.attempts else None,
        )
        for delivery in record.deliveries
    ]
    note = record.notes()
    return {"state": record.state, "note": note, "deliveries": deliveries, "timeline": record.timeline}
