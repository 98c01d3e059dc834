"""The engineer's answers: a tapped button, a typed command, a key pressed during a call."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from griot.config.log import log
from griot.config.profile import fill
from griot.notifications.channels.phone import Phone
from griot.notifications.notifier import Notifier
from griot.notifications.oncall.commands import Command, read_command
from griot.notifications.oncall.triage import Change, change_one
from griot.notifications.reports import index
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.reports.report import State
from griot.notifications.storage import pings
from griot.notifications.storage.keys import HOUR
from griot.notifications.storage.quota import Duplicate, Quota
from griot.notifications.storage.transaction import spend, spend_one

IDLE_ANSWERS = 3
"""How many messages that change nothing are answered in an hour. Past that, it may be an auto-responder."""


class _Answer(NamedTuple):
    text: str
    changed: bool = False


async def answer_message(notifier: Notifier, form: Mapping[str, str]) -> str | None:
    """Act on an inbound message and return the reply. Strangers get none."""
    sender, quoted = form.get("From", ""), form.get("OriginalRepliedMessageSid")
    quoted_id = await pings.subject_of(notifier.store, quoted) if quoted else None
    phones = [each for each in _phones(notifier) if each.answers_from(sender)]
    if is_hidden := not phones and not sender.removeprefix("whatsapp:").startswith("+"):
        phones = await _recipients(notifier, quoted_id, quoted)
    if not phones:
        return None
    latest = await pings.latest(notifier.store, (each.id for each in phones))
    recent = [latest, *await index.latest_open(notifier.store, "bug", 50)]
    command = read_command(notifier.profile, form.get("ButtonPayload", ""), recent) or read_command(
        notifier.profile, form.get("Body", ""), recent
    )
    if not command:
        answer = _Answer(notifier.profile.replies.help)
    elif is_hidden and command.reference not in ("", quoted_id):  # The quote vouches for that alert alone.
        answer = _Answer(notifier.profile.replies.unknown)
    else:
        id = await _meant(notifier, command, quoted_id or latest, form.get("MessageSid"))
        answer = await _apply(notifier, phones, id, command.state)
    return answer.text if await _may_answer(notifier, phones[0], answer) else None


async def answer_keypress(notifier: Notifier, ref: str) -> str:
    id, name = split_ref(ref)
    delivery = (record := await notifier.records.get(id)) and record.delivery(name)
    phone = notifier.destination_of(delivery) if delivery else None
    return (await _apply(notifier, [phone] if isinstance(phone, Phone) else [], id, "acknowledged")).text


def _phones(notifier: Notifier) -> list[Phone]:
    return [each for each in notifier.destinations.values() if isinstance(each, Phone)]


async def _recipients(notifier: Notifier, id: str | None, message_sid: str | None) -> list[Phone]:
    """Whom a message of ours went to. Only they can quote it, even if WhatsApp hides their number."""
    record = await notifier.records.get(id) if id else None
    sent_to = (
        {each.destination for each in record.deliveries if each.provider_id == message_sid} if record else ()
    )
    return [each for each in _phones(notifier) if each.id in sent_to]


async def _meant(notifier: Notifier, command: Command, implied: str, message_sid: str | None) -> str:
    if command.reference or not message_sid:
        return command.reference or implied
    # Signatures carry no time. A replayed bare "ack" must mean what it meant then, not a newer alert.
    key = notifier.keys.quota("inbound", message_sid, seconds=notifier.keys.retention)
    try:
        await spend(notifier.store, Quota.once(key), by=implied)
    except Duplicate as duplicate:
        return duplicate.original
    return implied


async def _apply(notifier: Notifier, phones: Sequence[Phone], id: str, state: State) -> _Answer:
    words, before = notifier.profile.replies, await notifier.records.get(id)
    allowed = [each for each in phones if before and each.person.handles(before.policy)]
    if not (before and allowed):
        return _Answer(words.unknown)
    change = Change(state, by=allowed[0].person, open_at=_last_sent(before))
    if not (after := await change_one(notifier, id, change)):
        return _Answer(words.unknown)
    sentence = words.resolved if "resolved" in (state, after.state) else words.acknowledged
    return _Answer(fill(sentence, ref=id), changed=after.state != before.state)


def _last_sent(record: Record) -> datetime | None:
    """A summary's alert counts only the reports that were open when it was sent."""
    attempts = (attempt.at for delivery in record.deliveries for attempt in delivery.attempts)
    return max(attempts, default=None) if record.kind == "summary" else None


async def _may_answer(notifier: Notifier, phone: Phone, answer: _Answer) -> bool:
    key = notifier.keys.quota("idle-answers", phone.address, seconds=HOUR)
    if answer.changed:
        await notifier.store.delete(key)
    elif not await spend_one(notifier.store, key, IDLE_ANSWERS):
        log.info("reply.unanswered", extra={"destination": phone.id})
        return False
    return True
