"""Redis for the whole service. Commands issued at about the same time share one round trip and one fsync."""

import asyncio
import hashlib
import math
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from redis.asyncio import RedisCluster
from redis.exceptions import ClusterError, NoScriptError, ReadOnlyError, RedisClusterException, RedisError
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import TimeoutError as Silent

from griot.config.log import log
from griot.config.settings import Storage
from griot.notifications.clock import ms, now
from griot.notifications.storage.connection import REDIS_FAULTS, close, connect, drop_idle
from griot.notifications.storage.keys import Key, Keys

_BATCH = 256
_REPLICA_WAIT_MS = 500

STORE_SECONDS = 1.0
"""Redis's share of a tool's deadline. The rest is for telling someone without it."""
RESTART_SECONDS = 60
"""How long a result that must not be lost waits for Redis to come back."""

T = TypeVar("T")
Command = Sequence[str | int | bytes]


class StoreError(Exception):
    """Redis is unreachable, too slow or full. The command may or may not have run."""


class RedisRefused(StoreError):
    """Redis is up, and will not run the command. Waiting will not mend that."""


class DamagedKey(RedisRefused):
    """A key holds the wrong type of value."""


class NotReplicated(RedisError):
    """The master took a write, but too few replicas confirmed it in time."""


_OUTAGES = (OSError, Disconnected, Silent, ClusterError, RedisClusterException, NotReplicated)
# Replies that pass: a full or failing disk, a failover, a resharding, or a restore that lost our groups.
_PASSING = re.compile(
    r"\b(OOM|MISCONF|LOADING|BUSY|READONLY|NOREPLICAS|MASTERDOWN|UNBLOCKED|MOVED|ASK|TRYAGAIN|NOGROUP)\b"
)


def _store_error(cause: Exception) -> StoreError:
    text = f"{type(cause).__name__}: {getattr(cause, 'status_code', None) or ''} {cause}"
    if isinstance(cause, _OUTAGES) or _PASSING.search(text):
        kind = StoreError
    else:
        kind = DamagedKey if "WRONGTYPE" in text else RedisRefused
    error = kind(f"{type(cause).__name__}: {str(cause)[:200]}")
    error.__cause__ = cause
    return error


async def keep_trying(write: Callable[[], Awaitable[T]], seconds: float = math.inf) -> T:
    """Repeat a write until Redis takes it. After `seconds`, raises its last StoreError."""
    give_up_at = time.monotonic() + seconds
    while True:
        try:
            return await write()
        except StoreError as error:
            if isinstance(error, RedisRefused) or time.monotonic() > give_up_at:
                raise
        await asyncio.sleep(0.25)


async def in_time(work: Awaitable[T], seconds: float = STORE_SECONDS) -> T | None:
    """For someone who is waiting: None if Redis fails or is slow."""
    try:
        async with asyncio.timeout(seconds):
            return await work
    except RedisRefused:
        log.exception("redis.refused")
    except (StoreError, TimeoutError):
        pass
    return None


def pieces(items: Iterable[T], size: int = 40) -> Iterator[list[T]]:
    """Bulk work awaits one piece before it starts the next, so that other commands get in between."""
    remaining = iter(items)
    while piece := list(islice(remaining, size)):
        yield piece


class Script:
    """Lua that is harmless to run twice, because a lost connection makes us send it again."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode()).hexdigest()


@dataclass(slots=True)
class _Waiting:
    command: Command
    answer: asyncio.Future[Any]

    def settle(self, result: object) -> None:
        if self.answer.done():
            return
        if isinstance(result, Exception):
            self.answer.set_exception(_store_error(result))
        else:
            self.answer.set_result(result)


class Store:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.keys = Keys(storage)
        self.redis = connect(storage)
        self.is_cluster = isinstance(self.redis, RedisCluster)
        self.server = Server(self)
        self.timer_soon = asyncio.Event()
        """Set when this process adds a job that is due before its worker would next look."""
        # Apart, so that a missing replica or a cluster's lost node holds up only the commands that need it.
        self._core = _Batcher(self)
        self._spread = _Batcher(self) if self.is_cluster else self._core
        replicas = storage.redis_wait_replicas
        self._replicated = _Batcher(self, replicas) if replicas else self._core

    def call(self, *command: str | int | bytes, replicated: bool = False) -> asyncio.Future[Any]:
        """Queue a command. With `replicated`, its answer waits for replicas, and its keys must be core."""
        if replicated:
            return self._replicated.add(command)
        if self._spread is self._core or any("{core}" in str(part) for part in command[1:4]):
            return self._core.add(command)
        return self._spread.add(command)

    async def call_blocking(self, *command: str | int) -> Any:
        """Run a command on core keys over a connection of its own, so that it holds up no other."""
        client: Any = self.redis
        try:
            return await client.execute_command(*command, **await self._core_node())
        except REDIS_FAULTS as error:
            await drop_idle(self.redis)
            raise _store_error(error) from error

    async def run(
        self, script: Script, keys: Sequence[Key], *args: str | int | bytes, replicated: bool = False
    ) -> Any:
        rest = (len(keys), *[key.name for key in keys], *args)
        try:
            return await self.call("EVALSHA", script.sha, *rest, replicated=replicated)
        except StoreError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
            return await self.call("EVAL", script.source, *rest, replicated=replicated)

    async def fields(self, key: Key) -> dict[str, str]:
        fields: dict[str, str] = await self.call("HGETALL", key.name)
        return fields

    async def delete(self, *keys: Key) -> int:
        """How many of them existed. They may be in different hash slots."""
        return sum(await asyncio.gather(*(self.call("DEL", key.name) for key in keys)))

    async def any_exists(self, names: Sequence[str]) -> bool:
        same_slot = [[name] for name in names] if self.is_cluster else [list(names)]
        return any(await asyncio.gather(*(self.call("EXISTS", *each) for each in same_slot)))

    async def probe(self) -> None:
        """Raises StoreError unless Redis takes writes: it is not down, frozen, full or a replica."""
        await self.call("SET", self.keys.probe.name, 1, "EX", self.keys.probe.seconds)

    async def server_info(self) -> dict[str, Any]:
        """INFO and `appendfsync` of the node that holds the reports, as far as the host shows them."""
        # Only a cluster needs the node named. Elsewhere, the pipeline saves a connection.
        call = self.call_blocking if self.is_cluster else self.call
        known: dict[str, Any] = {}
        for command in (["INFO"], ["CONFIG GET", "appendfsync"]):
            with suppress(RedisRefused):  # Managed hosts often disable CONFIG.
                known |= await call(*command)
        return known

    async def aclose(self) -> None:
        for batcher in {self._core, self._spread, self._replicated}:
            await batcher.aclose()
        await close(self.redis)

    async def _core_node(self) -> dict[str, Any]:
        """The option that sends a command to the node with the core keys."""
        if not isinstance(self.redis, RedisCluster):
            return {}
        await self.redis.initialize()
        return {"target_nodes": self.redis.get_node_from_key(self.keys.probe.name)}


class Server:
    """What is known of Redis itself. Each fact is asked for again once it is a little old."""

    _TIME = Script("local time = redis.call('TIME') return time[1] * 1000 + math.floor(time[2] / 1000)")

    def __init__(self, store: Store) -> None:
        self._store = store
        self._offsets: deque[tuple[int, int]] = deque(maxlen=4)
        """When the clocks were compared, and how far its was ahead. Ours may have been set meanwhile."""
        self._has_evicted, self._evictions_at = False, -math.inf

    async def clock(self) -> int:
        """In milliseconds. Erasures are timed by it, since processes' own clocks differ."""
        try:
            return int(await self._store.run(self._TIME, [self._store.keys.probe]))
        except RedisRefused:  # A host may disable TIME.
            return ms(now())

    async def on_its_clock(self, moment: datetime) -> int:
        """One of our times, in milliseconds. It errs on the early side, unless the clocks may agree."""
        before = ms(now())
        if not self._offsets or abs(before - self._offsets[-1][0]) > 1000:
            theirs, after = await self.clock(), ms(now())
            self._offsets.append((after, 0 if before <= theirs <= after else theirs - after))
        ours = ms(moment)
        _, offset = min(self._offsets, key=lambda each: abs(each[0] - ours))
        return ours + offset

    async def has_evicted(self) -> bool:
        """Whether it has dropped keys to make room, and still may. A key's absence then proves nothing."""
        if time.monotonic() > self._evictions_at + 0.2:
            self._evictions_at = time.monotonic()
            info = await self._store.server_info()
            self._has_evicted = (
                bool(info.get("evicted_keys")) and info.get("maxmemory_policy") != "noeviction"
            )
        return self._has_evicted


class _Batcher:
    """Keeps one pipeline in flight. What is added meanwhile goes in the next."""

    def __init__(self, store: Store, replicas: int = 0) -> None:
        self._redis = store.redis
        self._core_key = store.keys.probe.name
        self._replicas = replicas
        self._waiting: list[_Waiting] = []
        self._sender: asyncio.Task[None] | None = None

    def add(self, command: Command) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(command, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return answer

    async def aclose(self) -> None:
        for waiting in self._waiting:
            waiting.settle(Disconnected("the store was closed"))
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])

    async def _send_all(self) -> None:
        while batch := self._waiting[:_BATCH]:
            if not await self._attempt(batch, retry_on=(Disconnected, ReadOnlyError)):
                await drop_idle(self._redis)
                await self._attempt(batch)
            del self._waiting[: len(batch)]

    async def _attempt(self, batch: list[_Waiting], retry_on: tuple[type[Exception], ...] = ()) -> bool:
        """Answer the commands, except those that fail with `retry_on`. False if the connection is suspect."""
        # A caller that gave up has told its user so; its command must not run late.
        if not (batch := [waiting for waiting in batch if not waiting.answer.done()]):
            return True
        try:
            results = await self._execute([waiting.command for waiting in batch])
        except Exception as error:
            results = [error] * len(batch)
        sound = True
        for waiting, result in zip(batch, results, strict=True):
            if isinstance(result, (Disconnected, ReadOnlyError, Silent)):
                sound = False
            if not isinstance(result, retry_on):
                waiting.settle(result)
        return sound

    async def _execute(self, commands: list[Command]) -> list[Any]:
        """Each command's result or exception."""
        pipeline: Any = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        if not self._replicas:
            return list(await pipeline.execute(raise_on_error=False))

        wait = ("WAIT", self._replicas, _REPLICA_WAIT_MS)
        if isinstance(self._redis, RedisCluster):
            # WAIT speaks only for its own connection: it follows the writes, and they may not be redirected.
            await self._redis.initialize()
            pipeline.execute_command(*wait, target_nodes=self._redis.get_node_from_key(self._core_key))
            *results, copies = await pipeline.execute(raise_on_error=False, allow_redirections=False)
        else:
            *results, copies = await pipeline.execute_command(*wait).execute(raise_on_error=False)
        if isinstance(copies, int) and copies >= self._replicas:
            return list(results)
        short = NotReplicated(f"fewer than {self._replicas} replicas confirmed the write")
        return [result if isinstance(result, Exception) else short for result in results]
