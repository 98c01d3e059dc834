"""What each contact has been sent: their flood window, their latest alert, and each message's record."""

import asyncio
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from griot.notifications.clock import ms
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

_WINDOW = "gate"


class Window(BaseModel):
    """A contact's recent pings, with the time of each."""

    pings: dict[str, datetime] = {}
    critical: dict[str, datetime] = {}
    summary: str | None = None
    """The record that collects what there was no room for."""


async def read_window(transaction: Transaction, destination: str) -> Window:
    return await transaction.read_state(transaction.keys.phone(destination), _WINDOW, Window)


def write_window(transaction: Transaction, destination: str, window: Window) -> None:
    transaction.write("HSET", transaction.keys.phone(destination), _WINDOW, window.model_dump_json())


def set_latest(transaction: Transaction, destination: str, record_id: str, at: datetime) -> None:
    transaction.write("HSET", transaction.keys.phone(destination), "latest", f"{ms(at)} {record_id}")


async def latest(store: Store, destinations: Iterable[str]) -> str:
    """The record most recently sent to any of them, or an empty string."""
    found = await asyncio.gather(
        *(store.call("HGET", store.keys.phone(id).name, "latest") for id in destinations)
    )
    return str(max(filter(None, found), default="")).partition(" ")[2]


def add_message(transaction: Transaction, provider_id: str, record_id: str) -> None:
    transaction.write("SET", transaction.keys.message(provider_id), record_id)


async def subject_of(store: Store, provider_id: str) -> str | None:
    """The record that a message of ours was about."""
    id: str | None = await store.call("GET", store.keys.message(provider_id).name)
    return id
