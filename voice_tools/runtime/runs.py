"""The uses that are running in this process. None is ever abandoned: only the wait for it ends."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel

from griot.config.log import log
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import RESTART_SECONDS, StoreError, in_time, keep_trying
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.runtime import uses
from griot.voice_tools.runtime.definition import ToolCall
from griot.voice_tools.runtime.late import LateResults, Outcome
from griot.voice_tools.runtime.reply import Refused, Reply
from griot.voice_tools.runtime.uses import Use

POLL_SECONDS = 0.05
"""How often a repeat in another process looks for a result."""
CLOSE_SECONDS = 20.0
"""How long an exit waits for a tool. Hosts allow 30 s, and its outcome must still be reported."""
_LAST_WORDS_SECONDS = 4
_SAVE_SECONDS = 0.15
"""For a write before a reply. What the tool did is done, so its reply stands even if Redis fails."""


class OutcomeUnknown(Exception):
    """A handler's request may have been carried out."""


@dataclass(eq=False)
class Run:
    call: ToolCall
    name: str
    use: Use
    is_stored: bool
    """A tool with nothing to count is stored only if it misses its deadline."""
    reply: asyncio.Future[Reply] = field(default_factory=asyncio.Future)
    waiters: list[ToolCall] = field(default_factory=list)
    cut_off: asyncio.Timeout | None = None
    task: asyncio.Task[None] | None = None

    async def is_awaited(self) -> bool:
        """Whether a request is waiting for it, and will pass its reply on."""
        for call in list(self.waiters):
            is_fresh = asyncio.get_running_loop().time() < call.started + POLL_SECONDS  # Asking has a cost.
            if is_fresh or not (call.has_left and await call.has_left()):
                return True
        return False


class Runs:
    def __init__(self, late: LateResults | None) -> None:
        """With no `late` there is no call to send into, so every request waits to the end."""
        self.late = late
        self._runs: dict[tuple[Conversation, str], Run] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def find(self, conversation: Conversation, name: str) -> Run | None:
        """One whose result the agent has not been given."""
        return self._runs.get((conversation, name))

    def start(self, run: Run, arguments: BaseModel) -> asyncio.Task[None]:
        async def carry_out() -> None:
            await self.end(run, await _reply(run, arguments))

        self._runs[run.call.conversation, run.name] = run
        run.task = self._spawn(carry_out())
        return run.task

    async def ask(self, call: ToolCall, seconds: float) -> Reply | None:
        """Run a tool that takes no arguments, and whose reply is of no use later. None if it is late."""
        run = Run(call, "", Use(tool=call.tool.name, request={}), is_stored=False)

        async def carry_out() -> None:
            run.reply.set_result(await _reply(run, call.tool.arguments()))

        await asyncio.wait([self._spawn(carry_out())], timeout=seconds)
        if not run.reply.done():
            failed(call, TimeoutError())
        return run.reply.result() if run.reply.done() else None

    async def wait(self, run: Run, call: ToolCall, seconds: float | None) -> Reply | None:
        """Its reply, which the caller must give to the agent. None if it is still running."""
        if run.reply.done():  # It has been waiting for the agent to ask again.
            run.task = self._spawn(self._note_sent(run))
        else:
            run.waiters.append(call)
            try:
                await asyncio.wait([run.reply], timeout=seconds)
            finally:
                run.waiters = [each for each in run.waiters if each is not call]
        if not run.reply.done():
            if not run.is_stored:
                run.is_stored = True
                await asyncio.wait([self._spawn(self._keep_saving(run))], timeout=_SAVE_SECONDS)
            return None
        if run.is_stored and run.task:  # So that the agent's next request finds it.
            await asyncio.wait([run.task], timeout=_SAVE_SECONDS)
        return run.reply.result()

    def withdraw(self, run: Run) -> None:
        """It never started, but a write that said otherwise may yet reach Redis."""
        run.use.finish(run.call.say("unavailable"))
        self._spawn(self._note_sent(run))

    async def end(self, run: Run, reply: Reply) -> None:
        """Get a reply to the agent, by a request that is waiting or else into the call."""
        is_awaited = await run.is_awaited()
        run.use.finish(reply)
        run.use.recalled |= run.call.recalled
        run.reply.set_result(reply)
        if reply.status == "unsure" and self.late:
            self._spawn(self.late.report(run.call.conversation, run.use))
        try:
            await (self._note_sent(run) if is_awaited and run.waiters else self._tell_late(run, reply))
        finally:
            self._forget(run)

    async def aclose(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=CLOSE_SECONDS)
        for run in self._runs.values():
            if run.cut_off and not run.cut_off.expired():
                run.cut_off.reschedule(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        for task in self._tasks:
            task.cancel()

    async def _tell_late(self, run: Run, reply: Reply) -> None:
        if not self.late:
            return
        run.is_stored = True
        is_saved = await in_time(self._save(run))
        await asyncio.sleep(2 * POLL_SECONDS)  # A repeat that is waiting in another process takes it first.
        if run.use.state == "sent" or (is_saved and await in_time(_was_sent(run))):
            self.late.record(run.call, reply, "sent")
            return
        outcome: Outcome = await self.late.tell(run.call, reply)
        self.late.record(run.call, reply, outcome)
        if outcome == "sent":
            await self._note_sent(run)
            return
        # A result that waits in Redis has a timer, which reports it if the agent never asks again.
        if not (outcome == "ask_again" and is_saved) and not run.call.tool.precomputable:
            await self.late.report(run.call.conversation, run.use)
        if not is_saved:
            await self._keep_saving(run)

    async def _note_sent(self, run: Run) -> None:
        run.use.state = "sent"
        self._forget(run)
        if run.is_stored:
            await self._keep_saving(run)

    def _forget(self, run: Run) -> None:
        if self.find(run.call.conversation, run.name) is run:
            del self._runs[run.call.conversation, run.name]

    async def _keep_saving(self, run: Run) -> None:
        try:
            await keep_trying(partial(self._save, run), RESTART_SECONDS)
        except StoreError:
            log.error(
                "tool.not_saved",
                extra={"tool": run.use.tool, run.call.conversation.mode: run.call.conversation.id},
            )

    async def _save(self, run: Run) -> bool:
        save = partial(uses.save, name=run.name, use=run.use)
        with suppress(UserErased):
            await run.call.state.edit(run.call.conversation, save, since=run.use.queued_at)
        return True

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


async def _was_sent(run: Run) -> bool:
    stored = uses.read(await run.call.state.recall(run.call.conversation, run.name))
    return not stored or (stored.id == run.use.id and stored.state == "sent")


async def _reply(run: Run, arguments: BaseModel) -> Reply:
    """Never raises."""
    call, run.cut_off = run.call, (cut_off := asyncio.timeout(run.call.tool.longest))
    try:
        async with cut_off:
            return await call.tool.handler(arguments, call)
    except Refused as refused:
        return call.refusal(str(refused))
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return failed(call, RuntimeError("the tool awaited something that was cancelled"))
    except Exception as error:
        if (cut_off.expired() or isinstance(error, OutcomeUnknown)) and not call.tool.precomputable:
            call.error = error
            return call.say("unsure")
        return failed(call, error)
    finally:
        run.cut_off = None


def failed(call: ToolCall, error: Exception) -> Reply:
    """Log and count an error, and give the profile's sentence in its place."""
    call.error, facts = error, {"tool": call.tool.name, call.conversation.mode: call.conversation.id}
    if isinstance(error, StoreError | UserErased):  # Not the tool's fault.
        log.warning("tool.unavailable", extra=facts | {"error": type(error).__name__})
        return call.say("unavailable")
    if isinstance(error, SendError | TimeoutError | OutcomeUnknown):
        log.warning("tool.unavailable", extra=facts, exc_info=error)
    else:
        log.error("tool.crashed", extra=facts, exc_info=error)
    call.state.note_failure(call.tool.name, error)
    return call.say("unavailable")
