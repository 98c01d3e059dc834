"""What is remembered of distress, as hashes only.

A conversation is withheld once it has had distress, or has been erased. No bug report quotes its turns.
"""

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel

from griot.notifications.storage.keys import Conversation, Key
from griot.notifications.storage.transaction import Transaction

MAX_SEEN = 1000
_FIELD = "thread"


def mark(transaction: Transaction, conversations: Iterable[Conversation]) -> None:
    for conversation in conversations:
        transaction.write("HSET", transaction.keys.withheld(conversation), "private", 1)


def expect_unmarked(transaction: Transaction, conversations: Iterable[Conversation]) -> None:
    for conversation in conversations:
        transaction.expect(transaction.keys.withheld(conversation), "private", None)


async def any_marked(transaction: Transaction, conversations: Iterable[Conversation]) -> bool:
    return any(
        [
            await transaction.read(transaction.keys.withheld(conversation), "private")
            for conversation in conversations
        ]
    )


class Heard(BaseModel):
    """The statements of one conversation, or of one app's user."""

    report: str = ""
    """The latest, which further words may join."""
    seen: dict[str, str] = {}
    """Each statement's fingerprint and its report, oldest first."""


async def read_heard(transaction: Transaction, key: Key) -> Heard:
    return await transaction.read_state(key, _FIELD, Heard)


def write_heard(transaction: Transaction, key: Key, heard: Heard) -> None:
    heard.seen = dict(islice(heard.seen.items(), max(len(heard.seen) - MAX_SEEN, 0), None))
    transaction.write("HSET", key, _FIELD, heard.model_dump_json())
