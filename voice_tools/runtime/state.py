"""What tools need from the world: Redis in service, plain memory in tests and evals."""

import secrets
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Protocol, TypeVar

import httpx

from griot.config.context import Context
from griot.config.log import log
from griot.notifications.channels.twilio import Twilio
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.figures import counts
from griot.notifications.figures.counts import Measure
from griot.notifications.reports.submission import Submission, Submitted
from griot.notifications.retry import SendError
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import Conversation, Keys
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.distress import Reporter
from griot.voice_tools.runtime.uses import Edit

T = TypeVar("T")


class ToolState(Reporter, Protocol):
    """Any method may raise StoreError."""

    keys: Keys
    http: httpx.AsyncClient | None
    """None where tools may not be forwarded."""

    twilio: Twilio | None

    async def is_withheld(self, session: Session, conversation: Conversation) -> bool:
        """Whether there has been distress there, or may have been."""

    async def recall(self, conversation: Conversation, name: str) -> str:
        """Empty if nothing is remembered under that name."""

    async def edit(
        self, conversation: Conversation, decide: Callable[[Edit], T], since: datetime | None = None
    ) -> T:
        """Raises LimitReached, or UserErased if the conversation was erased `since` then."""

    async def count(self, measures: Sequence[Measure], context: Context) -> None: ...

    def note_failure(self, tool: str, error: Exception) -> None: ...


class RedisToolState:
    def __init__(self, intake: Intake, failures: Failures, twilio: Twilio | None) -> None:
        self.twilio = twilio
        self._failures = failures
        self.keys = intake.notifier.keys
        self.http: httpx.AsyncClient | None = intake.notifier.clients.http
        self.store: Store | None = intake.notifier.store
        self._intake = intake
        self._store = intake.notifier.store

    async def session(self, conversation: Conversation) -> Session:
        return await sessions.read(self._store, conversation)

    async def is_withheld(self, session: Session, conversation: Conversation) -> bool:
        return await session.is_withheld(self._intake, conversation)

    async def recall(self, conversation: Conversation, name: str) -> str:
        return await sessions.recall(self._store, conversation, name) or ""

    async def edit(
        self, conversation: Conversation, decide: Callable[[Edit], T], since: datetime | None = None
    ) -> T:
        async def apply(transaction: Transaction) -> T:
            memory = await sessions.read_all_memory(transaction, conversation)
            decided = decide(edit := Edit(conversation, memory or {}, is_erased=memory is None))
            if since:
                users.unless_erased(transaction, since, None, [conversation])
            if edit.spent:
                transaction.spend(edit.spent, secrets.token_hex(4))
            for tool, use_id in edit.refunds:
                transaction.refund(self.keys.tool_limit(tool, conversation), use_id)
            if memory is None:
                log.info("session.erased", extra={conversation.mode: conversation.id})
                return decided
            for name, value in edit.writes.items():
                sessions.replace_memory(transaction, conversation, name, memory.get(name), value)
            for job, due in edit.jobs.items():
                if due:
                    jobs.enqueue(transaction, job, due)
                else:
                    jobs.cancel(transaction, job)
            return decided

        return await transact(self._store, apply, replicated=True)

    async def count(self, measures: Sequence[Measure], context: Context) -> None:
        transaction = Transaction(self._store)
        for measure in measures:
            counts.count(transaction, measure, context)
        await transaction.commit()

    async def submit(self, submission: Submission) -> Submitted:
        return await self._intake.submit(submission)

    def note_failure(self, tool: str, error: Exception) -> None:
        cause = "timeout" if isinstance(error, TimeoutError) else type(error).__name__
        self._failures.tool_failed(tool, error.reason if isinstance(error, SendError) else cause)
