"""One attempt at one delivery. The attempt is saved before it is made, so a crash leaves evidence."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from griot.config.log import log
from griot.notifications import tracing
from griot.notifications.channels.message import Message
from griot.notifications.clock import later, ms
from griot.notifications.delivery import outcomes, screenshots
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import flood, reassignment
from griot.notifications.reports import summaries
from griot.notifications.reports.delivery import Attempt, Delivery
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.retry import SendError
from griot.notifications.safeguarding import withholding
from griot.notifications.storage.jobs import Deliver
from griot.notifications.storage.store import RESTART_SECONDS, keep_trying

SEND_SECONDS = 20
MAX_INTERRUPTIONS = 5
"""Housekeeping would otherwise queue, for ever, a send that kills its process."""


async def deliver(notifier: Notifier, job: Deliver, on_sent: Callable[[Message, str | None], None]) -> None:
    """The job: start an attempt, send, and save what happened."""
    id, _ = split_ref(job.ref)
    async with notifier.clients.when_free(job.lane, urgent=job.urgent):
        message = await notifier.records.update(id, partial(_start, notifier, job))
        if not message:
            return
        if message.record.kind == "summary":  # Only now: reports can join it until its attempt is saved.
            covered = await summaries.covered(notifier.store, id)
            message.covered = await summaries.tally(notifier.store, covered)
        if "screenshot" in message.record.fields and message.delivery.is_email:
            message.screenshot = await screenshots.read(notifier, message.record)
        result: outcomes.Result
        try:
            result = await send(notifier, message)
            on_sent(message, result)
        except SendError as error:
            result = error
    _log(message, await _save(notifier, message, result), result)


async def _start(notifier: Notifier, job: Deliver, record: Record) -> Message | None:
    """The stages before a send, in order. Any of them may end the job, with nothing to send."""
    # 1. A job for a delivery that has finished, or been rescheduled, is stale.
    delivery = record.delivery(split_ref(job.ref)[1])
    if not delivery or not delivery.unfinished or ms(delivery.due) != job.due_ms:
        return None

    # 2. An attempt that is under way was either cut short, or is another job's.
    if delivery.state == "sending":
        over_by = later(SEND_SECONDS + 5, delivery.attempts[-1].at)
        if not job.resumed and record.transaction.at < over_by:
            record.schedule(delivery, at=over_by)
            return None
        delivery.attempts[-1].outcome = "interrupted"
        if _keeps_being_interrupted(delivery):
            error = SendError("its worker died during each attempt", "internal", permanent=True)
            outcomes.attempt_ended(notifier, record, delivery, len(delivery.attempts), error)
            return None

    # 3. Nobody is disturbed for what has been acknowledged.
    if await _is_needless(notifier, record, delivery):
        outcomes.cancel(record, delivery)
        return None

    # 4. If its recipient has left, it goes to their group's present contacts.
    destination = notifier.destination_of(delivery)
    if not destination and await reassignment.redirect(notifier, record, delivery):
        return None

    # 5. Flood control may leave it to a summary.
    if destination:
        await flood.count_or_summarise(notifier, record, delivery, destination)
    if delivery.state == "summarised":
        return None

    # 6. If distress has been flagged since it was filed, it loses its turns, screenshot and words.
    await _withhold(record)

    # 7. The attempt is recorded, with a timer in case no receipt comes.
    _add_attempt(notifier, record, delivery)
    return Message(notifier.profile, notifier.links, record, delivery)


async def send(notifier: Notifier, message: Message) -> str | None:
    """Returns the provider's id for the message, if it has one. Every failure is a SendError."""
    record, delivery = message.record, message.delivery
    facts = {"griot.record.id": record.id, "griot.delivery.cause": delivery.cause}
    with tracing.span(f"deliver {delivery.channel}", next(iter(record.conversations), None), facts) as span:
        try:
            return await _send(notifier, message)
        except SendError as error:
            span.fail(error.reason, None if record.policy.withheld else error)
            raise


async def _send(notifier: Notifier, message: Message) -> str | None:
    if not (destination := notifier.destination_of(message.delivery)):
        raise SendError("this destination is no longer configured", "setup", permanent=True)
    try:
        async with asyncio.timeout(SEND_SECONDS):
            return await destination.send(message, notifier.clients)
    except SendError:
        raise
    except TimeoutError:
        raise SendError(f"no answer within {SEND_SECONDS} s", "timeout", may_have_arrived=True) from None
    except Exception as error:  # Our own fault: keep trying, since a deploy may mend it.
        log.exception("delivery.crashed", extra={"report": message.record.id, "channel": destination.channel})
        raise SendError(
            f"internal error ({type(error).__name__})", "internal", may_have_arrived=True
        ) from None


async def _save(notifier: Notifier, message: Message, result: outcomes.Result) -> Delivery | None:
    """Save an attempt's result, waiting out a Redis restart: giving up would mean sending again."""

    async def edit(record: Record) -> Delivery | None:
        delivery = record.delivery(message.delivery.name)
        # A report's event may have happened again meanwhile, and is then still to be sent.
        if delivery and not (
            delivery.cause.startswith("report.") and delivery.since > message.delivery.since
        ):
            outcomes.attempt_ended(
                notifier, record, delivery, _attempt_number(record, delivery, message), result
            )
        return delivery

    update = partial(notifier.records.update, message.record.id, edit, last_read=message.record)
    return await keep_trying(update, RESTART_SECONDS)


def _attempt_number(record: Record, delivery: Delivery, message: Message) -> int:
    """Which attempt sent the message. If a failover lost the write that started it, it is added again."""
    if len(message.delivery.attempts) > len(delivery.attempts):
        delivery.attempts.append(Attempt(at=record.transaction.at))
        delivery.state = "sending"
        return len(delivery.attempts)
    return len(message.delivery.attempts)


def _keeps_being_interrupted(delivery: Delivery) -> bool:
    latest = [attempt.outcome for attempt in delivery.attempts[-MAX_INTERRUPTIONS:]]
    return latest.count("interrupted") == MAX_INTERRUPTIONS


async def _is_needless(notifier: Notifier, record: Record, delivery: Delivery) -> bool:
    if record.kind == "summary" and await summaries.least_state(notifier.store, record.id) != "open":
        return True
    return record.state != "open" and notifier.ends_with_acknowledgement(record, delivery)


async def _withhold(record: Record) -> None:
    quotes_turns = record.is_report and not record.policy.withheld and record.report.turns
    withheld = record.fields.keys() & {"screenshot", "words"}
    if (quotes_turns or withheld) and await withholding.covers(record):
        if quotes_turns:
            record.edit_report(turns=[])
        for field in withheld:
            record.unset(field)


def _add_attempt(notifier: Notifier, record: Record, delivery: Delivery) -> None:
    if notifier.rings(delivery) and not delivery.failures:
        outcomes.await_receipt(notifier, record, delivery, record.transaction.at)
    delivery.state, delivery.receipt = "sending", None
    delivery.attempts.append(Attempt(at=record.transaction.at))
    record.put(delivery)


def _log(message: Message, delivery: Delivery | None, result: outcomes.Result) -> None:
    if not delivery:  # Erased meanwhile.
        return
    reason = result.reason if isinstance(result, SendError) else None
    level = logging.ERROR if delivery.state == "dead" else logging.WARNING if reason else logging.INFO
    facts = {"report": message.record.id, "channel": delivery.channel, "reason": reason}
    event = "retry" if delivery.state == "pending" else delivery.state
    log.log(level, "delivery.%s", event, extra=facts | {"attempt": len(message.delivery.attempts)})
