"""Daily counts by agent, model and prompt version. They hold nothing about anyone.

They become rates with 95% intervals, so that a small sample does not mislead.
"""

import asyncio
import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache
from statistics import NormalDist
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field
from pydantic_core import to_json

from griot.config.context import Context
from griot.notifications.clock import now
from griot.notifications.reports.report import Report
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

Measure = Literal["conversations", "repeats", "reports", "automatic", "quizzes", "corrections"]
"""`repeats` are the `conversations` that had been counted before, under another model or prompt version."""
_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)
_EXACT_UP_TO = 100
_DAILY_UP_TO = 31

Counts = Counter[Measure]


class Cohort(NamedTuple):
    """A day (UTC) of one agent, model and prompt version; None where that was not known."""

    day: date
    agent: str | None
    model: str | None
    prompt_version: str | None


def count(transaction: Transaction, measure: Measure, about: Context | Report) -> None:
    field = to_json([measure, about.agent, about.model, about.prompt_version]).decode()
    transaction.write("HINCRBY", transaction.keys.stats(transaction.at.date()), field, 1)


async def daily(store: Store, days: int) -> dict[Cohort, Counter[Measure]]:
    """The counts of the last `days` days, today included, oldest first."""
    dates = [now().date() - timedelta(days=back) for back in reversed(range(days))]
    counts: dict[Cohort, Counter[Measure]] = defaultdict(Counter)
    hashes = await asyncio.gather(*(store.fields(store.keys.stats(day)) for day in dates))
    for day, fields in zip(dates, hashes, strict=True):
        for field, value in fields.items():
            measure, *cohort = json.loads(field)
            counts[Cohort(day, *cohort)][measure] += int(value)
    return dict(counts)


class Estimate(BaseModel):
    value: float
    low: float
    high: float


class Rate(BaseModel):
    conversations: int
    reports: int
    automatic: int = Field(description="Reports that Griot filed itself, which the rate leaves out")
    per_thousand: Estimate | None = Field(description="Null where there were no conversations")


class Point(Rate):
    start: date
    end: date = Field(description="Included")


class Series(Rate):
    model: str | None
    prompt_version: str | None
    points: list[Point]


class Corrections(BaseModel):
    model: str | None
    quizzes: int
    corrections: int
    percent: Estimate


class Figures(BaseModel):
    start: date
    end: date
    step_days: int = Field(description="The days in one point")
    total: Rate
    series: list[Series] = Field(description="The most recently introduced first")
    quizzes: list[Corrections]


def figures(daily: Mapping[Cohort, Counts], today: date, days: int) -> Figures:
    """`daily` holds the `days` days that end with `today`. Agents are added together."""
    start, step = today - timedelta(days - 1), 1 if days <= _DAILY_UP_TO else 7
    by_version: dict[tuple[str | None, str | None], dict[date, Counts]] = defaultdict(dict)
    by_model: dict[str | None, Counts] = defaultdict(Counter)
    for cohort, counts in sorted(daily.items(), key=lambda item: (item[0].day, str(item[0]))):
        by_model[cohort.model] += counts
        if counts["conversations"] or counts["reports"] or counts["automatic"]:
            # Steps are counted back from today, so that only the oldest can be short.
            end = cohort.day + timedelta((today - cohort.day).days % step)
            by_version[cohort.model, cohort.prompt_version].setdefault(end, Counter()).update(counts)

    def point(end: date, counts: Counts) -> Point:
        return Point(start=max(end - timedelta(step - 1), start), end=end, **dict(rate(counts)))

    series = [
        Series(
            model=model,
            prompt_version=version,
            points=[point(*each) for each in steps.items()],
            **dict(rate(sum(steps.values(), Counter()))),
        )
        for (model, version), steps in reversed(by_version.items())
    ]
    total: Counts = sum(daily.values(), Counter())
    total["conversations"] -= total["repeats"]
    return Figures(
        start=start,
        end=today,
        step_days=step,
        total=rate(total),
        series=sorted(series, key=lambda each: not each.conversations),
        quizzes=[_corrections(model, counts) for model, counts in by_model.items() if counts["quizzes"]],
    )


def rate(counts: Counts) -> Rate:
    reports, conversations = counts["reports"], counts["conversations"]
    scaled = _scaled(1000 / conversations, reports, *poisson_interval(reports)) if conversations else None
    return Rate(
        conversations=conversations, reports=reports, automatic=counts["automatic"], per_thousand=scaled
    )


def _corrections(model: str | None, counts: Counts) -> Corrections:
    corrections, quizzes = counts["corrections"], counts["quizzes"]
    percent = _scaled(100, corrections / quizzes, *wilson_interval(corrections, quizzes))
    return Corrections(model=model, quizzes=quizzes, corrections=corrections, percent=percent)


def _scaled(factor: float, *numbers: float) -> Estimate:
    value, low, high = (round(factor * number, 4) for number in numbers)
    return Estimate(value=value, low=low, high=high)


def poisson_interval(count: int) -> tuple[float, float]:
    """Garwood's exact interval for the mean behind a count; for large counts, Byar's approximation of it."""
    if count <= _EXACT_UP_TO:
        return _mean_at(count - 1, 1 - _TAIL) if count else 0, _mean_at(count, _TAIL)
    return _byar(count, -_Z), _byar(count + 1, _Z)


def _byar(count: int, z: float) -> float:
    return count * (1 - 1 / (9 * count) + z / (3 * math.sqrt(count))) ** 3


@cache
def _mean_at(count: int, chance: float) -> float:
    """The Poisson mean under which at most `count` events have this chance, by bisection."""
    low, high = 0.0, 2.0 * count + 10
    for _ in range(40):
        mean = (low + high) / 2
        at_most = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count + 1))
        low, high = (mean, high) if at_most > chance else (low, mean)
    return mean


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """For a share, which cannot pass 1: a quiz is corrected at most once."""
    centre, whole = hits + _Z**2 / 2, trials + _Z**2
    margin = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4)
    return max((centre - margin) / whole, 0), min((centre + margin) / whole, 1)
