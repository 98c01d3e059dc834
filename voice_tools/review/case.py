"""One conversation while it is being read. It is all in memory, so it outlasts a Redis that fails."""

import asyncio
from dataclasses import dataclass, field
from typing import Self

from griot.config.review import Rule
from griot.notifications.delivery.submit import Intake
from griot.notifications.retry import SendError
from griot.notifications.safeguarding import withholding
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction
from griot.voice_tools.conversations import chats, records, unread
from griot.voice_tools.conversations.records import CallRecord
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.conversations.transcript import Step, Transcript
from griot.voice_tools.conversations.unread import Unread
from griot.voice_tools.review.analysis.questions import FieldValue
from griot.voice_tools.review.judge import Finding


@dataclass
class Case:
    conversation: Conversation
    record: CallRecord
    session: Session
    kept: list[Step]
    """Those of a chat in the day's sample."""
    unread: Unread
    stage: str | None
    heard: set[str]
    """The fingerprints of the statements that had been reported when it was opened."""
    is_withheld: bool
    """There has been distress in it, or may have been. Once true, it stays so."""
    may_go_on: bool
    """It is a call whose end has not been heard of."""
    had_session: bool
    """An old call has only its record."""
    analyses_again: bool = False
    is_past_waiting: bool = False
    """It is about to be erased, so the daily ceiling does not apply."""

    transcript: Transcript | None = None
    """For a chat, its unread steps."""
    findings: dict[Rule, Finding] = field(default_factory=dict)
    answers: dict[str, FieldValue] = field(default_factory=dict)
    error: SendError | None = None
    """Why a reading could not be done."""
    is_unread: bool = True
    """A reading for distress has yet to be done."""

    @classmethod
    async def open(cls, intake: Intake, conversation: Conversation) -> Self:
        store = intake.notifier.store
        # Before its unread steps, so that none is taken for read.
        kept = await chats.kept(store, conversation) if conversation.mode == "chat" else []
        (record, session), had_session, held, stage, heard = await asyncio.gather(
            records.current(store, conversation),
            _has_session(store, conversation),
            unread.read(store, conversation),
            records.read_stage(Transaction(store), conversation),
            withholding.read_heard(Transaction(store), store.keys.heard(*conversation)),
        )
        is_withheld = await session.is_withheld(intake, conversation)
        may_go_on = conversation.mode == "voice" and session.exists and record.state != "ended"
        return cls(
            conversation,
            record,
            session,
            kept,
            held,
            stage,
            set(heard.seen),
            is_withheld,
            may_go_on,
            had_session,
        )

    async def look_again(self, intake: Intake) -> None:
        """For distress that others have heard meanwhile. A Redis that has lost the session cannot say."""
        self.is_withheld = self.is_withheld or await self.session.is_withheld(intake, self.conversation)
        if self.had_session and not self.is_withheld:
            self.is_withheld = not await _has_session(intake.notifier.store, self.conversation)

    @property
    def is_call(self) -> bool:
        return self.conversation.mode == "voice"

    @property
    def whole(self) -> Transcript | None:
        """All that is held of it."""
        return Transcript(self.kept) if self.kept and self.transcript else self.transcript

    @property
    def was_given_up(self) -> str | None:
        """Why its analysis was, unless more has been said since."""
        if self.is_call:
            return self.record.analysis_error if self.stage == "finished" else None
        return self.unread.given_up

    @property
    def is_cleared(self) -> bool:
        """Whether the team and a CRM may have its words."""
        return not (self.is_unread or self.is_withheld)

    @property
    def conversations(self) -> list[Conversation]:
        return self.session.conversations(self.conversation)


async def _has_session(store: Store, conversation: Conversation) -> bool:
    return await store.any_exists([store.keys.session(conversation).name])
