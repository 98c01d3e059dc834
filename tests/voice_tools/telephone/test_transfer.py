"""Handing a caller to a person."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from griot.app.sandbox.twilio import error
from griot.config.hours import is_open
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.sessions import call_conversation
from tests.harness import cli, edited_profile, eventually
from tests.ultravox_schema import needs_schemas, validate
from tests.voice_tools.conversations.support import completed, crm, shown
from tests.voice_tools.telephone.support import CALLER, call_in, settled

NURSE = "+442079460002"
PAGES = {"reports.call_failures": {"end_reasons": ["connection_error"], "description": "A call failed."}}


async def transfer(line, sandbox, destination="Duty nurse"):
    reply = (await line.call.use("transfer_call", destination=destination)).json()
    await settled(sandbox)
    return reply


@pytest.mark.parametrize("asks_action", [False, True])
async def test_the_caller_hears_a_sentence_and_is_put_through_and_nobody_is_paged(
    start, sandbox, asks_action
):
    sandbox.twilio.redirect_asks_action = asks_action
    griot = await start(PAGES, base="clinic", **crm(sandbox))
    line = await call_in(griot, sandbox)
    line.call.facts["summary"] = "Asked for the nurse."

    assert (await transfer(line, sandbox))["status"] == "transferring"

    assert line.heard == ["One moment, I'm putting you through."] and line.status == "completed"
    assert [(each.findtext("Number"), each.get("callerId")) for each in line.dialled] == [(NURSE, None)]
    assert (await completed(sandbox))["outcome"] == "transferred"
    record = await shown(griot, line.call.id)
    assert (record["outcome"], record["failed"], await griot.reports()) == ("transferred", False, [])
    assert record["end_reason"] == (await completed(sandbox))["end_reason"] == "transfer"
    assert len(sandbox.ultravox.calls) == 1


@pytest.mark.parametrize(
    ("status", "outcome"), [("no-answer", "no_answer"), ("busy", "busy"), ("machine_start", "no_answer")]
)
async def test_if_nobody_answers_the_agent_is_back_with_the_conversation(start, sandbox, status, outcome):
    griot = await start(PAGES, base="clinic")
    sandbox.twilio.answers[NURSE] = status
    first = (line := await call_in(griot, sandbox)).call

    await transfer(line, sandbox)
    second = line.call
    await line.request(
        line.dialled[0].get("action"), DialCallStatus="completed" if "machine" in status else status
    )  # Twilio repeats itself.

    assert second.is_live and second.prior is first and line.call is second
    assert "nobody answered" in second.request["firstSpeakerSettings"]["agent"]["prompt"]
    before, after = await shown(griot, first.id), await shown(griot, second.id)
    assert (before["outcome"], after["outcome"], await griot.reports()) == (outcome, None, [])
    assert (after["user"], after["conversation_id"]) == (before["user"], before["conversation_id"])
    await transfer(line, sandbox)
    assert line.call.prior is second and len(sandbox.ultravox.calls) == 3


@needs_schemas
async def test_a_caller_comes_back_even_if_ultravox_has_deleted_their_call(start, sandbox):
    line = await call_in(await start(base="clinic"), sandbox, "anonymous")
    sandbox.twilio.answers[NURSE] = "no-answer"
    first = sandbox.ultravox.calls.pop(line.call.id)

    await transfer(line, sandbox)

    assert line.call is not first and line.call.is_live and line.dialled[0].get("callerId") == "+15550100000"
    validate(line.call.request, "ultravox.v1.StartCallRequest")


async def test_the_model_gives_no_number_and_a_closed_or_failed_transfer_leaves_the_call_alone(
    start, sandbox
):
    tomorrow = f"{datetime.now(UTC) + timedelta(days=2):%a} 09:00-10:00"
    griot = await start({"tools.transfer_call.destinations.front_desk.hours": tomorrow}, base="clinic")
    line = await call_in(griot, sandbox)

    assert (await transfer(line, sandbox, "+15550109999"))["status"] == "invalid"
    closed = await transfer(line, sandbox, "front_desk")
    sandbox.twilio.faults.queue.append(error(500, 20500))
    sandbox.twilio.faults.delay, asked = lambda: 4, sandbox.twilio.faults.requests
    failing = asyncio.create_task(transfer(line, sandbox))
    await eventually(lambda: sandbox.twilio.faults.requests > asked)
    await records.save(
        griot.service.store, call_conversation(line.call.id)
    )  # As any event or tool use does meanwhile.
    sandbox.twilio.faults.release()
    failed = await failing

    assert (closed["status"], failed["status"]) == ("closed", "unavailable") and tomorrow in closed["message"]
    assert line.call.is_live and not line.dialled and (await shown(griot, line.call.id))["outcome"] is None
    assert (await transfer(line, sandbox))["status"] == "transferring"


async def test_it_is_offered_only_on_telephone_calls_that_griot_connected(start, sandbox):
    griot = await start(base="clinic")
    offered = json.dumps((await call_in(griot, sandbox)).call.request)
    elsewhere = [await griot.config(), await griot.config(channel="voice")]

    assert "duty_nurse: The nurse on duty" in offered and NURSE[3:] not in offered
    assert "transfer_call" not in json.dumps(elsewhere)
    for use in (griot.voice, griot.chat):
        assert (await use("transfer-call", destination="duty_nurse")).json()["status"] == "unavailable"


async def test_the_same_twilio_call_coming_back_gets_a_live_call(start, sandbox):
    griot = await start(base="clinic")
    first = (line := await call_in(griot, sandbox, CALLER)).call
    await first.end()

    await line.request(f"{griot.url}/webhooks/twilio/voice")

    assert line.call.is_live and line.call.prior is first


def test_opening_hours_agree_with_a_walk_through_the_week():
    rng, days, monday = (
        random.Random(1),
        ["mon", "tue", "wed", "thu", "fri", "sat", "sun"],
        datetime(2027, 1, 4, tzinfo=UTC),
    )
    for _ in range(200):
        first, count, opens, length = (
            rng.randrange(7),
            rng.randint(1, 7),
            rng.randrange(24),
            rng.randint(1, 24),
        )
        last, closes = days[(first + count - 1) % 7], (opens + length) % 24
        span = f"{days[first].title()}–{last} {opens}:00 - {closes:02}:00"
        wanted = {((first + day) * 24 + opens + hour) % 168 for day in range(count) for hour in range(length)}
        assert {hour for hour in range(168) if is_open([span], monday + timedelta(hours=hour))} == wanted, (
            span
        )


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("front_desk.hours", "weekdays", "mon-fri 08:00"),
        ("front_desk.number", "0207", "international number"),
    ],
)
async def test_a_wrong_destination_is_named(tmp_path, key, value, cause):
    profile = edited_profile(tmp_path, {f"tools.transfer_call.destinations.{key}": value}, "clinic")
    checked = await cli("profile", "check", settings={"GRIOT_PROFILE": str(profile)})
    assert checked.returncode == 2 and key in checked.stderr and cause in checked.stderr


async def test_an_erased_caller_comes_back_with_no_name_and_no_history(start, sandbox):
    griot = await start(base="clinic")
    first = (line := await call_in(griot, sandbox)).call
    await griot.operator("DELETE", f"/api/users/{CALLER}")

    await line.request(
        f"{griot.url}/webhooks/twilio/dialled?call={first.id}&agent=reception", DialCallStatus="busy"
    )

    assert (
        line.call.is_live and line.call.prior is None and (await shown(griot, line.call.id))["user"] is None
    )


async def test_a_crm_hears_of_a_transfer_once_its_outcome_is_known(start, sandbox):
    griot = await start(base="clinic", **crm(sandbox))
    sandbox.twilio.answers[NURSE] = "ringing"
    first = (line := await call_in(griot, sandbox)).call
    first.facts["summary"], before = "Asked for the nurse.", sandbox.ultravox.faults.requests
    await transfer(line, sandbox)
    await eventually(lambda: sandbox.ultravox.faults.requests >= before + 2)  # Its transcript has been read.
    await asyncio.sleep(0.5)

    await line.request(line.dialled[0].get("action"), DialCallStatus="no-answer")

    assert (await completed(sandbox))["outcome"] == "no_answer"


async def test_a_destination_may_do_without_the_key(start, sandbox):
    griot = await start({"tools.transfer_call.destinations.duty_nurse.press_key": False}, base="clinic")
    sandbox.twilio.answers[NURSE] = "machine_start"
    await transfer(line := await call_in(griot, sandbox), sandbox)
    assert (line.status, (await shown(griot, line.call.id))["outcome"]) == ("completed", "transferred")


@pytest.mark.parametrize("caller", [f"sip:{CALLER}@pbx.example", "sip:desk@pbx.example", "client:alice"])
@pytest.mark.parametrize("to", ["+15550100000", "sip:line@clinic.example"])
async def test_a_caller_with_no_telephone_is_shown_as_our_number(start, sandbox, caller, to):
    griot = await start(base="clinic", GRIOT_DIAL_FROM="+15550100000")
    line = await sandbox.twilio.call_in(f"{griot.url}/webhooks/twilio/voice", caller, to)
    await transfer(line, sandbox)
    assert (line.dialled[0].get("callerId"), line.status) == ("+15550100000", "completed")


async def test_two_transfers_at_once_ask_twilio_once(start, sandbox):
    one, two = await start(base="clinic"), await start(base="clinic")
    sandbox.twilio.answers[NURSE] = "ringing"
    line = await call_in(one, sandbox)

    uses = (each.voice("transfer-call", line.call.id, destination="duty_nurse") for each in (one, two, one))
    replies = await asyncio.gather(*uses)
    await settled(sandbox)

    assert {each.json()["status"] for each in replies} == {"transferring"} and len(line.dialled) == 1


@pytest.mark.parametrize(
    ("reason", "seconds"), [("system_error", 0), ("connection_error", 0), ("connection_error", 60)]
)
async def test_a_transfer_that_twilio_never_confirmed_excuses_no_later_failure(
    start, sandbox, reason, seconds
):
    pages = {"reports.call_failures": {"end_reasons": [reason], "description": "A call failed."}}
    griot = await start(pages | {"tools.transfer_call.deadline": 1}, base="clinic")
    line = await call_in(griot, sandbox)
    sandbox.twilio.faults.delay = lambda: 3600
    assert (await transfer(line, sandbox))["status"] == "unavailable"

    ended = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    await griot.event("call.ended", line.call.id, ended=ended, endReason=reason)

    assert [each["description"] for each in await griot.reports()] == ["A call failed."]
    assert (await shown(griot, line.call.id))["failed"]


async def test_without_redis_a_caller_comes_back_to_their_own_agent(start, sandbox, new_redis):
    edits = {"agents.pro.tools": ["transfer_call"]}
    edits["tools.transfer_call.destinations.duty_nurse"] = {"number": NURSE, "description": "A teacher"}
    griot = await start(edits, REDIS_URL=(redis := new_redis()).url)
    sandbox.twilio.answers[NURSE] = "ringing"
    line = await sandbox.twilio.call_in(f"{griot.url}/webhooks/twilio/voice?agent=pro", CALLER)
    first = line.call
    await transfer(line, sandbox)

    redis.freeze()
    await line.request(line.dialled[0].get("action"), DialCallStatus="busy")
    redis.thaw()

    assert line.call.prior is first and "personne n'a répondu" in line.call.request["systemPrompt"]
    for name in ("agent", "user_id", "conversation_id"):
        assert line.call.request["metadata"][name] == first.request["metadata"][name]


async def test_a_transfer_that_twilio_makes_late_still_puts_the_caller_through(start, sandbox):
    griot = await start({"tools.transfer_call.deadline": 1}, base="clinic")
    line = await call_in(griot, sandbox)
    sandbox.twilio.redirect_asks_action, sandbox.twilio.faults.delay = True, lambda: 3600
    assert (await transfer(line, sandbox))["status"] == "unavailable"

    sandbox.twilio.faults.release()

    await eventually(lambda: line.status == "completed")
    assert len(line.dialled) == 1 and (await shown(griot, line.call.id))["outcome"] == "transferred"


@pytest.mark.parametrize(
    ("told", "outcome"),
    [
        ({"DialCallStatus": "completed", "DialCallDuration": "95"}, "transferred"),
        ({"DialCallStatus": "busy"}, "busy"),
    ],
)
async def test_a_pause_of_redis_loses_no_outcome(start, sandbox, new_redis, told, outcome):
    griot = await start(base="clinic", REDIS_URL=(redis := new_redis()).url, **crm(sandbox))
    sandbox.twilio.answers[NURSE] = "ringing"
    first = (line := await call_in(griot, sandbox)).call
    await transfer(line, sandbox)

    redis.freeze()
    await line.request(line.dialled[0].get("action"), **told)
    redis.thaw()

    assert (await completed(sandbox))["outcome"] == outcome and (line.call is first) == (
        outcome == "transferred"
    )
