"""Sending a report straight to the channels, for when Redis is away. It is stored later, from memory."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from griot.config.log import log
from griot.notifications.channels.destination import Destination
from griot.notifications.channels.message import Message
from griot.notifications.delivery import attempt, outcomes
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import flood
from griot.notifications.reports.record import Attempt, Record
from griot.notifications.reports.report import Report
from griot.notifications.retry import SendError
from griot.notifications.storage.pings import Window
from griot.notifications.storage.store import Refused
from griot.notifications.storage.transaction import Transaction, UserErased

CAP_SECONDS = 600
_CLOSE_SECONDS = 2


@dataclass
class Sends:
    """One report's direct sends, by destination."""

    contacts: Sequence[Destination]
    accepted: dict[str, str | None] = field(default_factory=dict)
    """With the provider's id for the message."""
    failed: dict[str, SendError] = field(default_factory=dict)
    decided: asyncio.Event = field(default_factory=asyncio.Event)
    """Set as soon as one is accepted, or all have failed."""

    async def is_accepted_by(self, deadline: float) -> bool:
        """`deadline` is on the event loop's clock."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await self.decided.wait()
        return bool(self.accepted)


class DirectSender:
    def __init__(self, notifier: Notifier) -> None:
        self.notifier = notifier
        self._windows: defaultdict[str, Window] = defaultdict(Window)
        self._uncounted: set[tuple[Destination, flood.Ping]] = set()
        """Pings that may have arrived, and that the shared windows do not hold yet."""
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, report_id: str, work: Callable[[], Awaitable[None]]) -> None:
        """Run in the background something that ends with a write to Redis."""

        async def run() -> None:
            try:
                await work()
            except UserErased:
                log.info("report.erased_before_stored", extra={"report": report_id})
            except (Refused, asyncio.CancelledError) as error:
                log.error("report.never_stored", extra={"report": report_id, "error": type(error).__name__})

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)

    async def aclose(self) -> None:
        """What is not yet stored lives only here, so it gets a last chance."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CLOSE_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def send(self, report: Report, sends: Sends, cause: str = "alert") -> None:
        """Returns once every channel has answered."""
        never_committed = Transaction(self.notifier.store)
        record = Record.create(never_committed, report.id, report.kind, report.to_stored(), report.created_at)
        try:
            await asyncio.gather(*(self._send_to(each, record, cause, sends) for each in sends.contacts))
        finally:
            sends.decided.set()
        log.warning("report.sent_directly", extra={"report": report.id, "accepted": len(sends.accepted)})

    async def count_pings(self) -> None:
        """All of them, before any report is stored: a ping that was held back must find the window full."""
        for contact, ping in list(self._uncounted):
            try:
                await flood.count_sent(self.notifier, contact, ping)
            except Refused:  # That must not keep a report from being stored.
                log.exception("redis.refused", extra={"destination": contact.id})
            self._uncounted.discard((contact, ping))

    async def was_stored(self, report: Report, sends: Sends) -> bool:
        """Whether the write that we gave up on ran after all. If so, its alerts are not sent again."""

        async def mark_if_ours(record: Record) -> bool:
            ours = record.created == report.created_at
            if ours:
                await self.mark_sent(sends, record)
            return ours

        return bool(await self.notifier.records.update(report.id, mark_if_ours))

    async def mark_sent(self, sends: Sends, record: Record) -> None:
        for each in record.deliveries:
            if each.state == "pending" and each.cause == "alert" and each.destination in sends.accepted:
                outcomes.sent_directly(self.notifier, record, each, sends.accepted[each.destination])

    async def _send_to(self, contact: Destination, record: Record, cause: str, sends: Sends) -> None:
        notifier, window = self.notifier, self._windows[contact.id]
        ping = flood.Ping(f"{record.id}#direct", record.report.severity == "critical", record.created)
        if flood.applies(notifier, record, contact):
            if not flood.has_room(window, ping, notifier.profile.oncall.flood):
                return  # It is owed, and meets flood control again once the report is stored.
            flood.count(window, ping, notifier.profile.oncall.flood)
            self._uncounted.add((contact, ping))
        delivery = contact.delivery(cause, record.created)
        delivery.attempts = [Attempt(at=record.created)]
        if record.policy.confidential:
            delivery.words = (0, record.report.last_number)
        try:
            message = Message(notifier.profile, notifier.links, record, delivery)
            sends.accepted[contact.id] = await attempt.send(notifier, message)
            sends.decided.set()
        except SendError as error:
            sends.failed[contact.id] = error
            if not error.may_have_arrived:
                for counted in (window.pings, window.critical):
                    counted.pop(ping.id, None)
                self._uncounted.discard((contact, ping))
