"""Acknowledging or resolving all the reports that match a filter, after a confirmation."""

from typing import NamedTuple

from starlette.responses import Response

from griot.app.console.actions import perform
from griot.app.console.pages.listing import up_to_now
from griot.app.console.pages.record_buttons import NEW_STATES, change_many
from griot.app.console.rendering import query
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.notifications.oncall.triage import STATE_CHANGE, Change
from griot.notifications.oncall.views import listed
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.report import STATES
from griot.notifications.reports.search import MAX_READ, Search
from griot.notifications.reports.summaries import Tally
from griot.notifications.storage.actions import Action, Result

_CRITICAL_LISTED = 5


class _Selection(NamedTuple):
    ids: list[str]
    critical: list[str]
    tally: Tally
    stopped_early: bool


async def confirm(visit: Visit, button: str) -> Response:
    """The query's cursor leaves out what was filed after the list was shown."""
    filters = visit.query(Filters)
    filters = filters.model_copy(update={"cursor": filters.cursor or up_to_now()})
    selection = await _select(visit, filters, button)
    critical = await visit.service.notifier.records.get_many(selection.critical[:_CRITICAL_LISTED])
    return await visit.page(
        "bulk",
        button=button,
        selection=selection,
        critical=[listed(visit.person, record) for record in critical],
        given=visit.given,
        cursor=filters.cursor,
    )


async def press(visit: Visit, button: str) -> Response:
    return await perform(_apply, visit, query(visit.given) or "?", button=button)


async def _apply(visit: Visit, action: Action, button: str) -> Result:
    ids, count = (await _select(visit, visit.query(Filters), button)).ids, visit.form.get("count", "")
    note = visit.form.get("note", "")
    change = Change(NEW_STATES[button], visit.person, note, seen_at=visit.seen_at, action=action)
    if not count.isdecimal() or len(ids) > int(count[:9]):
        raise Problem(409, "More reports match than you confirmed, so nothing was changed.")
    if not (ids or await action.changes(STATE_CHANGE)):
        raise Problem(
            409, "Someone has changed these reports since your page was loaded, so nothing was done."
        )
    result, changed = await change_many(visit, action, ids, change)
    if changed < int(count[:9]):
        result.text += f" Changed by someone else since your page was loaded: {int(count[:9]) - changed:,}."
    return result


async def _select(visit: Visit, filters: Filters, button: str) -> _Selection:
    """The matching reports that the button would change."""
    if button not in ("ack", "resolve"):
        raise Problem(404, "There is no such action.")
    if POLICIES[filters.kind].withheld:
        raise Problem(403, "A safeguarding report can be changed only from its own page.")
    ids, critical, tally, stopped_early = [], [], Tally(), False
    for state in STATES[: STATES.index(NEW_STATES[button])]:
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
