"""Sending what a process holds straight to the channels, for when Redis is away."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from griot.config.log import log
from griot.notifications.channels.destination import Destination
from griot.notifications.channels.message import Message
from griot.notifications.clock import now
from griot.notifications.delivery import attempt
from griot.notifications.delivery.held import Held, Send, has_rung
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import flood
from griot.notifications.oncall.quiet_hours import ping_time
from griot.notifications.reports.delivery import Attempt
from griot.notifications.reports.record import Record
from griot.notifications.retry import SendError, direct_wait
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage.pings import Window
from griot.notifications.storage.quota import Duplicate, LimitReached, LocalQuotas, Quota
from griot.notifications.storage.store import RedisRefused
from griot.notifications.storage.transaction import Transaction

CAP_SECONDS = 600
DISTRESS_IN_ALL = 100
DISTRESS_PER_CONVERSATION = 10
"""How many alerts about distress one process sends in `CAP_SECONDS`."""
_RETRIES_AT_ONCE = 2
"""For each provider, so that the mail server keeps a connection for someone who is waiting."""


class DirectSender:
    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self.is_on = bool(notifier.store.storage.direct_cap)
        self._budget = LocalQuotas()
        self._under_way: Counter[str] = Counter()
        self._windows: defaultdict[str, Window] = defaultdict(Window)
        self._uncounted: dict[tuple[Destination, str], flood.Ping] = {}
        """Pings that may have arrived, and that the shared windows do not hold yet."""

    def send_now(self, held: Held) -> None:
        """For someone who is waiting to hear that it was passed on."""
        self._start(held, filter(_is_owed, held.sends.values()))

    def send_due(self, held: Held, same_report: list[Held]) -> None:
        """Those of its alerts whose time has come, as far as their providers have room."""
        at = asyncio.get_running_loop().time()
        due = [
            send
            for send in held.sends.values()
            if send.retry_at <= at
            and self._under_way[send.contact.lane] < _RETRIES_AT_ONCE
            and _is_owed(send)
            and not (held.first_stored_at and has_rung(send.contact, same_report))
            and not (send.contact.rings and ping_time(self._notifier.profile, held.submission.report) > now())
        ]
        self._start(held, due)

    async def count_pings(self) -> None:
        """All of them, before any report is stored: a ping that was held back must find the window full."""
        for (contact, id), ping in list(self._uncounted.items()):
            try:
                await flood.count_sent(self._notifier, contact, ping)
            except RedisRefused:  # That must not keep a report from being stored.
                log.exception("redis.refused", extra={"destination": contact.id})
            self._uncounted.pop((contact, id), None)

    def _start(self, held: Held, sends: Iterable[Send]) -> None:
        if not (self.is_on and (sends := list(sends))):
            return
        try:
            self._spend_budget(held)
        except LimitReached as limited:
            for send in sends:
                send.retry_at = asyncio.get_running_loop().time() + limited.wait_ms / 1000
            return
        for send in sends:
            self._under_way[send.contact.lane] += 1
            send.task = asyncio.create_task(self._attempt(held, send))
            send.task.add_done_callback(partial(self._ended, held, send))

    def _spend_budget(self, held: Held) -> None:
        """A bug report has met its limits already. Distress has none, so its direct alerts are bounded."""
        if isinstance(submission := held.submission, DistressSubmission):
            keys, id = self._notifier.keys, f"{held.id} {held.cause} {submission.report.created_at}"
            in_all = Quota(keys.quota("direct-distress"), id, DISTRESS_IN_ALL, CAP_SECONDS)
            of_conversation = Quota(submission.heard_key(keys), id, DISTRESS_PER_CONVERSATION, CAP_SECONDS)
            with suppress(Duplicate):  # Another try costs nothing.
                self._budget.spend([in_all, of_conversation], id)

    async def _attempt(self, held: Held, send: Send) -> None:
        facts = {"report": held.id, "channel": send.contact.channel}
        try:
            provider_id = await self._send(held, send.contact)
        except SendError as error:
            send.error, send.failures = error, send.failures + 1
            send.retry_at = asyncio.get_running_loop().time() + direct_wait(error, send.failures)
            log.warning("report.not_sent_directly", extra=facts | {"reason": error.reason})
        else:
            held.accept(send, provider_id)
            log.warning("report.sent_directly", extra=facts)
        send.is_unsaved = True

    def _ended(self, held: Held, send: Send, task: asyncio.Task[None]) -> None:
        send.task, held.look_at = None, 0  # Its record must be told.
        self._under_way[send.contact.lane] -= 1
        if held.withdraw and not held.attempts:
            held.withdraw()

    async def _send(self, held: Held, contact: Destination) -> str | None:
        notifier, submission = self._notifier, held.submission
        report = (
            submission.opened(notifier.profile)
            if isinstance(submission, DistressSubmission)
            else submission.report
        )
        never_committed = Transaction(notifier.store)
        record = Record.create(never_committed, report.id, report.kind, report.to_stored(), report.created_at)
        delivery = contact.delivery(held.cause, record.created)
        delivery.attempts = [Attempt(at=now())]
        if record.policy.withheld:
            delivery.words = (0, report.last_number)

        window, policy = self._windows[contact.id], notifier.profile.oncall.flood
        ping = flood.Ping(f"{record.id}#direct", report.severity == "critical", now())
        if flood.applies(notifier, record, contact):
            if not flood.has_room(window, ping, policy):
                raise SendError("flood control has no room for it", "rate_limited")
            flood.count(window, ping, policy)
            self._uncounted[contact, ping.id] = ping
        try:
            return await attempt.send(notifier, Message(notifier.profile, notifier.links, record, delivery))
        except SendError as error:
            if not error.may_have_arrived:
                window.pings.pop(ping.id, None)
                window.critical.pop(ping.id, None)
                self._uncounted.pop((contact, ping.id), None)
            raise


def _is_owed(send: Send) -> bool:
    """A ping that may have arrived is left to the worker, which can learn of its receipt."""
    may_have_rung = send.contact.rings and send.error and send.error.may_have_arrived
    return not (send.is_accepted or send.is_waived or send.task or may_have_rung)
