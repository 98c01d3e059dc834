"""A tool's arguments as the model meant them, or else what the model is told."""

import json
import re
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from griot.config.text import chosen
from griot.notifications.reports.turns import HISTORY_FIELDS
from griot.voice_tools.runtime.definition import ToolCall
from griot.voice_tools.runtime.reply import Reply

RESERVED = {"call_id", "conversation_id"}
"""Fields of a request that are never a tool's arguments."""
EVIDENCE = {*HISTORY_FIELDS, "generation_id"}
"""A backend may send these to every tool."""

_NULLS = ("", "null", "None", "NULL")
"""What some models write for an optional argument that they mean to leave out."""
_MOMENTS: dict[str, tuple[type[date | time], str]] = {
    "date": (date, "a date such as 2027-01-04"),
    "date-time": (datetime, "a date and time such as 2027-01-04T18:00"),
    "time": (time, "a time such as 18:00"),
}
_NUMBER = re.compile(r"\s*[-+]?[\d.]+\s*")
_MAX_FAULTS = 20

Schema = dict[str, Any]


class Invalid(Exception):
    def __init__(self, causes: dict[str, str], reason: str = "") -> None:
        self.causes = causes
        """By field."""
        self.reason = reason
        """What the tool's own validators said, which the caller may need to hear."""

    def reply(self, call: ToolCall) -> Reply:
        if self.reason:
            return Reply("invalid", call.sentence("refused"), {"reason": self.reason, "errors": self.causes})
        return Reply(
            "invalid", call.sentence("invalid", fields=", ".join(self.causes)), {"errors": self.causes}
        )


def read_arguments(call: ToolCall) -> BaseModel:
    """Raises Invalid."""
    schema = call.tool.schema
    not_arguments = (
        RESERVED if schema.get("additionalProperties") else EVIDENCE - schema["properties"].keys() | RESERVED
    )
    given = {name: value for name, value in call.request.items() if name not in not_arguments}
    meant = _Reader(schema.get("$defs", {})).fields(given, schema, "")
    try:  # As JSON, in which even a strict model takes a date as text.
        return call.tool.arguments.model_validate_json(to_json(meant))
    except ValidationError as error:
        causes, reasons = {}, []
        for fault in error.errors(include_url=False, include_input=False)[:_MAX_FAULTS]:
            cause = re.sub(r"^(Value error|Assertion failed), ", "", fault["msg"])
            causes[".".join(map(str, fault["loc"])) or ", ".join(schema["properties"])] = cause
            if cause != fault["msg"] and not call.tool.is_built_in:
                reasons.append(cause)
        raise Invalid(causes, " ".join(reasons)) from None


class _Reader:
    """Mends what models get wrong, where the schema leaves no doubt. The rest is for pydantic to judge."""

    def __init__(self, definitions: Schema) -> None:
        self._definitions = definitions

    def fields(self, given: dict[str, Any], schema: Schema, path: str) -> dict[str, Any]:
        properties, extra = schema.get("properties", {}), schema.get("additionalProperties")
        meant: dict[str, Any] = {}
        for name, value in given.items():
            options = self._options(properties.get(name, extra if isinstance(extra, dict) else {}))
            is_optional = name in properties and name not in schema.get("required", ())
            if is_optional and value is None and any(each.get("type") == "null" for each in options):
                meant[name] = None
            elif not (is_optional and _is_left_out(value, options)):
                meant[name] = self._value(value, options, f"{path}{name}")
        return meant

    def _value(self, value: Any, options: list[Schema], path: str) -> Any:
        types = {each.get("type") for each in options} - {"null"}
        choices = _choices(options) if isinstance(value, str | int | float) else {}
        if choices and (found := chosen(str(value), choices)) is not None:
            return choices[found]
        if any(each.get("type") == "null" for each in options) and _is_left_out(value, options):
            return None
        if isinstance(value, str) and not types & {"string", None}:
            with suppress(ValueError):  # A nested object sent as text.
                value = parsed if isinstance(parsed := json.loads(value), dict | list) else value
        is_duration = any(each.get("format") == "duration" for each in options)
        if type(value) in (int, float) and types == {"string"} and not is_duration:
            value = str(value).removesuffix(".0")
        if isinstance(value, str) and types == {"string"} and _NUMBER.fullmatch(value):
            return _moment(value, options, path)
        if isinstance(value, dict) and (schema := _object_for(value, options)):
            return self.fields(value, schema, f"{path}.")
        if (
            isinstance(value, list)
            and len(lists := [each for each in options if each.get("type") == "array"]) == 1
        ):
            return self._items(value, lists[0], path)
        return value

    def _items(self, given: list[Any], schema: Schema, path: str) -> list[Any]:
        schemas = [*schema.get("prefixItems", ()), *[schema.get("items", {})] * len(given)]
        return [self._value(each, self._options(schemas[n]), f"{path}.{n}") for n, each in enumerate(given)]

    def _options(self, schema: Schema) -> list[Schema]:
        """The members of a union, or else the one schema, with no reference at their top."""
        if reference := schema.get("$ref"):
            return self._options(self._definitions[reference.rpartition("/")[2]])
        members = schema.get("anyOf") or schema.get("oneOf")
        return [option for each in members for option in self._options(each)] if members else [schema]


def _is_left_out(value: object, options: list[Schema]) -> bool:
    if not isinstance(value, str):
        return value is None
    if value.strip() not in _NULLS or chosen(value, _choices(options)) is not None:
        return False
    takes_empty_text = any(
        each.get("type") == "string" and not each.keys() & {"enum", "const", "format", "pattern", "minLength"}
        for each in options
    )
    return bool(value.strip()) or not takes_empty_text


def _choices(options: list[Schema]) -> dict[str, Any]:
    """By their text. None if it may also be something else."""
    listed = [each.get("enum") or [each.get("const", ...)] for each in options if each.get("type") != "null"]
    choices = [choice for each in listed for choice in each]
    return {} if ... in choices else {str(choice): choice for choice in choices}


def _moment(digits: str, options: list[Schema], path: str) -> str:
    """pydantic would take digits for seconds since 1970, or since midnight."""
    formats = {
        each.get("format") for each in options if each.get("type") == "string" and not _choices([each])
    }
    if not formats or not formats <= _MOMENTS.keys():
        return digits
    kind, example = _MOMENTS[str(min(formats, key=str))]
    with suppress(ValueError):
        if len(digits.strip()) in (2, 4, 6, 8) and digits.strip().isdecimal():
            return kind.fromisoformat(digits.strip()).isoformat()
    raise Invalid({path: f"should be {example}"})


def _object_for(given: dict[str, Any], options: list[Schema]) -> Schema | None:
    """The one member of a union that its tags allow."""

    def fits(schema: Schema) -> bool:
        tags = {
            name: _choices([each]) for name, each in schema.get("properties", {}).items() if name in given
        }
        return all(chosen(str(given[name]), choices) is not None for name, choices in tags.items() if choices)

    objects = [each for each in options if each.get("type") == "object"]
    fitting = objects if len(objects) == 1 else list(filter(fits, objects))
    return fitting[0] if len(fitting) == 1 else None
