"""What is still owed.

Deliveries are in two sorted sets of their refs, the pending and the dead. What could not be read and was
set aside is in a third, as `record <id>` or `job <text>`.
"""

import asyncio
import random
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from griot.config.log import log
from griot.notifications.clock import from_ms, ms, now
from griot.notifications.storage.store import Store, StoreError
from griot.notifications.storage.transaction import Transaction, write


def add_pending(transaction: Transaction, ref: str, since: datetime) -> None:
    transaction.write("ZADD", transaction.keys.pending, ms(since), ref)


def remove_pending(transaction: Transaction, ref: str) -> None:
    transaction.write("ZREM", transaction.keys.pending, ref)


def add_dead(transaction: Transaction, ref: str, created: datetime) -> None:
    transaction.write("ZADD", transaction.keys.dead, ms(created), ref)


def remove_dead(transaction: Transaction, ref: str) -> None:
    transaction.write("ZREM", transaction.keys.dead, ref)


async def sizes(store: Store) -> tuple[int, int]:
    """How many are pending, and how many are dead."""
    return await asyncio.gather(
        store.call("ZCARD", store.keys.pending.name), store.call("ZCARD", store.keys.dead.name)
    )


async def oldest_pending(store: Store) -> datetime | None:
    """When the one that has waited longest was first due."""
    found = await store.call("ZRANGE", store.keys.pending.name, 0, 0, "WITHSCORES")
    return from_ms(float(found[1])) if found else None


async def latest_pending(store: Store, due_by: datetime, limit: int) -> list[str]:
    refs: list[str] = await store.call(
        "ZREVRANGEBYSCORE", store.keys.pending.name, ms(due_by), "-inf", "LIMIT", 0, limit
    )
    return refs


async def sample_pending(store: Store, due_by: datetime, limit: int) -> list[str]:
    """A page at random, so that one destination's many retries cannot hide another's delivery for ever."""
    span = (store.keys.pending.name, "-inf", ms(due_by))
    if not (count := await store.call("ZCOUNT", *span)):
        return []
    refs: list[str] = await store.call(
        "ZRANGEBYSCORE", *span, "LIMIT", random.randrange(0, count, limit), limit
    )
    return refs


async def oldest_dead(
    store: Store, limit: int | None = None, created_by: datetime | None = None
) -> list[str]:
    latest = ms(created_by) if created_by else "+inf"
    refs: list[str] = await store.call(
        "ZRANGEBYSCORE", store.keys.dead.name, "-inf", latest, "LIMIT", 0, limit or -1
    )
    return refs


async def dead_created_at(store: Store, created: datetime) -> list[str]:
    refs: list[str] = await store.call("ZRANGEBYSCORE", store.keys.dead.name, ms(created), ms(created))
    return refs


async def remove_all(store: Store, prefix: str) -> None:
    """Remove the refs that start so, by scanning: for a record that cannot list its own deliveries."""
    for key in (store.keys.pending, store.keys.dead):
        cursor = None
        while cursor != 0:
            cursor, found = await store.call(
                "ZSCAN", key.name, cursor or 0, "MATCH", f"{prefix}*", "COUNT", 1000
            )
            await asyncio.gather(*(store.call("ZREM", key.name, ref) for ref, _ in found))


class Unreadable(BaseModel, frozen=True):
    kind: Literal["record", "job"]
    id: str
    """A record's reference, or the start of a job's text."""
    since: datetime


async def set_record_aside(store: Store, id: str) -> None:
    log.error("record.unreadable", extra={"report": id})
    with suppress(StoreError):  # A full Redis can still be read.
        await write(store, "ZADD", store.keys.unreadable, "NX", ms(now()), f"record {id}")


async def set_job_aside(store: Store, text: str) -> None:
    log.error("job.set_aside")
    await write(store, "ZADD", store.keys.unreadable, "NX", ms(now()), f"job {text[:300]!a}")


async def remove_unreadable(store: Store, kind: str, id: str) -> None:
    await store.call("ZREM", store.keys.unreadable.name, f"{kind} {id}")


def forget_unreadable(transaction: Transaction, id: str) -> None:
    transaction.write("ZREM", transaction.keys.unreadable, f"record {id}")


async def count_unreadable(store: Store) -> int:
    return int(await store.call("ZCARD", store.keys.unreadable.name))


async def oldest_unreadable(store: Store, limit: int) -> list[Unreadable]:
    found = await store.call("ZRANGE", store.keys.unreadable.name, 0, limit - 1, "WITHSCORES")
    listed = []
    for member, score in zip(found[::2], found[1::2], strict=True):
        kind, _, id = member.partition(" ")
        listed.append(Unreadable(kind=kind, id=id, since=from_ms(float(score))))
    return listed
