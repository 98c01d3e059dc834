"""Simulates months of conversations, to see how often the model alarm is false and how soon it is right.

python -m benchmarks.alarm [MONTHS]
"""

import random
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

from griot.notifications.figures.variants import DAYS, Day, excesses

MEAN_MINUTES_TO_REPORT = 10


class Traffic(NamedTuple):
    per_day: int
    rate: float
    """The share of conversations that draw a report."""
    shares: tuple[float, ...] = (0.8, 0.2)
    is_trial: bool = False
    """If so, the last variant begins on day 0, and the first had its share until then."""

    def a_day(self, variant: int, day: float) -> float:
        if self.is_trial and day < 0:
            return self.per_day * (variant == 0)
        return self.per_day * self.shares[variant]


class Alarm(NamedTuple):
    day: float
    variant: int


def alarms(traffic: Traffic, times: float, days: int, seed: int) -> Iterator[Alarm]:
    """After `DAYS` of equal variants, the last one's rate is `times` the rest's. Looks after each report."""
    chance = random.Random(seed)
    reports = []
    for variant in range(len(traffic.shares)):
        is_last = variant == len(traffic.shares) - 1
        for start, end, factor in ((-DAYS, 0, 1.0), (0, days, times if is_last else 1)):
            at, rate = float(start), traffic.a_day(variant, start) * traffic.rate * factor
            while rate and (at := at + chance.expovariate(rate)) < end:
                reports.append((at + chance.expovariate(24 * 60 / MEAN_MINUTES_TO_REPORT), variant))

    reported = [[0] * (DAYS + days + 1) for _ in traffic.shares]
    for at, variant in sorted(reports):
        today, elapsed = divmod(at + DAYS, 1)
        reported[variant][int(today)] += 1
        if 0 <= at < days:
            group = {
                variant: _last_days(traffic, variant, reported[variant][: int(today) + 1], elapsed)
                for variant in range(len(traffic.shares))
            }
            yield from (Alarm(at, each.variant) for each in excesses([group]))


def _last_days(traffic: Traffic, variant: int, reported: list[int], elapsed: float) -> list[Day]:
    whole = [Day(round(traffic.a_day(variant, day)), count) for day, count in enumerate(reported[:-1], -DAYS)]
    return [*whole[1 - DAYS :], Day(round(traffic.a_day(variant, 0) * elapsed), reported[-1])]


def months_with_a_false_alarm(traffic: Traffic, months: int) -> int:
    return sum(next(alarms(traffic, 1, 30, seed), None) is not None for seed in range(months))


def hours_to_catch(traffic: Traffic, times: float, runs: int) -> list[float]:
    """A rate that is not caught in a month counts as a month."""
    last = len(traffic.shares) - 1
    found = (
        (each.day for each in alarms(traffic, times, 30, seed) if each.variant == last)
        for seed in range(runs)
    )
    return [next(days, 30) * 24 for days in found]


def main() -> None:
    months = int(sys.argv[1]) if sys.argv[1:] else 1000
    for traffic in (Traffic(200, 0.01), Traffic(1000, 0.01), Traffic(5000, 0.01)):
        hours = hours_to_catch(traffic, 5, months)
        median, p90 = statistics.median(hours), statistics.quantiles(hours, n=10)[-1]
        print(f"{traffic.per_day:,} conversations a day")
        print(f"  if equal: a false alarm in {months_with_a_false_alarm(traffic, months)} of {months} months")
        print(f"  fivefold: caught in {median:.0f} h at the median, {p90:.0f} h at p90")
        hours = hours_to_catch(trial := traffic._replace(shares=(0.9, 0.1), is_trial=True), 5, months)
        median, p90 = statistics.median(hours), statistics.quantiles(hours, n=10)[-1]
        served = median / 24 * trial.per_day * trial.shares[-1]
        print(f"  a fivefold trial at 10%: {median:.0f} h ({served:.0f} conversations), {p90:.0f} h at p90")


if __name__ == "__main__":
    main()
