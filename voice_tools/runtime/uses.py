"""One use of a tool, as it is kept with its conversation so that any process can tell a repeat.

Nothing here does I/O: each function decides on an `Edit`, which is then applied in one step.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from griot.notifications.clock import later, now
from griot.notifications.storage.jobs import CheckUse, Job
from griot.notifications.storage.keys import HOUR, Conversation, digest
from griot.notifications.storage.quota import Quota
from griot.voice_tools.runtime.reply import Reply

PREFIX = "task:"
"""Of a use's name in its conversation's memory. The rest is a fingerprint of its tool and arguments."""
ASK_AGAIN_SECONDS = 120
"""How long an outcome waits for the agent to ask again, before the team is told."""
REPLY = TypeAdapter(Reply)
_SET_BY = "griot:set-by:"
"""Before a remembered value's name: the tool that last changed it."""
_LATEST = "griot:latest:"
"""Before a tool's name: the id of its latest use."""


@dataclass
class Edit:
    conversation: Conversation
    memory: Mapping[str, str]
    is_erased: bool = False
    """If so, nothing is written."""
    writes: dict[str, str | None] = field(default_factory=dict)
    spent: Quota | None = None
    refunds: list[tuple[str, str]] = field(default_factory=list)
    """Each a tool's name and a use's id."""
    jobs: dict[Job, datetime | None] = field(default_factory=dict)
    """When each is due. None cancels its timer."""

    def write(self, name: str, value: str | None) -> None:
        self.writes[name] = value


class Use(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    tool: str
    request: dict[str, Any]
    """Only a background tool's is kept, for the worker."""
    state: Literal["queued", "running", "finished", "sent"] = "queued"
    """`sent` once the agent has been given its result."""
    result: dict[str, Any] | None = None
    failed: bool = False
    """It did nothing, so it is not counted."""
    queued_at: datetime = Field(default_factory=now)
    lost_at: datetime | None = None
    """If it has no result by then, its process has died."""
    key: str = ""
    """Its idempotency key."""
    given: dict[str, str] = {}
    """A fingerprint of each argument."""
    recalled: dict[str, str] = {}
    """A digest of each remembered value that it read."""
    is_undone: bool = False
    is_kept: bool = True
    """Once it is sent, for a limit, for deduplication, or for a repeat that is waiting for it."""

    @property
    def reply(self) -> Reply | None:
        return REPLY.validate_python(self.result) if self.result else None

    @property
    def status(self) -> str | None:
        return self.result["status"] if self.result else None

    @property
    def is_lost(self) -> bool:
        return not self.result and self.lost_at is not None and self.lost_at < now()

    def finish(self, reply: Reply) -> None:
        self.state, self.failed = "finished", not reply.is_counted
        self.result, self.request = REPLY.dump_python(reply, mode="json"), {}


def read(stored: str | None) -> Use | None:
    return Use.model_validate_json(stored) if stored else None


def repeated(
    memory: Mapping[str, str], conversation: Conversation, name: str, *, deduplicate: bool
) -> Use | None:
    """The earlier use, if a new one with its name would be a repeat."""
    if not (earlier := read(memory.get(name))):
        return None
    if earlier.state != "sent":  # It is still running, or its result is waiting.
        return earlier
    if earlier.failed or not _still_stands(earlier, memory, conversation):
        return None
    return earlier if deduplicate or earlier.status == "unsure" else None


def begin(edit: Edit, name: str, use: Use, quota: Quota) -> None:
    earlier = read(edit.memory.get(name))
    if earlier and earlier.status == "unavailable" and _still_stands(earlier, edit.memory, edit.conversation):
        use.key = earlier.key or use.key
    edit.spent = quota
    edit.write(_LATEST + use.tool, use.id)
    _write(edit, name, use)


def save(edit: Edit, name: str, use: Use) -> None:
    """Unless another use has replaced it."""
    stored = read(edit.memory.get(name))
    if stored and stored.id != use.id:
        return
    use.is_kept = use.is_kept or bool(stored and stored.is_kept)
    use.is_undone = bool(stored and stored.is_undone)
    if use.failed:
        edit.refunds.append((use.tool, use.id))
    _write(edit, name, use)


def remember(edit: Edit, tool: str, name: str, value: str) -> None:
    if edit.memory.get(name) != value:
        edit.write(name, value)
        edit.write(_SET_BY + name, tool)


def allow_again(edit: Edit, tool: str, given: Mapping[str, str]) -> dict[str, str]:
    """Undo a tool's uses that were `given` these arguments.

    Returns what the undoing tool has thereby read: once that tool is used again, undoing is no repeat.
    """
    stored = {
        name: Use.model_validate_json(each) for name, each in edit.memory.items() if name.startswith(PREFIX)
    }
    done = {
        name: use
        for name, use in stored.items()
        if use.tool == tool and use.result and not use.failed and given.items() <= use.given.items()
    }
    for name, use in done.items():
        use.state, use.is_undone = "sent", True
        _write(edit, name, use)
    if done:
        latest = max(done, key=lambda name: done[name].queued_at)
        edit.write(latest, None)
        edit.refunds.append((tool, done[latest].id))
    return {_LATEST + tool: digest_of(edit.memory, _LATEST + tool)}


def digest_of(memory: Mapping[str, str], name: str) -> str:
    return digest(memory.get(name, ""))


def _write(edit: Edit, name: str, use: Use) -> None:
    """Until the agent has its result, a timer stands by in case this process dies."""
    is_needed = use.state != "sent" or use.is_kept or use.status in ("unavailable", "unsure")
    edit.write(name, use.model_dump_json() if is_needed else None)
    check = CheckUse(mode=edit.conversation.mode, id=edit.conversation.id, task=name, use_id=use.id)
    due = {"sent": None, "finished": later(ASK_AGAIN_SECONDS)}
    edit.jobs[check] = due.get(use.state, use.lost_at)


def _still_stands(use: Use, memory: Mapping[str, str], conversation: Conversation) -> bool:
    """Whether the same arguments would still mean the same thing."""
    if conversation.mode == "chat" and later(HOUR, use.queued_at) < now():  # A chat has no end.
        return False
    by_others = (name for name in use.recalled if memory.get(_SET_BY + name) != use.tool)
    return not use.is_undone and all(digest_of(memory, name) == use.recalled[name] for name in by_others)
