"""Tools with no code: the profile declares arguments and a URL, and the call is forwarded, signed."""

import re
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import from_json, to_json

from griot.config.env import Env, EnvSettings
from griot.config.files import ConfigError
from griot.config.log import log
from griot.config.schema import HEADER_SETTING, Argument, ToolEntry
from griot.config.table import Text
from griot.config.text import clean, cut
from griot.notifications.http import fetch, status_error
from griot.notifications.reports.report import as_text
from griot.notifications.retry import SendError
from griot.notifications.signing import WebhookKeys, webhook_headers
from griot.voice_tools.runtime.definition import Tool, ToolCall
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.runs import OutcomeUnknown

_SLOT = re.compile(r"\{([\w.]+)\}")
_CONTEXT_SLOT = re.compile(r"call_id|conversation_id|agent|model|prompt_version|user[._]\w+")
_REFUSALS = (409, 422)
_GATEWAY_TIMEOUT = 504
_MAX_TEXT = 2000


class ForwardSettings(EnvSettings):
    forward_secret: WebhookKeys
    """Signs the requests of forwarded tools. `griot webhook-secret` makes one."""


class ForwardedReply(BaseModel, extra="allow"):
    """What the receiver sends back. Other fields are passed on to the model."""

    status: Text = "ok"
    message: Text | None = None
    reaction: Literal["speaks", "listens", "speaks-once"] | None = None
    response_type: Literal["hang-up", "new-stage", "send-to-thread"] | None = None


def forwarded(name: str, entry: ToolEntry, env: Env) -> Tool | None:
    """None while a secret that it needs is unset. A tool with headers of its own need not be signed."""
    signing = env.optional(ForwardSettings)
    unset = [setting for setting in entry.header_settings if not env.get(setting)]
    if not (signing or entry.headers):
        unset.append("GRIOT_FORWARD_SECRET")
    if unset:
        env.warnings.append(f"the tool {name} is off until {', '.join(unset)} is set")
        return None
    headers = {
        key: HEADER_SETTING.sub(lambda found: str(env.get(found[1])), value)
        for key, value in entry.headers.items()
    }
    if wrong := [key for key, value in headers.items() if not (value.isascii() and value.isprintable())]:
        raise ConfigError(f"tools.{name}.headers.{wrong[0]}: should be printable ASCII on one line")

    named = _SLOT.findall(str(entry.url))
    slots = [slot for slot in named if slot in entry.arguments or _CONTEXT_SLOT.fullmatch(slot)]
    for slot in sorted(set(named) - set(slots)):
        env.warnings.append(
            f"tools.{name}.url: {{{slot}}} is not an argument or a context's field, so it is sent as it is"
        )

    async def forward(arguments: BaseModel, call: ToolCall) -> Reply:
        if not (http := call.state.http):
            return call.say("unavailable")
        values = _slot_values(arguments, call)
        if empty := [slot for slot in slots if not values.get(slot)]:
            return _lacking(empty, entry, call)
        url, body = _request(entry, arguments, call, {slot: values[slot] for slot in slots})
        sent = httpx.Headers({"content-type": "application/json"} if body else {})
        if signing:
            sent.update(webhook_headers(signing.forward_secret, f"msg_{call.idempotency_key}", body))
        sent.update(headers)
        method = entry.method.upper()
        try:
            response, content = await fetch(http, method, url, content=body, headers=sent, timeout=None)
        except SendError as error:
            if error.may_have_arrived and method != "GET":
                raise OutcomeUnknown(str(error)) from None
            raise
        if response.is_success:
            return _reply(_decoded(response, content, call), call)
        if response.status_code in _REFUSALS or (response.status_code == 404 and slots):
            return call.refusal(_decoded(response, content, call))
        if response.status_code == _GATEWAY_TIMEOUT and method != "GET":  # The server behind it may go on.
            raise OutcomeUnknown("HTTP 504")
        raise status_error(response)

    # Fields go by aliases, so that an argument may have a name that pydantic keeps for itself.
    fields: dict[str, Any] = {f"{key}_": _field(key, argument) for key, argument in entry.arguments.items()}
    config = ConfigDict(allow_inf_nan=False, protected_namespaces=())
    return Tool(name, "", create_model(name, __config__=config, **fields), forward)


def _slot_values(arguments: BaseModel, call: ToolCall) -> dict[str, str]:
    """Only an argument that the profile declares can stand for a field of the context."""
    context = call.context.model_dump(exclude={"user"}) | call.conversation.as_field
    context |= {f"user{dot}{key}": each for key, each in (call.context.user or {}).items() for dot in "._"}
    return {name: as_text(value) for name, value in (context | arguments.model_dump(by_alias=True)).items()}


def _lacking(slots: list[str], entry: ToolEntry, call: ToolCall) -> Reply:
    if own := [slot for slot in slots if slot in entry.arguments]:
        return call.say("invalid", fields=", ".join(own))
    log.warning("tool.unavailable", extra={"tool": call.tool.name, "error": f"the caller has no {slots[0]}"})
    return call.say("unavailable")


def _segment(value: str) -> str:
    """`quote` leaves dots alone, but `..` would climb out of the path."""
    return quote(value, safe="") if value.strip(".") else value.replace(".", "%2E")


def _request(
    entry: ToolEntry, arguments: BaseModel, call: ToolCall, slots: dict[str, str]
) -> tuple[str, bytes]:
    """The URL and the body. GET and DELETE have no body, so their other arguments go in the query."""
    url = _SLOT.sub(lambda slot: _segment(slots[slot[1]]) if slot[1] in slots else slot[0], str(entry.url))
    if entry.method in ("get", "delete"):
        given = arguments.model_dump(by_alias=True, exclude_none=True)
        query = httpx.QueryParams({name: value for name, value in given.items() if name not in slots})
        return str(httpx.URL(url).copy_with(params=query.merge(httpx.URL(url).params))), b""
    body = {
        "tool": call.tool.name,
        "channel": call.conversation.mode,
        "call_id": call.conversation.id if call.conversation.mode == "voice" else None,
        "arguments": arguments.model_dump(by_alias=True),
        "context": call.context,
    }
    return url, to_json(body)


def _decoded(response: httpx.Response, content: bytes, call: ToolCall) -> Any:
    """Its JSON, which is UTF-8, or else the start of its text."""
    with suppress(ValueError):
        return from_json(content.decode("utf-8-sig").strip() or "{}", allow_inf_nan=False)
    text = content.decode(response.encoding or "utf-8", "replace")
    if "json" in response.headers.get("content-type", "") or "\ufffd" in text:
        log.warning("tool.reply_unreadable", extra={"tool": call.tool.name, "error": "is not JSON in UTF-8"})
    return cut(clean(text), _MAX_TEXT)


def _reply(value: Any, call: ToolCall) -> Reply:
    """It is done, whatever the reply holds. What is not shaped as an answer goes under `result`."""
    try:
        answer = ForwardedReply.model_validate(value)
    except ValidationError:
        return Reply("ok", call.sentence("result"), {"result": value})
    if answer.response_type == "hang-up" and not answer.message:
        return Reply(answer.status, call.sentence("result"), {"farewell": ""}, response_type="hang-up")
    message = answer.message or call.sentence("result")
    return Reply(answer.status, message, answer.model_extra or {}, answer.reaction, answer.response_type)


def _field(name: str, argument: Argument) -> tuple[Any, Any]:
    kind = argument.annotation
    if argument.required:
        return kind, Field(alias=name, description=argument.description)
    return kind | None, Field(None, alias=name, description=argument.description)
