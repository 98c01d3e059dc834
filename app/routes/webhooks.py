"""Webhooks from Ultravox and Twilio."""

import asyncio

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from griot.app.http.auth import TWILIO, ULTRAVOX, refusal
from griot.app.http.bodies import parse_object, read_bytes, read_form
from griot.app.http.problems import Problem, invalid
from griot.app.http.routing import own_path, route
from griot.app.service import Service
from griot.config.context import Id
from griot.config.log import log
from griot.notifications.channels.twilio import message_twiml, voice_twiml
from griot.notifications.clock import now
from griot.notifications.delivery import receipts
from griot.notifications.oncall import replies
from griot.voice_tools.conversations.records import EVENTS
from griot.voice_tools.ultravox import client, events

_STORE_SECONDS = 2
_DELIVERY = ("delivery", "attempt")
FORM = {"requestBody": {"content": {"application/x-www-form-urlencoded": {"schema": {"type": "object"}}}}}
TWIML = FORM | {"responses": {"200": {"description": "TwiML", "content": {"text/xml": {}}}}}


class UltravoxCall(BaseModel, extra="allow"):
    call_id: Id = Field(alias="callId")


class UltravoxEvent(BaseModel):
    event: str
    call: UltravoxCall


@route("POST", "/webhooks/ultravox", ULTRAVOX, status=204, sent=UltravoxEvent, query_names=["sync"])
async def ultravox_event(service: Service, request: Request) -> None:
    """A call's event. It is stored before the 204, and a 503 makes Ultravox try again."""
    raw, headers, settings = await read_bytes(request), request.headers, service.settings
    timestamp, signatures = (
        headers.get("x-ultravox-webhook-timestamp", ""),
        headers["x-ultravox-webhook-signature"],
    )
    secrets, window = settings.ultravox_webhook_secret, settings.ultravox_webhook_window
    if not client.signed(raw, timestamp, signatures, secrets, window, now()):
        if service.refusals.may_inspect():
            await service.refusals.inspect(raw, "ULTRAVOX_WEBHOOK_SECRET")
        raise refusal(service, ULTRAVOX.name, ULTRAVOX.description)
    try:
        if (body := parse_object(request, raw)).get("event") not in EVENTS:
            _log_unusable("its event is unknown", raw)
            return
        event = UltravoxEvent.model_validate(body)
    except Problem:
        _log_unusable("it is not a JSON object", raw)
        raise
    except ValidationError as error:
        _log_unusable("it has no call with a callId", raw)
        raise invalid(error) from None
    call_id, deployment = event.call.call_id, request.query_params.get("sync", "").partition("-")[0]
    async with asyncio.timeout(_STORE_SECONDS):
        if deployment and await events.is_another_deployments(
            service.store, deployment, call_id, body["call"]
        ):
            return
        await events.record_event(
            service.intake, event.event, call_id, body["call"], account_wide=bool(deployment)
        )
    if event.event == "call.ended":
        service.failures.webhook_came()


def _log_unusable(reason: str, body: bytes) -> None:
    log.warning("webhook.unusable", extra={"provider": "ultravox", "reason": reason, "bytes": len(body)})


@route("POST", "/webhooks/twilio/status", TWILIO, status=204, openapi=FORM, query_names=_DELIVERY)
async def twilio_status(service: Service, request: Request) -> None:
    """A message's or a call's status. The URL holds our own id, since this can outrun Twilio's 201."""
    form, query = await signed_form(service, request), request.query_params
    status = form.get("MessageStatus") or form.get("CallStatus") or form.get("SmsStatus") or ""
    attempt = int(number) if (number := query.get("attempt", "")[:6]).isdecimal() else 0
    code = form.get("ErrorCode", "")[:20] or None
    async with asyncio.timeout(_STORE_SECONDS):
        await receipts.receive(service.notifier, query.get("delivery", ""), attempt, status.lower(), code)


@route("POST", "/webhooks/twilio/inbound", TWILIO, openapi=TWIML)
async def twilio_inbound(service: Service, request: Request) -> Response:
    """A reply or a tapped button from an on-call contact."""
    answer = await replies.answer_message(service.notifier, await signed_form(service, request))
    return twiml_reply(message_twiml(answer))


@route("POST", "/webhooks/twilio/keypress", TWILIO, openapi=TWIML, query_names=_DELIVERY)
async def twilio_keypress(service: Service, request: Request) -> Response:
    """A key pressed during an alert call."""
    answer = None
    if (await signed_form(service, request)).get("Digits"):
        answer = await replies.answer_keypress(service.notifier, request.query_params.get("delivery", ""))
    return twiml_reply(voice_twiml(answer, service.profile.locale))


async def signed_form(service: Service, request: Request) -> dict[str, str]:
    form = await read_form(request)
    query = request.scope["query_string"].decode("latin-1")
    target = own_path(request.scope) + (f"?{query}" if query else "")
    if not (service.twilio and service.twilio.signed(target, form, request.headers["x-twilio-signature"])):
        raise refusal(service, TWILIO.name, TWILIO.description)
    return form


def twiml_reply(twiml: object) -> Response:
    return Response(str(twiml), media_type="text/xml")
