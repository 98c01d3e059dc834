"""One user's page: what is held about them, its export, and its erasure."""

from dataclasses import replace
from urllib.parse import quote

from pydantic_core import to_json
from starlette.responses import Response

from griot.app.console.actions import perform
from griot.app.console.rendering import counted
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.notifications.storage.actions import Action, Result
from griot.voice_tools.conversations.erasure import NOBODY


async def open_page(visit: Visit, id: str) -> Response:
    """The page shows no words of distress. The file has them, for the safeguarding role."""
    if visit.result and visit.result.details:
        return await visit.page("erased", erased=visit.result.details, id=id, here=_address(id))
    wants_file = "download" in visit.given
    person = visit.person if wants_file else replace(visit.person, is_lead=False)
    if not (data := await visit.service.export_user(id, person)):
        raise Problem(404, NOBODY)
    if wants_file:
        headers = {"Content-Disposition": 'attachment; filename="user.json"'}
        return Response(to_json(data, indent=2), 200, headers, "application/json")
    return await visit.page("user", data=data, id=id, here=_address(id))


async def erase(visit: Visit, id: str) -> Response:
    return await perform(_erase, visit, _address(id), id=id)


async def _erase(visit: Visit, action: Action, id: str) -> Result:
    erased = await visit.service.erase_user(id, visit.person)
    told = (
        f"Erased: {counted(erased.reports, 'report')}, {counted(erased.calls, 'call')} "
        f"and {counted(erased.conversations, 'chat')}. "
        f"Deleted at Ultravox: {counted(erased.ultravox_deleted, 'call')}."
    )
    return Result(text=erased.message or told, details=dict(erased))


def _address(id: str) -> str:
    return f"/users/{quote(id, safe='')}"
