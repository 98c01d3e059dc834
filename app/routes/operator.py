"""Reading reports and their figures, and acting on them."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, Field
from starlette.responses import Response

from griot.app.http.auth import OPERATOR
from griot.app.http.problems import Problem
from griot.app.http.routing import route
from griot.app.http.streaming import stream_items
from griot.app.service import Service
from griot.config.table import Text
from griot.notifications.clock import now
from griot.notifications.figures.counts import Figures, daily, figures
from griot.notifications.oncall import dead_letters, triage
from griot.notifications.oncall.triage import Change
from griot.notifications.oncall.views import NoticeView, ReportView, view, whole_views
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import reference
from griot.notifications.reports.search import find
from griot.notifications.storage import backlog
from griot.notifications.storage.backlog import Unreadable
from griot.notifications.storage.store import Store

T = TypeVar("T")
Reference = Annotated[str, AfterValidator(reference)]


class ReportPage(BaseModel):
    items: list[ReportView]
    next: str | None
    stopped_early: bool = Field(description="Older reports were not read, and may match; `next` goes on")


class DeadLetters(BaseModel):
    items: list[ReportView | NoticeView]
    unreadable: list[Unreadable]


class Resolution(BaseModel):
    note: str | None = None


class NewNote(BaseModel):
    note: Text


class Replayed(BaseModel):
    replayed: int


class Dismissed(BaseModel):
    dismissed: int


class DismissedInBulk(Dismissed):
    kept: list[str] = Field(description="Safeguarding reports, each to be dismissed by its reference")


class Days(BaseModel):
    days: int = Field(30, ge=1, le=400, description="UTC days, today included")


def _or_404(value: T | None) -> T:
    if not value:
        raise Problem(404, "id: no such report, or it has expired")
    return value


@route("GET", "/api/reports", OPERATOR, reply=ReportPage)
async def list_reports(service: Service, person: Person, query: Filters) -> Response:
    """Reports, newest first."""
    found = await find(service.store, person, query)
    views = whole_views(person, service.notifier.records, found.ids)
    return await stream_items(views, next=found.next, stopped_early=found.stopped_early)


@route("GET", "/api/reports/{id}", OPERATOR)
async def get_report(service: Service, person: Person, id: Reference) -> ReportView | NoticeView:
    """One report, summary or event, with its deliveries and timeline."""
    return _or_404(await triage.show(service.notifier, person, id))


@route("DELETE", "/api/reports/{id}", OPERATOR, status=204)
async def delete_report(service: Service, person: Person, id: Reference) -> None:
    """Erase one report, and cancel its alerts that are still to be sent."""
    _or_404(await triage.erase_report(service.notifier, id, by=person))


@route("POST", "/api/reports/{id}/ack", OPERATOR)
async def acknowledge(service: Service, person: Person, id: Reference) -> ReportView | NoticeView:
    """Stop the reminders."""
    return await _change(service, id, Change("acknowledged", by=person))


@route("POST", "/api/reports/{id}/resolve", OPERATOR)
async def resolve(
    service: Service, person: Person, id: Reference, body: Resolution
) -> ReportView | NoticeView:
    """Close a report, with an optional note."""
    return await _change(service, id, Change("resolved", by=person, note=body.note or ""))


@route("POST", "/api/reports/{id}/reopen", OPERATOR)
async def reopen(service: Service, person: Person, id: Reference) -> ReportView | NoticeView:
    """Take a report back to `open`. Its reminders start again."""
    return await _change(service, id, Change("open", by=person))


@route("POST", "/api/reports/{id}/notes", OPERATOR)
async def add_note(service: Service, person: Person, id: Reference, body: NewNote) -> ReportView | NoticeView:
    """Add a signed note to the timeline. It changes no state."""
    _or_404(await triage.add_note(service.notifier, id, person, body.note))
    return _or_404(await triage.show(service.notifier, person, id))


async def _change(service: Service, id: str, change: Change) -> ReportView | NoticeView:
    return await view(change.by, _or_404(await triage.change_one(service.notifier, id, change)))


@route("POST", "/api/reports/{id}/replay", OPERATOR)
async def replay(service: Service, person: Person, id: Reference) -> Replayed:
    """Queue a record's dead letters again."""
    _or_404(await service.notifier.records.get(id))
    return Replayed(replayed=len(await dead_letters.replay(service.notifier, [id], by=person)))


@route("POST", "/api/reports/{id}/dismiss", OPERATOR)
async def dismiss(service: Service, person: Person, id: Reference) -> Dismissed:
    """Cancel a record's dead letters."""
    person.must_handle(_or_404(await service.notifier.records.get(id)).policy)
    return Dismissed(dismissed=len(await dead_letters.dismiss(service.notifier, [id], by=person)))


@route("GET", "/api/dead-letters", OPERATOR, reply=DeadLetters)
async def list_dead_letters(service: Service, person: Person) -> Response:
    """The records behind the 200 oldest dead letters, and the records and jobs that were set aside."""
    ids = await dead_letters.oldest(service.notifier, dead_letters.SHOWN)
    set_aside = await backlog.oldest_unreadable(service.store, dead_letters.SHOWN)
    return await stream_items(whole_views(person, service.notifier.records, ids), unreadable=set_aside)


@route("POST", "/api/dead-letters/replay", OPERATOR)
async def replay_dead_letters(service: Service, person: Person) -> Replayed:
    """Queue every dead letter again."""
    ids = await dead_letters.oldest(service.notifier)
    return Replayed(replayed=len(await dead_letters.replay(service.notifier, ids, by=person)))


@route("POST", "/api/dead-letters/dismiss", OPERATOR)
async def dismiss_dead_letters(service: Service, person: Person) -> DismissedInBulk:
    """Cancel every dead letter, except those of safeguarding reports."""
    person.must_be_team()
    notifier = service.notifier
    ids, kept = await dead_letters.without_safeguarding(notifier, await dead_letters.oldest(notifier))
    return DismissedInBulk(dismissed=len(await dead_letters.dismiss(notifier, ids, by=person)), kept=kept)


async def read_figures(store: Store, period: Days) -> Figures:
    return figures(await daily(store, period.days), now().date(), period.days)


@route("GET", "/api/stats", OPERATOR)
async def get_stats(service: Service, query: Days) -> Figures:
    """Reports per 1,000 conversations by model and prompt version, and quiz corrections by model."""
    return await read_figures(service.store, query)
