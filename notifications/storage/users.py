"""What is held about each user, so that it can be erased: a sorted set of `<kind>:<id>`."""

import asyncio
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from griot.notifications.storage.keys import Conversation, Key, Keys
from griot.notifications.storage.store import Store, pieces
from griot.notifications.storage.transaction import Transaction, write

_RECORD = "record"
_AT = "at"


class Holdings(NamedTuple):
    records: set[str]
    conversations: set[Conversation]


def add_record(transaction: Transaction, user_id: str | None, record_id: str) -> None:
    if user_id:
        transaction.index(transaction.keys.user(user_id), f"{_RECORD}:{record_id}")


def keep_record(transaction: Transaction, user_id: str, record_id: str) -> None:
    """Until it is removed."""
    add_record(transaction, user_id, record_id)
    transaction.write("ZADD", transaction.keys.user(user_id), "+inf", f"{_RECORD}:{record_id}")


def remove_record(transaction: Transaction, user_id: str | None, record_id: str) -> None:
    if user_id:
        transaction.write("ZREM", transaction.keys.user(user_id), f"{_RECORD}:{record_id}")


def add_conversation(transaction: Transaction, user_id: str | None, conversation: Conversation) -> None:
    if user_id:
        transaction.index(transaction.keys.user(user_id), ":".join(conversation))


async def holdings(store: Store, user_id: str, transaction: Transaction | None = None) -> Holdings:
    """The `transaction` commits only if nothing is added meanwhile."""
    members = await store.call("ZRANGE", store.keys.user(user_id).name, 0, -1)
    if transaction:
        transaction.expect_size("ZCARD", store.keys.user(user_id), len(members))
    entries = [member.split(":", 1) for member in members]
    return Holdings(
        records={id for kind, id in entries if kind == _RECORD},
        conversations={Conversation(kind, id) for kind, id in entries if kind != _RECORD},
    )


async def remove(
    store: Store, user_id: str, records: Collection[str], conversations: Collection[Conversation]
) -> None:
    if members := [*(f"{_RECORD}:{id}" for id in records), *map(":".join, conversations)]:
        await store.call("ZREM", store.keys.user(user_id).name, *members)


async def mark_erased(
    transaction: Transaction, user_ids: Collection[str], conversations: Collection[Conversation]
) -> None:
    """Leave the time of an erasure, under digests."""
    keys, at = transaction.keys, await transaction.store.server.clock()
    for conversation in conversations:
        transaction.write("HSET", keys.erased(*conversation), _AT, at)
    for user_id in user_ids:
        transaction.write("HSET", keys.erased("user", user_id), _AT, at)
        for conversation in conversations:
            transaction.write("HSET", keys.erased("user", user_id), keys.filed(conversation).name, 1)


async def is_an_id(store: Store, text: str) -> bool:
    """Whether anything is held under it, or was until it was erased."""
    return await store.any_exists([store.keys.user(text).name, store.keys.erased("id", text).name])


async def note_id(store: Store, text: str) -> None:
    """So that erasing it again does not take it for someone else's telephone number."""
    await write(store, "HSET", store.keys.erased("id", text), _AT, 1)


async def filed_since_erasure(store: Store, user_id: str) -> set[str]:
    """The reports from conversations that went on after their user was erased."""
    ids: set[str] = set()
    for piece in pieces((await store.fields(store.keys.erased("user", user_id))).keys() - {_AT}):
        ids.update(*await asyncio.gather(*(store.call("SMEMBERS", name) for name in piece)))
    return ids


def unless_erased(
    transaction: Transaction, since: datetime, user_id: str | None, conversations: Iterable[Conversation] = ()
) -> None:
    """Make the commit raise UserErased if the user, or a conversation, is erased from `since` on."""
    for key in _marks(transaction.keys, user_id, conversations):
        transaction.unless_erased(key, since)


async def erased_since(
    transaction: Transaction, since: datetime, user_id: str | None, conversations: Iterable[Conversation] = ()
) -> bool:
    """The transaction commits only while the answer holds."""
    times = await asyncio.gather(
        *(transaction.read(key, _AT) for key in _marks(transaction.keys, user_id, conversations))
    )
    if not (latest := max(map(int, filter(None, times)), default=0)):
        return False
    return latest >= await transaction.store.server.on_its_clock(since)


async def any_erased_since(
    store: Store, since: datetime, user_id: str | None, conversations: Iterable[Conversation] = ()
) -> bool:
    return await erased_since(Transaction(store), since, user_id, conversations)


async def has_been_erased(transaction: Transaction, conversation: Conversation) -> bool:
    """The transaction commits only while the answer holds."""
    return bool(await transaction.read(transaction.keys.erased(*conversation), _AT))


async def was_erased(store: Store, conversation: Conversation) -> bool:
    return await store.any_exists([store.keys.erased(*conversation).name])


def _marks(keys: Keys, user_id: str | None, conversations: Iterable[Conversation]) -> list[Key]:
    owners = [("user", user_id), *conversations] if user_id else conversations
    return [keys.erased(*owner) for owner in owners]
