"""Taking in distress. It meets no limit, and is held whether or not anyone can be told at once."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from griot.config.log import log
from griot.notifications.delivery.held import Held, has_rung
from griot.notifications.delivery.holder import Holder
from griot.notifications.notifier import Notifier
from griot.notifications.reports.report import Statement, fingerprint
from griot.notifications.reports.submission import MAX_FURTHER_WORDS, Submitted
from griot.notifications.safeguarding import removal
from griot.notifications.safeguarding.save import save_distress
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.safeguarding.withholding import Subject
from griot.notifications.storage.keys import Key

_REMEMBERED = 10_000


class DistressIntake:
    def __init__(self, notifier: Notifier, holder: Holder) -> None:
        self._notifier = notifier
        self._holder = holder
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._subjects: dict[Subject, None] = {}
        """Where this process has heard distress, oldest first, in case Redis forgets."""

    def was_heard_in(self, subjects: Iterable[Subject]) -> bool:
        return any(each in self._subjects for each in subjects)

    async def submit(self, submission: DistressSubmission) -> Submitted:
        for subject in submission.subjects:
            self._subjects[subject] = self._subjects.pop(subject, None)
        while len(self._subjects) > _REMEMBERED:
            del self._subjects[next(iter(self._subjects))]
        submitted = await submission.in_time(partial(self._save, submission))
        submitted = submitted or await self._without_redis(submission)
        if submitted.id and submitted.status != "duplicate":
            self._withhold_earlier(submission, submitted.id)
        return submitted

    def _withhold_earlier(self, submission: DistressSubmission, id: str) -> None:
        """This process may yet send the bug reports that it holds, or store them again."""
        for held in self._holder.bugs_from(submission.report.conversations):
            held.submission = removal.withheld(self._notifier.profile, held.submission, id)

    async def _save(self, submission: DistressSubmission) -> Submitted:
        lock = self._locks.setdefault(submission.heard_key(self._notifier.keys), asyncio.Lock())
        async with lock:  # Else a burst conflicts with itself.
            saved = await save_distress(self._notifier, submission)
        if saved.record:
            known = {each for held in self._holder.find(saved.record.id) for each in held.fingerprints}
            if statements := [each for each in saved.statements if fingerprint(each.text) not in known]:
                self._holder.hold_stored(replace(submission, statements=statements), saved.record)
        return saved.submitted

    async def _without_redis(self, submission: DistressSubmission) -> Submitted:
        """Only what is said now is sent. What a history repeats waits until Redis can say if it is new."""
        heard_key = submission.heard_key(self._notifier.keys)
        earlier = [held for held in self._holder.distress if held.heard_key == heard_key]
        known = {each: held for held in earlier for each in held.fingerprints}
        checked = {each for each, held in known.items() if not held.is_unchecked}
        said_now, from_history = [], []
        for each in submission.statements:
            if not each.from_history or each.text in submission.latest:
                said_now.append(each._replace(from_history=False))
            elif fingerprint(each.text) not in known:
                from_history.append(each)
        new = [each for each in said_now if fingerprint(each.text) not in checked]

        held = self._to_send(submission, new, earlier) if new else None
        if held and not self._hold(held):
            return Submitted("unavailable", "")
        # Even with no statement at all, its conversation's words must be withheld from now on.
        if from_history or not (held or earlier):
            self._hold(Held(self._notifier, replace(submission, statements=_bounded(from_history))))
        if not said_now:
            return Submitted("duplicate", "")

        first = said_now[0]
        told = held if held and first in new else known[fingerprint(first.text)]
        for owed in {told, held or told}:
            self._holder.direct.send_now(owed)
        # Only the model's own flag waits for a channel, since only its reply says that someone was told.
        if first.flagged and not await told.is_accepted_by(submission.deadline):
            return Submitted("unavailable", told.id)
        return Submitted("reported", held.id) if held else Submitted("duplicate", told.id)

    def _to_send(self, submission: DistressSubmission, new: list[Statement], earlier: list[Held]) -> Held:
        """All that is said there while Redis is away becomes one report, with one ping."""
        waiting = [held for held in earlier if not (held.first_stored_at or held.is_unchecked)]
        id = waiting[0].id if waiting else submission.report.id
        report = submission.report.model_copy(update={"id": id})
        contacts = self._notifier.audience(report)
        contacts = [each for each in contacts if not has_rung(each, waiting)] or contacts
        cause = f"words{sum(len(held.statements) for held in waiting)}" if waiting else "alert"
        return Held(
            self._notifier, replace(submission, report=report, statements=_bounded(new)), contacts, cause
        )

    def _hold(self, held: Held) -> bool:
        if not (has_room := self._holder.hold(held)):
            log.error("distress.not_held", extra={"report": held.id, "statements": len(held.statements)})
        return has_room


def _bounded(statements: Sequence[Statement]) -> list[Statement]:
    """As many as a report keeps."""
    return [*statements[:1], *statements[1:][-MAX_FURTHER_WORDS:]]
