"""`griot ultravox sync`, and the calls that Ultravox then starts by itself."""

import copy
import json
import secrets

import pytest
from starlette.responses import JSONResponse

from tests.harness import cli, edited_profile
from tests.ultravox_schema import needs_schemas, validate


@pytest.fixture
def sync(griot):
    async def sync(*flags, status=0, **settings):
        result = await cli("ultravox", "sync", *flags, settings=griot.settings | {"REDIS_URL": ""} | settings)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return sync


def changes(printed):
    lines = (line.split()[:2] for line in printed.splitlines())
    return sorted(" ".join(words) for words in lines if words[0] in ("create", "update", "delete"))


def agent_id(sandbox, name):
    [id] = [id for id, agent in sandbox.ultravox.account["agents"].items() if f"-{name}-" in agent["name"]]
    return id


async def test_it_prints_what_it_makes_changes_nothing_the_second_time_and_spares_the_rest(
    sync, sandbox, griot
):
    account = sandbox.ultravox.account
    account["tools"]["t"] = {"toolId": "t", "name": "griot-deblo-mine", "definition": {"client": {}}}
    account["agents"]["a"] = {"agentId": "a", "name": "griot-deblo-k12 copy", "callTemplate": {}}
    account["webhooks"]["w"] = {"webhookId": "w", "url": f"{griot.url}/webhooks/ultravox", "events": []}
    theirs, sandbox.ultravox.page_size = copy.deepcopy(account), 2

    assert "would create agent" in await sync("--dry-run") and sandbox.ultravox.changes == []
    printed = await sync()
    assert changes(printed) == ["create agent"] * 2 + ["create tool"] * 3 + ["create webhook"]
    assert griot.settings["GRIOT_TOOL_SECRET"] not in printed and agent_id(sandbox, "pro") in printed

    for tool in list(account["tools"].values())[1:]:  # As Ultravox may give them back.
        tool["definition"] |= {"timeout": "2.500s", "staticParameters": []}
        tool["definition"] = {key: value for key, value in tool["definition"].items() if value is not False}
    for selected in account["agents"][agent_id(sandbox, "pro")]["callTemplate"]["selectedTools"]:
        selected.pop("authTokens", None)
    made = len(sandbox.ultravox.changes)
    assert "Nothing to change." in await sync() and len(sandbox.ultravox.changes) == made
    assert all(theirs[kind].items() <= account[kind].items() for kind in account)


async def test_it_says_that_a_synced_agent_lacks_the_date_and_stores_none(sync, sandbox):
    for flags in (["--dry-run"], [], []):
        assert (await sync(*flags)).count("is not told the date") == 1
    assert "Nous sommes le" not in json.dumps(sandbox.ultravox.account["agents"])


@needs_schemas
async def test_every_body_fits_ultravoxs_schemas(sync, sandbox):
    await sync(GRIOT_PROFILE="clinic", GRIOT_FORWARD_SECRET=sandbox.receiver.secret)
    await sync(GRIOT_SAFEGUARDING_EMAIL_TO="care@example.com")
    assert len(sandbox.ultravox.changes) == 13
    for _, path, body in sandbox.ultravox.changes:
        if path == "/api/agents":  # A template's fields are some of a call's.
            validate(body["callTemplate"], "ultravox.v1.StartCallRequest")
        else:
            validate(body, {"/api/tools": "Tool", "/api/webhooks": "Webhook"}[path])


async def test_it_follows_the_profile_and_undoes_an_edit_made_at_ultravox(sync, sandbox, tmp_path):
    await sync()
    sandbox.ultravox.account["agents"][agent_id(sandbox, "pro")]["callTemplate"]["systemPrompt"] = "Edited."
    assert changes(await sync()) == ["update agent"]
    edits = {"agents.pro": None, "tools.interactive_quiz": None, "agents.k12.tools": ["report_bug"]}
    edits |= {"tools.report_bug.description": "Autre.", "agents.k12.ultravox.timeExceededMessage": None}
    printed = await sync(GRIOT_PROFILE=str(edited_profile(tmp_path, edits)))
    assert changes(printed) == ["delete agent", "delete tool", "update agent", "update tool"]
    assert "Ultravox has a timeExceededMessage that the profile does not set" in printed


async def test_it_carries_rotated_secrets(sync, sandbox):
    await sync()
    printed = await sync(
        GRIOT_TOOL_SECRET="new-tool-4f9c2e71,old-7d1e5a93c0b64f28",
        ULTRAVOX_WEBHOOK_SECRET="new-hook-b8a05d36,old-7d1e5a93c0b64f28",
    )
    assert changes(printed) == ["update agent", "update agent", "update webhook"]
    account = sandbox.ultravox.account
    assert all(
        '"toolSecret": "new-tool-4f9c2e71"' in json.dumps(agent) for agent in account["agents"].values()
    )
    assert [webhook["secrets"] for webhook in account["webhooks"].values()] == [["new-hook-b8a05d36"]]


async def test_another_deployment_cannot_take_over_the_tools_by_accident(sync, sandbox):
    await sync()
    staging = {"GRIOT_PUBLIC_URL": "https://staging.example"}
    assert "--move" in await sync(status=2, **staging)
    assert set(changes(await sync("--name", "staging", **staging))) == {
        "create agent",
        "create tool",
        "create webhook",
    }
    assert changes(await sync("--move", **staging)) == ["update tool"] * 3 + ["update webhook"]


async def test_a_missing_setting_or_a_refusal_is_named_and_a_second_run_finishes(sync, sandbox):
    assert "ULTRAVOX_WEBHOOK_SECRET: is required" in await sync(status=2, ULTRAVOX_WEBHOOK_SECRET="")
    sandbox.ultravox.faults.queue.extend([None, None, JSONResponse({"detail": "Too many tools."}, 400)])
    assert "Too many tools." in await sync(status=1)
    await sync()
    assert [len(each) for each in sandbox.ultravox.account.values()] == [3, 2, 1]


async def test_a_call_that_ultravox_starts_is_recognised_and_counted_once(sync, sandbox, griot):
    await sync()
    call = await sandbox.ultravox.start_agent_call(agent_id(sandbox, "pro"))
    await call.join()
    report = await griot.report((await call.use("report_bug", description="Ça coupe")).headers["x-report-id"])
    await call.end()

    version = griot.service.agents.prompts["pro", "voice"].version
    assert (report["agent"], report["model"], report["prompt_version"]) == ("pro", "ultravox-v0.7", version)
    [series] = (await griot.operator("GET", "/api/stats")).json()["series"]
    assert (series["prompt_version"], series["conversations"], series["reports"]) == (version, 1, 1)


async def test_a_shell_that_lacks_a_setting_does_not_remove_a_live_tool(sync):
    await sync(GRIOT_SAFEGUARDING_EMAIL_TO="care@example.com")
    refusal = await sync(status=2)
    assert "GRIOT_SAFEGUARDING_EMAIL_TO" in refusal and "--drop-tools" in refusal
    assert changes(await sync("--drop-tools")) == ["delete tool", "update agent"]


async def test_a_setting_that_left_the_profile_is_reset_or_else_pointed_out(sync, sandbox, tmp_path):
    earlier = {"medium": {"twilio": {}}, "joinTimeout": "90s", "firstSpeakerSettings": {"user": {}}}
    earlier |= {"retentionPolicy": "CALL_RETENTION_POLICY_AUTO_DELETE", "voice": "Sample-French"}
    await sync(GRIOT_PROFILE=str(edited_profile(tmp_path / "1", {"agents.pro.ultravox": earlier})))
    later = str(edited_profile(tmp_path / "2", {"agents.pro.ultravox": {"externalVoice": {"lmnt": {}}}}))

    printed = await sync(GRIOT_PROFILE=later)

    template = sandbox.ultravox.account["agents"][agent_id(sandbox, "pro")]["callTemplate"]
    assert (template["medium"], template["firstSpeakerSettings"]) == ({"webRtc": {}}, {"agent": {}})
    assert template["joinTimeout"] == "30s" and template["retentionPolicy"].endswith("RETAIN")
    assert "resetting medium" in printed and "pro: Ultravox has a voice that" in printed
    assert "Nothing to change." in await sync(GRIOT_PROFILE=later)


async def test_it_leaves_out_what_an_agent_cannot_have_and_says_so(sync, sandbox, tmp_path):
    widget = {"temporaryTool": {"modelToolName": "show_quiz", "client": {}}}
    edits = {"agents.reception.ultravox": {"selectedTools": [widget], "transcriptOptional": True}}
    profile = edited_profile(tmp_path, edits, "clinic")
    (profile / "prompts/voice.txt").write_text("Never say {{name}} or {{{x}}}.")

    printed = await sync(GRIOT_PROFILE=str(profile))

    sent = json.dumps([body for _, _, body in sandbox.ultravox.changes])
    assert not any(each in sent for each in ("show_quiz", "transcriptOptional", "{{", "transfer_call"))
    assert all(each in printed for each in ("client tools", "transcriptOptional", "template's slot"))


async def test_an_unhealthy_webhook_is_pointed_out_by_sync_and_doctor(sync, sandbox, griot):
    assert "unhealthy" not in await sync()
    next(iter(sandbox.ultravox.account["webhooks"].values()))["status"] = "unhealthy"
    assert (
        "unhealthy" in await sync() and "unhealthy" in (await cli("doctor", settings=griot.settings)).stdout
    )


async def test_another_deployments_calls_page_nobody_here(sync, sandbox, griot, start):
    staging = await start(GRIOT_KEY_PREFIX=griot.settings["GRIOT_KEY_PREFIX"] + "-staging")
    await sync("--name", "staging", GRIOT_PUBLIC_URL=staging.url)
    started = agent_id(sandbox, "pro")
    await sync()
    created = (await staging.backend("POST", "/api/voice/calls", {})).json()["call_id"]
    for call in (await sandbox.ultravox.start_agent_call(started), sandbox.ultravox.calls[created]):
        await call.end("system_error")
    assert (len(await griot.reports()), len(await staging.reports())) == (0, 2)
    assert (await griot.operator("GET", "/api/stats")).json()["total"]["conversations"] == 0


async def test_a_secret_that_ultravox_would_refuse_changes_nothing(griot, sandbox):
    long = {"ULTRAVOX_WEBHOOK_SECRET": secrets.token_hex(61)}
    result = await cli("ultravox", "sync", settings=griot.settings | long)
    assert result.returncode and "120 characters" in result.stderr and sandbox.ultravox.changes == []
