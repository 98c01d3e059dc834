"""Holding who is on each telephone call while it lasts, since Redis may be away, or come back empty."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from griot.config.context import Context
from griot.config.log import log
from griot.notifications.clock import later, now
from griot.notifications.storage.store import STORE_SECONDS, StoreError, in_time, keep_trying
from griot.notifications.storage.transaction import UserErased, transact
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.line import Line, change_line
from griot.voice_tools.ultravox.creation import Creator

CHECK_SECONDS = 2.0
_RETRY_SECONDS = 0.2
_WRITE_SECONDS = 3600


@dataclass
class LiveCall:
    call: Mapping[str, Any]
    """As Ultravox gives it."""
    context: Context
    line: Line
    since: datetime
    """When its user was looked up. An erasure since then covers it."""

    @property
    def id(self) -> str:
        return str(self.call["callId"])


class Keeper:
    def __init__(self, creator: Creator) -> None:
        self._creator = creator
        self._store = creator.intake.notifier.store
        self._tasks: set[asyncio.Task[None]] = set()

    async def keep(self, live: LiveCall) -> None:
        """It is stored before this returns, if Redis is there."""
        is_live = await in_time(self._restore(live))
        if is_live is not False:
            self._spawn(self._watch(live, is_stored=bool(is_live)))

    async def write(self, write: Callable[[], Awaitable[object]]) -> None:
        """What Twilio tells us only once: now, or else when Redis is back."""

        async def keep_writing() -> None:
            try:
                await keep_trying(write, _WRITE_SECONDS)
            except StoreError:
                log.error("telephone.not_stored")

        await asyncio.wait([self._spawn(keep_writing())], timeout=STORE_SECONDS)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _watch(self, live: LiveCall, *, is_stored: bool) -> None:
        longest = self._creator.intake.notifier.profile.agents.values()
        until = later(max(agent.max_call_seconds for agent in longest))
        while now() < until:
            await asyncio.sleep(CHECK_SECONDS if is_stored else _RETRY_SECONDS)
            try:
                if not await self._restore(live):
                    return
                is_stored = True
            except StoreError:
                is_stored = False
        if not is_stored:
            log.error("call.never_stored", extra={"call": live.id})

    async def _restore(self, live: LiveCall) -> bool:
        """Store whatever Redis lacks of it. False once it has ended or been erased."""

        def completed(stored: Line) -> Line:
            return live.line.model_copy(
                update={name: getattr(stored, name) for name in stored.model_fields_set}
            )

        session = await sessions.read(self._store, sessions.call_conversation(live.id))
        if session.was_erased:
            return False
        with suppress(UserErased):
            if "call.started" not in session.events or not session.has_context:
                await self._creator.register(
                    live.call, live.context.completed_by(session.context), live.since
                )
            if completed(stored := Line.of(session)) != stored:
                await transact(self._store, partial(change_line, call_id=live.id, change=completed))
            return not session.conversation_state.ended
        return False
