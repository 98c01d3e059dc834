"""Receipts: Twilio's 201 means accepted, and only a later status says that a ping arrived."""

from contextlib import suppress

from griot.config.log import log
from griot.notifications.channels.phone import Phone
from griot.notifications.channels.twilio import receipt_error
from griot.notifications.delivery import outcomes
from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.retry import SendError

_FAILED, _ARRIVED = 4, 5
_RANKS = {
    **dict.fromkeys(["accepted", "scheduled", "queued", "initiated"], 1),
    **dict.fromkeys(["sending", "ringing"], 2),
    **dict.fromkeys(["sent", "in-progress"], 3),
    **dict.fromkeys(["failed", "undelivered", "canceled", "busy", "no-answer"], _FAILED),
    **dict.fromkeys(["delivered", "completed"], _ARRIVED),
    "read": 6,
}


async def receive(notifier: Notifier, ref: str, attempt: int, status: str, code: str | None) -> None:
    """Apply a status to a delivery. Statuses come in any order, or twice, and only move it forward."""
    id, name = split_ref(ref)
    rank = _RANKS.get(status, 0)

    async def apply(record: Record) -> Delivery | None:
        delivery = record.delivery(name)
        if not delivery or rank <= _RANKS.get(delivery.receipt or "", 0):
            return None
        latest = attempt == len(delivery.attempts)
        if latest and delivery.state == "pending" and rank < _FAILED:  # Twilio took it, despite its error.
            outcomes.succeed(record, delivery, "sent")
        current = latest and delivery.state in ("sending", "sent")
        if not (current or rank >= _ARRIVED):
            return None
        delivery.receipt = status
        if rank == _FAILED:
            outcomes.fail(notifier, record, delivery, receipt_error(status, code))
            outcomes.fall_back(notifier, record, delivery)
        elif rank >= _ARRIVED and delivery.state != "delivered":
            outcomes.succeed(record, delivery, "delivered")
            record.note(f"{delivery.channel}_delivered", delivery.to)
        record.put(delivery)
        return delivery

    if delivery := await notifier.records.update(id, apply):
        log.info("receipt", extra={"report": id, "channel": delivery.channel, "status": status, "code": code})


async def check_receipt(notifier: Notifier, ref: str) -> None:
    """The job for an overdue receipt: ask Twilio, in case the callback was lost, then fall back."""
    id, name = split_ref(ref)

    async def fall_back(record: Record) -> None:
        delivery = record.delivery(name)
        if delivery and delivery.state not in ("delivered", "cancelled"):
            record.expect_unchanged(f"d:{name}")
            outcomes.fall_back(notifier, record, delivery)

    if (record := await notifier.records.get(id)) and (delivery := record.delivery(name)):
        await _ask_twilio(notifier, ref, delivery)
        await notifier.records.update(id, fall_back)


async def _ask_twilio(notifier: Notifier, ref: str, delivery: Delivery) -> None:
    phone = notifier.destination_of(delivery)
    if delivery.state == "sent" and delivery.provider_id and isinstance(phone, Phone):
        with suppress(SendError):
            status, code = await notifier.clients.twilio(phone.account).status(delivery.provider_id)
            await receive(notifier, ref, len(delivery.attempts), status, code)
