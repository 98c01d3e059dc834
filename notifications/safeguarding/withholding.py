"""What is remembered of distress, as hashes only.

A private call or conversation has had distress, or has been erased. No bug report quotes its turns.
A thread is the distress of one call, one conversation, or one app's user.
"""

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel

from griot.notifications.storage.keys import Key, Place
from griot.notifications.storage.transaction import Transaction

MAX_SEEN = 1000
_FIELD = "thread"


def mark(transaction: Transaction, places: Iterable[Place]) -> None:
    for place in places:
        transaction.write("HSET", transaction.keys.private(place), "private", 1)


def expect_unmarked(transaction: Transaction, places: Iterable[Place]) -> None:
    for place in places:
        transaction.expect(transaction.keys.private(place), "private", None)


async def any_marked(transaction: Transaction, places: Iterable[Place]) -> bool:
    return any([await transaction.read(transaction.keys.private(place), "private") for place in places])


class Thread(BaseModel):
    report: str = ""
    """The latest, which further words may join."""
    seen: dict[str, str] = {}
    """Each statement's fingerprint and its report, oldest first."""


async def read_thread(transaction: Transaction, key: Key) -> Thread:
    return await transaction.read_state(key, _FIELD, Thread)


def write_thread(transaction: Transaction, key: Key, thread: Thread) -> None:
    thread.seen = dict(islice(thread.seen.items(), max(len(thread.seen) - MAX_SEEN, 0), None))
    transaction.write("HSET", key, _FIELD, thread.model_dump_json())
