"""A stand-in for OpenRouter's chat completions, which refuses what the real one is documented to refuse."""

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


def error(status, message="no", headers=None):
    return JSONResponse({"error": {"code": status, "message": message}}, status, headers)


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
        self.app = Starlette(routes=[Route("/api/v1/chat/completions", self._complete, methods=["POST"])])

    async def hang(self):
        await asyncio.to_thread(self.released.wait)

    async def _complete(self, http):
        self.requests.append(request := await http.json())
        if http.headers.get("authorization") != (self.key and f"Bearer {self.key}"):
            return error(401)
        if problem := _problem(request):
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


def _problem(request):
    messages = request["messages"]
    thinks = request["model"].startswith("anthropic/") and request["reasoning"]["effort"] != "none"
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
