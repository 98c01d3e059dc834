"""Records as operators see them, in the API, the console and the command line."""

from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from griot.notifications.reports import summaries
from griot.notifications.reports.record import Attempt, DeliveryState, Record, TimelineEntry
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import Report, State
from griot.notifications.reports.turns import Turn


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


async def view(record: Record) -> ReportView | NoticeView:
    if record.is_report:
        return report_view(record)
    return NoticeView(
        id=record.id,
        kind=record.kind,
        created_at=record.created,
        covers=list(await summaries.covered(record.transaction.store, record.id)),
        data=record.data,
        **_progress(record),
    )


async def whole_views(records: Records, ids: Iterable[str]) -> AsyncIterator[ReportView | NoticeView]:
    """With their transcripts, so do not keep many."""
    async for record in records.each(ids, "whole"):
        yield await view(record)


def report_view(record: Record) -> ReportView:
    return ReportView(**record.report.__dict__, transcript=record.transcript, **_progress(record))


def _progress(record: Record) -> dict[str, Any]:
    deliveries = [
        DeliveryView(
            **{name: value for name, value in delivery if name in DeliveryView.model_fields},
            next_attempt_at=delivery.due if delivery.state == "pending" else None,
            error=delivery.attempts[-1].error if delivery.attempts else None,
        )
        for delivery in record.deliveries
    ]
    note = record.fields.get("note")
    return {"state": record.state, "note": note, "deliveries": deliveries, "timeline": record.timeline}
