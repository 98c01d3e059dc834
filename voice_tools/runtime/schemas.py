"""A tool as each kind of model is told of it, generated from its definition."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from griot.config.profile import Profile
from griot.notifications.reports.turns import HISTORY
from griot.notifications.storage.keys import digest
from griot.voice_tools.conversations.agents import TOOL_SECRET
from griot.voice_tools.runtime.definition import DEADLINE_SECONDS, Tool

_BODY = "PARAMETER_LOCATION_BODY"


class Indescribable(Exception):
    pass


def parameters(tool: Tool, profile: Profile) -> dict[str, Any]:
    """The arguments' JSON Schema, in the form that every provider takes: whole, with no references."""
    schema = _plain(tool.schema, tool.schema.get("$defs", {}), ())
    if "properties" not in schema:
        raise Indescribable("they should be named fields")
    properties = schema["properties"]
    for name, choices in tool.choices(profile).items() if tool.choices else ():
        properties[name]["enum"] = list(choices)
        if isinstance(choices, Mapping):
            properties[name]["description"] += "".join(f"\n{key}: {text}" for key, text in choices.items())
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


class _MarkingSecrets(GenerateJsonSchema):
    """pydantic marks a `SecretStr` as `writeOnly`, but not a `Secret[int]`."""

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        serializer = schema.get("serialization", {}).get("function")
        is_secret = "_secret" in getattr(serializer, "__name__", "")
        return super().generate_inner(schema) | ({"writeOnly": True} if is_secret else {})


@cache
def secret_names(arguments: type[BaseModel]) -> set[str]:
    """Those of the secret arguments, at any depth, as a model is told of them."""
    schema = arguments.model_json_schema(schema_generator=_MarkingSecrets)
    names: set[str] = set()

    def visit(node: Any, name: str) -> None:
        if isinstance(node, list):
            for each in node:
                visit(each, name)
        elif isinstance(node, dict):
            names.update([name] if node.get("writeOnly") is True else [])
            for key, each in node.items():
                for inner_name, inner in each.items() if key == "properties" else [(name, each)]:
                    visit(inner, inner_name)

    visit(_plain(schema, schema.get("$defs", {}), ()), "")
    return names


def chat_tool(tool: Tool, profile: Profile) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": parameters(tool, profile)}
    return {"type": "function", "function": function}


def ultravox_definition(tool: Tool, profile: Profile, public_url: str) -> dict[str, Any]:
    schema = parameters(tool, profile)
    automatic = {"call_id": "KNOWN_PARAM_CALL_ID"}
    if tool.files_reports and profile.reports.turns:
        automatic[HISTORY] = "KNOWN_PARAM_CONVERSATION_HISTORY"
    security = {
        "options": [{"requirements": {TOOL_SECRET: {"headerApiKey": {"name": profile.secret_header}}}}]
    }
    wait = DEADLINE_SECONDS if tool.background else tool.deadline
    definition = {
        "modelToolName": tool.name,
        "description": tool.description,
        "dynamicParameters": [
            {"name": name, "location": _BODY, "schema": each, "required": name in schema["required"]}
            for name, each in schema["properties"].items()
        ],
        "automaticParameters": [
            {"name": name, "location": _BODY, "knownValue": known} for name, known in automatic.items()
        ],
        "requirements": {"httpSecurityOptions": security},
        "http": {"baseUrlPattern": f"{public_url}/api/voice/tools/{tool.slug}", "httpMethod": "POST"},
        "timeout": f"{round(wait + 0.3, 3):g}s",
    }
    return definition | {"precomputable": True} if tool.precomputable else definition


def tools_digest(tools: Sequence[Tool], profile: Profile) -> str:
    """Changes with anything that the tools tell the model, but not with how an editor saves the profile."""
    told = [
        (
            chat_tool(tool, profile),
            {key: tool.sentence(profile, key) for key in _sentence_keys(tool, profile)},
        )
        for tool in tools
    ]
    text = unicodedata.normalize("NFC", json.dumps(told, ensure_ascii=False, sort_keys=True))
    return digest("".join(text.replace("\\n", " ").split()))


def _sentence_keys(tool: Tool, profile: Profile) -> set[str]:
    shared = {"unavailable", "invalid", "limited", "result"}
    if tool.background:
        shared |= {"holding", "background_result"}
    return {*shared, *profile.tools[tool.name].say, *tool.default_sentences}


def _plain(
    schema: Any, definitions: dict[str, Any], within: tuple[str, ...], *, is_optional: bool = False
) -> Any:
    """`within` names the definitions that are being written out. What is optional is left out, not null."""
    if not isinstance(schema, dict):  # True or false, for anything or nothing.
        return schema
    plain = {key: value for key, value in schema.items() if key not in ("title", "default", "$defs")}
    if reference := plain.pop("$ref", None):
        if (name := reference.rpartition("/")[2]) in within:
            raise Indescribable(f"{name} contains itself")
        if name not in definitions:
            raise Indescribable(f"{reference} is not defined")
        return _plain(definitions[name] | plain, definitions, (*within, name), is_optional=is_optional)

    inner = partial(_plain, definitions=definitions, within=within)
    for key in plain.keys() & {
        "items",
        "additionalProperties",
        "propertyNames",
        "contains",
        "not",
        "contentSchema",
    }:
        plain[key] = inner(plain[key])
    for key in plain.keys() & {"prefixItems", "allOf"}:
        plain[key] = list(map(inner, plain[key]))
    for key in plain.keys() & {"properties", "patternProperties"}:
        optional = plain.get("properties", {}).keys() - plain.get("required", ())
        plain[key] = {name: inner(each, is_optional=name in optional) for name, each in plain[key].items()}

    if members := plain.pop("anyOf", None) or plain.pop("oneOf", None):
        members = [inner(each) for each in members if not (is_optional and each.get("type") == "null")]
        if tag := plain.pop("discriminator", {}).get("propertyName"):
            members = [_requiring(each, tag) for each in members]
        return (members[0] if len(members) == 1 else {"anyOf": members}) | plain
    return plain


def _requiring(member: dict[str, Any], tag: str) -> dict[str, Any]:
    """A union cannot tell its members apart without their tag, even one that has a default."""
    if "anyOf" in member:
        return member | {"anyOf": [_requiring(each, tag) for each in member["anyOf"]]}
    return member | {"required": list(dict.fromkeys([*member.get("required", ()), tag]))}
