"""What is known of the telephone line under a call that Griot connected. It is kept in the call's session."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel

from griot.notifications.clock import later, now
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.sessions import Session, call_conversation

Outcome = Literal["answered", "voicemail", "busy", "no_answer", "failed", "transferred"]
TRANSFER = "transfer"
"""The end reason of a call that a transfer has cut. Ultravox has none for that."""
_MEMORY = "griot:line"
ASK_SECONDS = 5
"""How long Twilio is given to answer a request for a transfer."""
_OUTCOME_SECONDS = 120
"""More than ringing someone, and asking them to press a key, can take."""


class Line(BaseModel, frozen=True):
    sid: str = ""
    """Twilio's id for it."""
    caller_id: str | None = None
    """What a transfer shows, if the caller has no number to show. Empty if we have none either."""
    outbound: bool = False
    brief: str = ""
    join_url: str | None = None
    """Of an outbound call, for when it is answered."""
    place: str = ""
    """What holds an outbound call's place at Ultravox until then."""
    outcome: Outcome | None = None
    destination: str = ""
    asked_at: datetime | None = None
    """When Twilio was asked for a transfer to the destination, unless it surely did nothing."""
    is_asking: bool = False
    left_agent: bool = False
    """A transfer is known to have cut the stream, whether or not anyone then answered."""
    stream_error: bool = False
    """Twilio reported one, other than that of a stream that Ultravox has closed."""
    dropped: bool = False
    """The stream failed."""

    @classmethod
    def of(cls, session: Session) -> Self:
        return cls.model_validate_json(session.memory.get(_MEMORY, "{}"))

    def has_left(self, at: datetime) -> bool:
        """Whether a transfer had cut the stream by that time, or was about to."""
        is_recent = self.asked_at is not None and at < later(2 * ASK_SECONDS, self.asked_at)
        return self.left_agent or (self.is_asking and is_recent)

    def awaits_outcome(self) -> bool:
        """Of a transfer."""
        is_recent = self.asked_at and now() < later(_OUTCOME_SECONDS, self.asked_at)
        return bool(is_recent and self.outcome in (None, "answered"))

    def end_reason(self, given: str | None, ended_at: datetime | None) -> str | None:
        """From the one that Ultravox gives."""
        is_cut = given not in (None, "system_error") and self.has_left(ended_at or now())
        return TRANSFER if is_cut else given

    def outcome_after(self, end_reason: str | None) -> Outcome | None:
        """Twilio's word may be lost."""
        if not self.outcome and self.outbound and end_reason == "unjoined":
            return "no_answer" if self.sid else "failed"
        return self.outcome

    def excuses(self, end_reason: str | None) -> bool:
        """Whether it explains a call's end, which is then no failure whatever Ultravox calls it."""
        return self.outcome == "voicemail" or (self.outbound and end_reason == "unjoined")


async def change_line(transaction: Transaction, call_id: str, change: Callable[[Line], Line]) -> Line:
    """Returns it as it was."""
    conversation = call_conversation(call_id)
    line = Line.model_validate_json(await sessions.read_memory(transaction, conversation, _MEMORY) or "{}")
    if (new := change(line)) != line and not await sessions.is_erased(transaction, conversation):
        sessions.write_memory(transaction, conversation, _MEMORY, new.model_dump_json(exclude_defaults=True))
    return line


async def edit_line(store: Store, call_id: str, **changes: object) -> Line:
    """Returns it as it was."""
    return await transact(
        store,
        lambda transaction: change_line(transaction, call_id, lambda line: line.model_copy(update=changes)),
    )
