"""Finding reports. An id is looked up; words and numbers are found by reading reports, newest first.

There is no index of words, so there is none to keep in step, and nothing is left of an erased report.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import NamedTuple

from griot.notifications.reports import index, phones
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record
from griot.notifications.reports.records import Extent, Records
from griot.notifications.reports.report import STATES, State, is_reference, reference
from griot.notifications.reports.summaries import Tally
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store, pieces

MAX_READ = 5000
_POSITIONS_AT_ONCE = 500
_QUOTES = "\"'«»“”[] "
_SAMPLE = 1000


class Search:
    """Gives each record that matches. It reads at most `max_read`, or all of them for None."""

    def __init__(
        self, store: Store, person: Person, filters: Filters, max_read: int | None, extent: Extent = "head"
    ) -> None:
        self._person = person
        self._extent: Extent = "notes" if filters.q and extent == "head" else extent
        self._store, self._filters, self._max_read = store, filters, max_read
        self._records = Records(store)
        self.cursor: str | None = None
        """Where to go on from. None once there is nothing older."""
        self.stopped_early = False

    async def __aiter__(self) -> AsyncIterator[Record]:
        read = 0
        async for positions, is_last in self._positions():
            for piece in pieces(positions):
                if self._max_read and read >= self._max_read:
                    self.stopped_early = True
                    async for record in self._older_by_id():
                        yield record
                    return
                by_id = {index.id_at(position): position for position in piece}
                last = positions[-1] if is_last else None
                async for record in self._records.each(by_id, self._extent):
                    if self._filters.matches(record, self._person):
                        self.cursor = None if by_id[record.id] == last else by_id[record.id]
                        yield record
                self.cursor = piece[-1]
                read += len(piece)
        self.cursor = None

    async def _older_by_id(self) -> AsyncIterator[Record]:
        """A word may be an id too. Its reports end the first page, however far back they are."""
        filters = self._filters
        ids = await self._meant_by(filters.q) if filters.q and not filters.cursor else set()
        older = (each for each in await self._positions_of(ids) if filters.oldest <= each < str(self.cursor))
        async for record in self._records.each(map(index.id_at, sorted(older, reverse=True)), self._extent):
            if filters.matches(record, self._person):
                yield record

    async def _positions(self) -> AsyncIterator[tuple[list[str], bool]]:
        """Runs of positions, newest first, each with whether it is the last."""
        filters = self._filters
        if (named := await self._named()) is not None:
            yield (
                sorted((each for each in named if filters.oldest <= each < filters.before), reverse=True),
                True,
            )
            return
        before, count = filters.before, filters.limit if filters.is_indexed else _POSITIONS_AT_ONCE
        while positions := await index.newest(self._store, filters, before, count + 1):
            yield positions[:count], len(positions) <= count
            before, count = positions[:count][-1], _POSITIONS_AT_ONCE

    async def _named(self) -> set[str] | None:
        """The positions of the reports that an id stands for. None if the lists must be read."""
        filters = self._filters
        if filters.user_id:
            return await self._positions_of((await users.holdings(self._store, filters.user_id)).records)
        if filters.call_id:
            return await self._positions_of(await self._filed_from(Conversation("voice", filters.call_id)))
        if filters.conversation_id:  # Version 0.1 noted a call's reports under the call alone.
            ids = await self._filed_from(Conversation("chat", filters.conversation_id))
        else:
            ids = await self._meant_by(filters.q) if filters.q and not _may_be_said(filters.q) else set()
        return await self._positions_of(ids) or None

    async def _meant_by(self, typed: str) -> set[str]:
        bare, ids = typed.strip(_QUOTES), {reference(typed)}
        for id in {typed, bare, bare.lower(), bare.upper()}:
            held, by_call, by_chat = await asyncio.gather(
                users.holdings(self._store, id),
                self._filed_from(Conversation("voice", id)),
                self._filed_from(Conversation("chat", id)),
            )
            ids.update(held.records, by_call, by_chat)
        return ids

    async def _filed_from(self, conversation: Conversation) -> set[str]:
        return set(await self._records.ids_filed_from(conversation))

    async def _positions_of(self, ids: set[str]) -> set[str]:
        heads = self._records.each(ids, "head")
        return {index.position(each.report) async for each in heads if each.is_report}


def _may_be_said(typed: str) -> bool:
    """Whether it could be a word or a number, and not only an id."""
    bare = typed.strip(_QUOTES)
    return phones.is_number(bare) or (bare.isalnum() and len(bare) < 16 and not is_reference(reference(bare)))


class Matches(NamedTuple):
    ids: list[str]
    next: str | None
    stopped_early: bool
    """Older reports were not read, and may match. `next` goes on with them."""


async def find(store: Store, person: Person, filters: Filters) -> Matches:
    """A page of reports, newest first."""
    search, ids = Search(store, person, filters, MAX_READ), []
    async for record in search:
        ids.append(record.id)
        if len(ids) == filters.limit:
            break
    return Matches(ids, search.cursor, search.stopped_early)


class Overview(NamedTuple):
    counts: Counter[State]
    may_be_more: bool
    """The counts leave out older reports, which were not read."""
    open: Tally
    """The newest of them, if there are very many."""


async def overview(store: Store, person: Person, filters: Filters) -> Overview:
    """Whatever state and page the filters ask for."""
    by_state = {
        state: filters.model_copy(update={"state": state, "cursor": None}) for state in (None, *STATES)
    }
    counts, still_open = Counter[State](), Tally()
    if filters.is_indexed:
        sizes = await asyncio.gather(*(index.size(store, by_state[state]) for state in STATES))
        async for record in Search(store, person, by_state["open"], _SAMPLE):
            still_open.add(record)
        return Overview(Counter(dict(zip(STATES, sizes, strict=True))), False, still_open)
    search = Search(store, person, by_state[None], MAX_READ)
    async for record in search:
        counts[record.state] += 1
        if record.state == "open":
            still_open.add(record)
    return Overview(counts, search.stopped_early, still_open)
