"""What is failing, the dead letters, and what came of replaying them."""

import asyncio
from collections import Counter
from typing import NamedTuple

from starlette.responses import Response

from griot.app.console.rendering import counted
from griot.app.console.visit import Visit
from griot.config.log import log
from griot.config.text import cut
from griot.notifications.channels.destination import Destination
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import dead_letters
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.storage import backlog

_WAIT_SECONDS = 2


class Failure(NamedTuple):
    contact: Destination
    record_id: str
    error: str | None


async def open_page(visit: Visit) -> Response:
    notifier = visit.service.notifier
    records = await notifier.records.get_many(await dead_letters.oldest(notifier, dead_letters.SHOWN))
    attention = await visit.attention()
    failures = attention["health"].last_failures
    return visit.render(
        "dead_letters",
        **attention,
        records=records,
        dead=[ref for record in records for ref in record.dead_letters],
        dismissible=[
            ref
            for record in records
            if visit.person.is_team and not record.policy.withheld
            for ref in record.dead_letters
        ],
        failures=[_failure(contact, await notifier.records.get(id)) for contact, id in failures.items()],
        unreadable=await backlog.oldest_unreadable(notifier.store, dead_letters.SHOWN),
    )


async def replay_all(visit: Visit) -> Response:
    notifier = visit.service.notifier
    refs = await dead_letters.replay(notifier, await dead_letters.oldest(notifier), visit.person)
    log.info("console.action", extra={"action": "replay_all", "replayed": len(refs)})
    return visit.go_to("/dead-letters", await replayed(notifier, refs))


async def dismiss_shown(visit: Visit) -> Response:
    shown = set(visit.form.get("dead", "").split())
    notifier = visit.service.notifier
    ids, _ = await dead_letters.without_safeguarding(notifier, list({split_ref(ref)[0] for ref in shown}))
    refs = await dead_letters.dismiss(notifier, ids, visit.person, shown)
    log.info("console.action", extra={"action": "dismiss_all", "dismissed": len(refs)})
    return visit.go_to("/dead-letters", dismissed(refs))


def dismissed(refs: list[str]) -> str:
    return f"Dismissed {counted(len(refs), 'dead letter')}."


async def replayed(notifier: Notifier, refs: list[str]) -> str:
    """Waits a moment for the first attempts, and says how they went."""
    if not refs:
        return "There was no dead letter to replay."
    give_up_at = asyncio.get_running_loop().time() + _WAIT_SECONDS
    while True:
        deliveries = await _deliveries(notifier, refs[: dead_letters.SHOWN])
        outcomes = Counter(map(_outcome, deliveries))
        if not outcomes["still queued"] or asyncio.get_running_loop().time() > give_up_at:
            break
        await asyncio.sleep(0.2)
    told = f"Replayed {counted(len(refs), 'dead letter')}"
    told += f". Of the first {dead_letters.SHOWN}" if len(refs) > dead_letters.SHOWN else ""
    told += f": {', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}."
    error = next((each.attempts[-1].error for each in deliveries if each.failures), None)
    return f"{told} {cut(error, 300)}" if error else told


async def _deliveries(notifier: Notifier, refs: list[str]) -> list[Delivery]:
    records = await notifier.records.get_many({split_ref(ref)[0] for ref in refs})
    found: dict[str, Delivery] = {}
    for record in records:
        for each in record.deliveries:
            if record.ref(each) in refs:
                found |= {record.ref(sent): sent for sent in _in_place_of(record, each)}
    return list(found.values())


def _in_place_of(record: Record, replayed: Delivery) -> list[Delivery]:
    """One whose address has been corrected is cancelled, and its group's present contacts get it."""
    if replayed.state != "cancelled":
        return [replayed]
    others = [
        each
        for each in record.deliveries
        if (each.cause, each.channel) == (replayed.cause, replayed.channel) and each.state != "cancelled"
    ]
    return others or [replayed]


def _outcome(delivery: Delivery) -> str:
    if delivery.state in ("sent", "delivered"):
        return "sent"
    if delivery.failures:
        return "failed again"
    return "still queued" if delivery.unfinished else delivery.state


def _failure(contact: Destination, record: Record | None) -> Failure:
    if not record:
        return Failure(contact, "", None)
    attempts = (
        attempt for each in record.deliveries if each.destination == contact.id for attempt in each.attempts
    )
    return Failure(contact, record.id, [None, *filter(None, (each.error for each in attempts))][-1])
