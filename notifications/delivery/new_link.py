"""Sending a contact an alert again, because its link has expired."""

from griot.notifications.channels.destination import Destination
from griot.notifications.channels.message import Message
from griot.notifications.clock import ms, now
from griot.notifications.delivery import attempt
from griot.notifications.notifier import Notifier
from griot.notifications.reports import summaries
from griot.notifications.reports.delivery import Attempt
from griot.notifications.reports.record import Record
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import HOUR
from griot.notifications.storage.transaction import spend_one, start_afresh

PER_HOUR = 3


async def send_new_link(notifier: Notifier, record: Record, contact: Destination) -> None:
    """At once, since they are waiting. Past the limit they have a fresh one already. Raises SendError."""
    store = notifier.store
    limit = store.keys.quota("new-link", contact.id, record.id, seconds=HOUR)
    if not await spend_one(store, limit, PER_HOUR):
        return
    delivery = contact.delivery(f"link{ms(now())}", now())
    delivery.attempts = [Attempt(at=now())]
    message = Message(notifier.profile, notifier.links, record, delivery)
    if record.kind == "summary":
        message.covered = await summaries.tally(store, await summaries.covered(store, record.id))
    try:
        await attempt.send(notifier, message)
    except SendError as error:
        if not error.may_have_arrived:
            await start_afresh(store, limit)
        raise

    async def note(record: Record) -> None:
        record.note("link_sent", by=contact.person)

    await notifier.records.update(record.id, note)
