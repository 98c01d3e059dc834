"""Jobs: what a worker can be asked to do. A job carries ids only, and is harmless to repeat."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter

from griot.config.context import Mode
from griot.notifications.clock import later, ms
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

LANES = ("timers", "receipts", "ultravox", "tools", "ends", "calls")
"""The lanes that every worker serves. Each provider of alerts adds one. Only version 0.2 adds to `calls`."""
TIMERS, RECEIPTS, ULTRAVOX, TOOLS, ENDS, CALLS = LANES

TIMER_POLL_SECONDS = 1


class _Job(BaseModel, frozen=True):
    lane: str = TIMERS
    urgent: bool = False
    resumed: bool = False
    """An earlier run of it was cut short."""
    crashes: int = 0


class Deliver(_Job, frozen=True):
    name: Literal["deliver"] = "deliver"
    ref: str
    due_ms: int
    """The delivery's due time. If that has changed, the job is stale."""


class CheckReceipt(_Job, frozen=True):
    name: Literal["check_receipt"] = "check_receipt"
    lane: str = RECEIPTS
    ref: str


class Escalate(_Job, frozen=True):
    name: Literal["escalate"] = "escalate"
    urgent: bool = True
    due_ms: int
    """Equal jobs share one timer, so this keeps timers for different times apart."""


class WarnOfDeadAlert(_Job, frozen=True):
    name: Literal["warn_of_dead_alert"] = "warn_of_dead_alert"
    urgent: bool = True
    report_id: str


class EndConversation(_Job, frozen=True, serialize_by_alias=True):
    """Its stored names are those of version 0.2, whose workers can thus pass its timers on to its lane."""

    name: Literal["complete_call", "transcript"] = "complete_call"
    lane: str = ENDS
    mode: Mode = "voice"
    id: str = Field(alias="call_id")
    may_be_foreign: bool = True
    """The webhook for a whole Ultravox account tells of other products' calls too."""

    @classmethod
    def of(cls, conversation: Conversation, *, may_be_foreign: bool = True) -> Self:
        return cls(mode=conversation.mode, call_id=conversation.id, may_be_foreign=may_be_foreign)

    @property
    def conversation(self) -> Conversation:
        return Conversation(self.mode, self.id)


class RunTool(_Job, frozen=True):
    name: Literal["run_tool"] = "run_tool"
    lane: str = TOOLS
    call_id: str
    task: str


class CheckUse(_Job, frozen=True):
    name: Literal["check_use"] = "check_use"
    lane: str = TOOLS
    mode: Mode
    id: str
    """Of the call or chat."""
    task: str
    use_id: str


class EndGrace(_Job, frozen=True):
    name: Literal["end_grace"] = "end_grace"
    conversation_id: str


class FinishErasure(_Job, frozen=True):
    name: Literal["finish_erasure"] = "finish_erasure"
    lane: str = ULTRAVOX
    report_id: str
    """A safeguarding report that its user's erasure has held."""
    call_id: str | None


class CompareVariants(_Job, frozen=True):
    name: Literal["compare_arms"] = "compare_arms"
    due_ms: int


class Housekeeping(_Job, frozen=True):
    name: Literal["housekeeping"] = "housekeeping"
    due_ms: int


Job = (
    Deliver
    | CheckReceipt
    | Escalate
    | WarnOfDeadAlert
    | EndConversation
    | RunTool
    | CheckUse
    | EndGrace
    | FinishErasure
    | CompareVariants
    | Housekeeping
)
_JOB: TypeAdapter[Job] = TypeAdapter(Annotated[Job, Field(discriminator="name")])


def decode(text: str) -> Job:
    """Raises ValueError."""
    return _JOB.validate_json(text)


def enqueue(transaction: Transaction, job: Job, due: datetime | None = None) -> None:
    """The job runs at least once if the transaction commits, and no earlier than `due`."""
    text = job.model_dump_json()
    if due is None or due <= transaction.at:
        transaction.write("XADD", transaction.keys.jobs(job.lane, job.urgent), "*", "job", text)
        return
    transaction.write("ZADD", transaction.keys.timers, ms(due), text)
    if due < later(TIMER_POLL_SECONDS, transaction.at):
        transaction.after_commit.append(transaction.store.timer_soon.set)


def cancel(transaction: Transaction, job: Job) -> None:
    """Remove its timer, if it has not come due."""
    transaction.write("ZREM", transaction.keys.timers, job.model_dump_json())


async def add(store: Store, job: Job, due: datetime | None = None) -> None:
    """A job that goes with no other write."""
    enqueue(transaction := Transaction(store), job, due)
    await transaction.commit()
