"""The lists of reports. Each report is in one, chosen by its kind, state and severity, in order of time."""

import asyncio
from datetime import datetime
from itertools import product

from griot.config.schema import SEVERITIES
from griot.notifications.clock import from_ms, later
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.kinds import REPORT_KINDS, ReportKind
from griot.notifications.reports.period import stamp
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import STATES, Report, State
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

_TRIM_AT_ONCE = 200


def add(transaction: Transaction, report: Report, state: State) -> None:
    index = transaction.keys.listing(report.kind, state, report.severity)
    transaction.write("ZADD", index, 0, position(report))


def remove(transaction: Transaction, report: Report, state: State) -> None:
    index = transaction.keys.listing(report.kind, state, report.severity)
    transaction.write("ZREM", index, position(report))


async def latest_open(store: Store, kind: ReportKind, limit: int) -> dict[str, datetime]:
    """The ids of open reports, with when each was filed: at most `limit` of each severity."""
    indexes = [store.keys.listing(kind, "open", severity).name for severity in SEVERITIES]
    pages = await asyncio.gather(*(store.call("ZREVRANGE", index, 0, limit - 1) for index in indexes))
    return {id_at(each): from_ms(int(each[:13])) for page in pages for each in page}


async def ids(store: Store, kind: ReportKind, *states: State) -> list[str]:
    """All of them, newest first."""
    indexes = [store.keys.listing(kind, *each).name for each in product(states, SEVERITIES)]
    pages = await asyncio.gather(*(store.call("ZRANGE", index, 0, -1) for index in indexes))
    return [id_at(each) for each in sorted((each for page in pages for each in page), reverse=True)]


async def trim(store: Store) -> None:
    """Unlist expired reports. Age alone does not tell: one stored under a longer retention still exists."""
    old = f"({stamp(later(-store.keys.retention))}"

    async def trim_one(index: str) -> None:
        while positions := await store.call("ZRANGEBYLEX", index, "-", old, "LIMIT", 0, _TRIM_AT_ONCE):
            existing = await Records(store).existing(map(id_at, positions))
            if not (gone := [each for each in positions if id_at(each) not in existing]):
                return
            await store.call("ZREM", index, *gone)

    indexes = product(REPORT_KINDS, STATES, SEVERITIES)
    await asyncio.gather(*(trim_one(store.keys.listing(*index).name) for index in indexes))


def position(report: Report) -> str:
    return f"{stamp(report.created_at)}{report.id}"


def id_at(position: str) -> str:
    return position[13:]


async def newest(store: Store, filters: Filters, before: str, count: int) -> list[str]:
    """Positions within the filters' kind, state, severity and period."""
    span = (f"({before}", f"[{filters.oldest}", "LIMIT", 0, count)
    pages = await asyncio.gather(
        *(store.call("ZREVRANGEBYLEX", key, *span) for key in _lists(store, filters))
    )
    return sorted({each for page in pages for each in page}, reverse=True)[:count]


async def size(store: Store, filters: Filters) -> int:
    """How many are within the filters' kind, state, severity and period."""
    span = (f"[{filters.oldest}", f"({filters.before}")
    return sum(await asyncio.gather(*(store.call("ZLEXCOUNT", key, *span) for key in _lists(store, filters))))


def _lists(store: Store, filters: Filters) -> list[str]:
    return [
        store.keys.listing(filters.kind, state, severity).name
        for state in ([filters.state] if filters.state else STATES)
        for severity in ([filters.severity] if filters.severity else SEVERITIES)
    ]
