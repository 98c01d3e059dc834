"""Does one variant draw clearly more reports than its rivals? A test that may be run after every report.

A variant is one model, or one prompt version, of an agent's chats or calls. A conversation counts once.

If all variants are alike, each has the same share of the reported conversations as of all conversations.
The evidence against one is how much likelier the reports would be if its rate were some times the others'.
Between equals, such a ratio ever reaches 1/p with a chance of at most p, however often it is looked at
(Ville's inequality). A test begins every day and runs for `DAYS`, so that good weeks cannot hide a bad night.
"""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Generic, Literal, NamedTuple, TypeVar

from pydantic_core import to_json

from griot.config.context import Mode
from griot.notifications.clock import from_ms, ms, now
from griot.notifications.reports.report import Report
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import DAY, digest
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

DAYS = 28
FALSE_ALARMS_A_MONTH = 0.05
_TESTS_A_MONTH = DAYS + 30
_RATIOS = (2, 5, 20)
_CLEARLY_MORE = 2
"""However sure it is, a rate under this many times the others' is not worth an alarm."""

A = TypeVar("A")
Trait = Literal["model", "prompt_version"]
TRAITS: tuple[Trait, ...] = ("model", "prompt_version")
COMPARE_EVERY_MS = 5000


class Day(NamedTuple):
    conversations: int
    reported: int

    def plus(self, other: "Day", times: int = 1) -> "Day":
        return Day(self.conversations + times * other.conversations, self.reported + times * other.reported)


class Excess(NamedTuple, Generic[A]):
    """The counts of the period that tells most against a variant."""

    variant: A
    own: Day
    others: Day


def excesses(groups: Sequence[Mapping[A, Sequence[Day]]]) -> list[Excess[A]]:
    """The variants that draw clearly more than the others of their group. Days are given oldest first."""
    needed = sum(map(len, groups)) * _TESTS_A_MONTH / FALSE_ALARMS_A_MONTH
    found = []
    for group in groups:
        totals = [Day(*map(sum, zip(*day, strict=True))) for day in zip(*group.values(), strict=True)]
        for variant, days in group.items():
            periods = _periods(variant, days, totals)
            evidence = list(map(_evidence, periods))
            if sum(evidence) >= needed and _is_large(worst := periods[evidence.index(max(evidence))]):
                found.append(worst)
    return found


def _periods(variant: A, days: Sequence[Day], totals: Sequence[Day]) -> list[Excess[A]]:
    """The counts since today began, since yesterday did, and so on."""
    own, everyone, periods = Day(0, 0), Day(0, 0), []
    for day, total in zip(reversed(days), reversed(totals), strict=True):
        own, everyone = own.plus(day), everyone.plus(total)
        periods.append(Excess(variant, own, everyone.plus(own, -1)))
    return periods


def _evidence(period: Excess[A]) -> float:
    own, others = period.own, period.others
    # With more reported than begun, the reports are about conversations from before the period.
    if not own.conversations or not others.conversations or own.reported > own.conversations:
        return 0
    share = own.conversations / (own.conversations + others.conversations)
    logs = (
        own.reported * math.log(ratio) - (own.reported + others.reported) * math.log1p((ratio - 1) * share)
        for ratio in _RATIOS
    )
    return sum(math.exp(min(each, 700)) for each in logs) / len(_RATIOS)


def _is_large(period: Excess[A]) -> bool:
    own, others = period.own, period.others
    return own.reported * others.conversations >= _CLEARLY_MORE * others.reported * own.conversations


class Variant(NamedTuple):
    agent: str
    mode: Mode
    trait: Trait
    value: str


def count_conversation(transaction: Transaction, variant: Variant) -> None:
    transaction.write(
        "HINCRBY", transaction.keys.variants(transaction.at.date()), to_json(variant).decode(), 1
    )


def count_report(transaction: Transaction, report: Report) -> None:
    """Also asks for a comparison. Equal jobs share one timer, so a flood makes few."""
    if not (variants := _variants_of(report)):
        return
    at = ms(transaction.at)
    for variant in variants:
        key = transaction.keys.reported(*variant)
        transaction.write("ZREMRANGEBYSCORE", key, "-inf", at - key.seconds * 1000)
        transaction.write("ZADD", key, "NX", at, _digest_of_conversation(report))
    due_ms = (at // COMPARE_EVERY_MS + 1) * COMPARE_EVERY_MS
    jobs.enqueue(transaction, jobs.CompareVariants(due_ms=due_ms), from_ms(due_ms))


def remove_report(transaction: Transaction, report: Report) -> None:
    for variant in _variants_of(report):
        transaction.write("ZREM", transaction.keys.reported(*variant), _digest_of_conversation(report))


def start_afresh(transaction: Transaction, variant: Variant) -> None:
    """Arm its alarm again, and forget the evidence that would set it off at once."""
    keys = transaction.keys
    for key in (keys.alarm(*variant, days=DAYS), keys.reported(*variant)):
        transaction.write("DEL", key)
    for back in range(DAYS):
        transaction.write(
            "HDEL", keys.variants(transaction.at.date() - timedelta(back)), to_json(variant).decode()
        )


async def rivals(store: Store) -> list[dict[Variant, list[Day]]]:
    """Each set of two or more variants that can be compared, with their last `DAYS` days, oldest first."""
    today = now().astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(back) for back in reversed(range(DAYS))]
    hashes = await asyncio.gather(*(store.fields(store.keys.variants(day.date())) for day in days))
    groups: dict[tuple[str, ...], dict[Variant, list[int]]] = defaultdict(dict)
    for field in sorted({field for fields in hashes for field in fields}):
        variant = Variant(*json.loads(field))
        groups[variant.agent, variant.mode, variant.trait][variant] = [
            int(fields.get(field, 0)) for fields in hashes
        ]
    return [
        {
            variant: list(map(Day, begun, await _reported(store, variant, days)))
            for variant, begun in group.items()
        }
        for group in groups.values()
        if len(group) > 1
    ]


async def _reported(store: Store, variant: Variant, days: list[datetime]) -> list[int]:
    key = store.keys.reported(*variant).name
    counts = (store.call("ZCOUNT", key, ms(day), f"({ms(day) + DAY * 1000}") for day in days)
    return list(await asyncio.gather(*counts))


def _variants_of(report: Report) -> list[Variant]:
    if not (report.agent and (conversation := report.conversation)):
        return []
    return [
        Variant(report.agent, conversation.mode, trait, value)
        for trait in TRAITS
        if (value := getattr(report, trait))
    ]


def _digest_of_conversation(report: Report) -> str:
    return digest(str(report.conversation_id or report.call_id))
