"""Jobs: what a worker can be asked to do. A job carries ids only, and is harmless to repeat."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from griot.config.context import Mode
from griot.notifications.clock import later, ms
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction

TIMERS, RECEIPTS, ULTRAVOX, TOOLS, CALLS = LANES = ("timers", "receipts", "ultravox", "tools", "calls")
"""The lanes that every worker serves. Each provider of alerts adds one."""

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


class FetchTranscript(_Job, frozen=True):
    name: Literal["transcript"] = "transcript"
    lane: str = ULTRAVOX
    call_id: str
    failures: int = 0
    reviewed: bool = False
    """Another job reviews it, so it is fetched only if a report lacks it."""


class CompleteCall(_Job, frozen=True):
    name: Literal["complete_call"] = "complete_call"
    lane: str = CALLS
    call_id: str
    may_be_foreign: bool = False
    """It came by the webhook for a whole Ultravox account, which may serve other products too."""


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
    | FetchTranscript
    | CompleteCall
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
