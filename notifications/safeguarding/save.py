"""Saving distress. Every new statement is stored and emailed. Only the alerts are grouped."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from griot.notifications.channels.destination import Destination
from griot.notifications.channels.message import WORDS_PER_EMAIL
from griot.notifications.clock import later
from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.filing import create_record, set_state, unless_deleted
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report, Statement, fingerprint, new_reference
from griot.notifications.reports.submission import Submitted
from griot.notifications.safeguarding import keeping, reminders, removal, withholding
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.safeguarding.withholding import Heard
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import DAY
from griot.notifications.storage.transaction import Transaction, UserErased, transact

EMAIL_GAP_SECONDS = 10
PING_GAP_SECONDS = 180
_MAX_TURNS = 40


class SavedDistress(NamedTuple):
    submitted: Submitted
    record: Record | None = None
    statements: Sequence[Statement] = ()
    """Those of the record that this request has added, or has said again."""


class _Begun(NamedTuple):
    heard: Heard
    statements: Sequence[Statement]
    was_erased: bool
    """Its user was, while it was on its way. That covers what a history repeats, not what was just said."""


async def save_distress(notifier: Notifier, submission: DistressSubmission) -> SavedDistress:
    """Raises UserErased."""

    async def add(transaction: Transaction) -> SavedDistress:
        heard, statements, was_erased = await _begin(notifier, transaction, submission)
        live = await _live_report(notifier, transaction, heard, submission)
        if new := [each for each in statements if _is_new(each, heard, live)]:
            record = await _add(notifier, transaction, heard, live, replace(submission, statements=new))
            await _follow_statements(notifier, submission, record, was_erased)
            return SavedDistress(Submitted("reported", record.id), record, new)
        earlier = next((_report_of(each, heard) for each in submission.statements), "")
        said_again = [each for each in submission.statements if not each.from_history]
        return SavedDistress(Submitted("duplicate", earlier), live if said_again else None, said_again)

    return await transact(notifier.store, add, replicated=True)


async def save_confirmed_distress(
    notifier: Notifier, submission: DistressSubmission, told: Collection[str], amend: Callable[[Record], None]
) -> Record | None:
    """Store statements under the reference that people hold. Raises UserErased.

    Each contact who is `told` of them without Redis gets a delivery for these statements alone.
    """

    async def add(transaction: Transaction) -> Record | None:
        heard, statements, was_erased = await _begin(notifier, transaction, submission)
        unless_deleted(transaction, submission.report)
        record = await notifier.records.get(submission.report.id, transaction)
        if record and (record.kind, record.conversations[:1]) != (
            "distress",
            submission.report.conversations[:1],
        ):
            record = None  # Another has taken the reference.
        stored = record.report if record else None
        if new := [each for each in statements if not stored or stored.number_of(each.text) is None]:
            record = await _add(
                notifier, transaction, heard, record, replace(submission, statements=new), told
            )
            await _follow_statements(notifier, submission, record, was_erased)
        if record:
            amend(record)
        return record if submission.statements else None

    return await transact(notifier.store, add, replicated=True)


async def add_statement(notifier: Notifier, transaction: Transaction, bug: Report) -> str:
    """Take a bug report's description for distress. Returns the id of the report that has it."""
    submission = DistressSubmission.from_bug(bug)
    heard = await withholding.read_heard(transaction, submission.heard_key(notifier.keys))
    if earlier := _report_of(submission.statements[0], heard):
        return earlier
    live = await _live_report(notifier, transaction, heard, submission)
    record = await _add(notifier, transaction, heard, live, submission)
    if removal.SWEPT not in record.fields:  # The bug reports before it keep their words.
        record.set(removal.SWEPT, "0")
    return record.id


async def _follow_statements(
    notifier: Notifier, submission: DistressSubmission, record: Record, was_erased: bool
) -> None:
    await removal.sweep(notifier, record.transaction, submission.report, submission.subjects, record)
    if was_erased:
        keeping.hold(notifier, record, by=None)


async def _begin(notifier: Notifier, transaction: Transaction, submission: DistressSubmission) -> _Begun:
    """Whether or not anything is new, its conversations are withheld from now on."""
    key, report = submission.heard_key(transaction.keys), submission.report
    heard, was_erased = await asyncio.gather(
        withholding.read_heard(transaction, key),
        users.erased_since(transaction, submission.looked_up_at, report.user_id, report.conversations),
    )
    statements = [each for each in submission.statements if not (was_erased and each.from_history)]
    if was_erased and not statements:
        raise UserErased
    if not statements:
        await removal.sweep(notifier, transaction, submission.report, submission.subjects, into=None)
    withholding.mark(transaction, submission.subjects)
    transaction.renew(key)
    return _Begun(heard, statements, was_erased)


async def _add(
    notifier: Notifier,
    transaction: Transaction,
    heard: Heard,
    record: Record | None,
    submission: DistressSubmission,
    told: Collection[str] = (),
) -> Record:
    """Add the statements to a record, or else open one, with their alerts."""
    first = record.report.last_number + 1 if record else 0
    if record:
        _add_words(notifier, record, submission)
    else:
        record = await _open(notifier, transaction, submission)
    _alert(notifier, record, first, told)
    keeping.follow_state(notifier, record)
    if (
        submission.conversation_state
        and submission.conversation_state.ended
        and (call_id := submission.report.call_id)
    ):
        jobs.enqueue(transaction, jobs.EndConversation(call_id=call_id))
    if notifier.profile.review.keep_chats and (chat_id := submission.report.conversation_id):
        job = jobs.EndConversation(mode="chat", call_id=chat_id)  # It moves any kept turns to this report.
        jobs.enqueue(transaction, job, later(notifier.profile.analysis.quiet))
    seen = heard.seen | {fingerprint(each.text): record.id for each in submission.statements}
    withholding.write_heard(
        transaction, submission.heard_key(notifier.keys), Heard(report=record.id, seen=seen)
    )
    return record


async def _live_report(
    notifier: Notifier, transaction: Transaction, heard: Heard, submission: DistressSubmission
) -> Record | None:
    """The report that further words join: unresolved, under a day old, and about the same user."""
    record = await notifier.records.get(heard.report, transaction) if heard.report else None
    if not record or record.state == "resolved" or later(DAY, record.created) < transaction.at:
        return None
    user_ids = {record.report.user_id, submission.report.user_id} - {None}
    return record if len(user_ids) < 2 else None


def _report_of(statement: Statement, heard: Heard) -> str:
    return heard.seen.get(fingerprint(statement.text), "")


def _is_new(statement: Statement, heard: Heard, live: Record | None) -> bool:
    if not (earlier := _report_of(statement, heard)):
        return True
    if statement.from_history:  # A history only repeats what has been heard.
        return False
    is_in_live_report = live is not None and live.id == earlier
    return not is_in_live_report  # Said again after its report was resolved, it is new.


async def _open(notifier: Notifier, transaction: Transaction, submission: DistressSubmission) -> Record:
    report = submission.opened(notifier.profile)
    if await notifier.records.existing([report.id]):
        report = report.model_copy(update={"id": new_reference()})
    record = create_record(notifier.records, transaction, report)
    reminders.start(notifier, record)
    return record


def _add_words(notifier: Notifier, record: Record, submission: DistressSubmission) -> None:
    report, latest = record.report, submission.report
    turns = [*report.turns, *(turn for turn in latest.turns if turn not in report.turns)]
    words = submission.words_after(notifier.profile, report, submission.statements)
    record.edit_report(further_words=words, turns=turns[-_MAX_TURNS:])
    if latest.user and not report.user_id:
        record.edit_report(user=latest.user, identified=latest.identified)
        users.add_record(record.transaction, latest.user_id, record.id)

    reminders.start(notifier, record)
    record.expect_unchanged("state")
    if record.state != "open":
        set_state(record, "open")
        record.note("reopened", "further words")
    for delivery in record.deliveries:  # Those whose words have all been dropped.
        if delivery.words and delivery.words[0] > 0 and delivery.words[1] <= record.report.words_dropped:
            record.remove(delivery)


def _alert(notifier: Notifier, record: Record, first: int, told: Collection[str]) -> None:
    """Tell each contact of the statements from number `first` on."""
    last, at = record.report.last_number, record.transaction.at
    alerts = [each for each in record.deliveries if not each.is_escalation]
    for contact in notifier.audience(record.report):
        own = [each for each in alerts if each.destination == contact.id]
        latest = max(own, key=lambda each: each.words or (0, 0), default=None)
        if contact.id in told:
            record.put(_delivery(contact, first, last, at))
        elif contact.rings:
            _ping(record, contact, latest, first)
        else:
            _email(record, contact, latest, first)


def _ping(record: Record, contact: Destination, latest: Delivery | None, first: int) -> None:
    last = record.report.last_number
    if latest and latest.words and _is_untried(latest):
        latest.words = (latest.words[0], last)
        record.put(latest)
    else:
        record.put(_delivery(contact, first, last, _due(record, latest, PING_GAP_SECONDS)))


def _email(record: Record, contact: Destination, latest: Delivery | None, first: int) -> None:
    """Fill the email that is still waiting, if there is one, and then add as many as the rest need."""
    report, due = record.report, _due(record, latest, EMAIL_GAP_SECONDS)
    if latest and latest.words and _is_untried(latest) and latest.words[1] == first - 1:
        first, due = latest.words[0], latest.due
    for start in range(first, report.last_number + 1, WORDS_PER_EMAIL):
        end = min(start + WORDS_PER_EMAIL - 1, report.last_number)
        if start == 0 or end > report.words_dropped:
            record.put(_delivery(contact, start, end, due))


def _is_untried(delivery: Delivery) -> bool:
    return delivery.state == "pending" and not delivery.attempts


def _due(record: Record, latest: Delivery | None, gap_seconds: int) -> datetime:
    at = record.transaction.at
    return max(at, later(gap_seconds, min(latest.since, at))) if latest else at


def _delivery(contact: Destination, first: int, last: int, due: datetime) -> Delivery:
    delivery = contact.delivery(f"words{first}" if first else "alert", due)
    delivery.words = (first, last)
    return delivery
