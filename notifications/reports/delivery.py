"""One message that a record owes to one destination, and the attempts to send it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

DeliveryState = Literal["pending", "sending", "sent", "delivered", "dead", "summarised", "cancelled"]

ERASURE = "erasure"
"""The cause of the alert which says that a safeguarding report's user has been erased."""


class Attempt(BaseModel):
    at: datetime
    outcome: Literal["started", "accepted", "failed", "interrupted"] = "started"
    error: str | None = None
    may_have_arrived: bool = False
    """It failed in a way that leaves unknown whether the provider took the message."""


class Delivery(BaseModel):
    channel: str
    to: str
    destination: str
    group: str | None = None
    """Who it is owed to, if its recipient leaves. Version 0.1 did not store this."""
    configured_at: datetime | None = None
    """When the settings that named its recipient were read."""
    lane: str
    cause: str
    """`alert`, `fallback`, `escalation<N>`, `words<N>`, `erasure`, or a subscriber's event."""
    words: tuple[int, int] | None = None
    """The numbers of the first and last statement of distress that it tells of. A reminder has none."""
    state: DeliveryState = "pending"
    due: datetime
    since: datetime
    """When it was first due, or last replayed."""
    failures: int = 0
    attempts: list[Attempt] = Field(default_factory=list)
    provider_id: str | None = None
    receipt: str | None = None
    summary: str | None = None

    @property
    def name(self) -> str:
        return f"{self.cause}-{self.destination}"

    @property
    def possible_arrivals(self) -> int:
        """How many of its attempts may have reached the recipient, although none is known to have."""
        return sum(each.may_have_arrived or each.outcome == "interrupted" for each in self.attempts)

    @property
    def is_escalation(self) -> bool:
        return self.cause.startswith("escalation")

    @property
    def is_email(self) -> bool:
        return self.channel == "email"

    @property
    def has_gone(self) -> bool:
        return self.state in ("sent", "delivered")

    @property
    def unfinished(self) -> bool:
        return self.state in ("pending", "sending")
