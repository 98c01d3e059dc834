"""Recording tool uses after their replies, many in one write. A failure here fails no tool."""

import asyncio
from collections import defaultdict
from functools import partial

from griot.config.log import log
from griot.notifications.storage.store import RESTART_SECONDS, Store, in_time, keep_trying, pieces
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.records import ToolUse

_GATHER_SECONDS = 0.05
_MAX_WAITING = 10_000


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[tuple[str, ToolUse]] = []
        self._writer: asyncio.Task[None] | None = None

    def add(self, call_id: str, use: ToolUse) -> None:
        if len(self._waiting) >= _MAX_WAITING:
            log.warning("tool.not_recorded", extra={"voice": call_id})
            return
        self._waiting.append((call_id, use))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())

    async def catch_up(self) -> None:
        """Give what this process has in hand a moment to be written."""
        if self._writer and not self._writer.done():
            await in_time(asyncio.shield(self._writer), 4 * _GATHER_SECONDS)

    async def aclose(self) -> None:
        if self._writer:
            await in_time(self._writer)

    async def _write_all(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHER_SECONDS)
            by_call: defaultdict[str, list[ToolUse]] = defaultdict(list)
            for call_id, use in self._waiting:
                by_call[call_id].append(use)
            self._waiting = []
            for piece in pieces(by_call.items()):
                try:
                    await keep_trying(partial(transact, self._store, partial(_add, piece)), RESTART_SECONDS)
                except Exception:
                    log.exception("tool.not_recorded", extra={"calls": len(piece)})


async def _add(calls: list[tuple[str, list[ToolUse]]], transaction: Transaction) -> None:
    await asyncio.gather(*(records.add_uses(transaction, *each) for each in calls))
