"""A process holds what it has confirmed until its alerts have gone, whatever Redis does meanwhile.

One loop keeps Redis in step: it stores what Redis lacks, and lets go of what has been told or deleted.
The other sends directly what Redis never took and, once Redis has been away for a while, all the rest.
"""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import replace
from itertools import starmap

from griot.config.log import log
from griot.notifications.channels.message import Message
from griot.notifications.delivery.direct import DirectSender
from griot.notifications.delivery.held import Held, Send
from griot.notifications.delivery.save import save_confirmed
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.submission import Submission
from griot.notifications.safeguarding.save import save_confirmed_distress, save_distress
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.safeguarding.withholding import Subject
from griot.notifications.storage import watch
from griot.notifications.storage.keys import DAY, Conversation
from griot.notifications.storage.store import RedisRefused, StoreError, pieces
from griot.notifications.storage.transaction import UserErased

MAX_HELD = 5000
MAX_BYTES = 32 * 1024 * 1024
CHECK_SECONDS = 1.0
AWAY_SECONDS = 10.0
"""Before sending what Redis had. A restart is over by then, and a worker may have been sending it too."""
CLOSE_SECONDS = 22.0
"""More than a send may take."""
_STEP_SECONDS = 0.25
_LOG_SECONDS = 30


class Holder:
    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self.direct = DirectSender(notifier)
        self._bugs: OrderedDict[Held, None] = OrderedDict()
        self._distress: OrderedDict[Held, None] = OrderedDict()
        """Each oldest first."""
        self._by_id: defaultdict[str, list[Held]] = defaultdict(list)
        self._bytes = 0
        self._checked_at = 0.0
        """When Redis last took a write, and had all that is stored."""
        self._stored_at = 0.0
        """Storing a large backlog takes long, and Redis is not away meanwhile."""
        self._away_seconds = AWAY_SECONDS
        self._log_at: dict[str, float] = {}
        self._loops: list[asyncio.Task[None]] = []

    def __iter__(self) -> Iterator[Held]:
        """Distress first."""
        return iter([*self._distress, *self._bugs])

    @property
    def distress(self) -> Collection[Held]:
        return self._distress

    def find(self, id: str) -> list[Held]:
        """A safeguarding report is held statement by statement."""
        return list(self._by_id.get(id, ()))

    def distress_in(self, subjects: Collection[Subject]) -> list[Held]:
        return [held for held in self._distress if any(each in held.subjects for each in subjects)]

    def bugs_from(self, conversations: Collection[Conversation]) -> list[Held]:
        reports = ((held, held.submission.report) for held in self._bugs)
        return [
            held for held, report in reports if any(each in conversations for each in report.conversations)
        ]

    def hold(self, held: Held) -> bool:
        """False if there is no room. What Redis has gives way to what is newer."""
        while len(self._bugs) + len(self._distress) >= MAX_HELD or self._bytes + held.size > MAX_BYTES:
            self._log_rarely("held.full")
            if not (oldest := self._giving_way_to(held)):
                return False
            self.let_go(oldest)
        if not (self._bugs or self._distress):
            self._checked_at = time.monotonic()
        (self._distress if held.is_distress else self._bugs)[held] = None
        self._by_id[held.id].append(held)
        self._bytes += held.size
        if not self._loops:
            self._start()
        return True

    def hold_stored(self, submission: Submission, record: Record) -> None:
        """Hold what has just been written to this record, unless its alerts have gone already."""
        notifier = self._notifier
        held = Held(notifier, submission.as_stored_in(record.report), notifier.audience(record.report))
        if held.follow(record):
            self.hold(held)

    def let_go(self, held: Held) -> None:
        kind = self._distress if held.is_distress else self._bugs
        if held not in kind:
            return
        del kind[held]
        self._by_id[held.id].remove(held)
        if not self._by_id[held.id]:
            del self._by_id[held.id]
        self._bytes -= held.size
        for task in held.attempts:
            task.cancel()

    def note_sent(self, message: Message, provider_id: str | None) -> None:
        """From this process's own worker, which knows sooner than Redis does."""
        for held in self.find(message.record.id):
            held.note_sent(message.record, message.delivery, provider_id)
            if held.is_stored and held.is_sent and not held.unsaved:
                self.let_go(held)

    async def aclose(self) -> None:
        """Leave to Redis what it still has. The rest is sent and stored for as long as an exit allows."""
        began = time.monotonic()

        def is_safe(held: Held) -> bool:
            is_left_to_redis = self._checked_at >= began and not (held.attempts or held.unsaved)
            return not held.is_confirmed or (held.is_stored and (is_left_to_redis or held.is_sent))

        await self._stop()
        self._checked_at, self._away_seconds = min(self._checked_at, began - CHECK_SECONDS), 3 * CHECK_SECONDS
        self._start()
        while not all(map(is_safe, self)) and time.monotonic() < began + CLOSE_SECONDS:
            await asyncio.sleep(0.02)
        await self._stop()
        for held in self:
            if held.is_confirmed and not held.is_stored:
                log.error("report.never_stored", extra={"report": held.id, "sent": held.is_accepted})
            self.let_go(held)

    def _start(self) -> None:
        self._loops = [asyncio.create_task(_repeat(step)) for step in (self._sync, self._send)]

    async def _stop(self) -> None:
        for task in self._loops:
            task.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)

    def _log_rarely(self, event: str) -> None:
        if time.monotonic() > self._log_at.get(event, 0):
            self._log_at[event] = time.monotonic() + _LOG_SECONDS
            log.error(event)

    def _giving_way_to(self, new: Held) -> Held | None:
        kinds = (self._bugs, self._distress) if new.is_distress or not new.is_stored else (self._bugs,)
        return next((held for kind in kinds for held in kind if held.is_stored), None)

    async def _send(self) -> None:
        is_away = time.monotonic() > max(self._checked_at, self._stored_at) + self._away_seconds
        for held in self:
            if (is_away or not held.first_stored_at) and held.is_confirmed:
                self.direct.send_due(held, self.find(held.id))

    async def _sync(self) -> None:
        if not (self._bugs or self._distress):
            return
        started = time.monotonic()
        is_due = started >= self._checked_at + CHECK_SECONDS
        if is_due:
            for piece in pieces([held for held in self if held.is_stored], 200):
                await self._check(piece)
        await self.direct.count_pings()
        for held in [each for each in self if not each.is_stored and each.is_confirmed]:
            await self._store(held)
        if is_due:
            await self._notifier.store.probe()  # A full Redis can be read, but its workers send nothing.
            self._checked_at = started

    async def _check(self, piece: list[Held]) -> None:
        """One cheap command says which of them have changed, and only those are read."""
        outcomes = await watch.compare(self._notifier.store, [held.seen for held in piece])
        at, gone, to_read = time.monotonic(), [], []
        for held, outcome in zip(piece, outcomes, strict=True):
            if outcome == "gone":
                gone.append(held)
            elif outcome == "changed" or held.look_at < at:
                to_read.append((held, outcome == "changed"))
        deleted = await self._notifier.records.deleted(held.id for held in gone)
        for held in gone:
            if held.id in deleted:
                self.let_go(held)
            else:
                self._note_lost(held)
        for few in pieces(to_read, 20):
            await asyncio.gather(*starmap(self._look, few))

    def _note_lost(self, held: Held) -> None:
        held.is_stored = False
        log.error("report.lost_by_redis", extra={"report": held.id})

    async def _look(self, held: Held, has_changed: bool) -> None:
        records, ended = self._notifier.records, held.unsaved

        async def amend(record: Record) -> Record:
            if held.is_in(record):
                unfinished = {record.ref(each) for each in record.deliveries if each.unfinished}
                if has_changed and unfinished.issuperset(held.seen.pending):  # Then it is the queue that has.
                    record.requeue()
                held.amend(record)
            return record

        record = await records.update(held.id, amend)
        if record and held.is_in(record):
            await self._follow(held, record, ended)
        elif record:
            self._note_lost(held)
        elif not await records.is_sound(held.id):  # Housekeeping tells the team of it.
            self.let_go(held)

    async def _store(self, held: Held) -> None:
        ended = held.unsaved
        try:
            record = await self._save(held)
        except UserErased:
            log.info("report.erased_before_stored", extra={"report": held.id})
            self.let_go(held)
        except RedisRefused:  # Waiting will not mend that, so it is held only until it has been sent.
            self._log_rarely("redis.refused")
            if held.is_sent:
                log.error("report.never_stored", extra={"report": held.id, "sent": held.is_accepted})
                self.let_go(held)
        else:
            self._stored_at = time.monotonic()
            if record and record.id == held.id and not held.is_unchecked:
                await self._follow(held, record, ended)
                return
            self.let_go(held)
            if record:
                self.hold_stored(held.submission, record)

    async def _save(self, held: Held) -> Record | None:
        """None for distress that turns out to hold nothing new."""

        def amend(record: Record) -> None:
            if held.first_stored_at:
                record.note("stored_again", "Redis had lost it")
            held.amend(record)

        if not isinstance(held.submission, DistressSubmission):
            return await save_confirmed(self._notifier, held.submission, amend)
        held.submission = submission = await held.submission.completed()
        if held.is_unchecked:
            saved = await save_distress(self._notifier, submission)
            held.submission = replace(submission, statements=saved.statements)
            return saved.record
        told = [id for id, send in held.sends.items() if send.is_accepted or send.task]
        return await save_confirmed_distress(self._notifier, submission, told, amend)

    async def _follow(self, held: Held, record: Record, saved: list[Send]) -> None:
        for send in saved:
            send.is_unsaved = False
        is_owed = held.follow(record)
        if held.unsaved:  # An attempt has ended meanwhile.
            held.look_at = 0
        # After a day its retries are over, and it may expire.
        is_old = time.monotonic() > (held.first_stored_at or 0) + DAY
        if not is_owed or is_old or (not held.seen.pending and await self._is_in_sent_summary(record)):
            self.let_go(held)

    async def _is_in_sent_summary(self, record: Record) -> bool:
        summaries = await self._notifier.records.get_many(record.summaries)
        return any(each.has_gone for summary in summaries for each in summary.deliveries)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except StoreError:
            pass
        except Exception:
            log.exception("held.crashed")
        await asyncio.sleep(_STEP_SECONDS)
