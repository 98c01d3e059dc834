"""The periodic job: migrate, requeue lost deliveries, warn of expiring dead letters, trim, and beat."""

from functools import partial

import httpx

from griot.config.log import log
from griot.notifications.clock import later
from griot.notifications.delivery import health, warnings
from griot.notifications.delivery.submit import Intake
from griot.notifications.http import fetch, status_error
from griot.notifications.notifier import Notifier
from griot.notifications.oncall.escalation import escalate
from griot.notifications.reports import index
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.retry import SendError
from griot.notifications.safeguarding import keeping, reminders
from griot.notifications.storage import backlog, workers
from griot.notifications.storage.keys import DAY
from griot.notifications.storage.migrations import migrate
from griot.notifications.storage.queue import oldest
from griot.notifications.storage.transaction import Transaction

LOST_AFTER_SECONDS = 120
HEARTBEAT_SECONDS = 5.0
_AT_ONCE = 500


async def run_housekeeping(intake: Intake, heartbeat_url: str | None) -> None:
    notifier = intake.notifier
    await migrate(notifier.store, notifier.lanes, partial(_schedule, notifier))
    await send_reminders(intake)  # In case a timer was lost.
    await _requeue_lost(intake)
    await keeping.look_after_all(notifier)
    await _watch_expiry(intake)
    await _review_unreadable(notifier)
    await index.trim(notifier.store)
    await workers.remove_dead(notifier.store)
    for key in (notifier.keys.pools, notifier.keys.stopped_trials):  # They must last until they are undone.
        await notifier.store.call("EXPIRE", key.name, key.seconds)

    state = await health.health(notifier)
    for id in state.dead_safeguarding:  # In case its job was lost.
        await warnings.warn(intake, warnings.SAFEGUARDING_FAILED, id, ref=id)
    if state.failing:
        log.warning("delivery.failing", extra={"channels": state.failing})
    elif heartbeat_url:
        await _beat(notifier.clients.http, heartbeat_url)


async def send_reminders(intake: Intake) -> None:
    async def tell_on_call(record: Record) -> None:
        """Again after further words, or a reopening."""
        reopenings = [str(each.at) for each in record.timeline if each.event == "reopened"]
        subject = (record.id, str(record.report.last_number), *reopenings)
        await warnings.warn(intake, warnings.SAFEGUARDING_UNANSWERED, *subject, ref=record.id)

    await reminders.remind(intake.notifier, tell_on_call)
    await escalate(intake.notifier)


async def _beat(http: httpx.AsyncClient, url: str) -> None:
    try:
        response, _ = await fetch(http, "GET", url, timeout=HEARTBEAT_SECONDS)
        if not response.is_success:
            raise status_error(response)
    except SendError as error:
        log.warning("heartbeat.failed", extra={"error": str(error)})


async def _schedule(notifier: Notifier, transaction: Transaction, ref: str) -> None:
    id, name = split_ref(ref)
    record = await notifier.records.get(id, transaction)
    if record and (delivery := record.delivery(name)) and delivery.unfinished:
        record.schedule(delivery, lane=notifier.lane_for(delivery))


async def _requeue_lost(intake: Intake) -> None:
    """Queue again the deliveries whose job is gone, or is in the lane of a provider since removed."""
    notifier, store = intake.notifier, intake.notifier.store
    overdue, transaction = later(-LOST_AFTER_SECONDS), Transaction(store)
    refs = set(await backlog.sample_pending(store, overdue, _AT_ONCE))
    if notifier.configured_at > overdue:  # What a change of settings has stranded need not wait.
        earlier = await backlog.sample_pending(store, notifier.configured_at, _AT_ONCE)
        refs |= {ref for ref in earlier if not ref.endswith(tuple(notifier.destinations))}
    if not refs:
        return
    ids = {split_ref(ref)[0] for ref in refs}
    records = {record.id: record for record in await notifier.records.get_many(ids, transaction)}
    damaged = await notifier.records.existing(ids - records.keys())
    oldest_jobs = await oldest(store, notifier.lanes)
    behind = {stream.lane for stream, added in oldest_jobs.items() if added < overdue}

    for ref in refs:
        id, name = split_ref(ref)
        if id in damaged:
            await warnings.warn(intake, warnings.UNREADABLE, ref=id)
            backlog.remove_pending(transaction, ref)
        elif id not in records:
            backlog.remove_pending(transaction, ref)
            _note_expired(transaction, ref)
        elif delivery := records[id].delivery(name):
            lost = delivery.due < overdue and delivery.lane not in behind
            if lost or delivery.lane not in notifier.lanes:
                records[id].schedule(delivery, lane=notifier.lane_for(delivery))
    await transaction.commit()


async def _review_unreadable(notifier: Notifier) -> None:
    """Stop showing a job after a week, and a record once it is gone, or mended and queued again."""
    for each in await backlog.oldest_unreadable(notifier.store, _AT_ONCE):
        if each.kind == "job":
            settled = each.since < later(-7 * DAY)
        elif settled := await notifier.records.is_sound(each.id):
            await notifier.records.update(each.id, _requeue_unfinished)
        if settled:
            await backlog.remove_unreadable(notifier.store, each.kind, each.id)


async def _requeue_unfinished(record: Record) -> None:
    record.requeue()


async def _watch_expiry(intake: Intake) -> None:
    """Warn once a day of the dead letters that are in their last day, and count those that are gone."""
    notifier = intake.notifier
    keys, transaction = notifier.keys, Transaction(notifier.store)
    refs = await backlog.oldest_dead(notifier.store, _AT_ONCE, created_by=later(DAY - keys.retention))
    ids = await notifier.records.existing(split_ref(ref)[0] for ref in refs)
    for ref in refs:
        if split_ref(ref)[0] not in ids:
            backlog.remove_dead(transaction, ref)
            _note_expired(transaction, ref)
    await transaction.commit()

    if ids := await notifier.records.expiring(ids):
        await warnings.warn(intake, warnings.EXPIRING, count=len(ids), refs=", ".join(sorted(ids)[:20]))


def _note_expired(transaction: Transaction, ref: str) -> None:
    health.count_expired(transaction)
    log.error("delivery.expired", extra={"delivery": ref})
