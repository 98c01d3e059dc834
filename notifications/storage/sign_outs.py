"""The console's sessions that have been ended, for as long as a copy of their cookie would still work."""

from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import write


async def add(store: Store, session_id: str, seconds: int) -> None:
    await write(store, "HSET", store.keys.quota("signed-out", session_id, seconds=seconds), "ended", 1)


async def has(store: Store, session_id: str) -> bool:
    return await store.any_exists([store.keys.quota("signed-out", session_id).name])
