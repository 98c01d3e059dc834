"""What is a repeat, and what is a new use."""

import asyncio
import json

import pytest
from starlette.responses import Response

from griot.notifications.reports.report import fingerprint
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.transaction import spend
from griot.testing import OfflineCall
from griot.voice_tools.conversations import sessions
from tests.harness import eventually
from tests.voice_tools.runtime.support import join, result

DIARY = """
    @tool
    async def find(day: str, call: ToolCall) -> None:
        await call.remember("day", day)

    @tool(limit=3, deduplicate=True)
    async def book(call: ToolCall, note: str = "") -> str:
        act(call.idempotency_key)
        await call.remember("booking", str(uuid4()))
        if note == "crash":
            raise OSError
        return f"Booked for {call.recall('day')}."

    @tool
    async def cancel(call: ToolCall) -> None:
        await call.allow_again("book")
"""


async def test_arguments_are_compared_as_they_were_sent(tools):
    source = """
        class Login(BaseModel):
            pin: SecretStr
            hidden: str = Field("", exclude=True)
            tags: set[str] = set()
            id: UUID = Field(default_factory=uuid4)

        @tool(deduplicate=True)
        def check(login: Login) -> str:
            return "right" if login.pin.get_secret_value() == "Ab12" else "wrong"
    """
    call = OfflineCall.of(tools(source).folder)
    sent = [
        {"pin": "Ab12"},
        {"pin": "9999"},
        {"pin": "ab12"},
        {"pin": "Ab12", "hidden": "x"},
        {"pin": "Ab12"},
    ]
    replies = [await call.use("check", **each) for each in sent]
    assert [each.message for each in replies] == ["right", "wrong", "wrong", "right", "right"]
    assert [each.status for each in replies] == ["ok"] * 4 + ["duplicate"]


async def test_it_is_no_repeat_once_another_tool_has_changed_what_is_remembered(start, tools):
    own = tools(DIARY)
    one, two = await start(**own.settings), await start(**own.settings)

    async def book(griot, **arguments):
        return tuple((await griot.voice("book", **arguments)).json().values())

    await one.voice("find", day="Saturday")
    assert await book(one) == ("ok", "Booked for Saturday.")
    await two.voice("find", day="Saturday")
    await book(two, note="and a cot")  # It changes a value, but it is the same tool.
    assert await book(two) == ("duplicate", "Booked for Saturday.")
    await one.voice("find", day="Sunday")
    assert [await book(griot) for griot in (two, one)] == [
        (status, "Booked for Sunday.") for status in ("ok", "duplicate")
    ]
    assert len(set(own.acts)) == len(own.acts) == 3


async def test_a_cancelling_tool_lets_the_booking_run_again_once(start, tools):
    griot = await start(**tools(DIARY, **{"tools.book.limit": 1}).settings)
    names = ["book", "book", "cancel", "cancel", "book", "book"]
    statuses = [(await griot.voice(name)).json()["status"] for name in names]
    assert statuses == ["ok", "duplicate", "ok", "ok", "ok", "duplicate"]
    assert (await griot.voice("book", note="another")).json()["status"] == "limited"


async def test_the_idempotency_key_is_the_same_only_for_a_repeat_of_what_failed(start, tools):
    own = tools(DIARY)
    griot = await start(**own.settings)
    for call_id in ("call-1", "call-1", "call-2"):
        await griot.voice("book", call_id, note="crash")
    first, repeat, other = own.acts
    assert first == repeat != other


async def test_a_burst_on_two_processes_books_once(start, tools):
    own = tools(DIARY)
    both = [await start(**own.settings) for _ in range(2)]
    replies = await asyncio.gather(*(both[n % 2].voice("book") for n in range(12)))
    assert len(own.acts) == 1 and {each.json()["message"] for each in replies} == {"Booked for None."}


async def test_a_chat_may_book_the_same_again_after_an_hour(start, tools, advance):
    griot = await start(**tools(DIARY).settings)
    statuses = []
    for _ in range(3):
        statuses.append((await griot.chat("book")).json()["status"])
        advance(2000)
    assert statuses == ["ok", "duplicate", "ok"]


async def test_a_booking_that_the_last_release_made_is_not_repeated(start, tools):
    own = tools(DIARY)
    griot, call = await start(**own.settings), Conversation("voice", "call-1")
    store = griot.service.store
    key = store.keys.tool_limit("book", call)
    await spend(store, Quota(key, fingerprint('{"note":"x"}'), 3, key.seconds), by="reply:0a")
    await sessions.remember(store, call, "reply:0a", json.dumps({"status": "booked", "message": "Then."}))

    assert (await griot.voice("book", note="x")).json() == {"status": "duplicate", "message": "Then."}
    assert (await griot.voice("book", note="y")).json()["status"] == "ok" and len(own.acts) == 1


async def test_a_forwarded_request_that_may_have_been_carried_out_is_not_sent_again(start, sandbox):
    griot = await start(
        base="clinic",
        GRIOT_FORWARD_SECRET=sandbox.receiver.secret,
        CLINIC_REQUEST_CALLBACK_URL=sandbox.receiver.url("desk"),
    )
    sandbox.receiver.faults.queue.append(Response(None, 504))
    statuses = [(await griot.voice("request-callback", reason=text)).json()["status"] for text in "aabc"]
    assert statuses == ["unsure", "unsure", "ok", "limited"] and len(sandbox.receiver.received) == 2


PAYMENTS = """
    @tool(deduplicate=True)
    def pay(amount: Decimal, note: str | None = None, extras: list[str] = Field(default_factory=list)):
        act(amount)

    @tool(deduplicate=True)
    async def refund(amount: Decimal, call: ToolCall) -> None:
        act(-amount)
        await call.allow_again("pay", amount=amount)
"""


async def test_only_a_change_in_what_it_recalled_lets_it_run_again(start, tools):
    own = tools(DIARY + PAYMENTS)
    griot = await start(**own.settings)
    await griot.voice("find", day="Saturday")
    await griot.voice("book")
    await griot.voice("pay", amount=20)
    await griot.voice("find", day="Sunday")
    for same in [{"amount": "20.00"}, {"amount": 20, "note": "", "extras": []}]:
        assert (await griot.voice("pay", **same)).json()["status"] == "duplicate"
    await griot.voice("find", day="Saturday")
    assert (await griot.voice("book")).json()["status"] == "duplicate" and len(own.acts) == 2


async def test_undoing_frees_only_what_it_names_and_can_itself_be_done_again(start, tools):
    own = tools(PAYMENTS)
    griot = await start(**own.settings)
    for amount in (20, 30, -20, -20, 30, 20, -20):
        await griot.voice("pay" if amount > 0 else "refund", amount=abs(amount))
    assert own.acts == ["20", "30", "-20", "20", "-20"]


async def test_a_value_that_changes_while_it_runs_lets_it_run_again(start, sandbox, tools):
    own = tools(
        DIARY.replace("act(call.idempotency_key)", "await asyncio.to_thread(gate)"),
        **{"tools.book.deadline": 0.3},
    )
    call = await join(await start(**own.settings), sandbox)
    await call.use("find", day="Saturday")
    await call.use("book")
    await call.use("find", day="Sunday")
    own.release()
    assert (await result(call))["message"] == "Booked for Saturday."

    async def is_booked_again():
        return (await call.use("book")).json()["message"] == "Booked for Sunday."

    await eventually(is_booked_again)


async def test_a_backend_that_gave_up_gets_the_result_when_it_asks_again(start, tools, caplog):
    caplog.set_level("INFO", "griot")
    own = tools("""
        @tool(deadline=0.3)
        def book() -> str:
            act("booked")
            gate()
            return "Booked."
    """)
    griot = await start(**own.settings)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(griot.chat("book"), 1)
    await griot.request("GET", "/readyz")
    own.release()
    await eventually(lambda: "tool.finished" in caplog.messages)
    assert (await griot.chat("book")).json() == {"status": "ok", "message": "Booked."}
    assert own.acts == ["booked"]


@pytest.mark.parametrize("reply", ['Reply(200, "Booked.")', 'Reply("ok", None)', "Ticket(pdf=bytes([255]))"])
async def test_what_it_returns_cannot_make_it_act_again(start, tools, reply):
    own = tools(f"""
        class Ticket(BaseModel):
            pdf: bytes

        @tool(limit=1, deduplicate=True)
        def book():
            act("booked")
            return {reply}
    """)
    griot = await start(**own.settings)
    assert (await griot.voice("book")).is_success
    assert (await griot.voice("book")).json()["status"] == "duplicate" and own.acts == ["booked"]
