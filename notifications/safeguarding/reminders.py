"""A safeguarding report that nobody acknowledges is repeated to its contacts. Then the engineer is told."""

from collections.abc import Awaitable, Callable
from functools import partial

from griot.notifications.clock import later, ms, now
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.storage import jobs
from griot.notifications.storage.transaction import Transaction, transact

REMINDERS = 2
_DEFAULT_SECONDS = 300
_COUNT = "reminded"
_OVER = "over"

TellOnCall = Callable[[Record], Awaitable[None]]


def start(notifier: Notifier, record: Record) -> None:
    """For a report that is new, has further words or is about to be reopened. Reminders under way go on."""
    if record.state == "open" and record.fields.get(_COUNT, _OVER) != _OVER:
        record.expect_unchanged(_COUNT)
    elif notifier.audience(record.report):
        _schedule(record, 0, _interval(notifier))
    else:  # The engineer is told at once, but not of every further word.
        _schedule(record, REMINDERS, _interval(notifier) if _COUNT in record.fields else 0)


async def remind(notifier: Notifier, tell_on_call: TellOnCall) -> None:
    """Take each step that is due. Extra calls are harmless."""
    for id in await notifier.store.call("ZRANGEBYSCORE", notifier.keys.reminders.name, "-inf", ms(now())):
        await transact(notifier.store, partial(_step, notifier, tell_on_call, id))


async def _step(notifier: Notifier, tell_on_call: TellOnCall, id: str, transaction: Transaction) -> None:
    key = notifier.keys.reminders
    if not (record := await notifier.records.get(id, transaction)):
        if not await notifier.records.existing([id]):  # One that cannot be read may yet be mended.
            transaction.write("ZREM", key, id)
        return
    due_ms = await notifier.store.call("ZSCORE", key.name, id)
    if due_ms is None or float(due_ms) > ms(now()):  # Another worker has taken this step.
        return
    record.expect_unchanged("state")
    count = record.fields.get(_COUNT, _OVER)
    is_unanswered = record.state == "open" and count != _OVER

    if is_unanswered and int(count) < REMINDERS:
        step = int(count) + 1
        cause = record.unused_cause(f"escalation{step}")
        for contact in notifier.audience(record.report):
            record.put(contact.delivery(cause, transaction.at))
        record.note("escalated", str(record.policy.group))
        _schedule(record, step, _interval(notifier))
        return

    if is_unanswered:
        await tell_on_call(record)
        record.note("escalated", "on call, by reference")
    record.set(_COUNT, _OVER)
    transaction.write("ZREM", key, id)


def _schedule(record: Record, count: int, seconds: float) -> None:
    transaction = record.transaction
    due = later(seconds, transaction.at)
    record.set(_COUNT, str(count))
    transaction.write("ZADD", transaction.keys.reminders, ms(due), record.id)
    jobs.enqueue(transaction, jobs.Escalate(due_ms=ms(due)), due)


def _interval(notifier: Notifier) -> float:
    """As long as a critical bug waits for its first reminder."""
    steps = notifier.profile.oncall.escalation.steps
    return steps[0].after if steps else _DEFAULT_SECONDS
