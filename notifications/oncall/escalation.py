"""Escalation. When several reports are escalating, each step sends one summary for all of them."""

import asyncio
from datetime import datetime
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from griot.config.log import log
from griot.config.profile import Profile
from griot.notifications.clock import from_ms, later, ms
from griot.notifications.notifier import Notifier
from griot.notifications.reports import summaries
from griot.notifications.reports.record import IN_SUMMARY, Record
from griot.notifications.reports.report import Report
from griot.notifications.storage import jobs
from griot.notifications.storage.store import pieces
from griot.notifications.storage.transaction import Transaction, transact

_PROGRESS = "climb"


class Progress(BaseModel):
    next: int = 0
    """The index of the step to take next."""
    stepped_ms: int = 0
    """When the last step was taken."""
    began_ms: int = 0
    """When the first step was taken."""


class _Taken(NamedTuple):
    step: int
    to: str
    reports: list[str]
    summary: str | None


def escalates(profile: Profile, report: Report) -> bool:
    rule = profile.oncall.escalation
    listed = report.severity in rule.severities or report.category in rule.categories
    return report.policy.escalates and listed


def start(notifier: Notifier, transaction: Transaction, report: Report) -> None:
    """Set the timer for a new or reopened report's first step, if it is one that escalates."""
    if notifier.steps and escalates(notifier.profile, report):
        transaction.write("ZADD", transaction.keys.escalating, ms(transaction.at), report.id)
        _set_timer(transaction, later(notifier.steps[0].after, transaction.at))


def stop(transaction: Transaction, report_id: str) -> None:
    transaction.write("ZREM", transaction.keys.escalating, report_id)


async def escalate(notifier: Notifier) -> None:
    """Take the next step if it is due. Extra calls are harmless."""
    if notifier.steps and (taken := await transact(notifier.store, partial(_step, notifier))):
        log.info("escalation.step", extra={"step": taken.step, "to": taken.to, "reports": len(taken.reports)})
        if taken.summary:
            for piece in pieces(taken.reports):
                await transact(notifier.store, partial(_note_summary, notifier, taken, piece))


async def _step(notifier: Notifier, transaction: Transaction) -> _Taken | None:
    steps, keys = notifier.steps, notifier.keys
    progress, oldest = await asyncio.gather(
        transaction.read_state(keys.escalation, _PROGRESS, Progress),
        notifier.store.call("ZRANGE", keys.escalating.name, 0, 0, "WITHSCORES"),
    )
    if not oldest:
        return None
    oldest_ms = int(float(oldest[1]))
    if oldest_ms > progress.stepped_ms:  # Every report that went through the last step is acknowledged.
        progress = Progress(stepped_ms=oldest_ms)
    index = min(progress.next, len(steps) - 1)
    if (due := later(steps[index].after, from_ms(progress.stepped_ms))) > transaction.at:
        _set_timer(transaction, due)
        return None

    taken = await _remind(notifier, transaction, index + 1, steps[index].to)
    at = ms(transaction.at)
    began_ms = progress.began_ms if index else at
    progress = Progress(next=(index + 1) % len(steps), stepped_ms=at, began_ms=began_ms)
    if progress.next == 0:  # That was the last step. Reports that missed the first go through them again.
        transaction.write("ZREMRANGEBYSCORE", keys.escalating, "-inf", began_ms)
    transaction.write("HSET", keys.escalation, _PROGRESS, progress.model_dump_json())
    _set_timer(transaction, later(steps[progress.next].after, transaction.at))
    return taken


async def _remind(notifier: Notifier, transaction: Transaction, step: int, group: str) -> _Taken:
    """Add one alert for the reports that are still open: the report's own, or a summary of several."""
    ids = await notifier.store.call(
        "ZRANGEBYSCORE", notifier.keys.escalating.name, "-inf", ms(transaction.at)
    )
    match await _first_two_open(notifier, transaction, ids):
        case []:
            return _Taken(step, group, [], None)
        case [subject]:
            subject.expect_unchanged("state")
            subject.note("escalated", group)
            taken = _Taken(step, group, [subject.id], None)
        case _:
            subject = summaries.create(transaction)
            summaries.join(transaction, subject.id, ids)
            taken = _Taken(step, group, ids, subject.id)
    cause = subject.unused_cause(f"escalation{step}")
    for destination in notifier.group(group):
        subject.put(destination.delivery(cause, transaction.at))
    return taken


async def _first_two_open(notifier: Notifier, transaction: Transaction, ids: list[str]) -> list[Record]:
    found: list[Record] = []
    async for record in notifier.records.each(ids, transaction=transaction):
        if record.state == "open":
            found.append(record)
        if len(found) == 2:
            break
    return found


async def _note_summary(notifier: Notifier, taken: _Taken, ids: list[str], transaction: Transaction) -> None:
    async for record in notifier.records.each(ids, "head", transaction):
        record.note("escalated", f"{taken.to}{IN_SUMMARY}{taken.summary}")


def _set_timer(transaction: Transaction, due: datetime) -> None:
    jobs.enqueue(transaction, jobs.Escalate(due_ms=ms(due)), due)
