"""The worker: takes jobs from the queue and runs each one until it has finished.

Each provider has a lane with slots of its own, so a provider that hangs holds up nothing else.
"""

import asyncio
import random
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from griot.config.log import log
from griot.notifications.clock import from_ms, later, ms, now
from griot.notifications.delivery.slots import Slots
from griot.notifications.notifier import Notifier
from griot.notifications.storage import backlog, jobs, workers
from griot.notifications.storage.jobs import TIMER_POLL_SECONDS, Job
from griot.notifications.storage.queue import Queue, QueuedJob, oldest
from griot.notifications.storage.store import RedisRefused, StoreError, in_time

LEASE_SECONDS = 6.0
"""How long a killed worker's jobs stay claimed. A live worker renews its leases three times as often."""
MAX_CRASHES = 50
"""With the waits between them, about four hours: time for a deploy to mend the fault."""
MAX_TAKEOVERS = 8
"""A job that this many workers have died with is taken to be what kills them."""
_BLOCK_MS = 1000  # Less than the socket timeout.
_BUSY_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_DRAIN_SECONDS = 22  # More than a send may take.


class Worker:
    def __init__(
        self, notifier: Notifier, run_job: Callable[[Job], Awaitable[None]], housekeeping_seconds: float
    ) -> None:
        self._notifier = notifier
        self._store = notifier.store
        self._run_job = run_job
        self._period_ms = round(housekeeping_seconds * 1000)
        self._queue = Queue(self._store, notifier.lanes, consumer=secrets.token_hex(8))
        self._slots = Slots(self._queue.streams)
        self.faults: dict[str, str] = {}
        """The steps that fail for some cause other than an outage, each with its error's type."""
        self._reading_since: float | None = None
        """None at the start, and while jobs cannot be read."""
        self._waiting_for_redis = False
        self._stopping = False
        self._check_in_at = 0.0
        self._housekeeping_ms = 0

    async def run(self) -> None:
        """Run until cancelled, then finish the jobs in hand."""
        renewing = asyncio.create_task(self._repeat(self._renew_leases))
        try:
            async with asyncio.TaskGroup() as group:
                for step in (self._take_new, self._take_lapsed, self._release_timers):
                    group.create_task(self._repeat(step))
        finally:
            self._stopping = True
            log.info("worker.finishing", extra={"jobs": sum(map(len, self._slots.in_hand.values()))})
            await self._slots.drain(_DRAIN_SECONDS)
            renewing.cancel()
            await in_time(workers.check_out(self._store, self._presence()), 1)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        task, name = asyncio.current_task(), step.__name__.lstrip("_")
        while task and not task.cancelling():  # An error raised while it is cancelled can hide that.
            try:
                await step()
                self.faults.pop(name, None)
                continue
            except Exception as error:
                if _is_outage(error):
                    self._lost_redis(error)
                elif self.faults.get(name) != type(error).__name__:
                    self.faults[name] = type(error).__name__
                    log.exception("worker.crashed", extra={"step": name})
            if step in (self._take_new, self._renew_leases):
                self._reading_since = None
            await asyncio.sleep(_RETRY_SECONDS)

    def _lost_redis(self, error: Exception) -> None:
        if not self._waiting_for_redis:
            log.warning("worker.waiting_for_redis", extra={"error": type(error.__cause__ or error).__name__})
        self._waiting_for_redis = True

    async def _take_new(self) -> None:
        is_first = self._reading_since is None
        if is_first:
            await self._queue.create_groups()
            self._reading_since, self._check_in_at = time.monotonic(), 0
        streams, count = self._slots.room()
        # A read that blocks could not be widened when a full lane frees a slot.
        may_block = len(streams) == len(self._queue.streams) and not is_first
        entries = await self._queue.take(streams, count, _BLOCK_MS if may_block else None) if streams else []
        self._slots.note_read(streams, count, entries)
        for entry in entries:
            self._slots.start(entry, self._run)
        await self._check_in()
        if not (entries or may_block or is_first):
            await _wait(self._slots.freed, _BUSY_POLL_SECONDS)

    async def _check_in(self) -> None:
        """After a read, and with no step failing, so that a listed worker is one that works."""
        if self.faults or time.monotonic() < self._check_in_at:
            return
        await workers.check_in(self._store, self._presence())
        self._check_in_at = time.monotonic() + workers.CHECK_IN_SECONDS
        if self._waiting_for_redis:
            log.info("worker.resumed")
            self._waiting_for_redis = False

    async def _take_lapsed(self) -> None:
        await asyncio.sleep(LEASE_SECONDS / 3)
        # An outage lets every lease lapse. Their holders get time to renew them, or alerts would go twice.
        if self._reading_since is None or time.monotonic() < self._reading_since + LEASE_SECONDS / 2:
            return
        for stream in await oldest(self._store, self._queue.lanes):
            if (room := self._slots.room_for_lapsed(stream)) > 0:
                for entry in await self._queue.take_over(stream, LEASE_SECONDS, room):
                    self._slots.start(entry, self._run)

    async def _renew_leases(self) -> None:
        await self._queue.renew(self._slots.in_hand)
        await asyncio.sleep(LEASE_SECONDS / 3)

    async def _release_timers(self) -> None:
        await self._schedule_housekeeping()
        first, at = await self._queue.next_timer(), now()
        if first and first <= at:
            await self._queue.release_timers(at)
        next_poll = later(TIMER_POLL_SECONDS, at)
        wake_at = min(first or next_poll, next_poll, from_ms(self._housekeeping_ms))
        if wake_at > at:
            await _wait(self._store.timer_soon, (wake_at - at).total_seconds() + 0.001)

    async def _schedule_housekeeping(self) -> None:
        """Once at the start. After that, all workers add the same job for each period, so it runs once."""
        if (at := ms(now())) < self._housekeeping_ms:
            return
        if not self._housekeeping_ms:
            await jobs.add(self._store, jobs.Housekeeping(due_ms=at))
        due_ms = (at // self._period_ms + 1) * self._period_ms
        await jobs.add(self._store, jobs.Housekeeping(due_ms=due_ms), from_ms(due_ms))
        self._housekeeping_ms = due_ms

    async def _run(self, entry: QueuedJob) -> None:
        """While Redis is away, the job stays in hand. If we stop first, its lease lapses."""
        resumed = entry.takeovers > 0
        if entry.takeovers > 1:  # If one of a dead worker's jobs kills ours too, some others finish first.
            await asyncio.sleep(random.uniform(0, LEASE_SECONDS / 3))
        while True:
            try:
                await self._run_once(entry, resumed)
                await self._queue.finish(entry)
                return
            except RedisRefused:  # It can be neither finished nor put off, so it is left to be taken over.
                log.exception("job.stuck")
                return
            except StoreError as error:
                self._lost_redis(error)
            if self._stopping:
                return
            resumed = True
            await asyncio.sleep(_RETRY_SECONDS)

    async def _run_once(self, entry: QueuedJob, resumed: bool) -> None:
        try:
            job = jobs.decode(entry.text)
        except ValueError:
            job = None
        if not job or entry.takeovers >= MAX_TAKEOVERS:
            await backlog.set_job_aside(self._store, entry.text)
            return
        try:
            await self._run_job(job.model_copy(update={"resumed": True}) if resumed else job)
        except Exception as error:
            if _is_outage(error):
                raise
            log.exception("job.crashed", extra={"job": job.name, "crashes": job.crashes + 1})
            if job.crashes + 1 >= MAX_CRASHES:
                await backlog.set_job_aside(self._store, entry.text)
            elif job.name != "housekeeping":  # That comes round again by itself.
                again = job.model_copy(update={"crashes": job.crashes + 1, "resumed": True})
                await jobs.add(self._store, again, later(min(2**job.crashes, 300)))

    def _presence(self) -> workers.Presence:
        return workers.Presence(
            name=self._queue.consumer,
            seen_at=now(),
            configured_at=self._notifier.configured_at,
            lanes=sorted(self._notifier.lanes),
            destinations=list(self._notifier.destinations),
        )


def _is_outage(error: Exception) -> bool:
    return isinstance(error, StoreError) and not isinstance(error, RedisRefused)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
