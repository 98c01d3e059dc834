"""Flood control: a few pings per contact and window, the first critical one, then one summary."""

from datetime import datetime
from typing import NamedTuple

from griot.config.schema import Flood
from griot.notifications.channels.destination import Destination
from griot.notifications.clock import later
from griot.notifications.notifier import Notifier
from griot.notifications.reports import summaries
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import MODEL_ALARM
from griot.notifications.storage import pings
from griot.notifications.storage.pings import Window
from griot.notifications.storage.transaction import Transaction, transact


class Ping(NamedTuple):
    id: str
    """A retry keeps its id, and so its place in the window, unless an earlier attempt may have arrived."""
    critical: bool
    at: datetime


def applies(notifier: Notifier, record: Record, contact: Destination) -> bool:
    return bool(notifier.profile.oncall.flood.pings) and contact.flood_controlled and record.policy.may_wait


def has_room(window: Window, ping: Ping, policy: Flood) -> bool:
    return _fits(window.pings, policy.pings, ping, policy) or (
        ping.critical and _fits(window.critical, 1, ping, policy)
    )


def count(window: Window, ping: Ping, policy: Flood) -> None:
    """Add a ping to the window, and forget those that have left it."""
    window.pings = _recent(window.pings, ping.at, policy)
    window.critical = _recent(window.critical, ping.at, policy)
    if _fits(window.pings, policy.pings, ping, policy):
        window.pings[ping.id] = ping.at
    if ping.critical and _fits(window.critical, 1, ping, policy):
        window.critical[ping.id] = ping.at


async def count_or_summarise(
    notifier: Notifier, record: Record, delivery: Delivery, contact: Destination
) -> None:
    """Count a delivery in its contact's window. If that is full, leave it to the contact's summary."""
    policy, transaction = notifier.profile.oncall.flood, record.transaction
    if not applies(notifier, record, contact) or _is_on_time_and_rare(record, delivery, policy):
        return
    window = await pings.read_window(transaction, contact.id)
    if record.id == window.summary:
        if not delivery.possible_arrivals:
            return
        window.summary = None  # It may have been seen, so nothing more joins it.
    critical = record.is_report and record.report.severity == "critical"
    ping = Ping(f"{record.ref(delivery)}#{delivery.possible_arrivals}", critical, transaction.at)
    if has_room(window, ping, policy):
        count(window, ping, policy)
    else:
        window.summary = await _unseen_summary(notifier, transaction, contact, window)
        ids = [record.id] if record.is_report else list(await summaries.covered(notifier.store, record.id))
        summaries.join(transaction, window.summary, ids)
        delivery.state, delivery.summary = "summarised", window.summary
        record.expect_unchanged("joined")
        record.put(delivery)
    pings.write_window(transaction, contact.id, window)


async def count_sent(notifier: Notifier, contact: Destination, ping: Ping) -> None:
    """Count a ping that was sent without Redis, whether or not the window had room for it."""

    async def add(transaction: Transaction) -> None:
        window = await pings.read_window(transaction, contact.id)
        window.pings[ping.id] = ping.at
        if ping.critical:
            window.critical[ping.id] = ping.at
        pings.write_window(transaction, contact.id, window)

    await transact(notifier.store, add)


def _is_on_time_and_rare(record: Record, delivery: Delivery, policy: Flood) -> bool:
    """Summaries, escalation steps and model alarms are few. Late ones, after an outage, may be many."""
    is_alarm = record.is_report and record.report.rule == MODEL_ALARM
    rare = record.kind == "summary" or delivery.is_escalation or is_alarm
    late = delivery.attempts and record.transaction.at >= later(policy.window / 5, delivery.attempts[0].at)
    return rare and not late and not delivery.possible_arrivals


async def _unseen_summary(
    notifier: Notifier, transaction: Transaction, contact: Destination, window: Window
) -> str:
    """The contact's summary if nobody has seen it yet, else a new one, due when the window has room."""
    policy = notifier.profile.oncall.flood
    due = later(policy.window, min(_recent(window.pings, transaction.at, policy).values()))
    delivery = contact.delivery("alert" if contact in notifier.first else "fallback", due)
    if window.summary and await summaries.is_unseen(transaction, window.summary, delivery.name):
        return window.summary
    summary = summaries.create(transaction)
    summary.put(delivery)
    return summary.id


def _fits(times: dict[str, datetime], limit: int, ping: Ping, policy: Flood) -> bool:
    recent = _recent(times, ping.at, policy)
    return ping.id in recent or len(recent) < limit


def _recent(times: dict[str, datetime], at: datetime, policy: Flood) -> dict[str, datetime]:
    return {id: then for id, then in times.items() if later(policy.window, then) > at}
