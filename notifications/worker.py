"""The worker: relays the outbox into pydocket, which runs each job until it succeeds.

Each provider has a queue of its own, a lane, so a provider that hangs fills only its own slots.
Every worker reads the whole outbox and deletes what it has queued. That needs no claims to recover
after a crash: two relays give a job the same key, and every job is harmless to repeat.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any

from docket import Docket, ExponentialRetry, Worker
from docket.execution import Disposition, TaskCall

from notifications.change import TIMERS, Change
from notifications.clock import from_ms, ms, now
from notifications.connection import redis_url
from notifications.desk import Desk
from notifications.keys import digest
from notifications.store import REDIS_FAULTS, StoreError

log = logging.getLogger("griot")

Job = Callable[[str], Awaitable[None]]

SLOTS_PER_LANE = 16
LEASE = timedelta(seconds=6)
"""How long a killed worker's jobs stay claimed. A live worker renews its leases."""
_BLOCK_MS = 1000  # Less than the socket timeout.
_RECONNECT_SECONDS = 0.5
_ON_CRASH = ExponentialRetry(
    attempts=500, minimum_delay=timedelta(seconds=1), maximum_delay=timedelta(seconds=30)
)


async def work(desk: Desk, jobs: Mapping[str, Job], tick_seconds: float) -> None:
    """Run until cancelled, then finish the jobs in hand. `jobs["tick"]` runs once per period."""
    while True:
        try:
            async with AsyncExitStack() as stack:
                names = {TIMERS, *(each.lane for each in desk.destinations.values())}
                lanes = {name: await _open_lane(stack, desk, name, jobs) for name in names}
                async with asyncio.TaskGroup() as group:
                    for docket in lanes.values():
                        group.create_task(_run_lane(docket))
                    group.create_task(_relay(desk, lanes, tick_seconds))
        except Exception as error:
            log.warning("worker.restarting", exc_info=error)
            await asyncio.sleep(_RECONNECT_SECONDS)


async def _open_lane(stack: AsyncExitStack, desk: Desk, name: str, jobs: Mapping[str, Job]) -> Docket:
    # These retries are for a job that crashes, as when Redis goes away. A failed send is no crash.
    async def run(job: str, argument: str, retry: ExponentialRetry = _ON_CRASH) -> None:
        await jobs[job](argument)

    docket = Docket(desk.keys.queue(name), redis_url(desk.store.storage), execution_ttl=timedelta(0))
    docket.register(run, names=["run"])
    return await stack.enter_async_context(docket)


async def _run_lane(docket: Docket) -> None:
    async with Worker(
        docket,
        concurrency=SLOTS_PER_LANE,
        redelivery_timeout=LEASE,
        reconnection_delay=timedelta(seconds=_RECONNECT_SECONDS),
        schedule_automatic_tasks=False,
    ) as worker:
        await worker.run_forever()


async def _relay(desk: Desk, lanes: Mapping[str, Docket], tick_seconds: float) -> None:
    store, period, ticked, down = desk.store, round(tick_seconds * 1000), 0, False
    while True:
        try:
            if (tick := ms(now()) // period * period) > ticked:
                change = Change(store)
                change.enqueue(
                    "tick", due=from_ms(tick + period)
                )  # Ahead of time, so all workers queue the same.
                await change.commit()
                await _give_lifetimes(desk, [docket.stream_key for docket in lanes.values()])
                ticked = tick
            streams: Any = await store.redis.xread({desk.keys.outbox.name: "0"}, count=500, block=_BLOCK_MS)
            for _, entries in streams:
                await _hand_over(desk, lanes, {id: fields["job"] for id, fields in entries})
            down = False
        except (*REDIS_FAULTS, StoreError) as error:
            if not down:
                log.warning("relay.waiting_for_redis", extra={"error": type(error).__name__})
            down = True
            await asyncio.sleep(_RECONNECT_SECONDS)


async def _hand_over(desk: Desk, lanes: Mapping[str, Docket], entries: Mapping[str, str]) -> None:
    calls: dict[Docket, list[TaskCall]] = defaultdict(list)
    keys = set()
    for entry in entries.values():
        lane, job, due, argument = entry.split(" ", 3)
        docket, key = lanes.get(lane) or lanes[TIMERS], f"{job}-{due}-{digest(argument)}"
        calls[docket].append(docket.call("run", from_ms(int(due)), key)(job, argument))
        keys |= {docket.runs_key(key), docket.parked_task_key(key), docket.stream_key, docket.queue_key}
    for executions in await asyncio.gather(*(docket.add_many(batch) for docket, batch in calls.items())):
        if any(execution.disposition is Disposition.FAILED for execution in executions):
            raise StoreError("a job could not be queued")  # add_many does not raise by itself.
    await asyncio.gather(
        _give_lifetimes(desk, keys), desk.store.call("XDEL", desk.keys.outbox.name, *entries)
    )


async def _give_lifetimes(desk: Desk, names: Iterable[str]) -> None:
    await asyncio.gather(*(desk.store.call("EXPIRE", name, desk.keys.task(name).seconds) for name in names))
