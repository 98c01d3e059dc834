"""A tool as each kind of model is told of it, generated from its definition."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from griot.config.profile import Profile
from griot.notifications.reports.turns import HISTORY
from griot.notifications.storage.keys import digest
from griot.voice_tools.conversations.agents import TOOL_SECRET
from griot.voice_tools.runtime.definition import DEADLINE_SECONDS, Tool

_BODY = "PARAMETER_LOCATION_BODY"


def parameters(tool: Tool, profile: Profile) -> dict[str, Any]:
    """The arguments' JSON Schema, in the form that every provider takes: no references, titles or nulls."""
    schema = tool.arguments.model_json_schema()
    properties = {name: _plain(each, schema.get("$defs", {})) for name, each in schema["properties"].items()}
    for name, choices in tool.choices(profile).items() if tool.choices else ():
        properties[name]["enum"] = list(choices)
        if isinstance(choices, Mapping):
            properties[name]["description"] += "".join(f"\n{key}: {text}" for key, text in choices.items())
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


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


def _plain(schema: dict[str, Any], definitions: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    if depth > 8:  # A model that contains itself.
        return {"type": "object"}
    plain = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if reference := plain.pop("$ref", None):
        return _plain(definitions[reference.rpartition("/")[2]] | plain, definitions, depth + 1)
    if options := plain.pop("anyOf", None):
        options = [
            _plain(option, definitions, depth + 1) for option in options if option.get("type") != "null"
        ]
        plain = (options[0] if len(options) == 1 else {"anyOf": options}) | plain
    for key in ("items", "additionalProperties"):
        if isinstance(plain.get(key), dict):
            plain[key] = _plain(plain[key], definitions, depth + 1)
    if "properties" in plain:
        plain["properties"] = {
            name: _plain(each, definitions, depth + 1) for name, each in plain["properties"].items()
        }
    return plain
