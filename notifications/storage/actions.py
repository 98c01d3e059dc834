"""Actions: what one press of a button changed, and its result. Both are kept for an hour.

They hold ids, states and counts, and never what anyone said or typed, so erasure need not reach them.
"""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from griot.config.log import log
from griot.config.text import with_prefix
from griot.notifications.clock import later, now
from griot.notifications.storage.lease import Lease, leased
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

UNDONE = "undone"
"""The kind of change that takes another back."""


class Result(BaseModel):
    text: str = ""
    """Empty until the action has finished."""
    about: str = ""
    """The id of its record, if it has one."""
    undo: str = ""
    """The kind of its changes that Undo takes back."""
    undone: bool = False
    then: str | None = None
    """The page to show it on, if the request does not tell."""
    notes: list[str] = []
    """Digests of the notes that were saved with it."""
    details: dict[str, Any] = {}
    """For a page that says more than the text."""
    at: datetime = Field(default_factory=now)


@dataclass(frozen=True)
class Action:
    store: Store
    owner: str
    """Nobody else can open its result, or undo it."""
    id: str

    def turn(self) -> AbstractAsyncContextManager[Lease]:
        """Waits while any other request is working on it."""
        return leased(self.store, self.store.keys.acting(self.id))

    def add_change(
        self, transaction: Transaction, kind: str, subject: str, value: str, *, can_undo: bool = False
    ) -> None:
        """In the transaction that makes the change, so even an action that is cut off has a true account."""
        transaction.write("HSET", transaction.keys.changes(self.id), f"{kind}:{subject}", value)
        unfinished = Result(undo=kind if can_undo else "").model_dump_json()
        transaction.write("HSETNX", transaction.keys.results(self.owner), self.id, unfinished)

    async def changes(self, kind: str) -> dict[str, str]:
        """The values of this kind, by subject, over every attempt."""
        return with_prefix(await self.store.fields(self.store.keys.changes(self.id)), f"{kind}:")

    async def result(self) -> Result | None:
        return (await results(self.store, self.owner)).get(self.id)

    async def save(self, result: Result) -> None:
        """It also clears away the owner's expired results."""
        transaction, key = Transaction(self.store), self.store.keys.results(self.owner)
        stored = await self.store.call("HKEYS", key.name)
        for id in stored - (await results(self.store, self.owner)).keys():
            transaction.write("HDEL", key, id)
        transaction.write("HSET", key, self.id, result.model_dump_json())
        await transaction.commit()


async def results(store: Store, owner: str) -> dict[str, Result]:
    """By their actions' ids, newest first."""
    key, found = store.keys.results(owner), {}
    for id, text in (await store.fields(key)).items():
        try:
            found[id] = Result.model_validate_json(text)
        except ValueError:
            log.error("state.unreadable", extra={"state": Result.__name__})
    newest = sorted(found.items(), key=lambda each: each[1].at, reverse=True)
    return {id: result for id, result in newest if result.at > later(-key.seconds)}
