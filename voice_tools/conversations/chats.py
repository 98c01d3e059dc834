"""Taking in a chat's turns: to be read once it is quiet, and to be kept if it is in the day's sample.

The sample is the chats whose ids hash lowest that day. Every chat thus has the same chance, whenever it
begins and however many there are. One that was kept in the morning may lose its place by the evening.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from griot.config.profile import Profile
from griot.notifications.clock import later, now
from griot.notifications.reports.turns import Turn, last_turns
from griot.notifications.safeguarding import withholding
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import Conversation, Key, digest
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import records, unread
from griot.voice_tools.conversations.records import ToolUse
from griot.voice_tools.conversations.transcript import Step, ToolExchange

UNREAD_CHARACTERS = 20_000
"""With this many unread, a chat is read without waiting for quiet. They fit in one request to the model."""
MAX_KEPT = 1000


class Said(NamedTuple):
    turns: Sequence[Turn]
    """The last that a request sent."""
    user_id: str | None = None
    """In case Redis failed when the request stored who the user is."""


News = Said | ToolUse


@dataclass
class Chats:
    store: Store
    profile: Profile
    are_analysed: bool

    @property
    def are_taken_in(self) -> bool:
        return self.are_analysed or self.profile.review.keep_chats > 0

    async def add(self, chat: Conversation, news: Sequence[News]) -> None:
        sample = self.store.keys.sample(now().date())
        if await transact(self.store, partial(self._add, chat, news, sample)):
            for id in await self.store.call("ZRANGE", sample.name, self.profile.review.keep_chats, -1):
                await records.erase(self.store, id)
                await self.store.call("ZREM", sample.name, id)

    async def _add(
        self, chat: Conversation, news: Sequence[News], sample: Key, transaction: Transaction
    ) -> bool:
        """Whether it has joined the sample."""
        state, was_kept, was_erased = await asyncio.gather(
            unread.read_chat(transaction, chat),
            records.exists(transaction, chat),
            users.has_been_erased(transaction, chat),
        )
        if was_erased:
            return False
        joins = not was_kept and await self._join(transaction, chat, sample)
        if not (was_kept or joins or self.are_analysed):
            return False
        for each in news:
            if isinstance(each, ToolUse):
                lead_in: Sequence[Step] = []
                new: Sequence[Step] = [ToolExchange(each.name, result=each.status, failed=each.failed)]
            else:
                start = state.take(each.turns)
                lead_in, new = each.turns[:start], each.turns[start:]
                users.add_conversation(transaction, each.user_id, chat)
            if self.are_analysed and new:
                is_first = state.read_to == state.next
                unread.add_steps(
                    transaction, chat, state, [*lead_in[-unread.LEAD_IN :], *new] if is_first else new
                )
            if was_kept or joins:
                _keep(transaction, chat, new if was_kept or each is not news[0] else [*lead_in, *new])
        if was_kept or joins:
            await records.update(transaction, chat)
            if uses := [each for each in news if isinstance(each, ToolUse)]:
                await records.add_uses(transaction, chat, uses)

        job = jobs.EndConversation.of(chat)
        jobs.enqueue(transaction, job, later(self.profile.analysis.quiet))
        if state.size >= UNREAD_CHARACTERS:
            state.size = 0
            jobs.enqueue(transaction, job)
        unread.write_chat(transaction, chat, state)
        return joins

    async def _join(self, transaction: Transaction, chat: Conversation, sample: Key) -> bool:
        if not (size := self.profile.review.keep_chats):
            return False
        rank = int(digest(sample.name, chat.id)[:12], 16)
        if await self.store.call("ZCOUNT", sample.name, "-inf", rank) >= size:
            return False
        if await withholding.applies(transaction, [chat]):
            return False
        transaction.write("ZADD", sample, rank, records.id_of(chat))
        return True


def _keep(transaction: Transaction, chat: Conversation, steps: Sequence[Step]) -> None:
    if not steps:
        return
    key = transaction.keys.kept_steps(digest(records.id_of(chat)))
    cut = (last_turns([step], 1)[0] if isinstance(step, Turn) else step for step in steps)
    transaction.write("RPUSH", key, *(unread.STEP.dump_json(step).decode() for step in cut))
    transaction.write("LTRIM", key, -MAX_KEPT, -1)


async def kept(store: Store, chat: Conversation) -> list[Step]:
    stored = await store.call("LRANGE", store.keys.kept_steps(digest(records.id_of(chat))).name, 0, -1)
    return list(map(unread.STEP.validate_json, stored))


def forget_kept(transaction: Transaction, chat: Conversation) -> None:
    transaction.write("DEL", transaction.keys.kept_steps(digest(records.id_of(chat))))
