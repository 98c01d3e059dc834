"""Ultravox's create-call fields, from a profile and from a request."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from griot.config import call_fields
from tests.harness import cli, edited_profile
from tests.ultravox_schema import needs_schemas, validate

WIDGET = {"temporaryTool": {"modelToolName": "show_quiz", "description": "Shows a quiz.", "client": {}}}
FIELDS = {
    "maxDuration": "300s",
    "firstSpeakerSettings": {"user": {}},
    "initialMessages": [{"role": "MESSAGE_ROLE_AGENT", "text": "Hier, les fractions."}],
    "voice": "Sample-French",
    "medium": {"serverWebSocket": {"inputSampleRate": 16000}},
    "selectedTools": [WIDGET, {"toolName": "hangUp", "parameterOverrides": {"strict": False}}],
    "metadata": {"school": "s-1"},
    "timeExceededMessage": None,
}
REFUSED = [
    ({"maxDuration": "5m"}, "maxDuration"),
    ({"maxDuration": 300}, "maxDuration"),
    ({"maxDuration": "0s"}, "maxDuration"),
    ({"max_duration": "300s"}, "did you mean maxDuration"),
    ({"inactivityMessages": [{"duration": "30"}]}, "inactivityMessages.0.duration"),
    ({"medium": {"sip": {}}}, "medium.sip"),
    ({"medium": {"serverWebSocket": {}}}, "inputSampleRate"),
    ({"medium": {"twilio": {}, "webRtc": {}}}, "medium"),
    ({"firstSpeakerSettings": {"agent": {}, "user": {}}}, "firstSpeakerSettings"),
    ({"temperature": 1.5}, "temperature"),
    ({"priorCallId": "x"}, "priorCallId"),
    ({"model": "x"}, "model"),
    ({"systemPrompt": "x"}, "systemPrompt"),
    ({"callbacks": {}}, "callbacks"),
    ({"metadata": {"user_id": "x"}}, "metadata.user_id"),
    ({"metadata": {"credit": 3}}, "metadata.credit"),
    ({"maxDuration": "0s"}, "maxDuration"),
    ({"medium": {"twillio": {}}}, "did you mean twilio"),
    ({"inactivityMessages": [{"duration": "9s", "endBehavior": "hang up"}]}, "0.endBehavior"),
    ({"selectedTools": ["hangUp"]}, "selectedTools.0"),
    ({"selectedTools": [{"toolName": "report_bug"}]}, "report_bug"),
]


async def create(griot, sandbox, **body):
    response = await griot.backend("POST", "/api/voice/calls", body)
    return sandbox.ultravox.calls[response.raise_for_status().json()["call_id"]]


async def test_a_requests_fields_count_over_the_profiles_and_its_tools_add_to_ours(start, sandbox):
    griot = await start({"agents.k12.locale": "fr-CI"})
    sent = (await create(griot, sandbox, ultravox=FIELDS)).request

    for name in ("maxDuration", "firstSpeakerSettings", "initialMessages", "voice", "medium"):
        assert sent[name] == FIELDS[name]
    assert (
        sent["languageHint"] == "fr-CI" and sent["inactivityMessages"] and "timeExceededMessage" not in sent
    )
    assert (sent["metadata"]["school"], sent["metadata"]["agent"]) == ("s-1", "k12")
    names = list(map(call_fields.tool_name, sent["selectedTools"]))
    assert names == ["report_bug", "check_answer", "interactive_quiz", "hangUp", "show_quiz"]
    assert [each["temporaryTool"].get("precomputable") for each in sent["selectedTools"][:3]] == [
        None,
        True,
        None,
    ]
    assert (await griot.config(channel="voice", ultravox=FIELDS))["request"]["maxDuration"] == "300s"
    assert (await griot.config(channel="voice"))["request"]["maxDuration"] == "3600s"


@needs_schemas
async def test_the_merged_body_fits_ultravoxs_schema(griot, sandbox):
    validate((await create(griot, sandbox, ultravox=FIELDS)).request, "ultravox.v1.StartCallRequest")


async def test_what_would_break_a_call_is_refused_by_name_in_a_request_and_in_a_profile(
    griot, sandbox, tmp_path
):
    for fields, named in REFUSED:
        for path in ("/api/voice/calls", "/api/conversations/c/config"):
            response = await griot.backend("POST", path, {"channel": "voice", "ultravox": fields})
            assert response.status_code == 400 and named in response.json()["detail"], fields
        profile = edited_profile(tmp_path, {"agents.k12.ultravox": fields})
        checked = await cli("profile", "check", settings={"GRIOT_PROFILE": str(profile)})
        assert checked.returncode == 2 and "agents.k12.ultravox" in checked.stderr and named in checked.stderr
    assert (await griot.backend("POST", "/api/voice/calls", {"medium": "sip"})).status_code == 400
    assert sandbox.ultravox.calls == {}


JSON = st.recursive(
    st.sampled_from([None, True, 1, "5s", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["sip", "agent", "duration", "toolName", "temporaryTool"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)


@given(
    st.dictionaries(
        st.sampled_from([*FIELDS, "inactivityMessages", "temperature", "externalVoice"]), JSON, max_size=2
    )
)
def test_any_json_is_either_refused_or_merged_without_a_null(fields):
    try:
        call_fields.check(fields)
    except ValueError:
        return
    assert None not in call_fields.merge({"voice": "x"}, fields).values()


@pytest.mark.parametrize(("base", "agent"), [("deblo", "k12"), ("deblo", "pro"), ("clinic", "reception")])
async def test_a_shipped_agent_greets_can_hang_up_and_ends_a_silent_call(start, sandbox, base, agent):
    griot = await start(base=base, worker=False)
    polite, silent = [await create(griot, sandbox, agent=agent) for _ in range(2)]
    await polite.join()
    await polite.hang_up()
    await silent.stay_silent()
    assert polite.messages[0]["role"] == "MESSAGE_ROLE_AGENT" and "hangUp" in polite.request["systemPrompt"]
    assert polite.facts["endReason"] == silent.facts["endReason"] == "agent_hangup"


async def test_a_refusal_gives_ultravoxs_words_to_the_backend_but_no_secret_and_logs_neither(
    griot, sandbox, caplog
):
    response = await griot.backend("POST", "/api/voice/calls", {"ultravox": {"voice": "Nobody"}})
    assert response.status_code == 502 and "No such voice." in response.json()["detail"]
    sandbox.ultravox.faults.queue.append(
        JSONResponse({"detail": f"Bad token {griot.settings['GRIOT_TOOL_SECRET']}"}, 400)
    )
    assert (
        (await griot.backend("POST", "/api/voice/calls", {})).json()["detail"].endswith("Bad token <secret>")
    )
    assert "No such voice" not in json.dumps([vars(record) for record in caplog.records], default=str)


async def test_the_doctor_checks_voices_and_models_and_suggests_voices(start):
    griot = await start(DEBLO_PRO_VOICE="Nobody", DEBLO_PRO_VOICE_MODEL="ultravox-v9")
    printed = (await cli("doctor", settings=griot.settings)).stdout
    for line in (
        "ok    k12 models",
        "warn  k12 voice",
        "warn  pro models: Ultravox does not list ultravox-v9",
    ):
        assert line in printed
    assert "FAIL  pro voice: the account has no voice Nobody" in printed
    assert "for fr-FR the account has Sample-French\n" in printed
    named = await cli("doctor", settings=griot.settings | {"DEBLO_K12_VOICE": "Sample-French"})
    assert "ok    k12 voice: Sample-French" in named.stdout


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"firstSpeaker": "FIRST_SPEAKER_USER", "firstSpeakerSettings": {"agent": {}}}, "contradicts"),
        ({"voiceOverrides": {"lmnt": {}}}, "voiceOverrides needs a voice"),
        ({"selectedTools": [{"temporaryTool": {"modelToolName": "slow", "timeout": "90s"}}]}, "at most 40s"),
    ],
)
async def test_fields_that_conflict_once_merged_are_named(start, tmp_path, fields, cause):
    griot = await start(base="clinic")
    profile = edited_profile(tmp_path / "own", {"agents.reception.ultravox": fields}, "clinic")

    refused = await griot.backend("POST", "/api/voice/calls", {"ultravox": fields})
    checked = await cli("profile", "check", settings={"GRIOT_PROFILE": str(profile)})

    assert refused.status_code == 400 and cause in refused.json()["detail"]
    assert checked.returncode == 1 and cause in checked.stderr


async def test_a_requests_first_speaker_replaces_the_profiles_greeting(start):
    griot = await start({"agents.reception.voice": "Sample-English"}, base="clinic")
    fields = {"firstSpeaker": "FIRST_SPEAKER_USER", "voiceOverrides": {"lmnt": {}}}
    request = (await griot.config(channel="voice", ultravox=fields))["request"]
    assert fields.items() <= request.items() and "firstSpeakerSettings" not in request
    agreeing = (await griot.config(channel="voice", ultravox={"firstSpeaker": "FIRST_SPEAKER_AGENT"}))[
        "request"
    ]
    assert "Riverside" in agreeing["firstSpeakerSettings"]["agent"]["text"]
