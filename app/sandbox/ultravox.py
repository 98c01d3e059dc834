"""A stand-in for Ultravox. Of a call's tools and callbacks it knows only what the create request said."""

import hmac
import json
import secrets
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.sandbox.faults import Faults

_ECHOED = ("model", "systemPrompt", "temperature", "metadata", "callbacks", "maxDuration", "medium")
_ACCEPTED = {*_ECHOED, "voice", "languageHint", "selectedTools", "recordingEnabled", "firstSpeakerSettings"}


def webhook_headers(body: bytes, secret: str, timestamp: str | None = None) -> dict[str, str]:
    timestamp = timestamp or datetime.now(UTC).replace(tzinfo=None).isoformat()
    signature = hmac.digest(secret.encode(), body + timestamp.encode(), "sha256").hex()
    return {"X-Ultravox-Webhook-Timestamp": timestamp, "X-Ultravox-Webhook-Signature": signature}


@dataclass
class FakeCall:
    http: httpx.AsyncClient
    request: dict[str, Any]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    facts: dict[str, Any] = field(default_factory=dict)
    messages: list[dict[str, Any]] = field(default_factory=list)
    stage: int = 0

    @property
    def json(self) -> dict[str, Any]:
        echoed = {name: self.request[name] for name in _ECHOED if name in self.request}
        unset = dict.fromkeys(("joined", "ended", "endReason"))
        return (
            {"callId": self.id, "joinUrl": f"wss://sandbox.invalid/{self.id}"} | unset | echoed | self.facts
        )

    def say(self, role: str, text: str) -> None:
        self.messages.append(
            {"role": f"MESSAGE_ROLE_{role.upper()}", "text": text, "callStageId": str(self.stage)}
        )

    async def use(self, name: str, /, **arguments: Any) -> httpx.Response:
        """Call a tool as its JSON describes."""
        selected = next(
            each for each in self.request["selectedTools"] if each["temporaryTool"]["modelToolName"] == name
        )
        tool = selected["temporaryTool"]
        known = {"KNOWN_PARAM_CALL_ID": self.id, "KNOWN_PARAM_CONVERSATION_HISTORY": self.messages}
        body = {
            each["name"]: arguments[each["name"]]
            for each in tool["dynamicParameters"]
            if each["name"] in arguments
        }
        body |= {each["name"]: known[each["knownValue"]] for each in tool["automaticParameters"]}
        needed = tool["requirements"]["httpSecurityOptions"]["options"][0]["requirements"]
        headers = {
            how["headerApiKey"]["name"]: selected["authTokens"][label] for label, how in needed.items()
        }
        method, url, seconds = (
            tool["http"]["httpMethod"],
            tool["http"]["baseUrlPattern"],
            tool.get("timeout", "2.5s"),
        )
        response = await self.http.request(
            method, url, json=body, headers=headers, timeout=float(seconds[:-1])
        )
        self.say("tool_call", json.dumps(arguments))
        self.say("tool_result", response.text)
        return response

    async def join(self) -> None:
        await self._notify("joined", joined=_now())

    async def end(self, reason: str = "hangup") -> None:
        await self._notify("ended", ended=_now(), endReason=reason)

    async def bill(self) -> None:
        await self._notify("billed", billedDuration="60s", billingStatus="BILLING_STATUS_BILLED")

    async def _notify(self, name: str, **facts: str) -> None:
        self.facts |= facts
        if callback := self.request.get("callbacks", {}).get(name):
            body = json.dumps({"event": f"call.{name}", "call": self.json}).encode()
            headers = webhook_headers(body, callback["secrets"][0])
            (await self.http.post(callback["url"], content=body, headers=headers)).raise_for_status()


class FakeUltravox:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.api_key = f"{secrets.token_hex(4)}.{secrets.token_hex(16)}"
        self.calls: dict[str, FakeCall] = {}
        self.faults: Faults[Response] = Faults()
        self.reply_delay = 0.0
        """Seconds between creating a call and saying so."""
        self.page_size = 100
        self._http = http
        self.routes = [
            Route("/api/calls", self._serve, methods=["GET", "POST"]),
            Route("/api/calls/{id}", self._serve, methods=["DELETE"]),
            Route("/api/calls/{id}/messages", self._serve),
        ]

    async def _serve(self, request: Request) -> Response:
        body = await request.body()
        if request.headers.get("x-api-key") != self.api_key:
            return JSONResponse({"detail": "Invalid API key."}, 403)
        if fault := await self.faults.next():
            return fault
        query = request.query_params
        if request.method == "POST":
            return await self._create(json.loads(body))
        if "id" not in request.path_params:
            wanted = {name[9:]: value for name, value in query.items() if name.startswith("metadata.")}
            calls = [call.json for call in self.calls.values()]
            return self._page(
                request, [call for call in calls if wanted.items() <= call.get("metadata", {}).items()]
            )
        if not (call := self.calls.get(request.path_params["id"])):
            return JSONResponse({"detail": "Not found."}, 404)
        if request.method == "GET":
            whole = query.get("mode") == "in_call"
            return self._page(
                request, [each for each in call.messages if whole or each["callStageId"] == str(call.stage)]
            )
        if "billingStatus" not in call.facts:
            return JSONResponse({"detail": "The call is live or unbilled."}, 425)
        del self.calls[call.id]
        return Response(status_code=204)

    async def _create(self, body: dict[str, Any]) -> Response:
        wrong = [name for name, value in body.items() if name not in _ACCEPTED or value is None]
        wrong += [name for name, value in body.get("metadata", {}).items() if not isinstance(value, str)]
        if wrong:
            return JSONResponse({name: ["Not allowed."] for name in wrong}, 400)
        call = FakeCall(self._http, body, facts={"created": _now()})
        self.calls[call.id] = call
        await self.faults.pause(self.reply_delay)
        return JSONResponse(call.json, 201)

    def _page(self, request: Request, items: list[dict[str, Any]]) -> Response:
        start = int(request.query_params.get("cursor", 0))
        end = start + min(int(request.query_params.get("pageSize", 100)), self.page_size)
        more = str(request.url.include_query_params(cursor=end)) if end < len(items) else None
        return JSONResponse(
            {"results": items[start:end], "next": more, "previous": None, "total": len(items)}
        )


def _now() -> str:
    return datetime.now(UTC).isoformat()
