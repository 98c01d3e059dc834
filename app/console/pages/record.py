"""The page of one report, summary or event."""

import heapq
from typing import Any

from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.config.schema import SEVERITIES
from griot.notifications.channels.message import summary_alert
from griot.notifications.oncall import triage
from griot.notifications.oncall.views import ReportView, listed
from griot.notifications.reports import summaries
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES, reference
from griot.notifications.safeguarding import keeping

_LISTED = 100
GONE = "There is no such report. It may have expired or been erased."


async def open_page(visit: Visit, id: str) -> Response:
    id = reference(id)
    return await show(visit, id, f"/reports/{id}")


async def show(visit: Visit, id: str, here: str) -> Response:
    """A record's page, whose buttons post to `here`."""
    notifier = visit.service.notifier
    if not (shown := await triage.show(notifier, visit.person, id)):
        raise Problem(404, GONE)
    record = await notifier.records.get(id)
    dead = list(record.dead_letters) if record else []
    values: dict[str, Any] = {
        "record": shown,
        "here": here,
        "dead": dead,
        "may_change": visit.person.handles(POLICIES[shown.kind]),
    }
    if record and record.policy.withheld and visit.person.is_lead:
        return visit.render("safeguarding/report", **values, is_held=keeping.is_held(record))
    if isinstance(shown, ReportView):
        return await visit.page("report", **values)
    if shown.kind == "summary":
        return await visit.page("summary", **values, **await _covered(visit, id))
    return await visit.page("event", **values)


async def _covered(visit: Visit, id: str) -> dict[str, Any]:
    """What a summary's alert says, and its most urgent reports."""
    records, covered = visit.service.notifier.records, await summaries.covered(visit.service.store, id)
    ranks: list[tuple[int, int, str, str]] = []
    everything = summaries.Tally()

    def see(record: Record) -> None:
        ranks.append(_rank(record))
        everything.add(record)

    tally = await summaries.tally(visit.service.store, covered, see)
    most_urgent = await records.get_many(rank[-1] for rank in heapq.nsmallest(_LISTED, ranks))
    return {
        "alert": summary_alert(visit.service.profile, id, tally),
        "tally": tally,
        "covered": [listed(visit.person, each) for each in most_urgent],
        "total": len(ranks),
        "main_model": everything.main_model,
        "shown": summaries.coverage(covered),
    }


def _rank(record: Record) -> tuple[int, int, str, str]:
    urgency = -SEVERITIES.index(record.report.severity)
    return STATES.index(record.state), urgency, record.fields["created"], record.id
