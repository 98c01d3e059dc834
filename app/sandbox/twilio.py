"""A stand-in for Twilio: messages and calls, signed callbacks, and failures that come after a 201."""

import asyncio
import base64
import html
import json
import re
import secrets
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import format_datetime
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, fromstring

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from twilio.request_validator import RequestValidator

from griot.app.http.bodies import read_form
from griot.app.sandbox.call import FakeCall
from griot.app.sandbox.faults import Faults
from griot.app.sandbox.line import FakeLine
from griot.notifications.clock import now


def error(status: int, code: int, message: str = "Refused", **headers: str) -> Response:
    body = {
        "code": code,
        "message": message,
        "status": status,
        "more_info": f"https://www.twilio.com/docs/errors/{code}",
    }
    return JSONResponse(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Sent:
    sid: str
    form: dict[str, str]
    text: str
    """As the recipient reads or hears it."""
    status: str = "queued"
    error_code: int | None = None
    at: datetime = field(default_factory=now)

    @property
    def to(self) -> str:
        return self.form["To"]


class FakeTwilio:
    def __init__(self, http: httpx.AsyncClient, calls: Mapping[str, FakeCall]) -> None:
        self.account_sid = "AC" + secrets.token_hex(16)
        self.auth_token = secrets.token_hex(16)
        self.account = {"status": "active", "type": "Full"}
        self.sent: list[Sent] = []
        self.templates: dict[str, str] = {}
        """Approved templates' bodies, by content SID."""
        self.approval = {"status": "approved", "category": "UTILITY", "rejection_reason": ""}
        """What WhatsApp made of them. As marketing, they get a 201, then 63049 for a US number."""
        self.faults: Faults[Response] = Faults()
        self.window_open = True
        """Whether the recipient wrote in the last 24 hours. If not, free text gets a 201, then 63016."""
        self.sends_receipts = True
        self.receipt_first = False
        """Whether the callback outruns the reply to the request that caused it."""
        self.lines: dict[str, FakeLine] = {}
        self.answers: dict[str, str] = {}
        """By number: a status, an `AnsweredBy`, or `ringing` for no answer yet. Else a person picks up."""
        self.redirect_asks_action = False
        """Whether new TwiML gives way to that of the stream's `action`, which is not documented."""
        self.lost_replies: Faults[Response] = Faults()
        """What is answered in place of a 201, though the call is placed."""
        self._calls = calls
        self.callbacks: set[asyncio.Task[None]] = set()
        self._http = http
        account = "/2010-04-01/Accounts/{account}"
        self.routes = [
            Route(account + ".json", self._fetch),
            Route(account + "/{kind}.json", self._create, methods=["POST"]),
            Route(account + "/Calls.json", self._list_calls),
            Route(account + "/Calls/{sid}.json", self._update_call, methods=["POST"]),
            Route(account + "/{kind}/{sid}.json", self._fetch),
            Route("/v1/Content/{sid}/ApprovalRequests", self._approval),
        ]

    async def post(self, url: str, form: dict[str, str]) -> httpx.Response:
        """Call a webhook as Twilio does: signed over the URL without its fragment."""
        url = url.partition("#")[0]
        form = {"AccountSid": self.account_sid} | form
        signature = RequestValidator(self.auth_token).compute_signature(url, form)
        headers = {"X-Twilio-Signature": signature, "Content-Type": "application/x-www-form-urlencoded"}
        return await self._http.post(url, content=urlencode(form), headers=headers)

    async def receipt(self, sent: Sent, status: str, code: int | None = None) -> httpx.Response:
        kind = "Call" if sent.sid.startswith("CA") else "Message"
        form = {f"{kind}Sid": sent.sid, f"{kind}Status": status, "To": sent.to, "ErrorCode": str(code or "")}
        return await self.post(sent.form["StatusCallback"], form)

    async def write(self, public_url: str, sender: str, body: str, **fields: str) -> str:
        """Send an inbound WhatsApp message, and return the text of the reply."""
        form = {
            "MessageSid": "SM" + secrets.token_hex(16),
            "From": f"whatsapp:{sender}",
            "Body": body,
        } | fields
        response = await self.post(f"{public_url}/webhooks/twilio/inbound", form)
        return _spoken(response.raise_for_status().text)

    async def ring(self, url: str, caller: str, sid: str | None = None) -> Element:
        """Post an incoming call to a number's voice webhook, and return the TwiML."""
        form = {"CallSid": sid or "CA" + secrets.token_hex(16), "From": caller, "To": "+15550100000"}
        response = await self.post(url, form | {"CallStatus": "ringing", "Direction": "inbound"})
        return fromstring(response.raise_for_status().text)

    async def call_in(self, url: str, caller: str, to: str = "+15550100000") -> FakeLine:
        """Someone rings the number, and its TwiML is followed."""
        line = self._add_line(From=caller, To=to, Direction="inbound")
        await line.request(url)
        return line

    def _add_line(self, **form: str) -> FakeLine:
        line = FakeLine(self.post, self._calls, self.answers, form)
        self.lines[line.sid] = line
        return line

    def _later(self, work: Coroutine[None, None, None]) -> None:
        self.callbacks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.callbacks.discard)

    async def _list_calls(self, request: Request) -> Response:
        wanted = request.query_params.items()
        found = [each for each in self.lines.values() if wanted <= each.form.items()]
        calls = [{"sid": each.sid, "date_created": format_datetime(each.created)} for each in found]
        return JSONResponse({"calls": calls}) if self._authorised(request) else error(401, 20003)

    async def _update_call(self, request: Request) -> Response:
        form, line = await read_form(request), self.lines.get(request.path_params["sid"])
        if not self._authorised(request):
            return error(401, 20003, "Authenticate")
        if fault := await self.faults.next():
            return fault
        if not line or line.status != "in-progress":
            return error(400, 21220, "Call is not in-progress. Cannot redirect.")
        self._later(line.redirect(form["Twiml"], self.redirect_asks_action))
        return JSONResponse({"sid": line.sid, "status": line.status})

    async def press(self, call: Sent, digit: str) -> str:
        # It ends the gather, with no request.
        if digit == "#" and 'finishOnKey=""' not in call.form["Twiml"]:
            return ""
        action = html.unescape(re.findall(r'action="([^"]+)"', call.form["Twiml"])[0])
        response = await self.post(action, {"CallSid": call.sid, "Digits": digit})
        return _spoken(response.raise_for_status().text)

    def _authorised(self, request: Request) -> bool:
        pair = base64.b64encode(f"{self.account_sid}:{self.auth_token}".encode()).decode()
        return request.headers.get("authorization") == f"Basic {pair}"

    async def _fetch(self, request: Request) -> Response:
        if not self._authorised(request):
            return error(401, 20003, "Authenticate")
        if not (sid := request.path_params.get("sid")):
            return JSONResponse({"sid": self.account_sid} | self.account)
        found = (
            {"sid": sid, "status": each.status, "error_code": each.error_code}
            for each in self.sent
            if each.sid == sid
        )
        return JSONResponse(body) if (body := next(found, None)) else error(404, 20404, "Not found")

    async def _approval(self, request: Request) -> Response:
        if not self._authorised(request):
            return error(401, 20003, "Authenticate")
        if (sid := request.path_params["sid"]) not in self.templates:
            return error(404, 20404, "Not found")
        return JSONResponse({"sid": sid, "account_sid": self.account_sid, "whatsapp": self.approval})

    async def _create(self, request: Request) -> Response:
        form = await read_form(request)
        if not self._authorised(request):
            return error(401, 20003, "Authenticate")
        if fault := await self.faults.next():
            return fault
        calling = request.path_params["kind"] == "Calls"
        if calling and "Url" in form:
            line = self._add_line(From=form["From"], To=form["To"], Direction="outbound-api")
            self._later(line.ring_out(form))
            return await self.lost_replies.next() or JSONResponse({"sid": line.sid, "status": "queued"}, 201)
        if isinstance(text := _call_text(form) if calling else self._message_text(form), Response):
            return text
        self.sent.append(sent := Sent(("CA" if calling else "SM") + secrets.token_hex(16), form, text))
        if self.receipt_first:
            await self._settle(sent)
        elif self.sends_receipts:
            self._later(self._settle(sent, pause=0.02))
        return JSONResponse({"sid": sent.sid, "status": "queued", "to": sent.to, "error_code": None}, 201)

    def _message_text(self, form: dict[str, str]) -> str | Response:
        if form.get("To", "").startswith("whatsapp:") != form.get("From", "").startswith("whatsapp:"):
            return error(400, 21910, "From and To should be of the same channel")
        if "ContentSid" not in form:
            if len(form.get("Body", "").encode("utf-16-le")) > 2 * 1600:
                return error(400, 21617, "The body exceeds 1600 characters")
            return form.get("Body") or error(400, 21602, "A body is required")
        if not (template := self.templates.get(form["ContentSid"])):
            return error(400, 21655, "The ContentSid is invalid")
        try:
            values = dict(json.loads(form.get("ContentVariables", "{}")))
        except (ValueError, TypeError):
            return error(400, 21656, "The ContentVariables are invalid")
        if not all(
            isinstance(value, str) and value and not re.search(r"[\n\t]|\s{5}", value)
            for value in values.values()
        ):
            return error(400, 21656, "The ContentVariables are invalid")
        return re.sub(r"\{\{(\w+)\}\}", lambda slot: str(values.get(slot[1], "(sample)")), template)

    async def _settle(self, sent: Sent, pause: float = 0) -> None:
        await asyncio.sleep(pause)
        if "ContentSid" in sent.form:
            sent.error_code = 63021 if len(sent.text) > 1024 else None
            if self.approval["category"] == "MARKETING" and sent.to.startswith("whatsapp:+1"):
                sent.error_code = 63049
        elif sent.to.startswith("whatsapp:") and not self.window_open:
            sent.error_code = 63016
        sent.status = (
            "undelivered" if sent.error_code else "completed" if "Twiml" in sent.form else "delivered"
        )
        if "StatusCallback" in sent.form:
            with suppress(httpx.HTTPError):
                await self.receipt(sent, sent.status, sent.error_code)


def _call_text(form: dict[str, str]) -> str | Response:
    twiml = form.get("Twiml", "")
    return _spoken(twiml) if 0 < len(twiml) <= 4000 else error(400, 32018, "Twiml is missing or too long")


def _spoken(twiml: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", twiml))
