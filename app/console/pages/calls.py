"""The list of calls and kept chats, and one of them with what was said."""

from dataclasses import replace
from urllib.parse import quote

from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.app.routes.intake import file_report
from griot.notifications.oncall.views import listed
from griot.notifications.reports.people import Person
from griot.notifications.storage.actions import Action, Result
from griot.voice_tools.conversations.search import CallFilters, CallView, find_calls, show_call
from griot.voice_tools.review.on_demand import show

_END_REASONS = ("hangup", "agent_hangup", "timeout", "unjoined", "connection_error", "system_error")
_REPORT_FIELDS = ("description", "severity", "category")


async def open_list(visit: Visit) -> Response:
    filters, given = visit.filters(CallFilters)
    await visit.service.recorder.catch_up()
    page = None if visit.faults else await find_calls(visit.service.intake, visit.person, filters)
    return await visit.page("calls", page=page, filters=filters, given=given, end_reasons=_END_REASONS)


async def open_page(visit: Visit, id: str) -> Response:
    service, conversation = visit.service, (await _call(visit, id)).conversation
    shown = await show(service.intake, service.reader, conversation, _reader(visit))
    call = await _call(visit, id)  # Again, since reading it may have filed a safeguarding report.
    return await visit.page(
        "call",
        call=call,
        here=f"/calls/{quote(call.call_id, safe='')}",
        shown=shown,
        reports=[
            listed(visit.person, each) for each in await service.notifier.records.get_many(call.reports)
        ],
        takes_reports=visit.person.is_team and "report_bug" in service.toolbox.tools,
    )


async def report(visit: Visit, action: Action, id: str) -> Result:
    body = {name: visit.form.get(name, "") for name in _REPORT_FIELDS}
    body["call_id"] = (await _call(visit, id)).call_id
    accepted = await file_report(visit.service, body, by=visit.person)
    outcome = "was filed" if accepted.status == "reported" else "already says that, so nothing new was filed"
    return Result(text=f"{accepted.id} {outcome}.", then=f"/reports/{accepted.id}")


def _reader(visit: Visit) -> Person:
    """A lead sees words of distress, and is named as their reader, only once they ask for them."""
    return visit.person if visit.given.get("show") == "words" else replace(visit.person, is_lead=False)


async def _call(visit: Visit, id: str) -> CallView:
    await visit.service.recorder.catch_up()
    if call := await show_call(visit.service.intake, id, _reader(visit)):
        return call
    raise Problem(404, "There is no such call. It may have expired or been erased.")
