"""Moving the jobs that version 0.1 queued into today's queue."""

import asyncio

from griot.config.log import log
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import split_ref
from griot.notifications.storage import backlog, jobs
from griot.notifications.storage.migrations import old_queue
from griot.notifications.storage.migrations.old_queue import OldQueue
from griot.notifications.storage.transaction import Transaction


async def take_over_old_jobs(notifier: Notifier, queue: OldQueue) -> int:
    """Move some, and say how many. They are added before they are removed, so a crash loses none."""
    if not (found := await queue.read()):
        return 0
    transaction = Transaction(notifier.store)
    await asyncio.gather(*(_add(notifier, transaction, old.text) for old in found))
    await transaction.commit(replicated=True)
    await queue.remove(found)
    log.info("jobs.migrated", extra={"jobs": len(found)})
    return len(found)


async def _add(notifier: Notifier, transaction: Transaction, text: str) -> None:
    try:
        job, due = old_queue.decode(text)
    except ValueError:
        await backlog.set_job_aside(notifier.store, text)
        return
    if isinstance(job, jobs.Deliver):  # Only its record can say whether it is urgent.
        id, name = split_ref(job.ref)
        record = await notifier.records.get(id, transaction)
        if record and (delivery := record.delivery(name)) and delivery.unfinished:
            record.schedule(delivery, lane=notifier.lane_for(delivery))
    elif job:
        jobs.enqueue(transaction, job, due)
