"""A stand-in for OpenRouter, which refuses what the real one is documented or reported to refuse."""

import asyncio
import inspect
import json
import threading

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.evals.tutors import TUTORS

KEY = "sk-or-test"
COST = 0.001
USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 30,
    "prompt_tokens_details": {"cached_tokens": 60},
    "completion_tokens_details": {"reasoning_tokens": 10},
    "cost": COST,
}
SCHEMA = ["response_format", "structured_outputs"]
_NOT_PARAMETERS = {"model", "messages", "provider"}
_MAX_UNIONS = 16


def error(status, message="no", headers=None):
    return JSONResponse({"error": {"code": status, "message": message}}, status, headers)


def over_budget(seconds=120):
    """The 402 that passes once other requests have ended."""
    body = {"code": 402, "message": "no", "metadata": {"limit_source": "openrouter_in_flight_budget"}}
    return JSONResponse({"error": body}, 402, {"Retry-After": str(seconds)})


def completion(content, finish_reason="stop", usage=USAGE, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return JSONResponse({"id": "gen-1", "choices": [choice], "usage": usage})


def reasoning(call_id):
    return [
        {"type": "reasoning.text", "text": " hm\r\n", "signature": f"signed-{call_id}", "index": 0},
        {"type": "reasoning.encrypted", "data": "opaque", "format": "anthropic-claude-v1", "index": 1},
    ]


def tool_call(name, arguments, content=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": f"call-{len(text)}", "type": "function", "function": {"name": name, "arguments": text}}
    return completion(content, "tool_calls", tool_calls=[call], reasoning_details=reasoning(call["id"]))


def said(request):
    return next(each["content"] for each in reversed(request["messages"]) if each["role"] == "user")


class OpenRouter:
    def __init__(self):
        self.tutors = dict(TUTORS)
        self.key = KEY
        self.requests = []
        self.released = threading.Event()
        self.intercept = lambda request: None
        """May return a response, or an awaitable of one, to send in place of the tutor's."""
        self.models = []
        """What /models lists."""
        self.zdr = {}
        """By model, the parameters of each zero-retention endpoint. Any other model has the usual one."""
        routes = [
            Route("/api/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/api/v1/key", self._key),
            Route("/api/v1/models", self._models),
            Route("/api/v1/endpoints/zdr", self._zdr),
        ]
        self.app = Starlette(routes=routes)

    async def hang(self):
        await asyncio.to_thread(self.released.wait)

    def _has_key(self, http):
        return http.headers.get("authorization") == (self.key and f"Bearer {self.key}")

    async def _key(self, http):
        return JSONResponse({"data": {"limit_remaining": None}}) if self._has_key(http) else error(401)

    async def _models(self, http):
        return JSONResponse({"data": self.models})

    async def _zdr(self, http):
        endpoints = [
            {"model_id": model["id"], "supported_parameters": parameters}
            for model in self.models
            for parameters in self._zdr_endpoints(model["id"])
        ]
        return JSONResponse({"data": endpoints})

    def _zdr_endpoints(self, model):
        limit = "max_completion_tokens" if model.removeprefix("~").startswith("openai/") else "max_tokens"
        return self.zdr.get(model, [[*SCHEMA, limit]])

    def _has_endpoint(self, request):
        routing = request.get("provider", {})
        needed = request.keys() - _NOT_PARAMETERS if routing.get("require_parameters") else set()
        return not routing.get("zdr") or any(map(needed.issubset, self._zdr_endpoints(request["model"])))

    async def _complete(self, http):
        self.requests.append(request := await http.json())
        if not self._has_key(http):
            return error(401)
        if not self._has_endpoint(request):
            return error(404, "No endpoints found that can handle the requested parameters")
        if problem := _problem(request) or _schema_problem(request):
            return error(400, problem)
        response = self.intercept(request)
        return (await response if inspect.isawaitable(response) else response) or self._tutor(request)

    def _tutor(self, request):
        if request["model"] not in self.tutors:
            return error(400, f"{request['model']} is not a valid model ID")
        script = self.tutors[request["model"]]
        reply = next((script[start] for start in script if said(request).startswith(start)), "Hein ?")
        if isinstance(reply, str):
            return completion(reply)
        return completion(reply[2]) if request["messages"][-1]["role"] == "tool" else tool_call(*reply[:2])


def _schemas(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ())):
        yield from _schemas(inner)


def _schema_problem(request):
    if not (wanted := request.get("response_format", {}).get("json_schema")):
        return None
    maker, schemas = request["model"].removeprefix("~").partition("/")[0], list(_schemas(wanted["schema"]))
    if maker == "anthropic":
        unions = [each for each in schemas if "anyOf" in each or isinstance(each.get("type"), list)]
        if any("type" in each and ("enum" in each or "anyOf" in each) for each in unions):
            return "an enum is beside a list of types, or a type beside anyOf"
        if len(unions) > _MAX_UNIONS:
            return "too many parameters with union types"
    if maker == "openai" and wanted.get("strict"):
        for each in schemas:
            if "type" not in each and "anyOf" not in each:
                return "a schema must have a type"
            is_closed = each.get("additionalProperties") is False
            if "properties" in each and not (
                is_closed and {*each.get("required", ())} == {*each["properties"]}
            ):
                return "an object must require every property, and allow no other"
    return None


def _problem(request):
    messages = request["messages"]
    effort = request.get("reasoning", {}).get("effort", "none")
    thinks = request["model"].startswith("anthropic/") and effort != "none"
    if thinks and (request.get("temperature", 1) != 1 or request["max_tokens"] <= 1024):
        return "thinking needs a temperature of 1, and max_tokens above its budget"
    for index, message in enumerate(messages):
        for offset, call in enumerate(message.get("tool_calls", ()), 1):
            if message.get("reasoning_details") != reasoning(call["id"]):
                return "reasoning_details were changed"
            if "tools" not in request or messages[index + offset].get("tool_call_id") != call["id"]:
                return "a tool call has no result"
        if not (message["content"] or message.get("tool_calls")):
            return "a message is empty"
    return None
