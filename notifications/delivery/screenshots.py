"""Keeping a screenshot in its report's record until the team's emails have gone, within one budget."""

import asyncio

from pydantic import BaseModel

from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.safeguarding import withholding
from griot.notifications.storage import users

BUDGET_BYTES = 12 * 1024 * 1024
"""Three of the largest, as base64. A small hosted Redis has 25 MB."""
MAX_WAITING = 100
WITHHELD = "is withheld, to protect the user's privacy"
_FIELD = "waiting"


class _Waiting(BaseModel):
    sizes: dict[str, int] = {}
    """By report. Some may have gone since."""


async def add(notifier: Notifier, record: Record, screenshot: Screenshot) -> str | None:
    """Add it to a new record. Returns the cause if it cannot be used."""
    transaction, key = record.transaction, notifier.keys.screenshots
    if not record.awaits_email:
        return "goes only by email, and the team has no address"
    if await _may_show_distress(notifier, record):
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
    return None


async def read(notifier: Notifier, record: Record) -> Screenshot | None:
    stored = await notifier.store.call("HGET", record.key.name, "screenshot")
    return await asyncio.to_thread(Screenshot.read, stored) if stored else None


async def _may_show_distress(notifier: Notifier, record: Record) -> bool:
    """A report that names no call or conversation may show any of its user's."""
    report = record.report
    if report.conversations or not report.user_id:
        return await withholding.any_marked(record.transaction, report.conversations)
    held = await users.holdings(notifier.store, report.user_id)
    return any([each.policy.withheld async for each in notifier.records.each(held.records, "head")])
