"""A change of who is on call. An alert is owed to a group, so it follows that group's contacts."""

from griot.notifications.channels.destination import SUBSCRIBERS, Destination
from griot.notifications.clock import later
from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record
from griot.notifications.storage import workers

_HAND_BACK_SECONDS = 0.1


async def redirect(notifier: Notifier, record: Record, delivery: Delivery) -> bool:
    """Pass on a delivery whose recipient is not in our settings. False if there is nobody to take it."""
    if await _newer_worker_knows(notifier, delivery):  # During a deploy, it is we who are out of date.
        record.schedule(delivery, at=later(_HAND_BACK_SECONDS))
        return True
    group = delivery.group or _likely_group(notifier, record, delivery)
    contacts = [] if group == SUBSCRIBERS else notifier.group(group)  # A subscriber stands in for no other.
    if contacts:
        _reassign(record, delivery, contacts)
    return bool(contacts)


async def _newer_worker_knows(notifier: Notifier, delivery: Delivery) -> bool:
    return any(
        worker.configured_at > notifier.configured_at and delivery.destination in worker.destinations
        for worker in await workers.live(notifier.store)
    )


def _reassign(record: Record, delivery: Delivery, contacts: list[Destination]) -> None:
    """Replace a delivery with one for each contact who does not have their own."""
    for contact in contacts:
        replacement = contact.delivery(delivery.cause, record.transaction.at)
        replacement.words = delivery.words
        own = record.delivery(replacement.name)
        if own is None or own.state == "cancelled" or (own.words or (0, 0)) < (delivery.words or (0, 0)):
            record.put(replacement)
    delivery.state = "cancelled"
    record.put(delivery)
    record.note("reassigned", f"{delivery.to} is no longer a contact")


def _likely_group(notifier: Notifier, record: Record, delivery: Delivery) -> str:
    """For a delivery stored by version 0.1. Only WhatsApp serves two on-call groups."""
    if record.policy.group:
        return record.policy.group
    if delivery.channel == "webhook":
        return SUBSCRIBERS
    if delivery.channel != "whatsapp":
        return delivery.channel
    if delivery.is_escalation:
        index = int(delivery.cause.removeprefix("escalation")) - 1
        named = {step.to for step in notifier.steps[index : index + 1]}
    elif delivery.cause == "fallback":
        named = {record.fields.get("fallback", "backup")}
    else:
        named = {each.group for each in notifier.first}
    return "backup" if "backup" in named and "whatsapp" not in named else "whatsapp"
