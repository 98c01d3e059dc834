"""What is known of the telephone line under a call that Griot connected. It is kept in the call's session."""

from typing import Literal, Self

from pydantic import BaseModel

from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.sessions import Session, call_conversation

Outcome = Literal["answered", "voicemail", "busy", "no_answer", "failed", "transferred"]
_MEMORY = "griot:line"


class Line(BaseModel, frozen=True):
    sid: str = ""
    """Twilio's id for it."""
    caller_id: str | None = None
    """Our number, if the caller has none to show in a transfer."""
    outbound: bool = False
    brief: str = ""
    join_url: str | None = None
    """Of an outbound call, for when it is answered."""
    outcome: Outcome | None = None
    left_agent: bool = False
    """A transfer has cut the stream, whether or not anyone then answered."""
    dropped: bool = False
    """The stream failed."""

    @classmethod
    def of(cls, session: Session) -> Self:
        return cls.model_validate_json(session.memory.get(_MEMORY, "{}"))

    def outcome_after(self, end_reason: str | None) -> Outcome | None:
        """Twilio's word may be lost."""
        if not self.outcome and self.outbound and end_reason == "unjoined":
            return "no_answer" if self.sid else "failed"
        return self.outcome

    def excuses(self, end_reason: str | None) -> bool:
        """Whether it explains a call's end, which is then no failure whatever Ultravox calls it."""
        return self.left_agent or self.outcome == "voicemail" or (self.outbound and end_reason == "unjoined")


async def edit_line(store: Store, call_id: str, **changes: object) -> None:
    conversation = call_conversation(call_id)

    async def write(transaction: Transaction) -> None:
        line = Line.model_validate_json(
            await sessions.read_memory(transaction, conversation, _MEMORY) or "{}"
        )
        if not await sessions.is_erased(transaction, conversation):
            stored = line.model_copy(update=changes).model_dump_json(exclude_defaults=True)
            sessions.write_memory(transaction, conversation, _MEMORY, stored)

    await transact(store, write)
