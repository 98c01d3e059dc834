"""What is held about each user, so that it can be erased: a sorted set of `<kind>:<id>`."""

import asyncio
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from griot.notifications.clock import ms
from griot.notifications.storage.keys import Key, Keys, Place
from griot.notifications.storage.store import Store, pieces
from griot.notifications.storage.transaction import Transaction

_RECORD = "record"
_AT = "at"


class Holdings(NamedTuple):
    records: set[str]
    places: set[Place]


def add_record(transaction: Transaction, user_id: str | None, record_id: str) -> None:
    if user_id:
        transaction.index(transaction.keys.user(user_id), f"{_RECORD}:{record_id}")


def remove_record(transaction: Transaction, user_id: str | None, record_id: str) -> None:
    if user_id:
        transaction.write("ZREM", transaction.keys.user(user_id), f"{_RECORD}:{record_id}")


def add_place(transaction: Transaction, user_id: str | None, place: Place) -> None:
    if user_id:
        transaction.index(transaction.keys.user(user_id), ":".join(place))


async def holdings(store: Store, user_id: str) -> Holdings:
    members = await store.call("ZRANGE", store.keys.user(user_id).name, 0, -1)
    entries = [member.split(":", 1) for member in members]
    return Holdings(
        records={id for kind, id in entries if kind == _RECORD},
        places={Place(kind, id) for kind, id in entries if kind != _RECORD},
    )


async def remove(store: Store, user_id: str, records: Collection[str], places: Collection[Place]) -> None:
    if members := [*(f"{_RECORD}:{id}" for id in records), *map(":".join, places)]:
        await store.call("ZREM", store.keys.user(user_id).name, *members)


def mark_erased(transaction: Transaction, user_id: str, places: Collection[Place]) -> None:
    """Leave the time of an erasure, under digests."""
    keys = transaction.keys
    for key in _marks(keys, user_id, places):
        transaction.write("HSET", key, _AT, ms(transaction.at))
    for place in places:
        transaction.write("HSET", keys.erased("user", user_id), keys.filed(place).name, 1)


async def filed_since_erasure(store: Store, user_id: str) -> set[str]:
    """The reports from calls and conversations that went on after their user was erased."""
    ids: set[str] = set()
    for piece in pieces((await store.fields(store.keys.erased("user", user_id))).keys() - {_AT}):
        ids.update(*await asyncio.gather(*(store.call("SMEMBERS", name) for name in piece)))
    return ids


def unless_erased(
    transaction: Transaction, since: datetime, user_id: str | None, places: Iterable[Place] = ()
) -> None:
    """Make the commit raise UserErased if the user, or one of these places, is erased at `since` or later."""
    for key in _marks(transaction.keys, user_id, places):
        transaction.unless_erased(key, since)


async def erased_since(transaction: Transaction, since: datetime, user_id: str) -> bool:
    at = await transaction.read(transaction.keys.erased("user", user_id), _AT)
    return int(at or 0) >= ms(since)


async def any_erased_since(
    store: Store, since: datetime, user_id: str | None, places: Iterable[Place]
) -> bool:
    times = (store.call("HGET", key.name, _AT) for key in _marks(store.keys, user_id, places))
    return any(int(at or 0) >= ms(since) for at in await asyncio.gather(*times))


async def has_been_erased(transaction: Transaction, place: Place) -> bool:
    """The transaction commits only while the answer holds."""
    return bool(await transaction.read(transaction.keys.erased(*place), _AT))


async def was_erased(store: Store, place: Place) -> bool:
    return await store.any_exists([store.keys.erased(*place).name])


def _marks(keys: Keys, user_id: str | None, places: Iterable[Place]) -> list[Key]:
    owners = [("user", user_id), *places] if user_id else places
    return [keys.erased(*owner) for owner in owners]
