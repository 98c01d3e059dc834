"""Whether delivery is working, as the heartbeat, /metrics and the doctor see it.

All workers count in one hash:

    delivery:<channel>:<outcome>:<reason>    a count
    review:<channel>:<reason>                how many reviews failed
    analysis:<outcome or unit>               how many calls, tokens or microdollars
    last:<destination>                       that destination's latest outcome
    failed:<destination>                     the record of its latest failure
    expired, expired_at                      how many expired undelivered, and when the latest did
"""

import asyncio
from dataclasses import dataclass

from griot.config.text import with_prefix
from griot.notifications.channels.destination import Destination
from griot.notifications.clock import from_ms, later, ms, now
from griot.notifications.notifier import Notifier
from griot.notifications.reports import index
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.kinds import POLICIES, REPORT_KINDS, SAFEGUARDING
from griot.notifications.reports.record import split_ref
from griot.notifications.storage import backlog, workers
from griot.notifications.storage.keys import DAY
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, write

STALLED_SECONDS = 300
_SAMPLE = 1000


@dataclass(frozen=True)
class Health:
    pending: int
    oldest_pending_seconds: float
    dead_letters: int
    expired_undelivered: int
    expired_this_week: bool
    deliveries: dict[tuple[str, ...], int]
    """Counts by channel, outcome and reason."""
    review_failures: dict[tuple[str, ...], int]
    analysis: dict[str, int]
    workers: int
    """How many are taking jobs."""
    unreadable: int
    dead_safeguarding: list[str]
    """The open safeguarding reports that have a dead letter."""
    failing: list[str]
    """The first-line channels, and safeguarding, if an alert has failed or is long overdue."""
    last_failures: dict[Destination, str]
    """For each failing contact, the record of its latest failure, or an empty string."""

    @property
    def needs_attention(self) -> bool:
        return bool(self.failing or self.dead_letters or self.unreadable or not self.workers)


async def health(notifier: Notifier) -> Health:
    store, at = notifier.store, now()
    (pending, dead), oldest, counted, live, set_aside = await asyncio.gather(
        backlog.sizes(store),
        backlog.oldest_pending(store),
        store.fields(store.keys.counters),
        workers.live(store),
        backlog.count_unreadable(store),
    )
    last_outcomes, last_failures = with_prefix(counted, "last:"), with_prefix(counted, "failed:")
    late = await _late(notifier, last_outcomes) if pending else set()
    dead_safeguarding = await _dead_safeguarding(notifier) if dead else []

    contacts = [each for each in notifier.first if each in late or last_outcomes.get(each.id) == "dead"]
    failing = {each.channel for each in contacts}
    if dead_safeguarding or late.intersection(notifier.group(SAFEGUARDING)):
        failing.add(SAFEGUARDING)
        contacts += [
            each for each in notifier.group(SAFEGUARDING) if each in late or each.id in last_failures
        ]
    return Health(
        pending=pending,
        oldest_pending_seconds=max((at - oldest).total_seconds(), 0) if oldest else 0,
        dead_letters=dead,
        expired_undelivered=int(counted.get("expired", 0)),
        expired_this_week=at < later(7 * DAY, from_ms(int(counted.get("expired_at", 0)))),
        deliveries=_counts(counted, "delivery:"),
        review_failures=_counts(counted, "review:"),
        analysis={name: int(count) for name, count in with_prefix(counted, "analysis:").items()},
        workers=len(live),
        unreadable=set_aside,
        dead_safeguarding=dead_safeguarding,
        failing=sorted(failing),
        last_failures={each: last_failures.get(each.id, "") for each in contacts},
    )


def _counts(fields: dict[str, str], prefix: str) -> dict[tuple[str, ...], int]:
    return {tuple(name.split(":")): int(count) for name, count in with_prefix(fields, prefix).items()}


async def _late(notifier: Notifier, last_outcomes: dict[str, str]) -> set[Destination]:
    """The destinations with a delivery that is long overdue, or that is due while they are failing."""
    stalled, recent = await asyncio.gather(
        backlog.latest_pending(notifier.store, later(-STALLED_SECONDS), _SAMPLE),
        backlog.latest_pending(notifier.store, now(), _SAMPLE),
    )

    def is_late(destination: Destination) -> bool:
        waiting = stalled + recent if last_outcomes.get(destination.id) == "retry" else stalled
        return any(ref.endswith(destination.id) for ref in waiting)

    return set(filter(is_late, notifier.destinations.values()))


async def _dead_safeguarding(notifier: Notifier) -> list[str]:
    store, found = notifier.store, []
    for kind in REPORT_KINDS:
        if POLICIES[kind].group == SAFEGUARDING:
            filed = await index.latest_open(store, kind, _SAMPLE)
            dead = await asyncio.gather(*(backlog.dead_created_at(store, at) for at in filed.values()))
            found += sorted(filed.keys() & {split_ref(ref)[0] for refs in dead for ref in refs})
    return found


def count_outcome(transaction: Transaction, delivery: Delivery, outcome: str, reason: str) -> None:
    transaction.write(
        "HINCRBY", transaction.keys.counters, f"delivery:{delivery.channel}:{outcome}:{reason}", 1
    )
    transaction.write("HSET", transaction.keys.counters, f"last:{delivery.destination}", outcome)


def set_last_failure(transaction: Transaction, destination: str, record_id: str) -> None:
    transaction.write("HSET", transaction.keys.counters, f"failed:{destination}", record_id)


def count_expired(transaction: Transaction) -> None:
    transaction.write("HINCRBY", transaction.keys.counters, "expired", 1)
    transaction.write("HSET", transaction.keys.counters, "expired_at", ms(transaction.at))


async def count_review_failure(store: Store, channel: str, reason: str) -> None:
    await write(store, "HINCRBY", store.keys.counters, f"review:{channel}:{reason}", 1)


async def count_analysis(store: Store, counts: dict[str, int]) -> None:
    transaction = Transaction(store)
    for name, count in counts.items():
        transaction.write("HINCRBY", store.keys.counters, f"analysis:{name}", str(count))
    await transaction.commit()
