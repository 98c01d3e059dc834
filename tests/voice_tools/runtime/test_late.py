"""A tool that has started is never abandoned."""

import asyncio

import pytest

from tests.faults.support import exit_status
from tests.harness import eventually
from tests.notifications.safeguarding.support import skip
from tests.voice_tools.runtime.support import join, result

SOURCE = """
    @tool(limit=1, deduplicate=True, deadline=0.3)
    def book(day: str) -> str:
        act(day)
        gate()
        return "Booked."

    @tool(deadline=0.3)
    async def plain(day: str) -> str:
        act(day)
        await asyncio.to_thread(gate)
        return "Booked."

    @tool(deadline=0.3)
    def stage(day: str) -> Reply:
        act(day)
        gate()
        return Reply("ok", "Moved.", {"systemPrompt": "A secret prompt"}, response_type="new-stage")

    @tool
    def instant() -> str:
        return "Here."
"""
BOOKED = {"status": "ok", "message": "Booked."}
BOTH = pytest.mark.parametrize("name", ["book", "plain"])


async def status(griot, name, call_id="call-1", day="Monday"):
    return (await griot.voice(name, call_id, day=day)).json()["status"]


async def reported(griot, words):
    [report] = await eventually(griot.reports)
    assert words in report["description"] and "Monday" not in report["description"]
    return report


@BOTH
async def test_it_goes_on_past_its_deadline_and_repeats_from_any_process_join_it(start, sandbox, tools, name):
    own = tools(SOURCE)
    one, two = await start(**own.settings), await start(**own.settings)
    call = await join(one, sandbox)

    first = await call.use(name, day="Monday")
    assert first.json() == {"status": "started", "message": "One moment, I'm on it."}
    assert [await status(griot, name, call.id) for griot in (two, one)] == ["duplicate"] * 2
    own.release()

    assert await result(call) == BOOKED
    await one.worked_off(within=200)
    assert own.acts == ["Monday"] and len(call.data_messages) == 1 and not await one.reports()

    async def recorded():
        shown = await one.operator("GET", f"/api/voice/calls/{call.id}")
        return "ok" in [use["status"] for use in shown.json()["tools"]]

    await eventually(recorded)


@BOTH
async def test_a_chat_waits_for_it_and_so_does_a_repeat(start, tools, name):
    own = tools(SOURCE)
    one, two = await start(**own.settings), await start(**own.settings)
    store, first = one.service.store, asyncio.ensure_future(one.chat(name, day="Monday"))

    async def is_stored():
        return "check_use" in repr(await store.call("ZRANGE", store.keys.timers.name, 0, -1))

    await eventually(is_stored)
    repeat = asyncio.ensure_future(two.chat(name, day="Monday"))
    assert not (await asyncio.wait([first, repeat], timeout=0.6))[0]
    own.release()

    assert [(await each).json()["message"] for each in (first, repeat)] == ["Booked."] * 2
    assert own.acts == ["Monday"]


@BOTH
async def test_where_it_cannot_be_sent_the_agent_asks_again_and_gets_it(start, tools, name, caplog):
    caplog.set_level("INFO", "griot")
    own = tools(SOURCE)
    one, two = [await start(**own.settings, ULTRAVOX_API_KEY="") for _ in range(2)]
    first = (await one.voice(name, day="Monday")).json()
    assert first["status"] == "started" and "call the tool again" in first["message"]
    own.release()
    await eventually(lambda: "tool.finished" in caplog.messages)

    assert (await two.voice(name, day="Monday")).json() == BOOKED
    await one.worked_off(within=200)
    assert own.acts == ["Monday"] and not await one.reports()


async def test_a_late_new_stage_is_fetched_by_a_repeat(start, sandbox, tools):
    own = tools(SOURCE)
    call = await join(await start(**own.settings), sandbox)
    await call.use("stage", day="Monday")
    own.release()
    assert (await result(call))["status"] == "ready" and "secret prompt" not in repr(call.messages)
    repeat = await call.use("stage", day="Monday")
    assert repeat.headers["x-ultravox-response-type"] == "new-stage" and own.acts == ["Monday"]


async def test_an_outcome_that_comes_after_the_call_has_ended_is_reported(start, sandbox, tools):
    own = tools(SOURCE)
    call = await join(griot := await start(**own.settings), sandbox)
    await call.use("book", day="Monday")
    await call.end()
    own.release()
    assert (await reported(griot, "book ended with ok, and the user was never told"))["call_id"] == call.id


async def test_so_is_one_that_the_agent_never_asks_for(start, tools, advance, caplog):
    caplog.set_level("INFO", "griot")
    own = tools(SOURCE)
    griot = await start(**own.settings, ULTRAVOX_API_KEY="")
    await status(griot, "plain")
    own.release()
    await eventually(lambda: "tool.finished" in caplog.messages)
    skip(griot, advance, 121)
    await reported(griot, "never told")


@BOTH
async def test_past_a_slow_tools_limit_it_stays_spent_and_the_agent_is_not_sure(
    start, sandbox, tools, name, monkeypatch
):
    monkeypatch.setattr("griot.voice_tools.runtime.definition.SLOW_SECONDS", 0.6)
    own = tools(SOURCE)
    call = await join(griot := await start(**own.settings), sandbox)
    await call.use(name, day="Monday")

    assert "not sure" in (await result(call))["message"]
    await reported(griot, "may or may not have acted")
    assert await status(griot, name, call.id) == "unsure" and own.acts == ["Monday"]
    assert name == "plain" or await status(griot, name, call.id, "Tuesday") == "limited"


async def test_if_its_process_is_killed_the_caller_and_the_team_are_told(
    start, spawn, sandbox, tools, advance
):
    own = tools(SOURCE)
    killed, griot = await spawn("serve", "--no-worker", **own.settings), await start(**own.settings)
    call = await join(griot, sandbox)
    assert await status(killed.client, "book", call.id) == "started"
    killed.kill()
    skip(griot, advance, 40)

    assert (await result(call))["status"] == await status(griot, "book", call.id) == "unsure"
    await reported(griot, "may or may not have acted")
    assert own.acts == ["Monday"]


async def test_an_exit_waits_for_it_and_sends_its_result(spawn, start, sandbox, tools):
    own = tools(SOURCE)
    leaving = await spawn("serve", **own.settings)
    call = await join(await start(**own.settings, worker=False), sandbox)
    await status(leaving.client, "book", call.id)
    leaving.process.terminate()
    await eventually(lambda: "worker.finishing" in leaving.log.read_text())
    own.release()
    assert await result(call) == BOOKED and await exit_status(leaving) == 0


@pytest.mark.slow
async def test_one_that_hangs_does_not_block_the_exit_and_is_reported(spawn, start, sandbox, tools):
    own = tools(SOURCE + "\n    import griot.voice_tools.runtime.runs as runs; runs.CLOSE_SECONDS = 0.2\n")
    leaving, griot = await spawn("serve", **own.settings), await start(**own.settings)
    call = await join(griot, sandbox)
    await status(leaving.client, "book", call.id)
    leaving.process.terminate()

    assert await exit_status(leaving) == 0 and (await result(call))["status"] == "unsure"
    await reported(griot, "may or may not have acted")


async def test_slow_tools_hold_up_no_other(start, tools):
    own = tools(SOURCE)
    griot = await start(**own.settings)
    await asyncio.gather(*(status(griot, "book", f"call-{n}") for n in range(12)))
    await eventually(lambda: len(own.acts) == 12)
    assert (await griot.voice("instant")).json()["message"] == "Here."


async def test_without_redis_a_repeat_still_joins_it_and_its_result_is_sent(start, sandbox, tools, new_redis):
    own = tools(SOURCE)
    call = await join(await start(**own.settings, REDIS_URL=(redis := new_redis()).url), sandbox)
    redis.kill()
    assert [(await call.use("plain", day="Monday")).json()["status"] for _ in range(2)] == [
        "started",
        "duplicate",
    ]
    own.release()
    assert await result(call) == BOOKED and own.acts == ["Monday"]


async def test_an_outage_while_it_remembers_does_not_make_it_book_again(start, sandbox, tools, new_redis):
    source = """
        @tool(deduplicate=True, deadline=0.5)
        async def book(day: str, call: ToolCall) -> str:
            act(day)
            await asyncio.to_thread(gate)
            await call.remember("day", day)
            return "Booked."
    """
    own = tools(source)
    call = await join(await start(**own.settings, REDIS_URL=(redis := new_redis()).url), sandbox)
    await call.use("book", day="Monday")
    redis.kill()
    own.release()
    await asyncio.to_thread(redis.start)
    assert await result(call) == BOOKED
    assert (await call.use("book", day="Monday")).json()["message"] == "Booked." and own.acts == ["Monday"]
