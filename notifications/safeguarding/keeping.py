"""How long a safeguarding report is kept: with no end until it is resolved, even if its user is erased."""

from datetime import datetime
from functools import partial

from griot.notifications.clock import later
from griot.notifications.notifier import Notifier
from griot.notifications.reports import index
from griot.notifications.reports.delivery import ERASURE
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record
from griot.notifications.safeguarding import removal, withholding
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import DAY, Key
from griot.notifications.storage.transaction import spend_one

_ERASED = "erased"
_WEEK = 7 * DAY
_JOB_SECONDS = 60
"""The job that deletes a held report comes this long before it would expire, so as to unlist it too."""


def follow_state(notifier: Notifier, record: Record) -> None:
    """For a safeguarding report that is new, or whose state has changed."""
    if record.state != "resolved":
        _keep(notifier, record)
        return
    transaction, keys = record.transaction, notifier.keys
    users.remove_record(transaction, record.report.user_id, record.id)
    users.add_record(transaction, record.report.user_id, record.id)  # Now with a lifetime.
    _release_indexes(record)
    seconds = _seconds_after_resolving(notifier)
    if is_held(record):
        _finish_erasure(record, later(seconds - _JOB_SECONDS, transaction.at))
    else:
        seconds = max(seconds, int((later(keys.retention, record.created) - transaction.at).total_seconds()))
    transaction.write("EXPIRE", record.key, seconds)


def follow_deletion(record: Record) -> None:
    _release_indexes(record)
    if is_held(record):
        _finish_erasure(record, None)


def is_held(record: Record) -> bool:
    """Whether its user has been erased."""
    return _ERASED in record.fields


def is_due_for_deletion(notifier: Notifier, record: Record) -> bool:
    return record.was_resolved_by(later(_JOB_SECONDS - _seconds_after_resolving(notifier)))


def hold(notifier: Notifier, record: Record, by: Person | None) -> None:
    """In place of erasing it. Whoever asked may be the one accused, so its contacts are told."""
    if not is_held(record):
        record.set(_ERASED, "1")
        record.note("erasure_requested", by=by)
        for contact in notifier.audience(record.report):
            record.put(contact.delivery(ERASURE, record.transaction.at))
    _keep(notifier, record)


async def look_after_all(notifier: Notifier) -> None:
    """Put back what Redis has lost or another report has released, and take over version 0.2's reports."""
    store, ids = notifier.store, await index.ids(notifier.store, "distress", "open", "acknowledged")
    if await spend_one(store, notifier.keys.quota("resolved-swept", seconds=DAY), 1):
        ids += await index.ids(store, "distress", "resolved")
    for id in ids:
        await notifier.records.update(id, partial(_look_after, notifier))


async def _look_after(notifier: Notifier, record: Record) -> None:
    report = record.report
    if removal.SWEPT not in record.fields:
        last_said = max([record.created, *(each.at for each in report.further_words)])
        subjects = withholding.subjects_of_distress(report)
        await removal.sweep(notifier, record.transaction, report, subjects, record, last_said)
    if record.state != "resolved":
        _keep(notifier, record)
        record.transaction.renew(notifier.keys.dead)


def _keep(notifier: Notifier, record: Record) -> None:
    transaction, report = record.transaction, record.report
    record.expect_unchanged("state")
    index.add(transaction, report, record.state)
    notifier.records.add_to_conversations(transaction, report)
    withholding.mark(transaction, withholding.subjects_of_distress(report))
    if report.user_id:
        users.keep_record(transaction, report.user_id, record.id)
    listing = notifier.keys.listing(report.kind, record.state, report.severity)
    for key in (record.key, listing, *_indexes(record)):
        transaction.write("PERSIST", key)


def _release_indexes(record: Record) -> None:
    """Housekeeping keeps again any that another unresolved report needs, long before it would expire."""
    for key in _indexes(record):
        record.transaction.write("EXPIRE", key, key.seconds)


def _indexes(record: Record) -> list[Key]:
    keys, report = record.transaction.keys, record.report
    of_user = [keys.user(report.user_id)] if report.user_id else []
    marks = map(keys.withheld, withholding.subjects_of_distress(report))
    return [*map(keys.filed, report.conversations), *of_user, *marks]


def _seconds_after_resolving(notifier: Notifier) -> int:
    return min(_WEEK, notifier.keys.retention)


def _finish_erasure(record: Record, due: datetime | None) -> None:
    job = jobs.FinishErasure(report_id=record.id, call_id=record.report.call_id)
    jobs.enqueue(record.transaction, job, due)
