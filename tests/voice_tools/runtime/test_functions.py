"""Any typed function is a tool."""

import subprocess
import sys

import pytest

from griot import ConfigError, tool
from griot.testing import OfflineCall
from tests.harness import ROOT

RETURNS = """
    class Slot(BaseModel):
        day: date
        price: float

    @tool
    def give(what: str):
        return {
            "text": "Booked.", "nothing": None, "list": [1, 2], "number": 3, "dict": {"free": 2},
            "model": Slot(day=date(2027, 1, 4), price=float("nan")), "nan": {"price": float("inf")},
            "clash": {"status": "shipped", "id": 7}, "odd": {"at": Path("/a"), "what": ValueError("x")},
            "no data": Reply("booked", "Yes.", None), "own clash": Reply("found", "Yes.", {"status": "late"}),
        }[what]
"""
DATA = {"status": "ok", "message": "Answer the caller from this data."}


async def test_whatever_it_returns_reaches_the_model_as_json(start, tools):
    griot = await start(**tools(RETURNS).settings)
    wanted = {
        "text": {"status": "ok", "message": "Booked."},
        "nothing": {"status": "ok", "message": "It is done."},
        "list": DATA | {"result": [1, 2]},
        "number": DATA | {"result": 3},
        "dict": DATA | {"free": 2},
        "model": DATA | {"day": "2027-01-04", "price": None},
        "nan": DATA | {"price": None},
        "clash": DATA | {"result": {"status": "shipped", "id": 7}},
        "odd": DATA | {"at": "/a", "what": "x"},
        "no data": {"status": "booked", "message": "Yes."},
        "own clash": {"status": "found", "message": "Yes.", "result": {"status": "late"}},
    }
    assert {what: (await griot.voice("give", what=what)).json() for what in wanted} == wanted


async def test_it_may_be_written_in_any_way(tools):
    source = """
        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper

        class Visit(BaseModel):
            day: str

        @tool
        @logged
        async def wrapped(day: str, /, *, guests: int = 2) -> str:
            return f"{day} {guests}"

        @tool()
        def any_names(call: ToolCall, schema: str, model_id: str = "m", _note: str = Field("n")) -> str:
            return f"{call.context.user_id} {schema} {model_id} {_note}"

        @tool
        async def released(visit: Visit, call):
            return Reply("booked", f"{visit.day} {call.context.user_id}")

        @tool
        async def nested(visit: Visit, guests: int) -> str:
            return f"{visit.day} {guests}"

        @tool
        async def bare() -> str:
            return "none"
    """
    call = OfflineCall.of(tools(source).folder, user={"id": "p-1"})
    replies = [
        await call.use("wrapped", day="Monday"),
        await call.use("any_names", schema="s", _note="x"),
        await call.use("released", day="Monday"),
        await call.use("nested", visit={"day": "Monday"}, guests=3),
        await call.use("bare"),
    ]
    assert [each.message for each in replies] == ["Monday 2", "p-1 s m x", "Monday p-1", "Monday 3", "none"]


async def test_a_refusal_gives_its_reason_and_is_not_counted(tools):
    source = """
        @tool(limit=1, deduplicate=True)
        async def book(day: date) -> str:
            if day.weekday() == 0:
                raise Refused("We are closed on Mondays.")
            return "Booked."
    """
    call = OfflineCall.of(tools(source).folder)
    replies = [await call.use("book", day=f"2027-01-0{day}") for day in (4, 4, 5, 6)]
    assert [each.status for each in replies] == ["refused", "refused", "ok", "limited"]
    assert replies[0].body["reason"] == "We are closed on Mondays." and not call.errors


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("@tool\ndef book(day): ...", "book: day: needs a type"),
        ("@tool\ndef book(*args: str): ...", "functools.wraps"),
        ("@tool\ndef book(then: threading.Lock().__class__): ...", "own.py"),
        (
            "class A(BaseModel):\n    a: 'list[A]'\n@tool\ndef book(a: A): ...",
            "tools.book.arguments.*A contains itself",
        ),
        ("from typing import Callable\n@tool\ndef book(f: Callable[[], int]): ...", "tools.book.arguments"),
    ],
)
def test_a_function_that_no_model_could_call_is_refused_at_start_up(tools, source, cause):
    with pytest.raises(ConfigError, match=cause):
        OfflineCall.of(tools(source).folder)


async def test_only_a_tool_with_nothing_to_know_or_count_runs_while_redis_is_away(start, tools, new_redis):
    source = """
        @tool
        def plain() -> str: return "Yes."
        @tool(background=True)
        def slow() -> str: return "Yes."
        @tool
        def knowing(call: ToolCall) -> str: return "Yes."
        @tool(limit=1)
        def limited() -> str: return "Yes."
        @tool(deduplicate=True)
        def once() -> str: return "Yes."
    """
    griot = await start(REDIS_URL=(redis := new_redis()).url, worker=False, **tools(source).settings)
    redis.kill()
    statuses = [
        (await griot.chat(name)).json()["status"] for name in ("plain", "slow", "knowing", "limited", "once")
    ]
    assert statuses == ["ok", "ok", "unavailable", "unavailable", "unavailable"]


@pytest.mark.slow
def test_a_misspelt_option_fails_mypy(tmp_path):
    (file := tmp_path / "own.py").write_text(
        "from griot import tool\n@tool(limit=2)\ndef a() -> None: ...\n@tool(limt=2)\ndef b() -> None: ...\n"
    )
    command = [sys.executable, "-m", "mypy", file]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert "own.py:4: error" in said and "limt" in said and "own.py:2:" not in said


async def test_an_unusual_exception_ends_the_use_at_once(start, tools):
    own = tools("""
        @tool
        def empty() -> str:
            return next(iter([]))

        @tool
        def exits() -> str:
            raise SystemExit

        @tool
        async def cancelled() -> str:
            (beat := asyncio.create_task(asyncio.sleep(9))).cancel()
            await beat
    """)
    griot = await start(**own.settings)
    for name in ("empty", "exits", "cancelled"):
        assert (await griot.voice(name)).json()["status"] == "unavailable"


@pytest.mark.parametrize("rest", ["call: ToolCall, retries: int = 3", "_call: object", "call"])
async def test_a_model_and_then_the_call(tools, rest):
    own = tools(f"""
        class Wait(BaseModel):
            length: timedelta
            when: datetime | Literal["asap"]
            note: str | None

        @tool
        def wait(given: Wait, {rest}) -> str:
            return f"{{given.length}} {{given.when}} {{given.note}}"
    """)
    reply = await OfflineCall.of(own.folder).use("wait", length=3600, when="20270104", note="null")
    assert reply.message == "1:00:00 2027-01-04 00:00:00 None"


def test_a_generator_is_refused():
    def slots():
        yield "noon"

    with pytest.raises(TypeError, match="not yield it"):
        tool(slots)
