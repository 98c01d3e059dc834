"""The exact requests that Ultravox gets, at its real address. respx answers in its place."""

import json
import re
from unittest.mock import ANY

import pytest

API = "https://api.ultravox.ai/api"
PUBLIC = "https://griot.example"
KEYED = {"headers": {"X-API-Key": "key.1"}}


@pytest.fixture
async def griot(start):
    return await start(
        {"agents.reception.tools": ["opening_hours"], "agents.reception.ultravox": {"joinTimeout": "9s"}},
        worker=False,
        base="clinic",
        ULTRAVOX_BASE_URL="",
        ULTRAVOX_API_KEY="key.1",
        ULTRAVOX_WEBHOOK_SECRET="new-hook-b8a05d36,old-hook-c0b64f28",
        GRIOT_TOOL_SECRET="new-tool-4f9c2e71,old-tool-7d1e5a93",
        GRIOT_PUBLIC_URL=PUBLIC,
    )


async def test_creating_a_call(providers, griot):
    route = providers.post(f"{API}/calls", **KEYED).respond(201, json={"callId": "c-1", "joinUrl": "wss://x"})
    body = {"conversation_id": "conv-1", "user": {"id": "p-1", "name": "Ann"}, "medium": "twilio"}
    assert (await griot.backend("POST", "/api/voice/calls", body)).status_code == 201

    prompt = griot.service.agents.prompts["reception", "voice"]
    callback = {"url": f"{PUBLIC}/webhooks/ultravox", "secrets": ["new-hook-b8a05d36"]}
    days = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
    tool = {
        "modelToolName": "opening_hours",
        "description": "Says when the clinic is open on a given day of the week.",
        "dynamicParameters": [
            {
                "name": "day",
                "location": "PARAMETER_LOCATION_BODY",
                "schema": {"enum": days, "type": "string"},
                "required": True,
            }
        ],
        "automaticParameters": [
            {"name": "call_id", "location": "PARAMETER_LOCATION_BODY", "knownValue": "KNOWN_PARAM_CALL_ID"}
        ],
        "requirements": {
            "httpSecurityOptions": {
                "options": [{"requirements": {"toolSecret": {"headerApiKey": {"name": "X-Tool-Secret"}}}}]
            }
        },
        "http": {"baseUrlPattern": f"{PUBLIC}/api/voice/tools/opening-hours", "httpMethod": "POST"},
        "timeout": "2.5s",
        "precomputable": True,
    }
    [call] = route.calls
    before, _, after = re.split(r"(Today is .*)", json.loads(call.request.content)["systemPrompt"])
    assert (before, after) == (f"{prompt.stable}\n\n", f'\n\n{prompt.known_user}\n{{"name": "Ann"}}')
    assert json.loads(call.request.content) == {
        "model": "ultravox-v0.7",
        "systemPrompt": ANY,
        "temperature": 0.2,
        "languageHint": "en-GB",
        "maxDuration": "3600s",
        "joinTimeout": "9s",
        "recordingEnabled": False,
        "selectedTools": [{"temporaryTool": tool, "authTokens": {"toolSecret": "new-tool-4f9c2e71"}}],
        "metadata": {
            "conversation_id": "conv-1",
            "agent": "reception",
            "prompt_version": prompt.version,
            "user_id": "p-1",
            "griot_request": ANY,
        },
        "callbacks": {"joined": callback, "ended": callback, "billed": callback},
        "medium": {"twilio": {}},
    }


async def test_reading_a_transcript(providers, griot):
    route = providers.get(f"{API}/calls/c-1/messages", **KEYED).respond(json={"results": [{"text": "Hi"}]})
    assert await griot.service.ultravox.messages("c-1") == [{"text": "Hi"}]
    assert [dict(call.request.url.params) for call in route.calls] == [{"mode": "in_call", "pageSize": "100"}]


async def test_erasing_a_users_calls(providers, griot):
    found = {"results": [{"callId": "c-1", "metadata": {"user_id": "p-1"}}]}
    search = providers.get(f"{API}/calls", **KEYED).respond(json=found)
    delete = providers.delete(f"{API}/calls/c-1", **KEYED).respond(204)
    await griot.operator("DELETE", "/api/users/p-1", ultravox="true")
    assert [dict(each.request.url.params) for each in search.calls] == [
        {f"metadata.{field}": "p-1", "pageSize": "100"} for field in ("user_id", "user_claimed_id")
    ]
    assert delete.call_count == 1
