"""Keeping a screenshot in its report's record until the team's emails have gone, within one budget."""

import asyncio

from pydantic import BaseModel

from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.safeguarding import withholding

BUDGET_BYTES = 8 * 1024 * 1024
"""Two of the largest, as base64. Redis may need twice that, and a small hosted one has 25 MB."""
MAX_WAITING = 100
WITHHELD = "was not kept"
"""It gives no cause, since whoever holds the phone must not learn that there has been distress."""
_FIELD = "waiting"


class _Waiting(BaseModel):
    sizes: dict[str, int] = {}
    """By report. Some may have gone since."""


async def add(notifier: Notifier, record: Record, screenshot: Screenshot) -> str | None:
    """Add it to a new record. Returns the cause if it cannot be used."""
    transaction, key = record.transaction, notifier.keys.screenshots
    if not record.awaits_email:
        return "goes only by email, and the team has no address"
    if await withholding.covers(record):
        return WITHHELD

    earlier = await transaction.read_state(key, _FIELD, _Waiting)
    sizes = {}
    for other in await notifier.records.get_many(earlier.sizes, transaction):
        if not other.awaits_email:  # A worker that knows nothing of screenshots may have sent it.
            other.drop_screenshot()
        if "screenshot" in other.fields:
            sizes[other.id] = earlier.sizes[other.id]
    stored = screenshot.to_stored()
    if len(sizes) >= MAX_WAITING or sum(sizes.values()) + len(stored) > BUDGET_BYTES:
        return "could not be kept, since too many are waiting to be emailed"
    transaction.write("HSET", key, _FIELD, _Waiting(sizes=sizes | {record.id: len(stored)}).model_dump_json())
    record.set("screenshot", stored)
    record.note("screenshot", "for the email")
    return None


async def read(notifier: Notifier, record: Record) -> Screenshot | None:
    stored = await notifier.store.call("HGET", record.key.name, "screenshot")
    return await asyncio.to_thread(Screenshot.read, stored) if stored else None
