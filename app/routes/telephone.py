"""The telephone line: the backend's route for ringing someone, and Twilio's webhooks about a call."""

import secrets
from typing import Any

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from griot.app.http.auth import BACKEND, TWILIO
from griot.app.http.idempotency import HEADER, idempotency_key
from griot.app.http.problems import Problem, bad_field
from griot.app.http.routing import route
from griot.app.routes.conversations import EXAMPLE_USER, creating
from griot.app.routes.webhooks import FORM, TWIML, signed_form, twiml_reply
from griot.app.service import Service
from griot.config.log import log
from griot.config.text import cut, one_line
from griot.notifications.channels.twilio import voice_twiml
from griot.notifications.clock import now
from griot.notifications.delivery.warnings import STREAM_FAILED, warn
from griot.notifications.storage.quota import LimitReached
from griot.notifications.storage.store import in_time
from griot.voice_tools.conversations import records, sessions, transfers
from griot.voice_tools.conversations.agents import NotConfigured
from griot.voice_tools.conversations.line import Line, edit_line
from griot.voice_tools.conversations.sessions import Session, call_conversation
from griot.voice_tools.telephone.connecting import AudioStream, Form
from griot.voice_tools.telephone.outbound import (
    UNANSWERED,
    Dialler,
    NotDialled,
    OutboundCall,
    machine_outcome,
)
from griot.voice_tools.telephone.streams import judge

CALLER_SECONDS = 3.0
REPORT_SECONDS = 10.0
"""How long a caller, and a report, wait for the end reason that says whether a stream has failed."""
_CLOSED = "31921"
"""Twilio's error for a stream that Ultravox has closed, as it does after a goodbye."""
_TRANSFER = ("call", "agent", "key")
_GIVES_TWIML: dict[str, Any] = {"openapi": TWIML, "query_names": ["call"]}
_GIVES_NOTHING: dict[str, Any] = {"openapi": FORM, "query_names": ["call"], "status": 204}


class Placed(BaseModel):
    call_id: str = Field(
        description="Ultravox's id for the call, whose `outcome` says whether it was answered"
    )


@route(
    "POST",
    "/api/voice/outbound-calls",
    BACKEND,
    status=201,
    example={"to": "+15550100123", "user": EXAMPLE_USER, "brief": "A reminder of a visit on Monday."},
    openapi={"parameters": [HEADER]},
)
async def place_call(service: Service, body: OutboundCall, request: Request) -> Placed:
    """Ring someone through Twilio. With the same `Idempotency-Key`, they are rung once."""
    dialler, agent = _dialler(service), service.profile.agent_name(body.agent)
    try:
        dialler.check(body.to)
        with creating(service):
            key = idempotency_key(request) or secrets.token_hex(16)
            async with service.creator.once("outbound", key, body) as lease:
                return Placed(call_id=await dialler.dial(body, agent, lease))
    except NotDialled as error:
        raise Problem(error.status, str(error), retry_after=error.retry_after) from None
    except LimitReached as limited:
        detail = f"{limited.quota.limit} calls, to this number or in all, were placed in the last hour"
        raise Problem(429, detail, retry_after=limited.wait_ms / 1000) from None


@route("POST", "/webhooks/twilio/voice", TWILIO, openapi=TWIML, query_names=["agent"])
async def twilio_voice(service: Service, request: Request) -> Response:
    """Connect an incoming telephone call to an agent: the default one, or that of `?agent=NAME`."""
    form, _ = await _about_call(service, request)
    if _has_hung_up(form) or form.keys() & {"CallbackSource", "StreamEvent"}:
        log.warning(
            "webhook.unusable", extra={"provider": "twilio", "reason": "a status came to the voice URL"}
        )
        return twiml_reply(voice_twiml())
    return _connected(service, await service.telephone.connect(form, request.query_params.get("agent")))


@route("POST", "/webhooks/twilio/answered", TWILIO, **_GIVES_TWIML)
async def twilio_answered(service: Service, request: Request) -> Response:
    """An outbound call was picked up. A machine is left no message."""
    form, call_id = await _about_call(service, request)
    if machine_outcome(form):
        await in_time(_dialler(service).progressed(call_id, form), 2)
        return _farewell(service, None)
    return _connected(service, await _dialler(service).answered(call_id, form))


@route("POST", "/webhooks/twilio/progress", TWILIO, **_GIVES_NOTHING)
async def twilio_progress(service: Service, request: Request) -> None:
    """An outbound call's status."""
    form, call_id = await _about_call(service, request)
    await _dialler(service).progressed(call_id, form)


@route("POST", "/webhooks/twilio/picked-up", TWILIO, openapi=TWIML, query_names=_TRANSFER)
async def twilio_picked_up(service: Service, request: Request) -> Response:
    """Someone has picked up a transfer, or then pressed a key. An empty reply joins them to the caller."""
    _, call_id = await _about_call(service, request)
    if request.query_params.get("key") and service.twilio:
        return twiml_reply(transfers.key_twiml(service.twilio, service.profile, call_id))
    await _note(service, call_id, left_agent=True, outcome="transferred")
    return twiml_reply(voice_twiml())


@route("POST", "/webhooks/twilio/dialled", TWILIO, openapi=TWIML, query_names=_TRANSFER)
async def twilio_dialled(service: Service, request: Request) -> Response:
    """A transfer is over. If nobody took it, the caller goes back to the agent."""
    (form, call_id), query = await _about_call(service, request), request.query_params
    earlier = await service.telephone.recall(call_id, form)
    failure = UNANSWERED.get(form.get("DialCallStatus", "").lower())
    was_taken = earlier.line.outcome == "transferred" or transfers.was_joined(form)
    if query.get("key") and not (was_taken or failure):  # Twilio says `completed` of a voicemail too.
        failure = "no_answer"
    await _note(service, call_id, left_agent=True, outcome=failure or "transferred")
    if not failure or _has_hung_up(form):
        return _farewell(service, None)
    earlier.line = earlier.line.model_copy(update={"left_agent": True})
    return _connected(service, await service.telephone.connect(form, query.get("agent"), earlier))


@route("POST", "/webhooks/twilio/stream", TWILIO, **_GIVES_NOTHING)
async def twilio_stream(service: Service, request: Request) -> None:
    """The status of a call's audio stream."""
    form, call_id = await _about_call(service, request)
    if form.get("StreamEvent") != "stream-error":
        return
    cause = " ".join(filter(None, map(form.get, ("StreamErrorCode", "StreamError")))) or "-"
    if _CLOSED not in cause:
        await in_time(edit_line(service.store, call_id, stream_error=True), 0.5)
    if await judge(service.store, service.ultravox, call_id, REPORT_SECONDS, has_error=True) == "dropped":
        await _report_drop(service, call_id, cause)


@route("POST", "/webhooks/twilio/stream-ended", TWILIO, **_GIVES_TWIML)
async def twilio_stream_ended(service: Service, request: Request) -> Response:
    """The caller is hung up on, with a sentence only if the stream failed."""
    form, call_id = await _about_call(service, request)
    if _has_hung_up(form):
        return _farewell(service, None)
    verdict = await judge(service.store, service.ultravox, call_id, CALLER_SECONDS)
    session = await in_time(sessions.read(service.store, call_conversation(call_id))) or Session()
    line = Line.of(session)
    # Whether Twilio asks here when a transfer cuts the stream is not documented.
    if line.awaits_outcome() and (line.has_left(now()) or verdict != "ended") and service.twilio:
        await _note(service, call_id, left_agent=True)
        sentence = service.toolbox.tools[transfers.TOOL].sentence(service.profile, "transferring")
        agent = session.context.agent or ""
        return twiml_reply(
            transfers.dial_twiml(service.twilio, service.profile, call_id, agent, line, sentence)
        )
    if verdict != "dropped":
        return _farewell(service, None)
    if not line.stream_error:  # Else that error's own callback reports it.
        await _report_drop(service, call_id, "Ultravox ended the call with an error")
    return _farewell(service, service.profile.sentences.line_dropped)


async def _report_drop(service: Service, call_id: str, cause: str) -> None:
    await _note(service, call_id, dropped=True)
    await warn(service.intake, STREAM_FAILED, cause=cut(one_line(cause), 200))


async def _about_call(service: Service, request: Request) -> tuple[Form, str]:
    """Twilio's form, and the id of Ultravox's call."""
    if not (form := await signed_form(service, request)).get("CallSid"):
        raise bad_field("CallSid", "is required")
    return form, request.query_params.get("call", "")


def _dialler(service: Service) -> Dialler:
    if not service.dialler:
        raise NotConfigured("outbound calls need TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN")
    return service.dialler


def _has_hung_up(form: Form) -> bool:
    return form.get("CallStatus", "").lower() in ("completed", *UNANSWERED)


async def _note(service: Service, call_id: str, **changes: object) -> None:
    async def write() -> None:
        await edit_line(service.store, call_id, **changes)
        await records.save(service.store, call_conversation(call_id))

    await service.telephone.keeper.write(write)


def _connected(service: Service, stream: AudioStream | None) -> Response:
    if not (stream and (twilio := service.twilio)):
        return _farewell(service, service.profile.sentences.line_unavailable)
    twiml, status = voice_twiml(), twilio.webhook("stream", retried=False, call=stream.call_id)
    twiml.connect(action=twilio.webhook("stream-ended", call=stream.call_id)).stream(
        url=stream.join_url, status_callback=status
    )
    return twiml_reply(twiml)


def _farewell(service: Service, sentence: str | None) -> Response:
    twiml = voice_twiml(sentence, service.profile.locale)
    twiml.hangup()
    return twiml_reply(twiml)
