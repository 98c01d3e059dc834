"""The job queue of version 0.1, from which workers take over whatever is left or still being added.

It has an outbox stream of `<lane> <job> <due ms> <argument>`, and pydocket's keys for each lane: a
`stream` of due tasks, and a `queue` of the keys of later ones. A task's `args` are a pickled pair,
the job's name and its argument.
"""

import asyncio
import io
import pickle
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, NoReturn

from griot.notifications.clock import from_ms, later, ms, now
from griot.notifications.storage.jobs import CheckReceipt, Deliver, Escalate, FetchTranscript, Job
from griot.notifications.storage.store import Command, Script, Store

GRACE_SECONDS = 2
"""A job this close to its time is left to an old worker, which would not notice us sending it too."""
_AT_ONCE = 200

# KEYS are a stream and, for a lane, its workers' heartbeats. An old worker's stream is left in place.
_DELETE_IF_UNUSED = Script("""
local since = ARGV[1]
if KEYS[2] and redis.call('ZCOUNT', KEYS[2], since, '+inf') > 0 then return end
if redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[1]) end
""")


class OldJob(NamedTuple):
    text: str
    """In the outbox's form."""
    removal: list[Command]


class _StringsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a task's arguments are plain strings")


def decode(text: str) -> tuple[Job | None, datetime]:
    """The job, if it is still of use, and when it is due. Raises ValueError."""
    lane, name, due_ms, argument = text.split(" ", 3)
    due = from_ms(min(max(int(due_ms), 0), 10**13))
    match name:
        case "deliver":
            ref, _, delivery_due = argument.rpartition("@")
            return Deliver(lane=lane, ref=ref, due_ms=int(delivery_due)), due
        case "check_receipt":
            return CheckReceipt(ref=argument), due
        case "escalate":
            return Escalate(due_ms=ms(due)), due
        case "transcript":
            failures, _, call_id = argument.partition(" ")
            return FetchTranscript(call_id=call_id, failures=int(failures)), due
        case "tick":
            return None, due
    raise ValueError("no such job")


class OldQueue:
    def __init__(self, store: Store, lanes: Collection[str]) -> None:
        self._store = store
        self._outbox = store.keys.old_outbox
        self._prefixes = {lane: store.keys.old_lane(lane, tagged=store.is_cluster) for lane in lanes}

    async def read(self) -> list[OldJob]:
        """Some of its jobs. Once the old keys are gone, this is one command."""
        names = [f"{prefix}:{part}" for prefix in self._prefixes.values() for part in ("stream", "queue")]
        if not await self._store.any_exists([self._outbox, *names]):
            return []
        found = await asyncio.gather(
            self._from_outbox(),
            *map(self._due_tasks, self._prefixes),
            *map(self._later_tasks, self._prefixes),
        )
        return [job for each in found for job in each]

    async def remove(self, taken: list[OldJob]) -> None:
        await asyncio.gather(*(self._store.call(*command) for job in taken for command in job.removal))

    async def _from_outbox(self) -> list[OldJob]:
        return [
            OldJob(fields.get("job", ""), [("XDEL", self._outbox, id)])
            for id, fields in await self._waiting_in(self._outbox)
        ]

    async def _due_tasks(self, lane: str) -> list[OldJob]:
        prefix = self._prefixes[lane]
        stream = f"{prefix}:stream"
        return [
            OldJob(
                _text(lane, task, now()), [("XDEL", stream, id), ("DEL", f"{prefix}:runs:{task.get('key')}")]
            )
            for id, task in await self._waiting_in(stream, f"{prefix}:workers")
        ]

    async def _later_tasks(self, lane: str) -> list[OldJob]:
        store, prefix, at = self._store, self._prefixes[lane], now().timestamp()
        queue = f"{prefix}:queue"
        due: dict[str, float] = {}
        for span in (("-inf", str(at - GRACE_SECONDS)), (str(at + GRACE_SECONDS), "+inf")):
            found = await store.call("ZRANGEBYSCORE", queue, *span, "WITHSCORES", "LIMIT", 0, _AT_ONCE)
            due |= dict(zip(found[::2], map(float, found[1::2]), strict=True))
        tasks = await asyncio.gather(*(store.call("HGETALL", f"{prefix}:{key}") for key in due))
        return [
            OldJob(
                _text(lane, task, from_ms(seconds * 1000)),
                [("ZREM", queue, key), ("DEL", f"{prefix}:{key}"), ("DEL", f"{prefix}:runs:{key}")],
            )
            for (key, seconds), task in zip(due.items(), tasks, strict=True)
        ]

    async def _waiting_in(self, stream: str, *heartbeats: str) -> list[tuple[str, dict[str, str]]]:
        store = self._store
        entries: list[tuple[str, dict[str, str]]] = await store.call(
            "XRANGE", stream, "-", ms(later(-GRACE_SECONDS)), "COUNT", _AT_ONCE
        )
        if not entries:
            keys = [store.keys.old(name) for name in (stream, *heartbeats)]
            await store.run(_DELETE_IF_UNUSED, keys, int(later(-10).timestamp()))
        return entries


def _text(lane: str, task: dict[str, str], due: datetime) -> str:
    if not task:  # Another worker has just taken it.
        return f"{lane} tick 0 "
    try:
        name, argument = _StringsOnly(io.BytesIO(task["args"].encode(errors="surrogateescape"))).load()
    except Exception:  # A damaged pickle can raise almost anything.
        return f"{lane} unreadable 0 {task.get('key')}"
    return f"{lane} {name} {ms(due)} {argument}"
