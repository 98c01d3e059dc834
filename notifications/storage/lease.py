"""Letting one request at a time do a piece of work, so that a repeat finds what the first has done."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from griot.notifications.clock import ms, now
from griot.notifications.storage.keys import Key
from griot.notifications.storage.store import STORE_SECONDS, Store, StoreError, in_time
from griot.notifications.storage.transaction import Transaction, transact, write

LEASE_SECONDS = 1.5
"""Its holder renews it three times as often."""


@dataclass
class Lease:
    store: Store
    key: Key
    id: str
    """The same for every repeat."""
    done: dict[str, str]
    """What has been saved so far."""
    is_repeat: bool

    async def save(self, **fields: str) -> None:
        """Raises Conflict if another request has saved one of them first."""
        transaction = Transaction(self.store)
        for name, value in fields.items():
            transaction.expect(self.key, name, self.done.get(name))
            transaction.write("HSET", self.key, name, value)
        await transaction.commit(replicated=True)
        self.done |= fields

    async def undo(self, *names: str) -> None:
        """Nothing came of these steps, so they are to be done again, under a new id."""
        transaction, self.id = Transaction(self.store), secrets.token_hex(16)
        transaction.write("HDEL", self.key, *names)
        transaction.write("HSET", self.key, "id", self.id)
        await transaction.commit(replicated=True)
        self.done = {name: value for name, value in self.done.items() if name not in names}


@asynccontextmanager
async def leased(
    store: Store, key: Key, *, needs_redis: bool = True, seconds: float | None = None
) -> AsyncIterator[Lease]:
    """Waits while another live request holds it, for at most `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            while not (lease := await asyncio.wait_for(transact(store, partial(_take, key)), STORE_SECONDS)):
                await asyncio.sleep(0.1)
    except (StoreError, TimeoutError):
        if needs_redis:
            raise
        yield Lease(store, key, "", {}, is_repeat=True)  # For all that we know.
        return
    renewing = asyncio.create_task(_renew(store, key))
    try:
        yield lease
    finally:
        renewing.cancel()
        await in_time(write(store, "HDEL", key, "renewed"), 0.2)


async def _take(key: Key, transaction: Transaction) -> Lease | None:
    done = await transaction.store.fields(key)
    if ms(transaction.at) < int(done.get("renewed", 0)) + LEASE_SECONDS * 1000:
        return None
    for name in ("renewed", "turn"):  # The second tells if a whole turn has come and gone since we read.
        transaction.expect(key, name, done.get(name))
    id = done.get("id") or secrets.token_hex(16)
    transaction.write("HSET", key, "renewed", ms(transaction.at), "id", id, "turn", secrets.token_hex(4))
    return Lease(transaction.store, key, id, done, is_repeat=bool(done))


async def _renew(store: Store, key: Key) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 3)
        with suppress(StoreError):
            await write(store, "HSET", key, "renewed", ms(now()))
