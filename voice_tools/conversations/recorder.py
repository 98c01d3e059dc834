"""Recording tool uses and a chat's turns after the reply, many at once. A failure here fails no request."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from griot.config.log import log
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import RESTART_SECONDS, in_time, keep_trying, pieces
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.chats import Chats, News
from griot.voice_tools.conversations.records import ToolUse

_GATHER_SECONDS = 0.05
_MAX_WAITING = 10_000


class Recorder:
    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._store = chats.store
        self._waiting: list[tuple[Conversation, News]] = []
        self._writer: asyncio.Task[None] | None = None

    def add(self, conversation: Conversation, news: News) -> None:
        if conversation.mode == "chat" and not self._chats.are_taken_in:
            return
        if len(self._waiting) >= _MAX_WAITING:
            log.warning("conversation.not_recorded", extra={conversation.mode: conversation.id})
            return
        self._waiting.append((conversation, news))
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
            calls: defaultdict[Conversation, list[ToolUse]] = defaultdict(list)
            chats: defaultdict[Conversation, list[News]] = defaultdict(list)
            for conversation, news in self._waiting:
                if conversation.mode == "chat":
                    chats[conversation].append(news)
                elif isinstance(news, ToolUse):
                    calls[conversation].append(news)
            self._waiting = []
            for piece in pieces(calls.items()):
                await _write(partial(transact, self._store, partial(_add_uses, piece)))
            for few in pieces(chats.items()):
                await asyncio.gather(*(_write(partial(self._chats.add, *each)) for each in few))


async def _write(write: Callable[[], Awaitable[None]]) -> None:
    try:
        await keep_trying(write, RESTART_SECONDS)
    except Exception:
        log.exception("conversation.not_recorded")


async def _add_uses(calls: list[tuple[Conversation, list[ToolUse]]], transaction: Transaction) -> None:
    await asyncio.gather(*(records.add_uses(transaction, *each) for each in calls))
