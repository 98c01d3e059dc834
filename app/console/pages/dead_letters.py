"""What is failing, the dead letters, and what came of replaying them."""

import asyncio
from typing import NamedTuple

from starlette.responses import Response

from griot.app.console.rendering import ENGLISH, counted
from griot.app.console.visit import Visit
from griot.config.log import log
from griot.config.profile import fill
from griot.notifications.channels.destination import Destination
from griot.notifications.oncall import dead_letters
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.storage import backlog
from griot.notifications.storage.actions import Action, Result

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


async def replay(visit: Visit, action: Action, record: Record | None = None) -> Result:
    """A record's, or else all. It waits a moment for the first attempts, and says how they went."""
    notifier = visit.service.notifier
    ids = [record.id] if record else await dead_letters.oldest(notifier)
    refs = await dead_letters.replay(notifier, ids, visit.person, action)
    log.info("console.action", extra={"action": "replay", "replayed": len(refs)})
    give_up_at = asyncio.get_running_loop().time() + _WAIT_SECONDS
    while (outcomes := await dead_letters.outcomes(notifier, action))["still queued"]:
        if asyncio.get_running_loop().time() > give_up_at:
            break
        await asyncio.sleep(0.2)
    if record and (words := visit.words_about(record)) is not ENGLISH:
        return Result(text=fill(words.replayed, sent=outcomes["sent"], count=len(refs)))
    if not refs:
        return Result(text="There was no dead letter left to replay.")
    told = f"Replayed {counted(len(refs), 'dead letter')}"
    told += f". Of the first {dead_letters.SHOWN}" if len(refs) > dead_letters.SHOWN else ""
    return Result(text=f"{told}: {', '.join(f'{count} {each}' for each, count in outcomes.items())}.")


async def dismiss(visit: Visit, action: Action, record: Record | None = None) -> Result:
    """Those that the page showed. A safeguarding report's can be dismissed only from its own page."""
    notifier, shown = visit.service.notifier, set(visit.form.get("dead", "").split())
    ids, _ = await dead_letters.without_safeguarding(notifier, list({split_ref(ref)[0] for ref in shown}))
    refs = await dead_letters.dismiss(notifier, [record.id] if record else ids, visit.person, shown, action)
    log.info("console.action", extra={"action": "dismiss", "dismissed": len(refs)})
    return Result(text=fill((visit.words_about(record) if record else ENGLISH).dismissed, count=len(refs)))


def _failure(contact: Destination, record: Record | None) -> Failure:
    if not record:
        return Failure(contact, "", None)
    attempts = (
        attempt for each in record.deliveries if each.destination == contact.id for attempt in each.attempts
    )
    return Failure(contact, record.id, [None, *filter(None, (each.error for each in attempts))][-1])
