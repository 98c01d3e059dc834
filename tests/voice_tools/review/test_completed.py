"""`call.completed`: all of a call, for a subscriber that asks for it by name."""

import pytest
from standardwebhooks import Webhook
from starlette.responses import Response

from griot.notifications.storage import jobs
from griot.voice_tools.conversations.transcript import MASK
from tests.harness import QUICK_RETRIES, cli, edited_profile, eventually
from tests.notifications.safeguarding.support import CARE, GRAVE, mailed
from tests.stored import contents
from tests.voice_tools.conversations.support import AWA, completed, crm, end, found, live_call
from tests.voice_tools.review.support import PATIENCE


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("griot.voice_tools.review.ending.CALL_SUMMARY_PAUSES", (0.5, 1))


async def test_it_goes_once_signed_and_only_by_its_exact_name(start, sandbox):
    griot = await start(**crm(sandbox, pattern=["call.*", "*"], default=None))
    call = await live_call(griot, sandbox, "Mon xylophone")
    await call.use("check_answer", answer="2", expression="1+1")
    for _ in range(2):
        await end(call)

    data = await completed(sandbox)

    wanted = {"call_id": call.id, "user": AWA, "user_id": "u-42", "agent": "k12", "end_reason": "hangup"}
    assert (
        wanted | {"summary": "A short call.", "withheld": False, "analysis": None}
    ).items() <= data.items()
    assert data["turns"][-1] == {"role": "user", "text": "Mon xylophone"}
    assert [(use["name"], use["status"]) for use in data["tools"]] == [("check_answer", "correct")]
    await griot.drained()
    await griot.service._run_job(jobs.EndConversation(call_id=call.id))
    await griot.drained()
    (sent,) = [each for each in sandbox.receiver.received if each.json["type"] == "call.completed"]
    assert Webhook(sandbox.receiver.secret).verify(sent.body, sent.headers) and sent.name == "crm"
    stored = await contents(griot.service.store)
    assert "xylophone" not in repr(stored) and "record:E" not in repr(stored)


async def test_after_distress_it_has_no_words(start, sandbox):
    griot = await start(**crm(sandbox), **CARE)

    await end(await live_call(griot, sandbox, GRAVE))

    data = await completed(sandbox)
    assert (data["withheld"], data["turns"], data["summary"], data["user"]) == (True, [], None, AWA)
    await mailed(sandbox, GRAVE)
    assert len(await griot.reports(kind="distress")) == 1


async def test_a_retry_keeps_its_words_until_distress_is_flagged_or_its_user_is_erased(start, sandbox):
    griot = await start(QUICK_RETRIES, **crm(sandbox), **CARE)
    sandbox.receiver.faults.always = lambda: Response(status_code=500)
    call = await end(await live_call(griot, sandbox, "Mon xylophone"))
    assert (await completed(sandbox, 2))["turns"]

    await griot.voice("flag-distress", call.id, description="Elle a peur")
    await eventually(
        lambda: (data := sandbox.receiver.events("crm")[-1]["data"])["withheld"] and not data["turns"]
    )

    await griot.resolve_safeguarding()
    await griot.operator("DELETE", "/api/users/u-42")
    await griot.drained()
    assert AWA["phone"] not in repr(await contents(griot.service.store))


async def test_a_late_summary_is_waited_for_and_a_missing_one_loses_nothing(start, sandbox):
    griot = await start({"review.rules": []}, **crm(sandbox))
    late = await live_call(griot, sandbox, "Un")
    before = sandbox.ultravox.faults.requests
    await end(late, summary=None)
    await eventually(lambda: sandbox.ultravox.faults.requests >= before + 2)
    late.facts["summary"] = "Late."
    assert (await completed(sandbox))["summary"] == "Late."

    await end(await live_call(griot, sandbox, "Deux"), summary=None)
    data = await completed(sandbox, 2)
    assert (data["summary"], data["turns"][-1]["text"]) == (None, "Deux")


@pytest.mark.parametrize(
    ("statuses", "cause"), [([503] * 6, None), ([503] * 99, "HTTP 503"), ([404], "deleted")]
)
async def test_a_transcript_that_cannot_be_fetched_does_not_lose_it(
    start, sandbox, monkeypatch, statuses, cause
):
    monkeypatch.setattr(PATIENCE, 2 if cause else 60)
    griot = await start({"review.rules": []} | QUICK_RETRIES, **crm(sandbox))
    call = await live_call(griot, sandbox, "Bonjour")
    sandbox.ultravox.faults.queue.extend(Response(status_code=each) for each in statuses)

    await end(call)

    data = await completed(sandbox)
    assert bool(data["turns"]) == (not cause) and not data["withheld"]
    assert cause in data["transcript_error"] if cause else data["transcript_error"] is None


async def test_with_auto_delete_the_transcript_is_read_at_once_and_doctor_warns(start, sandbox, tmp_path):
    edits = {"agents.k12.ultravox.retentionPolicy": "CALL_RETENTION_POLICY_AUTO_DELETE"}
    griot = await start(edits, **crm(sandbox), **CARE)
    call = await end(await live_call(griot, sandbox, GRAVE))

    await eventually(lambda: griot.reports(kind="distress"), seconds=2.5)
    await call.bill()

    assert (await completed(sandbox))["withheld"]
    settings = griot.settings | {"GRIOT_PROFILE": str(edited_profile(tmp_path / "own", edits))}
    assert "warn  k12 retention" in (await cli("doctor", "--offline", settings=settings)).stdout


async def test_a_flag_that_never_reached_griot_is_found_in_the_transcript_and_none_is_told_twice(
    start, sandbox
):
    griot = await start(**crm(sandbox), **CARE)
    lost, heard = [await live_call(griot, sandbox, "Tonton entre le soir") for _ in range(2)]
    lost.say("tool_call", '{"description": "Son oncle entre le soir"}', toolName="flag_distress")
    lost.say("tool_result", "", toolName="flag_distress", errorDetails="HTTP 502")
    await heard.use("flag_distress", description="Elle a peur")

    for number, call in enumerate((lost, heard), 1):
        await end(call)
        assert (await completed(sandbox, number))["withheld"]

    await mailed(sandbox, "Son oncle entre le soir")
    assert [each["further_words"] for each in await griot.reports(kind="distress")] == [[], []]


async def test_it_waits_for_a_flag_that_is_on_its_way(start, sandbox, monkeypatch):
    monkeypatch.setattr("griot.voice_tools.review.ending.LATE_REPORT_SECONDS", 3)
    griot = await start(**crm(sandbox), **CARE)
    call = await end(await live_call(griot, sandbox, "Tonton entre le soir"))

    await eventually(lambda: sandbox.ultravox.faults.requests > 2)  # Its transcript has been fetched.
    await griot.voice("flag-distress", call.id, description="Elle a peur")

    assert (await completed(sandbox))["withheld"]


async def test_another_products_call_on_the_same_account_is_not_handed_over(start, sandbox):
    griot = await start(**crm(sandbox))
    await cli("ultravox", "sync", settings=griot.settings)
    ours = next(iter(sandbox.ultravox.account["agents"]))
    sandbox.ultravox.account["agents"]["other"] = {"name": "Sales", "callTemplate": {"selectedTools": []}}

    calls = [await end(await sandbox.ultravox.start_agent_call(each)) for each in ("other", ours)]

    assert (await completed(sandbox))["call_id"] == calls[1].id
    await griot.drained()
    assert len(sandbox.receiver.events("crm")) == 1


BOOKING = """
import asyncio

from typing import NewType

from pydantic import BaseModel, Field, Secret, SecretStr
from typing_extensions import TypeAliasType

from griot import tool


class Card(BaseModel):
    holder: str
    number: Secret[int] = Field(validation_alias="code")
    others: list[NewType("Code", SecretStr)] = []


@tool
async def book(day: int, pin: TypeAliasType("Pin", SecretStr), card: Card | None = None) -> dict:
    '''Books a table.'''
    return {"booking": f"B-{day}", "note": f"Opened with {pin.get_secret_value()}."}


@tool(background=True)
async def refund(order: str) -> dict:
    '''Refunds an order.'''
    await asyncio.sleep(0.1)
    return {"receipt": "R-7"}
"""


@pytest.fixture
async def restaurant(start, sandbox, tmp_path):
    (tmp_path / "booking.py").write_text(BOOKING)
    tools = {f"tools.{name}": {"python": str(tmp_path / "booking.py")} for name in ("book", "refund")}
    edits = tools | {"agents.k12.tools": ["book", "refund", "flag_distress"]}
    return await start(edits, **crm(sandbox), **CARE)


async def test_it_has_what_each_tool_did_and_no_secret(restaurant, sandbox):
    call = await live_call(restaurant, sandbox)
    await call.use("book", day="soon", pin="zebra")
    await call.use("book", day=3, pin="zebra", card={"holder": "Awa", "code": 90210, "others": ["zebra"]})
    await call.use("refund", order="O-1")
    await eventually(lambda: call.data_messages)
    await end(call)

    data = await completed(sandbox)

    invalid, booked, refunded = data["tools"]
    assert (invalid["status"], invalid["arguments"]) == ("invalid", {"day": "soon", "pin": MASK})
    assert booked["arguments"] == {
        "day": 3,
        "pin": MASK,
        "card": {"holder": "Awa", "code": MASK, "others": MASK},
    }
    assert (booked["result"]["booking"], refunded["result"]["receipt"]) == ("B-3", "R-7")
    page = (await restaurant.operator("GET", f"/console/calls/{call.id}")).text
    assert "B-3" in page and not any(secret in page + repr(data) for secret in ("zebra", "90210"))


@pytest.mark.parametrize(("days", "failed"), [(["soon", 3], False), ([3, "soon"], True), (["soon"], True)])
async def test_invalid_arguments_are_no_failure_once_put_right(restaurant, sandbox, days, failed):
    call = await live_call(restaurant, sandbox)
    for day in days:
        await call.use("book", day=day, pin="zebra")
        await restaurant.service.recorder.catch_up()
    await end(call)

    assert (await completed(sandbox))["failed"] == failed
    assert await found(restaurant, failed=True) == [call.id] * failed


async def test_after_distress_its_tools_have_no_words_either(restaurant, sandbox):
    call = await live_call(restaurant, sandbox)
    await call.use("book", day=3, pin="zebra")
    await call.use("flag_distress", description="Elle a peur")
    await end(call)

    tools = (await completed(sandbox))["tools"]
    assert [(each["arguments"], each["result"]) for each in tools] == [(None, None)] * 2
