"""Keeping some of the Ultravox account's places free for incoming calls.

A call that rings holds one until it is answered or times out, and cannot be ended sooner. Whether the
account counts it as active is not documented, so such calls are counted here too, perhaps twice.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from griot.notifications.retry import SendError
from griot.notifications.storage.lease import leased
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import refund, spend
from griot.voice_tools.ultravox.client import CallNotCreated, Ultravox

KEPT_FREE = 2
JOIN_SECONDS = 120
"""Twilio's queue, the ringing, and up to 30 s to tell a person from a machine."""
_SMALLEST_PLAN = 5
_FULL = "outbound calls have used their places at Ultravox, and the rest are kept for incoming ones"


@asynccontextmanager
async def taking_one(store: Store, ultravox: Ultravox, id: str) -> AsyncIterator[None]:
    """Around the creation of an outbound call, one at a time. Raises CallNotCreated."""
    async with leased(store, store.keys.quota("taking-a-place", seconds=60)):
        allowed, active = _SMALLEST_PLAN, 0
        with suppress(SendError, TimeoutError):
            allowed, active = await asyncio.wait_for(ultravox.places(), 3)
        if allowed:
            try:
                await spend(store, _ringing(store, id, max(allowed - KEPT_FREE, 1) - active), by=id)
            except LimitReached as full:
                raise CallNotCreated(429, _FULL, min(full.wait_ms / 1000, 30), is_fault=False) from None
        try:
            yield
        except Exception:
            await give_back(store, id)
            raise


async def give_back(store: Store, id: str) -> None:
    """Its call was never created, or has been answered and so counts as active."""
    await in_time(refund(store, _ringing(store, id, 0)), 0.2)


def _ringing(store: Store, id: str, limit: int) -> Quota:
    return Quota(store.keys.quota("ringing", seconds=JOIN_SECONDS), id, max(limit, 0), JOIN_SECONDS)
