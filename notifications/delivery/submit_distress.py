"""Taking in distress. Without Redis it is sent on a budget of its own, and held until it can be stored."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakValueDictionary

from griot.config.log import log
from griot.notifications.channels.destination import Destination
from griot.notifications.delivery.direct import CAP_SECONDS, DirectSender, Sends
from griot.notifications.delivery.save_distress import save_distress
from griot.notifications.delivery.submission import MAX_FURTHER_WORDS, Distress, Submitted
from griot.notifications.reports.report import fingerprint
from griot.notifications.storage import privacy
from griot.notifications.storage.keys import Key, Place
from griot.notifications.storage.quota import LimitReached, LocalQuotas, Quota
from griot.notifications.storage.store import Refused, keep_trying

SENDS_IN_ALL = 100
SENDS_PER_THREAD = 10
"""Each in `CAP_SECONDS`, by one process."""
MAX_HELD = 5000
"""Statements."""


@dataclass
class _Held:
    """What a thread has said while Redis is away. It becomes one report."""

    reference: str
    sends: dict[str, Sends] = field(default_factory=dict)
    """By the statement's fingerprint."""
    unstored: int = 0

    def has_pinged(self, contact: Destination) -> bool:
        sends = self.sends.values()
        return contact.rings and any(
            contact in each.contacts and contact.id not in each.failed for each in sends
        )


class DistressIntake:
    def __init__(self, direct: DirectSender) -> None:
        self.private_places: set[Place] = set()
        """Where there was distress, until Redis has been told."""
        self._notifier = direct.notifier
        self._direct = direct
        self._budget = LocalQuotas()
        self._held: dict[Key, _Held] = {}
        self._storing = asyncio.Lock()
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def submit(self, distress: Distress) -> Submitted:
        thread = distress.thread(self._notifier.keys)

        async def save() -> Submitted:
            async with self._locks.setdefault(thread, asyncio.Lock()):  # Else a burst conflicts with itself.
                return await save_distress(self._notifier, distress)

        return await distress.in_time(save) or await self._hold(distress, thread)

    async def _hold(self, distress: Distress, thread: Key) -> Submitted:
        """Only the model's own flag waits for a channel, since only its reply says that someone was told."""
        if unmarked := set(distress.report.places) - self.private_places:
            self.private_places |= unmarked
            self._direct.start(distress.report.id, partial(self._mark_private, unmarked))
        if not distress.statements:
            return Submitted("duplicate", "")

        held = self._held.get(thread) or _Held(distress.report.id)
        new = [each for each in distress.statements if fingerprint(each.text) not in held.sends]
        if sum(each.unstored for each in self._held.values()) >= MAX_HELD:
            log.error("distress.not_held", extra={"report": held.reference, "statements": len(new)})
            return Submitted("unavailable", "")
        if new:
            report = distress.report.model_copy(update={"id": held.reference})
            statements = [new[0], *new[1:][-MAX_FURTHER_WORDS:]]
            sends = Sends(self._contacts(distress, thread, held))
            cause = f"words{len(held.sends)}" if held.sends else "alert"
            held.sends |= {fingerprint(each.text): sends for each in new}
            held.unstored += len(statements)
            self._held[thread] = held
            fresh = replace(distress, report=report, statements=statements)
            self._direct.start(report.id, partial(self._send_then_store, fresh, thread, sends, cause))

        first = distress.statements[0]
        if first.flagged and not await held.sends[fingerprint(first.text)].is_accepted_by(distress.deadline):
            return Submitted("unavailable", held.reference)
        return Submitted("reported" if new else "duplicate", held.reference)

    def _contacts(self, distress: Distress, thread: Key, held: _Held) -> list[Destination]:
        """Who is told now. The others are told once it is stored."""
        notifier, id = self._notifier, distress.report.id
        if not notifier.store.storage.direct_cap:
            return []
        in_all = Quota(notifier.keys.quota("direct-distress"), id, SENDS_IN_ALL, CAP_SECONDS)
        try:
            self._budget.spend([in_all, Quota(thread, id, SENDS_PER_THREAD, CAP_SECONDS)], id)
        except LimitReached:
            return []
        contacts = notifier.audience(distress.report)
        return [each for each in contacts if not held.has_pinged(each)] or contacts

    async def _mark_private(self, places: set[Place]) -> None:
        """Apart from the report, which may wait for a slow channel."""
        await keep_trying(partial(privacy.mark_now, self._notifier.store, places))
        self.private_places -= places

    async def _send_then_store(self, distress: Distress, thread: Key, sends: Sends, cause: str) -> None:
        try:
            await self._direct.send(distress.opened(self._notifier.profile), sends, cause)
            async with self._storing:  # So that only one of them at a time keeps asking for Redis.
                await keep_trying(partial(self._store, distress, sends, is_first=cause == "alert"))
        finally:
            self._held[thread].unstored -= len(distress.statements)
            if not self._held[thread].unstored:
                del self._held[thread]

    async def _store(self, distress: Distress, sends: Sends, *, is_first: bool) -> None:
        if distress.origin and is_first:  # A write that we gave up on may have opened the report after all.
            await self._direct.was_stored(distress.report, sends)
        await save_distress(self._notifier, await _completed(distress), sends.accepted)


async def _completed(distress: Distress) -> Distress:
    """With who the user is, if that could not be read before."""
    if not distress.reread:
        return distress
    try:
        known = await distress.reread()
    except Refused:  # Better stored unidentified than not at all.
        log.exception("redis.refused")
        return distress
    report = known.report.model_copy(update={"id": distress.report.id})
    return replace(
        known, report=report, statements=[each for each in distress.statements if each in known.statements]
    )
