"""Finding calls, and reading them."""

from typing import Annotated

from pydantic import BaseModel, Field

from griot.app.http.auth import BACKEND, OPERATOR
from griot.app.http.problems import Problem
from griot.app.http.routing import route
from griot.app.service import Service
from griot.config.context import Id
from griot.notifications.reports.people import Person
from griot.notifications.reports.turns import Turn
from griot.voice_tools.conversations.search import CallFilters, CallPage, CallView, find_calls, show_call
from griot.voice_tools.review.on_demand import show

CallId = Annotated[
    Id, Field(description="Ultravox's id for the call", examples=["3f2b8c1e-5a7d-4e90-b6c4-1d2e3f4a5b6c"])
]


class CallTranscript(BaseModel):
    summary: str | None = Field(description="What Ultravox wrote about the call, once it has ended")
    turns: list[Turn] = Field(description="What was said, oldest first")


@route("GET", "/api/voice/calls", OPERATOR)
async def list_calls(service: Service, person: Person, query: CallFilters) -> CallPage:
    """Calls and kept chats, newest first."""
    await service.recorder.catch_up()
    return await find_calls(service.intake, person, query)


@route("GET", "/api/voice/calls/{call_id}", BACKEND, OPERATOR)
async def get_call(service: Service, person: Person | None, call_id: CallId) -> CallView:
    """A call's state, context, tool uses and reports."""
    return await known_call(service, call_id, person)


@route("GET", "/api/voice/calls/{call_id}/transcript", BACKEND, OPERATOR)
async def get_transcript(service: Service, person: Person | None, call_id: CallId) -> CallTranscript:
    """What was said. A call's is fetched and not stored. After distress, it needs the safeguarding role."""
    call = await known_call(service, call_id, person)
    shown = await show(service.intake, service.reader, call.conversation, person)
    if error := shown.error:
        raise Problem(404 if error.status == 404 else 502, f"There is no transcript: {error}.")
    if shown.is_withheld:
        raise Problem(403, "This transcript is withheld. It needs the safeguarding role.")
    if not shown.transcript:
        raise Problem(409, f"The transcript is withheld until it has been read for distress: {shown.unread}.")
    return CallTranscript(summary=shown.transcript.call_summary, turns=shown.transcript.turns)


async def known_call(service: Service, call_id: str, person: Person | None) -> CallView:
    await service.recorder.catch_up()
    if call := await show_call(service.intake, call_id, person):
        return call
    raise Problem(404, "call_id: no such call, or it has expired")
