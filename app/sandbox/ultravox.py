"""A mock of Ultravox's REST API: calls, and the account's tools, agents, webhooks, voices and models."""

import json
import re
import secrets
import uuid
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from griot.app.sandbox.call import FakeCall, now
from griot.app.sandbox.faults import Faults

_TEMPLATE_FIELDS = {
    *("systemPrompt", "model", "temperature", "voice", "externalVoice", "voiceOverrides", "languageHint"),
    *("selectedTools", "medium", "initialOutputMedium", "joinTimeout", "maxDuration", "timeExceededMessage"),
    *("inactivityMessages", "firstSpeakerSettings", "vadSettings", "recordingEnabled", "dataConnection"),
    *("sharedSecrets", "retentionPolicy"),
}
_CALL_FIELDS = {*_TEMPLATE_FIELDS, "metadata", "callbacks", "initialState", "initialMessages"}
_IDS = {"tools": "toolId", "agents": "agentId", "webhooks": "webhookId"}
_UPDATES = {"tools": ("PUT",), "agents": ("PATCH",), "webhooks": ("PUT", "PATCH")}
_MAX_NAMES = {"tools": 40, "agents": 64, "webhooks": 0}


class FakeUltravox:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.api_key = f"{secrets.token_hex(4)}.{secrets.token_hex(16)}"
        self.calls: dict[str, FakeCall] = {}
        self.account: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in _IDS}
        self.models = ["ultravox-v0.7", "ultravox-v0.6"]
        self.voices = [
            {"voiceId": str(uuid.uuid4()), "name": name, "primaryLanguage": language}
            for name, language in (("Sample-English", "en"), ("Sample-French", "fr"))
        ]
        self.changes: list[tuple[str, str, Any]] = []
        """The method, path and body of every request but a GET."""
        self.faults: Faults[Response] = Faults()
        self.reply_delay = 0.0
        """Seconds between creating a call and saying so."""
        self.page_size = 100
        self.places: int | None = None
        """How many calls the account may have at once. One that nobody has joined holds a place too."""
        self.counts_unjoined = True
        """Whether the account's `activeCalls` includes those, which is not documented."""
        self._http = http
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        paths = ("/api/{kind}", "/api/{kind}/{id}", "/api/{kind}/{id}/{part}")
        self.routes = [Route(path, self._serve, methods=methods) for path in paths]

    async def start_agent_call(self, agent_id: str) -> FakeCall:
        """As when a telephone number points at an agent: the call has no metadata and no callbacks."""
        agent = self.account["agents"][agent_id]
        tools = [
            each | {"temporaryTool": self.account["tools"][each["toolId"]]["definition"]}
            if "toolId" in each
            else each
            for each in agent["callTemplate"]["selectedTools"]
        ]
        call = self._add_call(agent["callTemplate"] | {"selectedTools": tools})
        call.facts |= {"agentId": agent_id, "agent": {"agentId": agent_id, "name": agent["name"]}}
        await call.start()
        return call

    async def _serve(self, request: Request) -> Response:
        body, path = json.loads(await request.body() or "null"), request.path_params
        if request.headers.get("x-api-key") != self.api_key:
            return JSONResponse({"detail": "Invalid API key."}, 403)
        if fault := await self.faults.next():
            return fault
        if request.method != "GET":
            self.changes.append((request.method, request.url.path, body))
        if path["kind"] == "accounts":
            active = [each for each in self._unended() if self.counts_unjoined or each.is_live]
            return JSONResponse({"allowedConcurrentCalls": self.places, "activeCalls": len(active)})
        if path["kind"] == "models":
            return self._page(request, [{"name": name} for name in self.models])
        if path["kind"] == "voices":
            language = request.query_params.get("primaryLanguage")
            return self._page(
                request, [each for each in self.voices if language in (None, each["primaryLanguage"])]
            )
        if path["kind"] in _IDS:
            return self._serve_account(request, path["kind"], path.get("id"), body)
        if "id" in path:
            return await self._serve_call(request, path["id"], body)
        return await self._create(request, body) if request.method == "POST" else self._list_calls(request)

    def _serve_account(self, request: Request, kind: str, id: str | None, body: Any) -> Response:
        stored = self.account[kind]
        if request.method == "GET":
            search = request.query_params.get("search", "")
            return self._page(request, [each for each in stored.values() if search in each.get("name", "")])
        if id and id not in stored:
            return _not_found()
        if id and request.method == "DELETE":
            del stored[id]
            return Response(status_code=204)
        if id and request.method not in _UPDATES[kind]:
            return JSONResponse({"detail": "Method not allowed."}, 405)
        if len(body.get("name", "")) > _MAX_NAMES[kind]:
            return JSONResponse({"name": ["Too long."]}, 400)
        if len(body.get("url", "")) > 200 or any(len(each) > 120 for each in body.get("secrets", ())):
            return JSONResponse({"detail": "The URL or a secret is too long."}, 400)
        if refusal := self._refusal(body.get("callTemplate", {}), _TEMPLATE_FIELDS):
            return refusal
        before = stored[id] if id and request.method == "PATCH" else {}
        if "callTemplate" in before:  # The least helpful reading: a key that is left out stays.
            body = body | {"callTemplate": before["callTemplate"] | body["callTemplate"]}
        key = id or str(uuid.uuid4())
        stored[key] = before | body | {_IDS[kind]: key, "created": now()}
        return JSONResponse(stored[key], 200 if id else 201)

    def _list_calls(self, request: Request) -> Response:
        query = request.query_params.items()
        wanted = {
            name.removeprefix("metadata."): value for name, value in query if name.startswith("metadata.")
        }
        calls = [call.json for call in self.calls.values()]
        return self._page(
            request, [call for call in calls if wanted.items() <= call.get("metadata", {}).items()]
        )

    async def _serve_call(self, request: Request, id: str, body: Any) -> Response:
        if not (call := self.calls.get(id)) or call.is_auto_deleted:
            return _not_found()
        if request.method == "GET" and "part" not in request.path_params:
            return JSONResponse(call.json)
        if request.method == "GET":
            whole = request.query_params.get("mode") == "in_call"
            return self._page(
                request, [each for each in call.messages if whole or each["callStageId"] == str(call.stage)]
            )
        if request.method == "POST":
            if not call.is_live:
                return JSONResponse({"detail": "The call is not active."}, 422)
            await call.receive(body)
        elif "billingStatus" in call.facts:
            del self.calls[call.id]
        else:
            return JSONResponse({"detail": "The call is live or unbilled."}, 425)
        return Response(status_code=204)

    async def _create(self, request: Request, body: dict[str, Any]) -> Response:
        if refusal := self._refusal(body, _CALL_FIELDS):
            return refusal
        if self.places and len(self._unended()) >= self.places:
            return JSONResponse({"detail": "Too many concurrent calls."}, 429, {"Retry-After": "30"})
        prior = self.calls.get(prior_id := request.query_params.get("priorCallId", ""))
        if prior_id and (not prior or prior.is_auto_deleted or "initialMessages" in body):
            return JSONResponse({"priorCallId": ["Unknown, or given with initialMessages."]}, 400)
        call = self._add_call((prior.request if prior else {}) | body)
        call.prior = prior
        await self.faults.pause(self.reply_delay)
        return JSONResponse(call.json, 201)

    def _unended(self) -> list[FakeCall]:
        return [call for call in self.calls.values() if "ended" not in call.facts]

    def _refusal(self, fields: dict[str, Any], known: set[str]) -> Response | None:
        wrong = {name: "Not allowed." for name, value in fields.items() if name not in known or value is None}
        if not all(isinstance(value, str) for value in fields.get("metadata", {}).values()):
            wrong["metadata"] = "Values must be strings."
        if not re.fullmatch(r"\d+(\.\d+)?s", fields.get("maxDuration", "1s")):
            wrong["maxDuration"] = "Not a duration."
        if fields.get("voice") not in (
            None,
            *(each[key] for each in self.voices for key in ("name", "voiceId")),
        ):
            wrong["voice"] = "No such voice."
        return JSONResponse({name: [cause] for name, cause in wrong.items()}, 400) if wrong else None

    def _add_call(self, request: dict[str, Any]) -> FakeCall:
        call = FakeCall(
            self._http, request, facts={"created": now()}, webhooks=list(self.account["webhooks"].values())
        )
        self.calls[call.id] = call
        return call

    def _page(self, request: Request, items: list[dict[str, Any]]) -> Response:
        start = int(request.query_params.get("cursor", 0))
        end = start + min(int(request.query_params.get("pageSize", 100)), self.page_size)
        more = str(request.url.include_query_params(cursor=end)) if end < len(items) else None
        return JSONResponse(
            {"results": items[start:end], "next": more, "previous": None, "total": len(items)}
        )


def _not_found() -> Response:
    return JSONResponse({"detail": "Not found."}, 404)
