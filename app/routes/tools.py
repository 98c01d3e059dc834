"""Each tool's two routes: one for Ultravox, one for the chat backend."""

import time
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from griot.app.http import ignored
from griot.app.http.auth import BACKEND, TOOL
from griot.app.http.bodies import read_object
from griot.app.http.examples import example_of
from griot.app.http.problems import Problem, bad_field
from griot.app.http.routing import Endpoint, own_path, reply
from griot.app.service import Service
from griot.config.context import MAX_ID, Id, Mode
from griot.config.log import log
from griot.notifications.clock import now
from griot.notifications.reports.turns import HISTORY_FIELDS
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.review.distress import report_distress
from griot.voice_tools.runtime.arguments import EVIDENCE
from griot.voice_tools.runtime.definition import Tool
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.schemas import parameters

_OURS = ("invalid", "unavailable", "limited", "duplicate", "started", "refused", "unsure")
_ID = TypeAdapter(Id)
_ID_FIELD = {"voice": "call_id", "chat": "conversation_id"}
_ABOUT_ID = {
    "voice": {"description": "Ultravox's id for the call", "examples": ["call-1"]},
    "chat": {"description": "Your own id for the conversation", "examples": ["c-1"]},
}
_ADVICE = {
    "voice": "In the tool definition, locate every parameter at PARAMETER_LOCATION_BODY, and add the "
    "automatic parameter call_id with the knownValue KNOWN_PARAM_CALL_ID. `griot profile show` prints one.",
    "chat": "Send the model's arguments with conversation_id added.",
}


class ToolReply(BaseModel, extra="allow"):
    status: str = Field(
        description="Such as `ok`, `invalid` or `unavailable`. Any data of the tool's is beside it"
    )
    message: str = Field(description="What the model should say or do next")


def endpoints(service: Service) -> Iterator[Endpoint]:
    for tool in service.toolbox.tools.values():
        yield _endpoint(service, tool, "voice")
        yield _endpoint(service, tool, "chat")

    names = list(service.toolbox.tools)
    about = Field(description="The tool's name", examples=names[:1] or ["my_tool"])

    async def unknown(service: Service, tool: Annotated[str, about], request: Request) -> Response:
        """Answers for a tool's name as the model spells it, and says which tools there are."""
        if found := service.toolbox.tools.get(tool):
            mode: Mode = "voice" if own_path(request.scope).startswith("/api/voice/") else "chat"
            return await _call(service, found, mode, request)
        slugs = ", ".join(each.slug for each in service.toolbox.tools.values())
        raise Problem(404, f"tool: should be one of {slugs}")

    example = _example(_body(service, service.toolbox.tools[names[0]], "chat")) if names else {}
    yield Endpoint("POST", "/api/voice/tools/{tool}", [TOOL], unknown, reply=ToolReply)
    yield Endpoint(
        "POST",
        "/api/chat/tools/{tool}",
        [BACKEND],
        unknown,
        reply=ToolReply,
        sent=dict[str, Any],
        example=example,
    )


def _endpoint(service: Service, tool: Tool, mode: Mode) -> Endpoint:
    async def handler(service: Service, request: Request) -> Response:
        return await _call(service, tool, mode, request)

    schema = _body(service, tool, mode)
    content = {"application/json": {"schema": schema, "example": _example(schema)}}
    openapi = {
        "operationId": f"{mode}_{tool.name}",
        "description": tool.description,
        "requestBody": {"required": True, "content": content},
    }
    credential = TOOL if mode == "voice" else BACKEND
    return Endpoint(
        "POST", f"/api/{mode}/tools/{tool.slug}", [credential], handler, reply=ToolReply, openapi=openapi
    )


def _body(service: Service, tool: Tool, mode: Mode) -> dict[str, Any]:
    """The schema of a request to it."""
    schema = parameters(tool, service.profile)
    schema["properties"][_ID_FIELD[mode]] = _ID.json_schema() | _ABOUT_ID[mode]
    schema["required"] = [_ID_FIELD[mode], *schema["required"]]
    return schema


def _example(schema: dict[str, Any]) -> Any:
    """With every argument, since a tool may need one of several that are each optional."""
    return {name: example_of(each) for name, each in schema["properties"].items()}


async def _call(service: Service, tool: Tool, mode: Mode, request: Request) -> Response:
    started, at = time.perf_counter(), now()
    body = await read_object(request, advice=_ADVICE[mode])
    try:
        id = _ID.validate_python(body.get(_ID_FIELD[mode]))
    except ValidationError:
        # A wrong tool definition must not silence a child.
        if distress := await service.toolbox.read(tool.name, body):
            await report_distress(service.tool_state, service.profile, distress, None, source=mode)
        cause = f"is required, as text of at most {MAX_ID} characters. {_ADVICE[mode]}"
        raise bad_field(_ID_FIELD[mode], cause) from None
    conversation = call_conversation(id) if mode == "voice" else Conversation("chat", id)
    ignored.note_unread(request, body, HISTORY_FIELDS)
    if tool.arguments.model_config.get("extra") != "allow":
        ignored.note_unused(request, body, {_ID_FIELD[mode], *EVIDENCE, *ignored.field_names(tool.arguments)})
    result = await service.runner.run(tool, conversation, body, at, request.is_disconnected)

    seconds = time.perf_counter() - started
    service.recorder.add(conversation, result.as_use(tool.name, at, seconds))
    # A forwarded tool's status is someone else's text: it may not grow the metrics or reach the logs.
    status = (
        result.status if not service.profile.tools[tool.name].url or result.status in _OURS else "answered"
    )
    service.metrics.tool_seconds.labels(tool.name).observe(seconds)
    service.metrics.tool_calls.labels(tool.name, status).inc()
    facts = {
        "tool": tool.name,
        "status": status,
        mode: id,
        "report": result.report_id,
        "ms": round(seconds * 1000, 1),
    }
    log.info("tool.called", extra=facts)
    return _response(result, mode)


def _response(result: Reply, mode: Mode) -> Response:
    headers = {"X-Report-Id": result.report_id}
    if mode == "voice":
        headers |= {
            "X-Ultravox-Agent-Reaction": result.reaction,
            "X-Ultravox-Response-Type": result.response_type,
        }
    body = result.voice_body if mode == "voice" else result.body
    return reply(body, headers={name: value for name, value in headers.items() if value})
