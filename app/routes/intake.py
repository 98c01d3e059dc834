"""Filing a report directly, from a backend or an app: the model may be the thing that is broken."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from griot.app.http import bodies, ignored
from griot.app.http.auth import BACKEND, REPORT_TOKEN
from griot.app.http.bodies import read_object
from griot.app.http.idempotency import HEADER, idempotency_key
from griot.app.http.problems import Problem, bad_field, checked
from griot.app.http.routing import reply, route
from griot.app.routes.conversations import EXAMPLE_USER
from griot.app.routes.tokens import read_token
from griot.app.service import Service
from griot.config.context import Context, OptionalId, read_flat
from griot.config.log import log
from griot.config.schema import Source
from griot.notifications.clock import later
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import AnyText
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.reports.submission import ConversationState, NobodyTold, Submission, Submitted, Token
from griot.notifications.reports.turns import HISTORY_FIELDS
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import DAY, HOUR, Conversation, conversations_of
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import STORE_SECONDS, Store, in_time
from griot.voice_tools.builtin.report_bug import draft_bug
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.sessions import Session, call_conversation
from griot.voice_tools.review.distress import read_request, report_distress

PATH = "/api/reports"
MAX_BODY = 5 * 1024 * 1024
"""The largest screenshot, in base64, beside what any other route takes."""
_CALL_ID: TypeAdapter[str | None] = TypeAdapter(OptionalId)
_TIME = TypeAdapter(datetime)
_BY_OPERATORS = 100


class AppReport(BaseModel, frozen=True, extra="allow"):
    description: AnyText = Field(description="What does not work, in the user's words")
    severity: AnyText = Field(
        "", description="`low`, `medium`, `high` or `critical`. Anything else counts as `medium`"
    )
    category: AnyText = Field(
        "", description="One of the profile's categories. Anything else counts as its default"
    )
    app_version: AnyText = Field("", description="The version of the app")
    platform: AnyText = Field("", description="Such as `android`")
    screen: AnyText = Field("", description="Where in the app the user was")
    generation_id: AnyText = Field("", description="The provider's id for the model's reply that it is about")
    turns: Any = Field(
        None, description="The last chat messages. The profile's `reports.turns` says how many are kept"
    )


class Extras(BaseModel, frozen=True, defer_build=True):
    """One of these that cannot be used never costs the report."""

    screenshot: str | None = Field(None, description="A PNG, JPEG or WebP of up to 3 MiB, in base64")
    occurred_at: datetime | None = Field(
        None, description="When the fault was seen. With no zone, it is in the profile's"
    )


class NewReport(Extras, AppReport, Context, frozen=True, defer_build=True):
    call_id: OptionalId = Field(None, description="The call that it is about. Ignored with a report token")


class Accepted(BaseModel):
    id: str = Field(description="The report's reference")
    status: Literal["reported", "duplicate"] = Field(
        description="`duplicate` if the key was seen before, or it joined an earlier report"
    )
    message: str = Field(description="A sentence to show the user")
    ignored: dict[str, str] = Field(
        {},
        exclude_if=lambda causes: not causes,
        description="Why the `screenshot` or `occurred_at` was not used. Left out if there is nothing to say",
    )


@route(
    "POST",
    PATH,
    BACKEND,
    REPORT_TOKEN,
    status=202,
    reply=Accepted,
    sent=NewReport,
    example={"description": "The screen is blank.", "severity": "high", "user": EXAMPLE_USER},
    openapi={"parameters": [HEADER]},
)
async def create_report(service: Service, request: Request) -> Response:
    """File a report. With a report token, the token's identity counts and the body's is ignored."""
    body = await read_object(request, MAX_BODY)
    if len(to_json(body | {"screenshot": None})) > bodies.MAX_BODY:
        raise Problem(413, "body: is over the limit of 1 MiB, apart from its screenshot")
    token = await read_token(service, request)
    used = {*ignored.field_names(AppReport if token else NewReport), *Extras.model_fields, *HISTORY_FIELDS}
    ignored.note_unused(request, body, used if _call_id(body) else used - {"call_id"})
    ignored.note_unread(request, body, HISTORY_FIELDS)
    accepted = await file_report(service, body, token, idempotency_key(request))
    ignored.note_unused(request, accepted.ignored, ())
    return reply(accepted, 202, {"X-Report-Id": accepted.id})


async def file_report(
    service: Service,
    body: dict[str, Any],
    token: Token | None = None,
    key: str = "",
    *,
    by: Person | None = None,
) -> Accepted:
    """Raises Problem. `key` is an idempotency key."""
    if chat := await in_time(records.kept_chat(service.store, (not token and _call_id(body)) or "")):
        body = body | chat.context.model_dump(exclude_none=True) | {"call_id": None}
    causes: dict[str, str] = {}
    screenshot = occurred_at = None
    try:
        if given := body.pop("screenshot", None):
            screenshot = await asyncio.to_thread(Screenshot.read, given)
    except ValueError as error:
        causes["screenshot"] = str(error)
    try:
        if given := body.pop("occurred_at", None):
            occurred_at = _past_time(given, service.profile.time_zone)
    except ValueError as error:
        causes["occurred_at"] = str(error)

    submission = replace(await _read(service, body, token, key, occurred_at), screenshot=screenshot)
    if not (tool := service.toolbox.tools.get("report_bug")):
        raise Problem(404, "This profile takes no reports: it has no [tools.report_bug].")
    if by:  # The user's allowance is not an operator's to spend. Their own only tells a second tap apart.
        about = submission.report.call_id or submission.report.conversation_id or ""
        own = service.store.keys.quota("by-operator", about, seconds=HOUR)
        limit = Quota(own, submission.fingerprint, _BY_OPERATORS, HOUR)
        submission = replace(submission, owner=None, limit=limit, by=by)

    sentence = partial(tool.sentence, service.profile)
    status, id, screenshot_error = await _submit(service, submission, sentence)
    causes |= {"screenshot": screenshot_error} if screenshot_error else {}
    _log(status, id)
    if chat:  # For its transcript.
        await in_time(jobs.add(service.store, jobs.EndConversation.of(chat.conversation)))
    return Accepted.model_validate(
        {"id": id, "status": status, "message": sentence("reported"), "ignored": causes}
    )


async def _read(
    service: Service, body: dict[str, Any], token: Token | None, key: str, occurred_at: datetime | None
) -> Submission:
    """Any distress in it is reported first, even if the report is about to be refused."""
    source: Source = "mobile" if token else "backend"
    call_id, guest_id = (None, token.owner) if token else (_call_id(body), None)
    distress = await read_request(service.profile, body) if service.toolbox.reads_distress else None
    started = asyncio.get_running_loop().time()
    if distress:
        named = token.context if token else read_flat(body)
        await report_distress(
            service.tool_state,
            service.profile,
            distress,
            next(iter(conversations_of(call_id, named.conversation_id)), None),
            named=named,
            source=source,
            owner=named.user_id or guest_id or key,
            token=token,
            occurred_at=occurred_at,
        )
    sent, context = checked(AppReport, body), token.context if token else checked(Context, body)
    if not sent.description:
        raise bad_field("description", "should not be empty")

    left = started + STORE_SECONDS - asyncio.get_running_loop().time()
    context, conversation_state = await in_time(_known(service.store, context, call_id), left) or (
        context,
        None,
    )
    if conversation_state and distress:
        conversation_state = conversation_state._replace(is_withheld=True)
    given = {name: getattr(sent, name) for name in AppReport.model_fields if name != "turns"}
    given |= {"call_id": call_id} if call_id else {}
    report, withheld_description = draft_bug(service.profile, context, source, dict(sent), distress, **given)
    submission = Submission(
        report.model_copy(update={"occurred_at": occurred_at}),
        owner=context.user_id or guest_id or context.conversation_id,
        conversation_state=conversation_state,
        waiting_since=started,
        withheld_description=withheld_description,
        token=token,
    )
    if not key:
        return submission
    keys = service.store.keys  # A phone may send it again after days offline.
    once = keys.quota("idempotency", submission.owner or "", key, seconds=keys.retention)
    return replace(submission, quotas=[Quota(once, submission.fingerprint, 1, once.seconds)])


async def _submit(service: Service, submission: Submission, sentence: Callable[[str], str]) -> Submitted:
    try:
        return await service.intake.submit(submission)
    except LimitReached as limited:
        _log("limited")
        if limited.quota in submission.quotas:
            raise Problem(422, "Idempotency-Key: was already used for another report") from None
        detail = f"user: has filed {limited.quota.limit} reports in the last hour"
        raise Problem(429, detail, message=sentence("limited"), retry_after=limited.wait_ms / 1000) from None
    except NobodyTold:
        _log("unavailable")
        detail = "The report could not be stored or sent; try again."
        raise Problem(503, detail, message=sentence("unavailable"), retry_after=5) from None


def _past_time(given: object, zone: tzinfo) -> datetime:
    """Raises ValueError, with the cause."""
    try:
        moment = _TIME.validate_python(given.strip() if isinstance(given, str) else given)
    except ValidationError:
        raise ValueError("should be a time such as 2026-12-31T18:00:00Z, or a Unix time") from None
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    if not later(-366 * DAY) < moment < later(DAY):
        raise ValueError("is in the future or over a year ago, so the device's clock may be wrong")
    return moment


async def _known(store: Store, named: Context, call_id: str | None) -> tuple[Context, ConversationState]:
    """What is known of a call counts over what a request says. For a chat it only fills the gaps."""
    chat = Conversation("chat", named.conversation_id) if named.conversation_id else None
    session = await sessions.read(store, chat) if chat else Session()
    context, conversation_state = session.completing(named), session.conversation_state
    if call_id:
        call, of_call = await records.current(store, call_conversation(call_id))
        context = call.context.completed_by(context)
        conversation_state = conversation_state._replace(
            is_withheld=conversation_state.is_withheld or of_call.conversation_state.is_withheld,
            ended=call.state != "joined",
        )
    return context, conversation_state


def _call_id(body: dict[str, Any]) -> str | None:
    """A malformed one is ignored, since it must not cost the report."""
    try:
        return (_CALL_ID.validate_python(body.get("call_id")) or "").strip() or None
    except ValidationError:
        return None


def _log(status: str, id: str | None = None) -> None:
    log.info("report.posted", extra={"status": status, "report": id})
