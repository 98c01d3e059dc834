"""What was said in a conversation, and what its tools did."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from griot.notifications.reports.report import as_text
from griot.notifications.reports.turns import TOOL_RESULT, Turn, read_history

MASK = "**********"
_LATE_RESULT = re.compile(rf'{TOOL_RESULT} name="(\w+)">(.*)</tool_result>', re.DOTALL)

Secrets = Callable[[str], Collection[str]]
"""The names of a tool's secret arguments."""


@dataclass
class ToolExchange:
    name: str
    arguments: str = ""
    result: str | None = None
    failed: bool = False
    role: Literal["tool"] = "tool"

    @property
    def status(self) -> str | None:
        result = parsed(self.result)
        return as_text(result.get("status")) or None if isinstance(result, dict) else None


Step = Turn | ToolExchange


@dataclass
class Transcript:
    steps: list[Step]
    call_summary: str | None = None

    @cached_property
    def turns(self) -> list[Turn]:
        return [step for step in self.steps if isinstance(step, Turn)]

    @property
    def has_user_turn(self) -> bool:
        return any(turn.role == "user" for turn in self.turns)

    @property
    def exchanges(self) -> list[ToolExchange]:
        return [step for step in self.steps if isinstance(step, ToolExchange)]


def parsed(text: str | None) -> Any:
    """The text itself, unless it is JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text or "null", parse_constant=str)
    return text


def from_ultravox(messages: list[dict[str, Any]], secrets: Secrets) -> Transcript:
    """The turns, and between them each tool call with its result. Secret arguments are masked."""
    transcript, unanswered = Transcript([]), dict[str, ToolExchange]()
    for message in messages:
        role, name, text = message.get("role"), as_text(message.get("toolName")), as_text(message.get("text"))
        id = as_text(message.get("invocationId")) or name
        if role == "MESSAGE_ROLE_TOOL_CALL":
            unanswered[id] = ToolExchange(name, text)
            transcript.steps.append(unanswered[id])
        elif role == "MESSAGE_ROLE_TOOL_RESULT":
            if not (exchange := unanswered.pop(id, None)):
                transcript.steps.append(exchange := ToolExchange(name))
            exchange.result, exchange.failed = text, bool(message.get("errorDetails"))
        elif late := _LATE_RESULT.match(text):
            started = (
                each for each in transcript.exchanges if (each.name, each.status) == (late[1], "started")
            )
            if exchange := next(started, None):
                exchange.result = late[2]
        else:
            transcript.steps += read_history([message])
    for exchange in transcript.exchanges:
        if names := {name.casefold() for name in secrets(exchange.name)}:
            _mask(exchange, names)
    return transcript


def _mask(exchange: ToolExchange, names: set[str]) -> None:
    """By name at any depth, and wherever the result repeats one."""
    values: set[str] = set()

    def masked(value: Any) -> Any:
        if isinstance(value, str) and isinstance(inner := parsed(value), dict | list):
            value = inner  # A model may send an object as text.
        if isinstance(value, dict):
            values.update(as_text(each) for name, each in value.items() if name.casefold() in names)
            return {name: MASK if name.casefold() in names else masked(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        if isinstance(value, str):
            for secret in filter(None, values):
                value = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, value)
        return value

    arguments = parsed(exchange.arguments)
    exchange.arguments = _as_json(masked(arguments)) if isinstance(arguments, dict) else MASK
    exchange.result = exchange.result and _as_json(masked(parsed(exchange.result)))


def _as_json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
