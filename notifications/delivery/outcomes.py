"""What follows an attempt: done, a retry, a dead letter, a fallback. These only edit a record."""

from datetime import datetime
from typing import Literal

from griot.notifications.clock import later
from griot.notifications.delivery import health
from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Attempt, Delivery
from griot.notifications.reports.record import Record
from griot.notifications.retry import SendError, next_try
from griot.notifications.storage import jobs, pings

Result = str | SendError | None
"""Of a send: the provider's id for the message if it gave one, or the failure."""


def attempt_ended(
    notifier: Notifier, record: Record, delivery: Delivery, number: int, result: Result
) -> None:
    if not isinstance(result, SendError):
        accept(notifier, record, delivery, delivery.attempts[number - 1], result)
        if delivery.state == "sending":  # Else a receipt outran the provider's reply, and has the last word.
            succeed(record, delivery, "sent")
        record.put(delivery)
    elif delivery.state == "sending" and number == len(delivery.attempts):  # Else something newer is known.
        fail(notifier, record, delivery, result)
        record.put(delivery)


def cancel(record: Record, delivery: Delivery) -> None:
    if record.kind == "summary":  # Had a report just joined it, cancelling would lose that report's ping.
        record.expect_unchanged("joined")
    delivery.state = "cancelled"
    record.put(delivery)


def accept(
    notifier: Notifier, record: Record, delivery: Delivery, attempt: Attempt, provider_id: str | None
) -> None:
    """A provider took the message: a reply that quotes it, or names no alert, now means this record."""
    delivery.provider_id = provider_id
    if provider_id:
        pings.add_message(record.transaction, provider_id, record.id)
    if attempt.outcome != "failed":  # Else its receipt came first, and was a failure.
        attempt.outcome = "accepted"
        if notifier.rings(delivery):
            pings.set_latest(record.transaction, delivery.destination, record.id, attempt.at)


def sent_already(notifier: Notifier, record: Record, delivery: Delivery, provider_id: str | None) -> None:
    """A provider took the message while Redis was away, or before Redis lost the record."""
    delivery.state = "sent"
    delivery.attempts.append(attempt := Attempt(at=record.created))
    accept(notifier, record, delivery, attempt, provider_id)
    record.put(delivery)
    if notifier.rings(delivery):  # Its receipt may have come during the outage.
        await_receipt(notifier, record, delivery, attempt.at)


def await_receipt(notifier: Notifier, record: Record, delivery: Delivery, sent_at: datetime) -> None:
    """Set the timer that notices a ping for which no receipt comes."""
    job = jobs.CheckReceipt(ref=record.ref(delivery), urgent=record.is_urgent(delivery))
    jobs.enqueue(record.transaction, job, later(notifier.profile.oncall.receipt_timeout, sent_at))


def succeed(record: Record, delivery: Delivery, state: Literal["sent", "delivered"]) -> None:
    delivery.state = state
    health.count_outcome(record.transaction, delivery, state, "ok")


def fail(notifier: Notifier, record: Record, delivery: Delivery, error: SendError) -> None:
    """Fail the latest attempt, and either schedule a retry or give up."""
    attempt = delivery.attempts[-1]
    attempt.outcome, attempt.error = "failed", str(error)
    attempt.may_have_arrived = error.may_have_arrived
    delivery.failures += 1
    health.set_last_failure(record.transaction, delivery.destination, record.id)
    if due := next_try(notifier.profile.oncall.retry, error, delivery.failures, delivery.since):
        delivery.state, delivery.due = "pending", due
        health.count_outcome(record.transaction, delivery, "retry", error.reason)
    else:
        _give_up(notifier, record, delivery, error)


def _give_up(notifier: Notifier, record: Record, delivery: Delivery, error: SendError) -> None:
    delivery.state = "dead"
    health.count_outcome(record.transaction, delivery, "dead", error.reason)
    record.note(f"{delivery.channel}_failed", str(error))
    fall_back(notifier, record, delivery)
    if record.policy.withheld:
        jobs.enqueue(record.transaction, jobs.WarnOfDeadAlert(report_id=record.id))
    elif delivery.cause != "delivery.failed":
        failure = {
            "id": record.id,
            "channel": delivery.channel,
            "cause": delivery.cause,
            "reason": error.reason,
            "attempts": len(delivery.attempts),
        }
        notifier.publish(record.transaction, "delivery.failed", failure)


def fall_back(notifier: Notifier, record: Record, delivery: Delivery) -> None:
    """Try the next channel or contact, once per record."""
    if not (record.policy.falls_back and notifier.rings(delivery) and delivery.cause == "alert"):
        return
    if record.state != "open" or "fallback" in record.fields:
        return
    tried = {each.group for each in notifier.first}
    untried = [group for group in notifier.profile.oncall.fallback if group not in tried]
    if targets := notifier.first_with_contacts(untried):
        record.set("fallback", targets[0].group)
        record.note("fell_back", targets[0].group)
        for target in targets:
            record.put(target.delivery("fallback", record.transaction.at))
