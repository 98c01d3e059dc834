"""The job queue, as one worker sees it.

Each lane has two streams, urgent and ordinary, which all workers read as one consumer group. Redis
keeps a job pending until it is finished, so the jobs of a worker that dies can be taken over. Jobs
for later wait in a sorted set, scored by when they are due.
"""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from griot.notifications.clock import from_ms, ms
from griot.notifications.storage import backlog, jobs
from griot.notifications.storage.keys import Key
from griot.notifications.storage.store import Script, Store

_GROUP = "workers"
_TIMERS_AT_ONCE = 200

_CREATE_GROUPS = Script("""
local group, seconds = ARGV[1], ARGV[2]
for _, stream in ipairs(KEYS) do
  local result = redis.pcall('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')
  if type(result) == 'table' and result.err and not string.find(result.err, 'BUSYGROUP') then
    return result
  end
  redis.call('EXPIRE', stream, seconds)
end
""")
_FINISH = Script("""
local group, id = ARGV[1], ARGV[2]
redis.call('XACK', KEYS[1], group, id)
redis.call('XDEL', KEYS[1], id)
""")
# Claiming a job again resets its idle time. One that another worker has taken over meanwhile is theirs.
_RENEW = Script("""
local group, consumer = ARGV[1], ARGV[2]
for i = 3, #ARGV do
  if redis.call('XPENDING', KEYS[1], group, ARGV[i], ARGV[i], 1, consumer)[1] then
    redis.call('XCLAIM', KEYS[1], group, consumer, 0, ARGV[i], 'JUSTID')
  end
end
""")
# How often each job has been given to a worker. One that has finished meanwhile counts as twice.
_DELIVERIES = Script("""
local counts = {}
for i = 2, #ARGV do
  local pending = redis.call('XPENDING', KEYS[1], ARGV[1], ARGV[i], ARGV[i], 1)[1]
  table.insert(counts, pending and pending[4] or 2)
end
return counts
""")
# KEYS are the sorted set, then each job's stream. ARGV are a stream's lifetime, then the jobs.
_RELEASE = Script("""
for i = 2, #KEYS do
  if redis.call('ZREM', KEYS[1], ARGV[i]) == 1 then  -- Else another worker has released it.
    redis.call('XADD', KEYS[i], '*', 'job', ARGV[i])
    redis.call('EXPIRE', KEYS[i], ARGV[1])
  end
end
""")
# Deleting a consumer would drop its pending jobs, so one that has some stays.
_REMOVE_CONSUMER = Script("""
local group, consumer, removed = ARGV[1], ARGV[2], 1
for _, stream in ipairs(KEYS) do
  local pending = redis.pcall('XPENDING', stream, group, '-', '+', 1, consumer)
  if pending[1] then
    removed = 0
  elseif not pending.err then
    redis.call('XGROUP', 'DELCONSUMER', stream, group, consumer)
  end
end
return removed
""")


class Stream(NamedTuple):
    lane: str
    urgent: bool


class QueuedJob(NamedTuple):
    stream: Stream
    id: str
    text: str
    takeovers: int = 0
    """How many workers had it before, and left it unfinished."""


def streams_of(lanes: Iterable[str]) -> list[Stream]:
    """The urgent ones first."""
    return [Stream(lane, urgent) for urgent in (True, False) for lane in sorted(lanes)]


class Queue:
    def __init__(self, store: Store, lanes: Collection[str], consumer: str) -> None:
        self.store = store
        self.lanes = lanes
        self.consumer = consumer
        self.streams = streams_of(lanes)
        self._keys: dict[Stream, Key] = {stream: store.keys.jobs(*stream) for stream in self.streams}
        self._by_name = {key.name: stream for stream, key in self._keys.items()}
        self._cursors: dict[Stream, str] = {}

    async def create_groups(self) -> None:
        """Groups vanish with a flushed or restored Redis, so this is done again after any error."""
        keys = list(self._keys.values())
        await self.store.run(_CREATE_GROUPS, keys, _GROUP, keys[0].seconds)

    async def take(self, streams: Collection[Stream], count: int, block_ms: int | None) -> list[QueuedJob]:
        """At most `count` new jobs from each stream."""
        names = [self._keys[stream].name for stream in streams]
        new = [">"] * len(names)
        block: tuple[str | int, ...] = ("BLOCK", block_ms) if block_ms else ()
        reply = await self.store.call_blocking(
            "XREADGROUP", "GROUP", _GROUP, self.consumer, "COUNT", count, *block, "STREAMS", *names, *new
        )
        return [entry for name, found in reply or () for entry in _entries(self._by_name[name], found)]

    async def finish(self, entry: QueuedJob) -> None:
        await self.store.run(_FINISH, [self._keys[entry.stream]], _GROUP, entry.id)

    async def renew(self, in_hand: Mapping[Stream, Collection[str]]) -> None:
        """This is how other workers know that we are alive."""
        await asyncio.gather(
            *(
                self.store.run(_RENEW, [self._keys[stream]], _GROUP, self.consumer, *ids)
                for stream, ids in in_hand.items()
                if ids
            )
        )

    async def take_over(self, stream: Stream, idle_seconds: float, count: int) -> list[QueuedJob]:
        """Jobs that their worker has stopped renewing."""
        self._cursors[stream], found, *_ = await self.store.call(
            *("XAUTOCLAIM", self._keys[stream].name, _GROUP, self.consumer, round(idle_seconds * 1000)),
            *(self._cursors.get(stream, "0-0"), "COUNT", count),
        )
        if not (entries := _entries(stream, found)):
            return []
        counts = await self.store.run(
            _DELIVERIES, [self._keys[stream]], _GROUP, *(each.id for each in entries)
        )
        return [entry._replace(takeovers=count - 1) for entry, count in zip(entries, counts, strict=True)]

    async def next_timer(self) -> datetime | None:
        """When the first job for later is due."""
        first = await self.store.call("ZRANGE", self.store.keys.timers.name, 0, 0, "WITHSCORES")
        return from_ms(min(max(float(first[1]), 0), 10**13)) if first else None

    async def release_timers(self, due_by: datetime) -> None:
        """Move some of the jobs that are due to their streams."""
        store, timers = self.store, self.store.keys.timers
        due = await store.call("ZRANGEBYSCORE", timers.name, "-inf", ms(due_by), "LIMIT", 0, _TIMERS_AT_ONCE)
        streams: dict[str, Key] = {}
        for text in due:
            try:
                job = jobs.decode(text)
                streams[text] = store.keys.jobs(job.lane, job.urgent)
            except ValueError:
                await backlog.set_job_aside(store, text)
                await store.call("ZREM", timers.name, text)
        await store.run(_RELEASE, [timers, *streams.values()], timers.seconds, *streams)


async def oldest(store: Store, lanes: Iterable[str]) -> dict[Stream, datetime]:
    """When the oldest unfinished job was added, for each stream that has one. It is one command."""
    streams = {store.keys.jobs(*stream).name: stream for stream in streams_of(lanes)}
    reply = await store.call("XREAD", "COUNT", 1, "STREAMS", *streams, *[0] * len(streams))
    return {streams[name]: _added_at(found[0][0]) for name, found in reply or () if found}


async def remove_consumer(store: Store, lanes: Iterable[str], consumer: str) -> bool:
    """False if it still has jobs that nobody has taken over."""
    keys = [store.keys.jobs(*stream) for stream in streams_of(lanes)]
    return bool(await store.run(_REMOVE_CONSUMER, keys, _GROUP, consumer))


def _added_at(entry_id: str) -> datetime:
    return from_ms(min(int(entry_id.partition("-")[0]), 10**13))


def _entries(stream: Stream, found: Any) -> list[QueuedJob]:
    # Redis 6.2 lists a pending entry that has since been deleted, with no id.
    return [QueuedJob(stream, id, (fields or {}).get("job", "")) for id, fields in found if id]
