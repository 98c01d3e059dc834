"""One report, summary or event, and its buttons."""

import heapq
import secrets
from typing import Any

from starlette.responses import Response

from griot.app.console.pages import safeguarding
from griot.app.console.pages.dead_letters import dismissed, replayed
from griot.app.console.rendering import counted
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.config.log import log
from griot.config.schema import SEVERITIES
from griot.notifications.channels.message import summary_alert
from griot.notifications.oncall import dead_letters, triage
from griot.notifications.oncall.triage import Change
from griot.notifications.oncall.views import ReportView, listed
from griot.notifications.reports import summaries
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES, State, reference
from griot.notifications.safeguarding import keeping

ACTIONS: dict[str, State] = {"ack": "acknowledged", "resolve": "resolved", "reopen": "open"}
_LISTED = 100
GONE = "There is no such report. It may have expired or been erased."


async def open_page(visit: Visit, id: str) -> Response:
    id = reference(id)
    return await show(visit, id, f"/reports/{id}")


async def press(visit: Visit, id: str, action: str) -> Response:
    id, notifier = reference(id), visit.service.notifier
    if action != "delete":
        return visit.go_to(f"/reports/{id}", *await act(visit, id, action))
    if not await triage.erase_report(notifier, id, visit.person):
        raise Problem(404, GONE)
    if visit.is_only_lead:
        return visit.go_to("/safeguarding", visit.service.profile.page_words.deleted)
    return visit.go_to("", f"{id} was deleted.")


async def press_undo(visit: Visit) -> Response:
    return visit.go_to(visit.back, await _undo(visit))


async def _undo(visit: Visit) -> str:
    count = await triage.undo_change(visit.service.notifier, visit.form.get("undo", ""), visit.person)
    log.info("console.action", extra={"action": "undo", "reports": count})
    if not count:
        return "Nothing was undone: that was over an hour ago, or has been changed since."
    return f"Undone for {counted(count, 'report')}."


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
        return visit.render(
            "safeguarding/report",
            **values,
            is_held=keeping.is_held(record),
            unsigned_note=record.fields.get("note"),
        )
    if isinstance(shown, ReportView):
        return await visit.page("report", **values)
    if shown.kind == "summary":
        return await visit.page("summary", **values, **await _covered(visit, id))
    return await visit.page("event", **values)


async def act(visit: Visit, id: str, action: str) -> tuple[str, str]:
    """What a link from an alert may do too. Returns what to tell the visitor, and the id to undo it by."""
    notifier, person = visit.service.notifier, visit.person
    if action not in ("replay", "undo", "notes", *ACTIONS, *["dismiss"] * visit.is_operator):
        raise Problem(404, "There is no such action.")
    record = await notifier.records.get(id)
    if not record or (record.kind == "event" and action not in ("replay", "dismiss")):
        raise Problem(404, GONE)
    if action != "replay":
        person.must_handle(record.policy)
    log.info("console.action", extra={"report": id, "action": action})
    if record.policy.withheld and person.is_lead:
        return await safeguarding.act(
            visit, record, action, read_change(visit, action) if action in ACTIONS else None
        )
    if action == "undo":
        return await _undo(visit), ""
    if action == "replay":
        return await replayed(notifier, await dead_letters.replay(notifier, [id], person)), ""
    if action == "dismiss":
        return dismissed(
            await dead_letters.dismiss(notifier, [id], person, visit.form.get("dead", "").split())
        ), ""
    if action == "notes":
        await triage.add_note(notifier, id, person, visit.form.get("note", ""))
        return "", ""
    change = read_change(visit, action)
    if record.kind == "summary" and "shown" in visit.form:
        return await _change_shown(visit, id, change)
    await triage.change_one(notifier, id, change)
    undo_id = "" if action == "reopen" else change.undo_id
    return (f"{id} was {change.event}.", undo_id) if change.applies_to(record) else ("", "")


def read_change(visit: Visit, action: str) -> Change:
    return Change(ACTIONS[action], visit.person, visit.form.get("note", ""), undo_id=secrets.token_hex(8))


async def _covered(visit: Visit, id: str) -> dict[str, Any]:
    """What a summary's alert says, and its most urgent reports."""
    records, covered = visit.service.notifier.records, await summaries.covered(visit.service.store, id)
    ranks: list[tuple[int, int, str, str]] = []
    tally = await summaries.tally(visit.service.store, covered, lambda record: ranks.append(_rank(record)))
    most_urgent = await records.get_many(rank[-1] for rank in heapq.nsmallest(_LISTED, ranks))
    return {
        "alert": summary_alert(visit.service.profile, id, tally),
        "tally": tally,
        "covered": [listed(visit.person, each) for each in most_urgent],
        "total": len(ranks),
        "shown": f"{len(covered)} {max(covered.values(), default=0)}",
    }


def _rank(record: Record) -> tuple[int, int, str, str]:
    urgency = -SEVERITIES.index(record.report.severity)
    return STATES.index(record.state), urgency, record.fields["created"], record.id


async def _change_shown(visit: Visit, id: str, change: Change) -> tuple[str, str]:
    """The form says how many reports its page covered, and when the last of them joined."""
    count, _, joined_by = visit.form["shown"].partition(" ")
    covered = await summaries.covered(visit.service.store, id)
    ids = [each for each, at in covered.items() if joined_by.isdecimal() and at <= int(joined_by[:13])]
    if str(len(ids)) != count:
        return "This summary changed as its page was loading, so nothing was done. Look again.", ""
    changed = await triage.change_reports(visit.service.notifier, ids, change, id)
    told = f"Reports {change.event}: {changed:,}."
    if late := len(covered) - len(ids):
        told += f" Left as they were, since they came after the page was loaded: {late:,}."
    return told, change.undo_id if changed else ""
