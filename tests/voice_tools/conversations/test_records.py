"""What is kept of a call, and finding it."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta

import phonenumbers
import pytest

from griot.notifications.reports import phones
from griot.notifications.storage.keys import Conversation, digest
from tests.harness import cli, eventually
from tests.stored import contents
from tests.voice_tools.conversations.support import AWA, end, found, live_call, shown, with_book


async def test_a_record_has_every_tool_use_and_no_words_and_outlives_its_session(start, sandbox, tmp_path):
    griot = await start(with_book(tmp_path), base="clinic")
    call = await live_call(griot, sandbox, "My xylophone hurts")
    for slot in ("aubergine", "crash"):
        await call.use("book", slot=slot)
    await call.use("next_visit", day="monday")
    await eventually(lambda: call.data_messages)
    report = (await call.use("report_bug", description="It cuts out")).headers["x-report-id"]
    await end(call)
    await call.bill()
    await griot.service.recorder.catch_up()
    store = griot.service.store
    await store.delete(store.keys.session(Conversation("voice", call.id)))

    record = await shown(griot, call.id)

    uses = [("book", "booked"), ("book", "unavailable"), ("next_visit", "ok"), ("report_bug", "reported")]
    assert [(use["name"], use["status"]) for use in record["tools"]] == uses
    assert all(use["ms"] >= 0 and use["at"] >= record["at"][:19] for use in record["tools"])
    wanted = {"user": AWA, "agent": "reception", "model": "ultravox-v0.7", "state": "ended", "failed": True}
    wanted |= {"end_reason": "hangup", "billed_duration": "60s", "reports": [report]}
    assert wanted.items() <= record.items() and record["prompt_version"]
    assert (await griot.backend("GET", f"/api/voice/calls/{call.id}")).json() == record
    kept = await contents(store)
    assert not any(word in repr(kept) for word in ("xylophone", "aubergine", "A short call"))
    assert 29 * 86400 < kept[store.keys.call(digest(call.id)).name]["ttl"] <= 30 * 86400


async def test_a_call_known_only_by_a_tool_or_by_its_agent_has_a_record(griot, sandbox):
    await griot.voice("check-answer", "bare", answer="2", expression="1+1")
    assert (await cli("ultravox", "sync", settings=griot.settings)).returncode == 0
    call = await sandbox.ultravox.start_agent_call(next(iter(sandbox.ultravox.account["agents"])))

    assert await found(griot) == [call.id, "bare"]
    assert await found(griot, agent=(await shown(griot, call.id))["agent"].upper()) == [call.id]


async def test_only_the_latest_uses_are_kept(griot):
    await asyncio.gather(*(griot.voice("check-answer", answer="2", expression="1+1") for _ in range(100)))
    await griot.voice("check-answer", answer="3", expression="1+1")

    record = await shown(griot, "call-1")
    assert len(record["tools"]) == 100 and record["tools_truncated"]
    assert record["tools"][-1]["status"] == "incorrect"


async def test_a_record_that_cannot_be_written_fails_no_tool(griot, caplog):
    await griot.service.store.call("SET", griot.service.store.keys.call(digest("call-1")).name, "damaged")

    assert (await griot.voice("check-answer", answer="2", expression="1+1")).json()["status"] == "correct"
    await eventually(lambda: "conversation.not_recorded" in caplog.text)


async def test_each_filter_alone_and_together(griot):
    today = datetime.now(UTC).date()
    yesterday = today - timedelta(days=1)
    await griot.identify("old", user=AWA, agent="k12")
    await griot.event("call.ended", "old", created=f"{yesterday}T23:59:00Z", endReason="hangup")
    await griot.identify("broken", user=AWA, agent="pro")
    await griot.event("call.ended", "broken", endReason="connection_error")
    await griot.identify("other", user={"id": "u-7", "mobile": "+225 05 07 12 34 56"}, agent="k12")

    for filters, wanted in [
        ({}, ["other", "broken", "old"]),
        ({"user_id": " u-42 "}, ["broken", "old"]),
        ({"phone": "07.07.12.34.56"}, ["broken", "old"]),
        ({"phone": "00225 0507123456"}, ["other"]),
        ({"agent": "K12"}, ["other", "old"]),
        ({"end_reason": "hangup"}, ["old"]),
        ({"failed": "true"}, ["broken"]),
        ({"failed": "false", "user_id": "u-42"}, ["old"]),
        ({"since": str(yesterday), "until": str(yesterday)}, ["old"]),
        ({"since": str(today), "agent": "k12"}, ["other"]),
        ({"user_id": "nobody"}, []),
    ]:
        assert await found(griot, **filters) == wanted, filters
    assert "7 digits" in (await griot.operator("GET", "/api/voice/calls", phone="3456")).json()["detail"]
    assert (await griot.backend("GET", "/api/voice/calls")).status_code == 401

    await griot.identify("old", user={"id": "u-8"})
    assert await found(griot, phone=AWA["phone"]) == await found(griot, user_id="u-42") == ["broken"]


async def test_pages_give_every_match_once_even_when_a_search_stops_early(griot, monkeypatch):
    monkeypatch.setattr("griot.voice_tools.conversations.search.MAX_READ", 4)
    rng, wanted = random.Random(1), set()
    for number in range(60):
        agent, user = rng.choice(["k12", "pro"]), rng.choice("ab")
        await griot.identify(f"c{number}", user={"id": user}, agent=agent)
        wanted |= {f"c{number}"} if (agent, user) == ("k12", "a") else set()

    seen, cursor = [], ""
    while cursor is not None:
        query = {"agent": "k12", "user_id": "a", "limit": 2, "cursor": cursor}
        page = (await griot.operator("GET", "/api/voice/calls", **query)).json()
        seen, cursor = seen + [each["call_id"] for each in page["items"]], page["next"]
    assert sorted(seen) == sorted(wanted)


@pytest.mark.parametrize("region", ["CI", "SN", "FR", "GB", "US", "NG", "IT", "DE", "IN", "BR"])
def test_a_number_is_recognised_in_each_of_its_usual_forms(region):
    number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    forms = [phonenumbers.format_number(number, style) for style in range(4)]
    forms += ["00" + forms[0][1:], forms[0][1:], f'"{forms[2]}"', forms[1].replace(" ", "\u00a0")]
    for stored in forms:
        for typed in forms:
            assert phones.belongs_to(typed, {"phone": stored}) and phones.ending(typed) == phones.ending(
                stored
            )
    assert not phones.belongs_to(forms[0].replace("+", "+9"), {"phone": forms[0].replace("+", "+8")})


async def test_erasure_removes_a_call_for_good_even_after_its_session_has_expired(griot, sandbox):
    call = await live_call(griot, sandbox)
    await call.use("check_answer", answer="2", expression="1+1")
    await griot.service.recorder.catch_up()
    store, session = griot.service.store, griot.service.store.keys.session(Conversation("voice", call.id))
    await store.delete(session)

    assert (await griot.operator("DELETE", "/api/users/u-42")).json()["calls"] == 1

    await call.use("check_answer", answer="2", expression="1+1")
    await end(call)
    assert await found(griot) == []
    kept = await contents(store)
    assert not [key for key in kept if any(part in key for part in ("call-record", "call-tools", "}:calls:"))]
    assert AWA["phone"] not in repr(kept)


async def test_the_command_line_lists_and_shows_calls(griot, sandbox):
    call = await end(await live_call(griot, sandbox, "Bonjour"), "connection_error")

    listed = await cli("calls", "list", "--phone", "07 07 12 34 56", "--failed", settings=griot.settings)
    read = await cli("calls", "show", call.id, "--transcript", settings=griot.settings)
    wrong = await cli("calls", "list", "--since", "soon", settings=griot.settings)
    unknown = await cli("calls", "show", "nope", settings=griot.settings)

    assert call.id in listed.stdout and "connection_error  FAILED" in listed.stdout
    assert json.loads(read.stdout)["turns"][-1] == {"role": "user", "text": "Bonjour"}
    assert (wrong.returncode, unknown.returncode) == (1, 1) and "--since: should be a date" in wrong.stderr
