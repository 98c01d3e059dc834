"""The job queue of version 0.1.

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

from griot.notifications.clock import from_ms, ms, now
from griot.notifications.storage.jobs import CheckReceipt, Deliver, EndConversation, Escalate, Job
from griot.notifications.storage.store import Command, Store

_AT_ONCE = 200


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
            _, call_id = argument.split(" ", 1)
            return EndConversation(call_id=call_id), due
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
            for id, task in await self._waiting_in(stream)
        ]

    async def _later_tasks(self, lane: str) -> list[OldJob]:
        store, prefix = self._store, self._prefixes[lane]
        queue = f"{prefix}:queue"
        found = await store.call("ZRANGE", queue, 0, _AT_ONCE - 1, "WITHSCORES")
        due = dict(zip(found[::2], map(float, found[1::2]), strict=True))
        tasks = await asyncio.gather(*(store.call("HGETALL", f"{prefix}:{key}") for key in due))
        return [
            OldJob(
                _text(lane, task, from_ms(seconds * 1000)),
                [("ZREM", queue, key), ("DEL", f"{prefix}:{key}"), ("DEL", f"{prefix}:runs:{key}")],
            )
            for (key, seconds), task in zip(due.items(), tasks, strict=True)
        ]

    async def _waiting_in(self, stream: str) -> list[tuple[str, dict[str, str]]]:
        entries: list[tuple[str, dict[str, str]]]
        if not (entries := await self._store.call("XRANGE", stream, "-", "+", "COUNT", _AT_ONCE)):
            await self._store.call("DEL", stream)
        return entries


def _text(lane: str, task: dict[str, str], due: datetime) -> str:
    if not task:  # Another worker has just taken it.
        return f"{lane} tick 0 "
    try:
        name, argument = _StringsOnly(io.BytesIO(task["args"].encode(errors="surrogateescape"))).load()
    except Exception:  # A damaged pickle can raise almost anything.
        return f"{lane} unreadable 0 {task.get('key')}"
    return f"{lane} {name} {ms(due)} {argument}"
