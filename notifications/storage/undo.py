"""What one press of a button changed, so that it can be taken back."""

from collections import defaultdict
from typing import Any

from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction


def note(transaction: Transaction, undo_id: str, report_id: str, before: str, after: str) -> None:
    transaction.write("HSET", transaction.keys.undo(undo_id), report_id, f"{before} {after}")


async def read(store: Store, undo_id: str) -> dict[Any, list[str]]:
    """The reports' ids, by their states before and after."""
    changed = defaultdict(list)
    for id, states in (await store.fields(store.keys.undo(undo_id))).items():
        changed[tuple(states.split())].append(id)
    return changed
