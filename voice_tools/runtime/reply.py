"""What a tool answers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic_core import from_json, to_json

from griot.config.log import log
from griot.voice_tools.conversations.records import ToolUse

_CODE = re.compile(r"[a-z0-9_-]{1,30}")
"""A forwarded tool's status may be any text, and only a code is kept."""


class Refused(Exception):
    """Raise it from a tool that has done nothing. The model hears the reason, and the use is not counted."""


@dataclass(frozen=True)
class Reply:
    status: str
    message: str
    """What to say, or what to do next: no ids, URLs, emoji or error text."""
    data: Mapping[str, Any] = field(default_factory=dict)
    reaction: Literal["speaks", "listens", "speaks-once"] | None = None
    response_type: Literal["hang-up", "new-stage", "send-to-thread"] | None = None
    report_id: str | None = None
    done: bool = True
    """If not, the use is not counted towards a limit, and a repeat runs again."""

    @property
    def is_failure(self) -> bool:
        return self.status in ("invalid", "unavailable")

    @property
    def is_counted(self) -> bool:
        return self.done and not self.is_failure

    @property
    def body(self) -> dict[str, Any]:
        ours = {"status": self.status, "message": self.message}
        if any(self.data.get(name, value) != value for name, value in ours.items()):
            return {"result": self.data, **ours}  # Such as an order's own status.
        return {**self.data, **ours}

    @property
    def voice_body(self) -> dict[str, Any]:
        """Ultravox reads the body of a special response itself, so that holds its fields and no others."""
        data = self.data
        match self.response_type:
            case "hang-up":  # No model reads this: the message is spoken as it stands.
                farewell = data.get("farewell", self.message)
                return {"strict": bool(data.get("strict", True)), "message": farewell}
            case "send-to-thread" if "dataMessage" in data:
                text = data.get("callingThreadResultText", self.message)
                return {"callingThreadResultText": text, "dataMessage": data["dataMessage"]}
            case "new-stage":
                return {**data, "toolResultText": self.message}
        return self.body

    def as_use(self, tool_name: str, at: datetime, seconds: float) -> ToolUse:
        status = self.status if _CODE.fullmatch(self.status) else "answered"
        has_failed = self.is_failure or self.status == "unsure"
        return ToolUse(name=tool_name, status=status, at=at, ms=round(seconds * 1000, 1), failed=has_failed)


def as_data(value: object) -> dict[str, Any]:
    """As a JSON object. NaN becomes null, and what JSON has no form for becomes text."""
    if isinstance(value, Mapping):
        value = dict(value)
    try:
        plain = from_json(to_json(value, inf_nan_mode="null", bytes_mode="base64", serialize_unknown=True))
    except ValueError:  # The tool has acted, so its use must still count.
        log.exception("tool.result_not_json")
        plain = None
    if plain is None:
        return {}
    return plain if isinstance(plain, dict) else {"result": plain}
