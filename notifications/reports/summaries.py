"""Summaries: records that stand for many reports in one alert."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Literal

from griot.config.schema import SEVERITIES, Severity
from griot.notifications.clock import ms
from griot.notifications.reports.record import Record
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import STATES, State, new_reference
from griot.notifications.storage.store import Store, pieces
from griot.notifications.storage.transaction import Transaction

Trait = Literal["category", "model", "prompt_version"]
TRAITS: tuple[Trait, ...] = ("category", "model", "prompt_version")
_AT_ONCE = 1000


class Tally:
    def __init__(self) -> None:
        self.count = 0
        self.severities: Counter[Severity] = Counter()
        self.values: dict[Trait, Counter[str]] = defaultdict(Counter)

    def add(self, record: Record) -> None:
        self.count += 1
        self.severities[record.report.severity] += 1
        for trait in TRAITS:
            if value := getattr(record.report, trait):
                self.values[trait][value] += 1

    @property
    def worst(self) -> Severity:
        return max(self.severities, key=SEVERITIES.index, default="low")

    def commonest(self, trait: Trait) -> str | None:
        return next((value for value, _ in self.values[trait].most_common(1)), None)

    @property
    def main_model(self) -> str | None:
        """The one that more than half of them used."""
        return next((model for model, count in self.values["model"].items() if count > self.count / 2), None)


def create(transaction: Transaction) -> Record:
    summary = Record.create(transaction, new_reference(), "summary", "{}")
    transaction.index(transaction.keys.summaries, summary.id)
    return summary


def join(transaction: Transaction, id: str, report_ids: Iterable[str]) -> None:
    for piece in pieces(report_ids, _AT_ONCE):
        fields = (part for each in piece for part in (f"c:{each}", str(ms(transaction.at))))
        transaction.write("HSET", transaction.keys.record(id), *fields, "joined", piece[-1])


async def is_unseen(transaction: Transaction, id: str, delivery_name: str) -> bool:
    """Whether its alert cannot have reached anyone yet. Only then may another report join it."""
    summary = await Records(transaction.store).get(id, transaction)
    delivery = summary.delivery(delivery_name) if summary else None
    if not (summary and delivery):  # It is gone or unreadable, so what joined it would never be sent.
        return False
    if delivery.state != "pending" or delivery.possible_arrivals or "fallback" in summary.fields:
        return False
    summary.expect_unchanged(f"d:{delivery_name}")
    summary.expect_unchanged("fallback")
    return True


async def covered(store: Store, id: str) -> dict[str, int]:
    """Its reports, with when each joined, in milliseconds. Some may since have been erased."""
    found: dict[str, int] = {}
    cursor = None
    while cursor != 0:
        cursor, fields = await store.call(
            "HSCAN", store.keys.record(id).name, cursor or 0, "MATCH", "c:*", "COUNT", _AT_ONCE
        )
        found |= {name[2:]: int(at) for name, at in fields.items()}
    return found


def coverage(covered: dict[str, int]) -> str:
    """How many reports it covers, and when the last of them joined."""
    return f"{len(covered)} {max(covered.values(), default=0)}"


async def tally(
    store: Store, report_ids: Iterable[str], seen: Callable[[Record], None] = lambda _: None
) -> Tally:
    """What an alert says: the reports that are still open, or all of them if none is."""
    still_open, others = Tally(), Tally()
    async for record in Records(store).each(report_ids, "head"):
        (still_open if record.state == "open" else others).add(record)
        seen(record)
    return still_open if still_open.count else others


async def least_state(store: Store, id: str, stop_at: State = "open") -> State:
    """That of its least advanced report. Reading stops at one that is no further than `stop_at`."""
    least: State = "resolved"
    async for record in Records(store).each(await covered(store, id), "head"):
        least = min(least, record.state, key=STATES.index)
        if STATES.index(least) <= STATES.index(stop_at):
            break
    return least


async def latest(store: Store, skip: int, count: int) -> list[str]:
    ids: list[str] = await store.call("ZREVRANGE", store.keys.summaries.name, skip, skip + count - 1)
    return ids
