"""Report tokens, with which an app files reports as one user and asks what became of them."""

import secrets
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.requests import Request

from griot.app.http.auth import BACKEND, REPORT_TOKEN, refusal
from griot.app.http.problems import Problem
from griot.app.http.routing import route
from griot.app.routes.conversations import EXAMPLE_USER
from griot.app.routes.operator import Reference
from griot.app.service import Service
from griot.config.context import Context
from griot.notifications.clock import from_ms, later, ms, now
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import State
from griot.notifications.reports.submission import Token
from griot.notifications.storage import users
from griot.notifications.storage.keys import conversations_of, digest
from griot.notifications.storage.store import in_time

ReportId = Annotated[
    Reference, Field(description="The `id` that filing the report gave", examples=["K7M3XP"])
]


class ReportToken(BaseModel):
    token: str = Field(description="For the app to send as a bearer token")
    expires_at: datetime = Field(description="When the app will need a new one")


class ReportStatus(BaseModel):
    id: str = Field(description="The report's reference")
    state: State = Field(description="What the team has done about it")
    resolved_at: datetime | None = Field(description="Null unless it is resolved")


@route("POST", "/api/report-tokens", BACKEND, status=201, example={"user": EXAMPLE_USER})
async def create_token(service: Service, body: Context) -> ReportToken:
    """A token with which an app can file reports as this user and ask for their state, and do no more."""
    signer = service.report_tokens
    owner = body.user_id or body.conversation_id or secrets.token_hex(8)
    if not (token := signer.sign([owner, body.model_dump(exclude_none=True) | {"issued": ms(now())}])):
        raise refusal(service, "backend", "GRIOT_SIGNING_KEY to be set")
    return ReportToken(token=token, expires_at=later(signer.seconds))


@route("GET", "/api/reports/{id}/status", BACKEND, REPORT_TOKEN)
async def get_status(service: Service, id: ReportId, request: Request) -> ReportStatus:
    """Whether a bug report has been acknowledged or resolved. A token can ask only of its own user's."""
    token, record = await read_token(service, request), await service.notifier.records.get(id)
    if not (record and record.kind == "bug") or (token and not _is_theirs(record, token)):
        raise Problem(404, "id: no such report, or it has expired")
    return ReportStatus(id=id, state=record.state, resolved_at=record.resolved_at)


async def read_token(service: Service, request: Request) -> Token | None:
    """The token that admitted a request, if one did. Raises Problem if its user has been erased since."""
    if not (signed := getattr(request.state, "report_token", None)):
        return None
    owner, fields = signed
    token = Token(owner, Context.model_validate(fields), from_ms(fields.get("issued", 1)))
    user_id, conversations = token.context.user_id, conversations_of(None, token.context.conversation_id)
    # If Redis cannot say now, it refuses the report when that is stored.
    if await in_time(users.any_erased_since(service.store, token.issued_at, user_id, conversations)):
        raise refusal(service, REPORT_TOKEN.name, "a new report token, since this one's user was erased")
    return token


def _is_theirs(record: Record, token: Token) -> bool:
    if token.context.user_id:
        return record.report.user_id == token.context.user_id
    return record.fields.get("token") == digest(token.owner)
