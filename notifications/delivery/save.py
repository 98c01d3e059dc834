"""Saving a bug report: its quotas, record, indexes and jobs, in one transaction."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from griot.notifications.delivery import joining, screenshots
from griot.notifications.figures import counts, variants
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import escalation
from griot.notifications.oncall.quiet_hours import ping_time
from griot.notifications.reports.filing import create_record, unless_deleted
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import FurtherWords, Report, fingerprint, new_reference
from griot.notifications.reports.submission import MAX_FURTHER_WORDS, Submission
from griot.notifications.safeguarding import removal, withholding
from griot.notifications.safeguarding.save import add_statement
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.quota import Duplicate, LimitReached, Quota
from griot.notifications.storage.transaction import Transaction, transact

_TEXTS_KEPT = 10


class Saved(NamedTuple):
    record: Record
    is_new: bool = True
    """Else the report joined this one."""
    screenshot_error: str | None = None


async def save(notifier: Notifier, submission: Submission) -> Saved:
    """Raises Duplicate, LimitReached or UserErased."""
    tried, subjects = False, withholding.subjects_of(submission.report, submission.token_digest)

    async def add(transaction: Transaction) -> Saved:
        nonlocal tried
        report = submission.report
        submission.unless_erased(transaction)
        if tried or (report.turns and await notifier.store.server.has_evicted()):
            report = await _withhold(notifier, transaction, submission)
        else:  # The first try assumes the usual case: no distress there, and a reference that is free.
            withholding.expect_unmarked(transaction, subjects)
        if earlier := await _same_thing(notifier, transaction, report):
            _add_words(earlier, report)
            saved = Saved(earlier, is_new=False)
        else:
            if tried and await notifier.records.existing([report.id]):
                report = report.model_copy(update={"id": new_reference()})
            for quota in submission.quotas:
                transaction.spend(quota, report.id)
            record = _add_report(notifier, transaction, submission, report)
            error = submission.screenshot and await screenshots.add(notifier, record, submission.screenshot)
            saved = Saved(record, screenshot_error=error or None)
        tried = True
        return saved

    return await transact(notifier.store, add, replicated=True)


async def save_confirmed(
    notifier: Notifier, submission: Submission, amend: Callable[[Record], None]
) -> Record:
    """Store a report whose reference people hold, whatever the quotas say. Raises UserErased.

    Redis may have it already: from a write that we gave up on, or from another process.
    """

    async def add(transaction: Transaction) -> Record:
        report = submission.report
        submission.unless_erased(transaction)
        unless_deleted(transaction, report)
        record = await notifier.records.get(report.id, transaction)
        if not (record and record.created == report.created_at):
            report = await _withhold(notifier, transaction, submission)
            if await notifier.records.existing([report.id]):
                report = report.model_copy(update={"id": new_reference()})
            for quota in submission.quotas:
                transaction.overspend(quota, report.id)
            record = _add_report(notifier, transaction, submission, report)
        elif record.report.last_number < report.last_number:
            record.edit_report(
                further_words=(await _withhold(notifier, transaction, submission)).further_words
            )
        amend(record)
        return record

    return await transact(notifier.store, add, replicated=True)


async def keep_text(notifier: Notifier, submission: Submission, conversation: Conversation) -> None:
    """Keep only the description, with the reports that a conversation has already."""

    async def add(transaction: Transaction) -> None:
        submission.unless_erased(transaction)
        report = await _withhold(notifier, transaction, submission)
        if report.description != submission.report.description:  # A safeguarding report has taken it.
            return
        key = notifier.keys.overflow(conversation, report.kind)
        quota = Quota(key, fingerprint(report.description), _TEXTS_KEPT, key.seconds)
        transaction.spend(quota, by=report.description)

    with suppress(Duplicate, LimitReached):
        await transact(notifier.store, add)


async def _same_thing(notifier: Notifier, transaction: Transaction, report: Report) -> Record | None:
    """The report that it joins in other words. A repeat of the same words is found by its quotas."""
    if not (report.conversation and joining.may_join_in_other_words(report)):
        return None
    filed = await notifier.records.get_many(
        await notifier.records.ids_filed_from(report.conversation), transaction
    )
    return next((each for each in filed if joining.joins(notifier.profile, report, each)), None)


def _add_words(record: Record, report: Report) -> None:
    earlier = record.report
    if earlier.number_of(report.description) is None:
        words = FurtherWords(
            number=earlier.last_number + 1,
            at=report.created_at,
            text=report.description,
            flagged=not report.automatic,
        )
        record.expect_unchanged("state")
        record.edit_report(further_words=[*earlier.further_words, words][-MAX_FURTHER_WORDS:])


async def _withhold(notifier: Notifier, transaction: Transaction, submission: Submission) -> Report:
    report = submission.report
    if not await withholding.applies(transaction, withholding.subjects_of(report, submission.token_digest)):
        return report
    return await removal.withhold(notifier, transaction, submission, add_statement)


def _add_report(
    notifier: Notifier, transaction: Transaction, submission: Submission, report: Report
) -> Record:
    record = create_record(notifier.records, transaction, report)
    if submission.token_digest:
        record.set("token", submission.token_digest)
    if submission.by:
        record.note("filed", by=submission.by)
    for destination in notifier.audience(report):
        due = ping_time(notifier.profile, report) if destination.rings else report.created_at
        record.put(destination.delivery("alert", due))
    notifier.announce(record, "report.created")
    escalation.start(notifier, transaction, report)
    if submission.conversation_state and submission.conversation_state.ended and report.call_id:
        jobs.enqueue(transaction, jobs.EndConversation(call_id=report.call_id))

    is_about_griot = report.automatic and not report.conversation
    if not is_about_griot:
        counts.count(transaction, "automatic" if report.automatic else "reports", report)
        variants.count_report(transaction, report)
    return record
