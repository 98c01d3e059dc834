"""Reading and editing stored records.

A transcript may weigh megabytes, and a summary may cover thousands of reports, so neither is read unless
it is asked for. Many records are read a piece at a time, so that a tool call never waits behind them all.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Literal, TypeVar

from griot.notifications.reports.kinds import POLICIES, Policy
from griot.notifications.reports.record import Record, mark_deleted
from griot.notifications.reports.report import Report
from griot.notifications.storage import backlog
from griot.notifications.storage.keys import Conversation, Key
from griot.notifications.storage.store import DamagedKey, Script, Store, pieces
from griot.notifications.storage.transaction import Transaction, transact

T = TypeVar("T")
Extent = Literal["head", "notes", "usual", "whole"]
"""`head` is the report and its state alone, and `notes` adds its notes. `usual` is all but the transcript.

None reads a screenshot.
"""

_HEAD = ("kind", "created", "state", "data")

_READ = Script("""
local fields, HEAD = {}, {kind=true, created=true, state=true, data=true}
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  local is_wanted = ARGV[1] ~= 'notes' or HEAD[name] or string.sub(name, -4) == 'note'
  if is_wanted and string.sub(name, 1, 2) ~= 'c:' then
    local skipped = name == 'screenshot' or (name == 'transcript' and ARGV[1] ~= 'whole')
    table.insert(fields, name)
    table.insert(fields, skipped and '' or redis.call('HGET', KEYS[1], name))
  end
end
return fields
""")


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys = store.keys

    async def get(
        self, id: str, transaction: Transaction | None = None, extent: Extent = "usual"
    ) -> Record | None:
        """Edits to the record go into `transaction`. One that cannot be read is set aside, as if absent."""
        try:
            return await self._read(id, transaction or Transaction(self._store), extent)
        except ValueError:
            await backlog.set_record_aside(self._store, id)
            return None

    async def each(
        self, ids: Iterable[str], extent: Extent = "usual", transaction: Transaction | None = None
    ) -> AsyncIterator[Record]:
        """Those that still exist, in order. Transcripts are read one at a time."""
        first: Extent = "usual" if extent == "whole" else extent
        for piece in pieces(ids):
            for record in await asyncio.gather(*(self.get(id, transaction, first) for id in piece)):
                if record and extent == "whole" and "transcript" in record.fields:
                    record = await self.get(record.id, transaction, extent)
                if record:
                    yield record

    async def get_many(self, ids: Iterable[str], transaction: Transaction | None = None) -> list[Record]:
        return [record async for record in self.each(ids, transaction=transaction)]

    async def is_sound(self, id: str) -> bool:
        """Whether it is readable, or gone."""
        try:
            await self._read(id, Transaction(self._store), "whole")
        except ValueError:
            return False
        return True

    async def _read(self, id: str, transaction: Transaction, extent: Extent) -> Record | None:
        key = self._keys.record(id)
        try:
            if extent == "head":
                values = await self._store.call("HMGET", key.name, *_HEAD)
                fields = {name: value for name, value in zip(_HEAD, values, strict=True) if value is not None}
            else:
                flat = await self._store.run(_READ, [key], extent)
                fields = dict(zip(flat[::2], flat[1::2], strict=True))
        except DamagedKey:
            raise ValueError("the record is not a hash") from None
        if not fields:
            return None
        record = Record(transaction, id, fields)
        record.check()
        return record

    async def policy_of_unreadable(self, id: str) -> Policy:
        """A bug's, if not even its kind can be read."""
        with suppress(DamagedKey, KeyError):
            return POLICIES[await self._store.call("HGET", self._keys.record(id).name, "kind")]
        return POLICIES["bug"]

    async def delete_unreadable(self, id: str) -> bool:
        """Whether there was one to delete. Its entry in the lists, an id and a time, is trimmed later."""
        if deleted := await self.existing([id]):
            mark_deleted(transaction := Transaction(self._store), id)
            transaction.write("DEL", self._keys.record(id))
            await transaction.commit()
            await backlog.remove_all(self._store, f"{id}_")
        await backlog.remove_unreadable(self._store, "record", id)
        return bool(deleted)

    async def existing(self, ids: Iterable[str]) -> set[str]:
        return await self._with_key(self._keys.record, ids)

    async def deleted(self, ids: Iterable[str]) -> set[str]:
        """Those that someone has deleted or erased."""
        return await self._with_key(self._keys.deleted, ids)

    async def _with_key(self, key_of: Callable[[str], Key], ids: Iterable[str]) -> set[str]:
        checks = {id: self._store.call("EXISTS", key_of(id).name) for id in set(ids)}
        found = await asyncio.gather(*checks.values())
        return {id for id, exists in zip(checks, found, strict=True) if exists}

    async def update(
        self, id: str, edit: Callable[[Record], Awaitable[T]], last_read: Record | None = None
    ) -> T | None:
        """Edit a record and save it, again if it changed meanwhile. None if there is no such record.

        `last_read` spares the first read to a caller who has the record already.
        """

        async def load_and_edit(transaction: Transaction) -> T | None:
            nonlocal last_read
            if last_read:
                record: Record | None = Record(transaction, id, dict(last_read.fields))
                last_read = None
            else:
                record = await self.get(id, transaction)
            return await edit(record) if record else None

        return await transact(self._store, load_and_edit)

    def add_to_conversations(self, transaction: Transaction, report: Report) -> None:
        for conversation in report.conversations:
            transaction.write("SADD", self._keys.filed(conversation), report.id)

    def remove_from_conversations(self, transaction: Transaction, report: Report) -> None:
        for conversation in report.conversations:
            transaction.write("SREM", self._keys.filed(conversation), report.id)

    async def ids_filed_from(
        self, conversation: Conversation, transaction: Transaction | None = None
    ) -> list[str]:
        """The `transaction` commits only if none is added meanwhile."""
        ids = sorted(await self._store.call("SMEMBERS", self._keys.filed(conversation).name))
        if transaction:
            transaction.expect_size("SCARD", self._keys.filed(conversation), len(ids))
        return ids

    async def expiring(self, ids: Iterable[str]) -> set[str]:
        """Those that exist, and have a lifetime."""
        lifetimes = {id: self._store.call("TTL", self._keys.record(id).name) for id in set(ids)}
        return {id for id, seconds in lifetimes.items() if await seconds >= 0}

    async def filed_from(self, conversation: Conversation) -> list[Record]:
        """The reports from a conversation."""
        return await self.get_many(await self.ids_filed_from(conversation))

    async def texts_past_limit(self, conversation: Conversation, kind: str) -> tuple[str, ...]:
        """Oldest first. They are kept as a quota, whose entries begin with a 13-digit time."""
        entries = await self._store.call("HVALS", self._keys.overflow(conversation, kind).name)
        return tuple(entry[13:] for entry in sorted(entries))
