"""The lists of reports and of summaries, and exports."""

from typing import NamedTuple, get_args

from pydantic import BaseModel, Field
from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.app.routes.exports import FORMATS, export
from griot.config.schema import Source
from griot.notifications.channels.message import Alert, summary_alert
from griot.notifications.clock import now
from griot.notifications.figures import counts
from griot.notifications.oncall.views import listed
from griot.notifications.reports import summaries
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.period import stamp
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import is_reference, reference
from griot.notifications.reports.search import MAX_READ, Matches, find, overview
from griot.notifications.storage.keys import DAY

_LATEST_SUMMARIES = 2
_SUMMARIES_A_PAGE = 10


class Paging(BaseModel):
    skip: int = Field(0, ge=0, le=10**6)


class SummaryRow(NamedTuple):
    record: Record
    alert: Alert


def up_to_now() -> str:
    """A cursor that leaves out what is filed from now on."""
    return stamp(now(), plus_ms=1) + "0"


async def front_page(visit: Visit) -> Response:
    return visit.go_to("/safeguarding") if visit.is_only_lead and not visit.given else await reports(visit)


async def reports(visit: Visit) -> Response:
    (filters, given), seen, store = visit.filters(Filters), up_to_now(), visit.service.store
    found = Matches([], None, False) if visit.faults else await find(store, visit.person, filters)
    records = await visit.service.notifier.records.get_many(found.ids)
    is_front_page = given in ({}, {"state": "open"})
    return await visit.page(
        "reports",
        reports=[listed(visit.person, record) for record in records],
        found=found,
        max_read=MAX_READ,
        overview=await overview(store, visit.person, filters),
        summaries=await _summaries(visit, 0, _LATEST_SUMMARIES, only_open=True) if is_front_page else [],
        elsewhere=None if records else await _named_by(visit, filters.q or ""),
        known=await _known_values(visit, filters),
        sources=get_args(Source),
        filters=filters,
        given=given,
        seen=seen,
    )


async def all_summaries(visit: Visit) -> Response:
    skip = visit.query(Paging).skip
    older = skip + _SUMMARIES_A_PAGE
    return await visit.page(
        "summaries",
        summaries=await _summaries(visit, skip, _SUMMARIES_A_PAGE, only_open=False),
        older=older if await summaries.latest(visit.service.store, older, 1) else None,
    )


async def download(visit: Visit, extension: str) -> Response:
    if extension not in FORMATS:
        raise Problem(404, "There is no such format.")
    service = visit.service
    return await export(
        service.store, visit.person, visit.query(Filters), extension, service.profile.time_zone
    )


async def _summaries(visit: Visit, skip: int, count: int, *, only_open: bool) -> list[SummaryRow]:
    store, found = visit.service.store, []
    for record in await visit.service.notifier.records.get_many(await summaries.latest(store, skip, count)):
        if record.state == "open" or not only_open:
            tally = await summaries.tally(store, await summaries.covered(store, record.id))
            found.append(SummaryRow(record, summary_alert(visit.service.profile, record.id, tally)))
    return found


async def _named_by(visit: Visit, typed: str) -> Record | None:
    """A reference may be that of a summary, or of a report that the filters leave out."""
    id = reference(typed)
    return await visit.service.notifier.records.get(id, extent="head") if is_reference(id) else None


async def _known_values(visit: Visit, filters: Filters) -> dict[str, dict[str, str]]:
    """The models and prompt versions of the reports that are still kept, most recent first."""
    store = visit.service.store
    cohorts = list(await counts.daily(store, min(store.keys.retention // DAY + 1, 90)))[::-1]
    return {
        name: {value: value for each in [filters, *cohorts] if (value := getattr(each, name))}
        for name in ("model", "prompt_version")
    }
