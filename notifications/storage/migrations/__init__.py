"""What an earlier release left in Redis, brought into today's form.

Housekeeping runs this, which it does as each worker starts and then at intervals. A field that an earlier
release did not store needs no migration: it has a default where it is read.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from griot.config.log import log
from griot.notifications.storage import backlog, jobs
from griot.notifications.storage.migrations import old_queue
from griot.notifications.storage.migrations.old_queue import OldQueue
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

Schedule = Callable[[Transaction, str], Awaitable[None]]
"""Queues a delivery by its ref. Only its record can say whether it is urgent, and in which lane."""


async def migrate(store: Store, lanes: Collection[str], schedule: Schedule) -> None:
    await _join_call_timers(store)
    await _empty_old_queue(store, lanes, schedule)


async def _join_call_timers(store: Store) -> None:
    keys, transaction = store.keys, Transaction(store)
    if found := await store.call("ZRANGE", keys.old_call_timers.name, 0, -1, "WITHSCORES"):
        for job, due_ms in zip(found[::2], found[1::2], strict=True):
            transaction.write("ZADD", keys.timers, due_ms, job)
            transaction.write("ZREM", keys.old_call_timers, job)
        await transaction.commit()


async def _empty_old_queue(store: Store, lanes: Collection[str], schedule: Schedule) -> None:
    """Jobs are added before they are removed, so a crash loses none."""
    queue = OldQueue(store, lanes)
    while found := await queue.read():
        transaction = Transaction(store)
        await asyncio.gather(*(_add(transaction, old.text, schedule) for old in found))
        await transaction.commit(replicated=True)
        await queue.remove(found)
        log.info("jobs.migrated", extra={"jobs": len(found)})


async def _add(transaction: Transaction, text: str, schedule: Schedule) -> None:
    try:
        job, due = old_queue.decode(text)
    except ValueError:
        await backlog.set_job_aside(transaction.store, text)
        return
    if isinstance(job, jobs.Deliver):
        await schedule(transaction, job.ref)
    elif job:
        jobs.enqueue(transaction, job, due)
