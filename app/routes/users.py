"""One user's data: all of it, and its erasure."""

from pydantic import BaseModel, Field

from griot.app.http.auth import OPERATOR
from griot.app.http.problems import Problem
from griot.app.http.routing import route
from griot.app.service import Service
from griot.config.context import Id
from griot.notifications.reports.people import Person
from griot.voice_tools.conversations.erasure import NOBODY, Erased
from griot.voice_tools.conversations.export import UserData


class Erasure(BaseModel):
    ultravox: bool = Field(False, description="Erase nothing unless ULTRAVOX_API_KEY is set")


@route("GET", "/api/users/{id:path}", OPERATOR)
async def get_user(service: Service, person: Person, id: Id) -> UserData:
    """All that is held about a user, who is named by their id or their telephone number."""
    if data := await service.export_user(id, person):
        return data
    raise Problem(404, NOBODY)


@route("DELETE", "/api/users/{id:path}", OPERATOR)
async def delete_user(service: Service, person: Person, id: Id, query: Erasure) -> Erased:
    """Erase a user, here and at Ultravox. An unresolved safeguarding report is held."""
    return await service.erase_user(id, person, needs_ultravox=query.ultravox)
