"""A background tool's run. It is kept with the call, so that it outlives the process that started it."""

import secrets
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from griot.notifications.clock import now
from griot.notifications.reports.report import fingerprint
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, UserErased, transact
from griot.voice_tools.conversations import sessions


class Task(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    tool: str
    request: dict[str, Any]
    state: Literal["queued", "running", "finished", "sent"] = "queued"
    result: dict[str, Any] | None = None
    """The tool's reply, as JSON."""
    failed: bool = False
    queued_at: datetime = Field(default_factory=now)


def task_name(tool: str, arguments: BaseModel) -> str:
    """The same for the same arguments, so that a repeat finds the first run."""
    return f"task:{fingerprint(tool + arguments.model_dump_json())}"


async def start(
    store: Store, conversation: Conversation, name: str, task: Task, quota: Quota, *, once: bool
) -> Task:
    """Queue a task, or return the same one if it is under way or, with `once`, has succeeded."""

    async def add(transaction: Transaction) -> Task:
        if await sessions.is_erased(transaction, conversation):
            raise UserErased
        earlier = await _read(transaction, conversation, name)
        if earlier and (earlier.result is None or (once and not earlier.failed)):
            return earlier
        transaction.spend(quota, task.id)
        _write(transaction, conversation, name, task)
        jobs.enqueue(transaction, jobs.RunTool(call_id=conversation.id, task=name))
        return task

    return await transact(store, add)


async def take(store: Store, conversation: Conversation, name: str) -> Task | None:
    """Mark a queued task as running, and return it as it was before."""

    async def mark(transaction: Transaction) -> Task | None:
        task = await _read(transaction, conversation, name)
        if task and task.state == "queued":
            _write(transaction, conversation, name, task.model_copy(update={"state": "running"}))
        return task

    return await transact(store, mark)


async def save(store: Store, conversation: Conversation, name: str, task: Task) -> None:
    """Unless it was erased, or another run has replaced it. A failure does not count towards the limit."""

    async def replace(transaction: Transaction) -> None:
        stored = await _read(transaction, conversation, name)
        if stored and stored.id == task.id:
            _write(transaction, conversation, name, task)
            if task.failed:
                transaction.refund(store.keys.tool_limit(task.tool, conversation), task.id)

    await transact(store, replace)


async def _read(transaction: Transaction, conversation: Conversation, name: str) -> Task | None:
    stored = await sessions.read_memory(transaction, conversation, name)
    return Task.model_validate_json(stored) if stored else None


def _write(transaction: Transaction, conversation: Conversation, name: str, task: Task) -> None:
    sessions.write_memory(transaction, conversation, name, task.model_dump_json())
