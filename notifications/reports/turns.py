"""Who said what, in a history as Ultravox, OpenAI, Anthropic, Gemini or Vercel's SDK writes it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from griot.config.pace import Pace
from griot.config.text import clean, cut

MAX_TURN = 2000
HISTORY = "conversation_history"
HISTORY_FIELDS = (HISTORY, "turns", "history", "messages")
"""The names under which a request may send one."""
TOOL_RESULT = "<tool_result"
"""How a background tool's result begins. Ultravox stores it as the user's words."""

_CHECKED = 500
_NOT_SPEECH = (TOOL_RESULT, "(New Call)")  # The second is Ultravox's own opening cue.
_SPEAKERS = {"user": "user", "human": "user", "agent": "agent", "assistant": "agent", "model": "agent"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_MACHINERY = ("system", "developer", "tool", "function", "reasoning", "thinking", "thought", "step")
"""A role, a type or a key with one of these in its name holds nobody's words."""


class Turn(BaseModel, frozen=True):
    role: Literal["user", "agent"] = Field(description="Who spoke")
    text: str = Field(description="What they said")


def read_history(history: object) -> list[Turn]:
    """Each message that has someone's words, whole."""
    return list(filter(None, map(_turn, _messages(history))))


async def read_long_history(history: object) -> list[Turn]:
    """The same for a request's, which may have thousands of messages."""
    turns, pace = [], Pace()
    for message in _messages(history):
        if turn := _turn(message):
            turns.append(turn)
        await pace.give_way()
    return turns


def read_turns(history: object, last: int) -> list[Turn]:
    """Only the last of them, as they are stored."""
    newest_first = filter(None, map(_turn, reversed(_messages(history))))
    return last_turns(list(islice(newest_first, last))[::-1], last)


def unread(history: object) -> list[int]:
    """The positions of the last messages that may have had someone's words, but had none to be read."""
    last = list(enumerate(_messages(history)))[-_CHECKED:]
    return [index for index, each in last if not (_text(each) or _is_silent(each))]


def joined(messages: Sequence[Turn]) -> list[Turn]:
    """Consecutive messages of one side are one turn, with a line each."""
    runs = groupby(messages, lambda message: message.role)
    return [Turn(role=role, text="\n".join(each.text for each in run)) for role, run in runs]


def last_joined(messages: Sequence[Turn], count: int) -> list[Turn]:
    """The last turns, as they are stored. The earlier messages are not looked at."""
    runs = islice(groupby(reversed(messages), lambda message: message.role), count)
    return last_turns(joined([each for _, run in runs for each in run][::-1]), count)


def last_user_index(turns: Sequence[Turn]) -> int:
    """Zero if the user has said nothing."""
    return max((index for index, turn in enumerate(turns) if turn.role == "user"), default=0)


def last_turns(turns: Sequence[Turn], count: int) -> list[Turn]:
    """Cut to the length that is stored."""
    kept = turns[max(len(turns) - count, 0) :]
    return [Turn(role=turn.role, text=cut(turn.text, MAX_TURN)) for turn in kept]


def _messages(history: object) -> list[Any]:
    if isinstance(history, str):
        with suppress(ValueError, RecursionError):
            history = json.loads(history)
    return history if isinstance(history, list) else []


def _turn(message: Any) -> Turn | None:
    if (text := _text(message)) and not text.startswith(_NOT_SPEECH):
        return Turn.model_validate({"role": _speaker(message), "text": text})
    return None


def _speaker(message: dict[str, Any]) -> str | None:
    role = message.get("role") or ("user" if "parts" in message else "")  # Gemini leaves the user's out.
    return _SPEAKERS.get(str(role).strip().lower().removeprefix("message_role_"))


def _text(message: object) -> str:
    if not (isinstance(message, dict) and _speaker(message)):
        return ""
    return clean(" ".join(filter(None, map(_words, _parts(message)))))


def _parts(message: dict[str, Any]) -> list[object]:
    given = message.get("text") or message.get("content") or message.get("parts") or []
    return given if isinstance(given, list) else [given]


def _words(part: object) -> str:
    if isinstance(part, dict):
        is_text = str(part.get("type") or "text").lower() in _TEXT_PARTS and not part.get("thought")
        part = part.get("text") if is_text else None
    return str(part) if isinstance(part, str) or type(part) in (int, float) else ""


def _is_silent(message: object) -> bool:
    """Whether it is empty, or is only instructions, reasoning, a tool's call or its result."""
    if not isinstance(message, dict):
        return False
    if not _speaker(message):
        return _is_machinery(message.get("role"), message.get("type"))
    if parts := _parts(message):
        return all(isinstance(part, dict) and _is_machinery(part.get("type"), *part) for part in parts)
    return "" in (message.get("text"), message.get("content")) or _is_machinery(*message)


def _is_machinery(*names: object) -> bool:
    return any(word in str(name).lower() for name in names for word in _MACHINERY)
