"""A report or a statement that this process holds, and what is known of its alerts. Nothing here does I/O."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from griot.notifications.channels.destination import Destination
from griot.notifications.clock import later, now
from griot.notifications.delivery import outcomes
from griot.notifications.delivery.attempt import SEND_SECONDS
from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Statement, fingerprint
from griot.notifications.reports.submission import Submission
from griot.notifications.retry import SendError
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage.watch import Seen

_BYTES_BESIDE_TEXT = 4000
_LOOK_SECONDS = 30


@dataclass(eq=False, slots=True)
class Send:
    """One contact's alert, as this process knows it."""

    contact: Destination
    is_accepted: bool = False
    is_waived: bool = False
    """Its record has cancelled it, or left it to a summary."""
    provider_id: str | None = None
    task: asyncio.Task[None] | None = None
    """A direct attempt that is under way."""
    error: SendError | None = None
    """Of the latest direct attempt."""
    failures: int = 0
    retry_at: float = 0
    """On the event loop's clock."""
    is_unsaved: bool = False
    """A direct attempt has ended, and Redis has not been told."""


class Held:
    def __init__(
        self,
        notifier: Notifier,
        submission: Submission,
        contacts: Iterable[Destination] = (),
        cause: str = "alert",
    ) -> None:
        self._notifier = notifier
        self.submission = submission
        """Its report's id is the reference that people were given."""
        self.subjects = submission.subjects if isinstance(submission, DistressSubmission) else []
        self.heard_key = (
            submission.heard_key(notifier.keys) if isinstance(submission, DistressSubmission) else None
        )
        self.fingerprints = [fingerprint(each.text) for each in self.statements]
        self.sends = {each.id: Send(each) for each in contacts}
        self.cause = cause
        self.size = _size(submission)
        self.is_stored = False
        """Redis had it when we last looked."""
        self.first_stored_at: float | None = None
        self.withdraw: Callable[[], None] | None = None
        """Set on a bug report that is confirmed only if a channel takes it. It is called if none does."""
        self.seen = Seen(self.id)
        self.look_at = 0.0
        """When to read its record again, even if it seems unchanged."""
        self._words: tuple[int, int] | None = None

    @property
    def id(self) -> str:
        return self.submission.report.id

    @property
    def statements(self) -> Sequence[Statement]:
        return self.submission.statements if isinstance(self.submission, DistressSubmission) else ()

    @property
    def is_distress(self) -> bool:
        return isinstance(self.submission, DistressSubmission)

    @property
    def is_unchecked(self) -> bool:
        """It came in a history while Redis was away, so it may have been told, resolved or erased."""
        return (
            self.is_distress
            and not self.first_stored_at
            and all(each.from_history for each in self.statements)
        )

    @property
    def is_accepted(self) -> bool:
        return any(send.is_accepted for send in self.sends.values())

    @property
    def is_confirmed(self) -> bool:
        return not self.withdraw

    @property
    def is_sent(self) -> bool:
        return self.is_accepted and all(send.is_accepted for send in self.sends.values())

    @property
    def unsaved(self) -> list[Send]:
        return [send for send in self.sends.values() if send.is_unsaved and not send.task]

    @property
    def attempts(self) -> list[asyncio.Task[None]]:
        return [send.task for send in self.sends.values() if send.task]

    async def is_accepted_by(self, deadline: float) -> bool:
        """`deadline` is on the event loop's clock."""
        loop = asyncio.get_running_loop()
        while not self.is_accepted and self.attempts and (left := deadline - loop.time()) > 0:
            await asyncio.wait(self.attempts, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        return self.is_accepted

    def is_in(self, record: Record) -> bool:
        """After a failover, a record may lack what was last added to it."""
        if not record.is_report:
            return False
        ours, stored = self.submission.report, record.report
        if not self.is_distress:
            return stored.created_at == ours.created_at and stored.last_number >= ours.last_number
        if self._words and self._words[0] <= stored.words_dropped > 0:
            return True
        return all(stored.number_of(each.text) is not None for each in self.statements)

    def follow(self, record: Record) -> bool:
        """Learn from its record how far its alerts have got. Returns whether it must still be held."""
        self.is_stored, self.look_at = True, time.monotonic() + _LOOK_SECONDS
        self.first_stored_at = self.first_stored_at or time.monotonic()
        if record.report.safeguarding_id:  # It may have lost its words since.
            self.submission = self.submission.as_stored_in(record.report)
        alerts = self._alerts(record)
        pending = [record.ref(each) for each in alerts if each.unfinished]
        self.seen = Seen(self.id, len(record.fields["data"].encode()), pending)
        for send in self.sends.values():
            if (own := _alerts_for(send.contact, alerts)) and not send.is_unsaved:
                send.is_accepted = all(each.has_gone for each in own)
                send.is_waived = own[-1].state in ("summarised", "cancelled")
                send.provider_id = own[-1].provider_id

        is_in_hand = record.state != "open" and not self.is_distress
        if is_in_hand or all(each.state == "cancelled" for each in alerts):
            return False
        emails = [each for each in alerts if each.is_email]
        telling = emails if self.is_distress and emails else alerts  # A ping has no words of distress.
        at = now()
        still_owed = any(each.unfinished and (each.since <= at or each in emails) for each in alerts)
        return still_owed or not any(each.has_gone for each in telling)

    def accept(self, send: Send, provider_id: str | None) -> None:
        """A channel has taken it, which confirms it for good."""
        send.is_accepted, send.provider_id, send.error = True, provider_id, None
        self.withdraw = None

    def note_sent(self, record: Record, delivery: Delivery, provider_id: str | None) -> None:
        """This process's worker has sent a delivery. After a failover, other words may have our numbers."""
        if not (self.is_in(record) and (send := self.sends.get(delivery.destination))):
            return
        self._find_words(record)
        words, ours = delivery.words or (0, 0), self._words or (0, 0)
        if self._is_alert(delivery) and words[0] <= ours[0] and ours[1] <= words[1]:
            self.accept(send, provider_id)

    def amend(self, record: Record) -> None:
        """Tell its record what has been sent, so that the worker repeats nothing and waits for nothing."""
        at = record.transaction.at
        for delivery in self._alerts(record):
            send = self.sends.get(delivery.destination)
            if not (send and delivery.state == "pending" and self._is_all_ours(delivery)):
                continue
            if send.is_accepted and (send.is_unsaved or not self.is_stored):
                outcomes.sent_already(self._notifier, record, delivery, send.provider_id)
                if send.is_unsaved:
                    record.note("sent_directly", "Redis did not confirm in time")
            elif send.task or send.is_unsaved:
                delivery.due = later(SEND_SECONDS + 5, at) if send.task else at
                record.put(delivery)

    def _alerts(self, record: Record) -> list[Delivery]:
        self._find_words(record)
        return list(filter(self._is_alert, record.deliveries))

    def _find_words(self, record: Record) -> None:
        numbers = [record.report.number_of(each.text) for each in self.statements]
        if found := [number for number in numbers if number is not None]:
            self._words = min(found), max(found)

    def _is_alert(self, delivery: Delivery) -> bool:
        if not self.is_distress:
            return delivery.cause in ("alert", "fallback")
        words, ours = delivery.words, self._words
        return bool(words and ours and words[0] <= ours[1] and ours[0] <= words[1])

    def _is_all_ours(self, delivery: Delivery) -> bool:
        """Whether it tells of no other statements than these."""
        words, ours = delivery.words or (0, 0), self._words or (0, 0)
        return ours[0] <= words[0] and words[1] <= ours[1]


def _alerts_for(contact: Destination, alerts: list[Delivery]) -> list[Delivery]:
    """Their own or, if they have left since this process started, those of whoever took over."""
    own = [each for each in alerts if each.destination == contact.id]
    standing = [each for each in alerts if each.channel == contact.channel and each.state != "cancelled"]
    has_left = bool(own) and all(each.state == "cancelled" for each in own)
    return standing if has_left and standing else own


def has_rung(contact: Destination, helds: Iterable[Held]) -> bool:
    """A ping has no words, so one is enough for all the statements of a report."""
    sends = (held.sends[contact.id] for held in helds if contact.id in held.sends)
    return contact.rings and any(send.is_accepted or send.task for send in sends)


def _size(submission: Submission) -> int:
    report = submission.report
    statements = submission.statements if isinstance(submission, DistressSubmission) else ()
    texts = [report.description, submission.withheld_description, *(report.user or {}).values()]
    texts += [each.text for parts in (report.turns, report.further_words, statements) for each in parts]
    return _BYTES_BESIDE_TEXT + sum(map(sys.getsizeof, texts))
