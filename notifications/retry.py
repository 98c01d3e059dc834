"""What a failure means, and when to try again. Senders classify; only this policy schedules."""

import math
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from griot.config.schema import Retry
from griot.config.text import cut, one_line
from griot.notifications.clock import later, now

Reason = Literal["timeout", "network", "rate_limited", "server", "setup", "refused", "internal"]


class SendError(Exception):
    """A send failed. The message is for the operator; `reason` is the only part that is logged."""

    def __init__(
        self,
        message: str,
        reason: Reason,
        *,
        permanent: bool = False,
        retry_after: float = 0,
        may_have_arrived: bool = False,
        status: int | None = None,
    ) -> None:
        super().__init__(cut(one_line(message), 300))
        self.reason = reason
        self.permanent = permanent
        self.retry_after = retry_after
        self.may_have_arrived = may_have_arrived
        """The provider may have taken the message all the same."""
        self.status = status
        """Of the HTTP reply, if there was one."""


def next_try(policy: Retry, error: SendError, failures: int, since: datetime) -> datetime | None:
    """When to try again after this many failures, or None to give up."""
    remaining = (later(policy.give_up_after, since) - now()).total_seconds()
    if error.permanent or remaining <= 0:
        return None
    backoff = min(policy.first * 2 ** min(failures - 1, 30), policy.longest) * random.uniform(0.8, 1.2)
    return later(min(max(backoff, error.retry_after), remaining))


def direct_wait(error: SendError, failures: int) -> float:
    """Seconds until the next direct send. There is no dead letter without Redis, so none is the last."""
    return max(min(2.0 ** min(failures - 1, 30), 60), error.retry_after)


def retry_after(header: str | None) -> float:
    """Seconds to wait, from a `Retry-After` in seconds or as a date; 0 if absent or unreadable."""
    try:
        seconds = float(header or 0)
    except ValueError:
        try:
            when = parsedate_to_datetime(header or "")
        except (ValueError, OverflowError):
            return 0
        seconds = (when.replace(tzinfo=when.tzinfo or UTC) - now()).total_seconds()
    return max(seconds, 0) if math.isfinite(seconds) else 0
