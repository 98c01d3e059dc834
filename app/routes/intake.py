"""Filing a report directly, from a backend or an app: the model may be the thing that is broken."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from griot.app.http import ignored
from griot.app.http.auth import BACKEND, REPORT_TOKEN, refusal
from griot.app.http.bodies import parse_object, read_bytes
from griot.app.http.idempotency import HEADER, idempotency_key
from griot.app.http.problems import Problem, bad_field, checked
from griot.app.http.routing import reply, route
from griot.app.service import Service
from griot.config.context import Context, OptionalId, read_flat
from griot.config.log import log
from griot.config.schema import Source
from griot.notifications.clock import later
from griot.notifications.delivery.submission import NobodyTold, Origin, Submission
from griot.notifications.reports.report import AnyText, fingerprint
from griot.notifications.storage.keys import DAY, Place, places_of
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import STORE_SECONDS, Store, in_time
from griot.voice_tools.history import records
from griot.voice_tools.runtime import distress, sessions
from griot.voice_tools.runtime.reporting import HISTORY_FIELDS, draft_bug, read_request
from griot.voice_tools.runtime.sessions import Session

PATH = "/api/reports"
_CALL_ID: TypeAdapter[str | None] = TypeAdapter(OptionalId)


class AppReport(BaseModel, frozen=True, extra="allow"):
    description: AnyText
    severity: AnyText = ""
    category: AnyText = ""
    app_version: AnyText = ""
    platform: AnyText = ""
    screen: AnyText = ""
    generation_id: AnyText = ""
    turns: Any = None


class NewReport(AppReport, Context, frozen=True, defer_build=True):
    call_id: OptionalId = Field(None, description="The call that it is about. Ignored with a report token")


class Accepted(BaseModel):
    id: str
    status: Literal["reported", "duplicate"]
    message: str


class ReportToken(BaseModel):
    token: str
    expires_at: datetime


@route("POST", "/api/report-tokens", BACKEND, status=201)
async def create_token(service: Service, body: Context) -> ReportToken:
    """A short-lived token with which an app can file reports as this user, and do nothing else."""
    signer = service.report_tokens
    owner = body.user_id or body.conversation_id or secrets.token_hex(8)
    if not (token := signer.sign([owner, body.model_dump(exclude_none=True)])):
        raise refusal(service, "backend", "GRIOT_SIGNING_KEY to be set")
    return ReportToken(token=token, expires_at=later(signer.seconds))


@route(
    "POST",
    PATH,
    BACKEND,
    REPORT_TOKEN,
    status=202,
    reply=Accepted,
    sent=NewReport,
    openapi={"parameters": [HEADER]},
)
async def create_report(service: Service, request: Request) -> Response:
    """File a report. With a report token, the token's identity counts and the body's is ignored."""
    body = parse_object(await read_bytes(request))
    token = getattr(request.state, "report_token", None)
    used = {*ignored.field_names(AppReport if token else NewReport), *HISTORY_FIELDS}
    ignored.note_unused(request, body, used if _call_id(body) else used - {"call_id"})
    ignored.note_unread(request, body, HISTORY_FIELDS)
    accepted = await file_report(service, body, token, idempotency_key(request))
    return reply(accepted, 202, {"X-Report-Id": accepted.id})


async def file_report(
    service: Service, body: dict[str, Any], token: tuple[str, dict[str, Any]] | None = None, key: str = ""
) -> Accepted:
    """Raises Problem. `token` is what a report token holds, and `key` is an idempotency key."""
    guest_id, identity = token or (None, body)
    source: Source = "mobile" if token else "backend"
    call_id = None if token else _call_id(body)
    disclosure = await read_request(service.profile, body) if service.toolbox.reads_reports else None
    started = asyncio.get_running_loop().time()
    if disclosure:  # Even if the report is about to be refused.
        named = read_flat(identity)
        place = next(iter(places_of(call_id, named.conversation_id)), None)
        owner: str | None = named.user_id or guest_id or key
        await distress.report(
            service.tool_state, service.profile, disclosure, place, named=named, source=source, owner=owner
        )
    sent, context = checked(AppReport, body), checked(Context, identity)
    if not sent.description:
        raise bad_field("description", "should not be empty")

    if not (tool := service.toolbox.tools.get("report_bug")):
        raise Problem(404, "This profile takes no reports: it has no [tools.report_bug].")

    left = started + STORE_SECONDS - asyncio.get_running_loop().time()
    context, origin = await in_time(_known(service.store, context, call_id), left) or (context, None)
    given = {name: getattr(sent, name) for name in AppReport.model_fields if name != "turns"}
    given |= {"call_id": call_id} if call_id else {}
    report, withheld = draft_bug(service.profile, context, source, dict(sent), disclosure, **given)
    owner, quotas = context.user_id or guest_id or context.conversation_id, []
    if key:
        once = service.store.keys.quota("idempotency", owner or "", key, seconds=DAY)
        quotas.append(Quota(once, fingerprint(withheld or report.description), 1, DAY))
    submission = Submission(report, quotas, owner, origin, waiting_since=started, withheld=withheld)
    return await _submit(service, submission, partial(tool.sentence, service.profile))


async def _submit(service: Service, submission: Submission, sentence: Callable[[str], str]) -> Accepted:
    try:
        status, id = await service.intake.submit(submission)
    except LimitReached as limited:
        _log("limited")
        if limited.quota in submission.quotas:
            raise Problem(422, "Idempotency-Key: was already used for another description") from None
        detail = f"user: has filed {limited.quota.limit} reports in the last hour"
        raise Problem(429, detail, message=sentence("limited"), retry_after=limited.wait_ms / 1000) from None
    except NobodyTold:
        _log("unavailable")
        detail = "The report could not be stored or sent; try again."
        raise Problem(503, detail, message=sentence("unavailable"), retry_after=5) from None
    _log(status, id)
    return Accepted.model_validate({"id": id, "status": status, "message": sentence("reported")})


async def _known(store: Store, named: Context, call_id: str | None) -> tuple[Context, Origin]:
    """What is known of a call counts over what a request says. For a chat it only fills the gaps."""
    chat = Place("chat", named.conversation_id) if named.conversation_id else None
    session = await sessions.read(store, chat) if chat else Session()
    context, origin = session.completing(named), session.origin
    if call_id:
        call, of_call = await records.current(store, call_id)
        context = call.context.completed_by(context)
        origin = origin._replace(
            private=origin.private or of_call.origin.private, ended=call.state != "joined"
        )
    return context, origin


def _call_id(body: dict[str, Any]) -> str | None:
    """A malformed one is ignored, since it must not cost the report."""
    try:
        return (_CALL_ID.validate_python(body.get("call_id")) or "").strip() or None
    except ValidationError:
        return None


def _log(status: str, id: str | None = None) -> None:
    log.info("report.posted", extra={"status": status, "report": id})
