"""What tools need from the world: Redis in service, plain memory in tests and evals."""

from collections.abc import Sequence
from typing import Protocol

import httpx

from griot.config.context import Context
from griot.notifications.channels.twilio import Twilio
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.figures import counts
from griot.notifications.figures.counts import Measure
from griot.notifications.reports.submission import Submission, Submitted
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import Conversation, Keys
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, refund, spend
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.distress import Reporter


class ToolState(Reporter, Protocol):
    """Any method may raise StoreError. With no store, a background tool runs at once."""

    keys: Keys
    http: httpx.AsyncClient | None
    """None where tools may not be forwarded."""

    twilio: Twilio | None

    async def is_withheld(self, session: Session, conversation: Conversation) -> bool:
        """Whether there has been distress there, or may have been."""

    async def remember(self, conversation: Conversation, name: str, value: str) -> None: ...

    async def count(self, measures: Sequence[Measure], context: Context) -> None: ...

    async def spend(self, quota: Quota, by: str) -> None:
        """Raises Duplicate or LimitReached."""

    async def refund(self, quota: Quota) -> None: ...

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

    async def remember(self, conversation: Conversation, name: str, value: str) -> None:
        await sessions.remember(self._store, conversation, name, value)

    async def count(self, measures: Sequence[Measure], context: Context) -> None:
        transaction = Transaction(self._store)
        for measure in measures:
            counts.count(transaction, measure, context)
        await transaction.commit()

    async def spend(self, quota: Quota, by: str) -> None:
        await spend(self._store, quota, by=by)

    async def refund(self, quota: Quota) -> None:
        await refund(self._store, quota)

    async def submit(self, submission: Submission) -> Submitted:
        return await self._intake.submit(submission)

    def note_failure(self, tool: str, error: Exception) -> None:
        cause = "timeout" if isinstance(error, TimeoutError) else type(error).__name__
        self._failures.tool_failed(tool, error.reason if isinstance(error, SendError) else cause)
