"""Taking in distress. It meets no limit, and is held whether or not anyone can be told at once."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from griot.config.log import log
from griot.notifications.channels.destination import Destination
from griot.notifications.delivery.held import Held
from griot.notifications.delivery.holder import Holder
from griot.notifications.notifier import Notifier
from griot.notifications.reports.report import Statement, fingerprint
from griot.notifications.reports.submission import MAX_FURTHER_WORDS, Submitted
from griot.notifications.safeguarding.save import save_distress
from griot.notifications.safeguarding.submission import Distress
from griot.notifications.storage.keys import Key


class DistressIntake:
    def __init__(self, notifier: Notifier, holder: Holder) -> None:
        self._notifier = notifier
        self._holder = holder
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def submit(self, distress: Distress) -> Submitted:
        return await distress.in_time(partial(self._save, distress)) or await self._without_redis(distress)

    async def _save(self, distress: Distress) -> Submitted:
        lock = self._locks.setdefault(distress.thread(self._notifier.keys), asyncio.Lock())
        async with lock:  # Else a burst conflicts with itself.
            saved = await save_distress(self._notifier, distress)
        if saved.record:
            known = {each for held in self._holder.find(saved.record.id) for each in held.fingerprints}
            if statements := [each for each in saved.statements if fingerprint(each.text) not in known]:
                self._holder.hold_stored(replace(distress, statements=statements), saved.record)
        return saved.submitted

    async def _without_redis(self, distress: Distress) -> Submitted:
        """Only what is said now is sent. What a history retells waits until Redis can say if it is new."""
        thread = distress.thread(self._notifier.keys)
        earlier = [held for held in self._holder.distress if held.thread == thread]
        known = {each: held for held in earlier for each in held.fingerprints}
        checked = {each for each, held in known.items() if not held.is_unchecked}
        said_now = [each for each in distress.statements if not each.retold]
        new = [each for each in said_now if fingerprint(each.text) not in checked]
        retold = [each for each in distress.statements if each.retold and fingerprint(each.text) not in known]

        held = self._to_send(distress, new, earlier) if new else None
        if held and not self._hold(held):
            return Submitted("unavailable", "")
        if retold or not (held or earlier):  # With no statement at all, it still makes its places private.
            self._hold(Held(self._notifier, replace(distress, statements=_bounded(retold))))
        if not said_now:
            return Submitted("duplicate", "")

        first = said_now[0]
        told = held if held and first in new else known[fingerprint(first.text)]
        for each in {told, held or told}:
            self._holder.direct.send_now(each)
        # Only the model's own flag waits for a channel, since only its reply says that someone was told.
        if first.flagged and not await told.is_accepted_by(distress.deadline):
            return Submitted("unavailable", told.id)
        return Submitted("reported", held.id) if held else Submitted("duplicate", told.id)

    def _to_send(self, distress: Distress, new: list[Statement], earlier: list[Held]) -> Held:
        """All that a thread says while Redis is away becomes one report, with one ping."""
        waiting = [held for held in earlier if not (held.first_stored_at or held.is_unchecked)]
        id = waiting[0].id if waiting else distress.report.id
        report = distress.report.model_copy(update={"id": id})
        contacts = self._notifier.audience(report)
        contacts = [each for each in contacts if not _has_rung(each, waiting)] or contacts
        cause = f"words{sum(len(held.statements) for held in waiting)}" if waiting else "alert"
        return Held(
            self._notifier, replace(distress, report=report, statements=_bounded(new)), contacts, cause
        )

    def _hold(self, held: Held) -> bool:
        if not (has_room := self._holder.hold(held)):
            log.error("distress.not_held", extra={"report": held.id, "statements": len(held.statements)})
        return has_room


def _bounded(statements: Sequence[Statement]) -> list[Statement]:
    """As many as a report keeps."""
    return [*statements[:1], *statements[1:][-MAX_FURTHER_WORDS:]]


def _has_rung(contact: Destination, earlier: list[Held]) -> bool:
    sends = (held.sends[contact.id] for held in earlier if contact.id in held.sends)
    return contact.rings and any(send.is_accepted or send.task for send in sends)
