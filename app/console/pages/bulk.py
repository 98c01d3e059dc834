"""Acknowledging or resolving all the reports that match a filter, after a confirmation."""

from typing import NamedTuple

from starlette.responses import Response

from griot.app.console.pages.listing import given_filters, up_to_now
from griot.app.console.pages.record import ACTIONS, read_change
from griot.app.console.rendering import query
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.config.log import log
from griot.notifications.oncall import triage
from griot.notifications.oncall.views import listed
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.report import STATES
from griot.notifications.reports.search import MAX_READ, Search
from griot.notifications.reports.summaries import Tally

_CRITICAL_LISTED = 5


class _Selection(NamedTuple):
    ids: list[str]
    critical: list[str]
    tally: Tally
    stopped_early: bool


async def confirm(visit: Visit, action: str, changed: bool = False) -> Response:
    """The query's cursor leaves out what was filed after the list was shown."""
    filters = visit.query(Filters)
    filters = filters.model_copy(update={"cursor": filters.cursor or up_to_now()})
    selection = await _select(visit, filters, action)
    critical = await visit.service.notifier.records.get_many(selection.critical[:_CRITICAL_LISTED])
    return await visit.page(
        "bulk",
        409 if changed else 200,
        action=action,
        changed=changed,
        selection=selection,
        critical=[listed(visit.person, record) for record in critical],
        given=given_filters(visit),
        cursor=filters.cursor,
    )


async def apply(visit: Visit, action: str) -> Response:
    selection, confirmed = await _select(visit, visit.query(Filters), action), visit.form.get("count", "")
    if not confirmed.isdecimal() or len(selection.ids) > int(confirmed[:9]):
        return await confirm(visit, action, changed=True)
    change = read_change(visit, action)
    count = await triage.change_reports(visit.service.notifier, selection.ids, change)
    log.info("console.action", extra={"action": f"{action}_all", "reports": count})
    return visit.go_to(
        query(given_filters(visit)), f"Reports {change.state}: {count:,}.", change.undo_id if count else ""
    )


async def _select(visit: Visit, filters: Filters, action: str) -> _Selection:
    """The matching reports that the action would change."""
    if action not in ("ack", "resolve"):
        raise Problem(404, "There is no such action.")
    if POLICIES[filters.kind].withheld:
        raise Problem(403, "A safeguarding report can be changed only from its own page.")
    ids, critical, tally, stopped_early = [], [], Tally(), False
    for state in STATES[: STATES.index(ACTIONS[action])]:
        if filters.state in (None, state):
            search = Search(
                visit.service.store, visit.person, filters.model_copy(update={"state": state}), MAX_READ
            )
            async for record in search:
                ids.append(record.id)
                tally.add(record)
                if record.report.severity == "critical":
                    critical.append(record.id)
            stopped_early |= search.stopped_early
    return _Selection(ids, critical, tally, stopped_early)
