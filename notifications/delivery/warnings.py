"""The reports that Griot files when something of its own goes wrong."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from griot.config.context import Context
from griot.config.profile import fill
from griot.config.schema import Severity
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.report import draft
from griot.notifications.reports.submission import Submission
from griot.notifications.storage.keys import DAY, HOUR, Conversation
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.store import StoreError
from griot.notifications.storage.transaction import UserErased


class OwnFailure(NamedTuple):
    label: str
    """The profile's label that describes it."""
    severity: Severity
    quota: str
    seconds: int | None
    """It is filed once in this time for each subject. With None, once for as long as reports are kept."""
    caller_waits: bool = False
    """If so, filing it is quick, works without Redis, and never raises."""


SAFEGUARDING_FAILED = OwnFailure("safeguarding_failed", "critical", "dead-alert", None)
SAFEGUARDING_UNANSWERED = OwnFailure("safeguarding_unanswered", "critical", "unanswered", None)
SECRET_REFUSED = OwnFailure("secret_refused", "critical", "secret-refused", HOUR)
CALL_NOT_CREATED = OwnFailure("call_not_created", "critical", "call-not-created", HOUR, caller_waits=True)
STREAM_FAILED = OwnFailure("stream_failed", "high", "stream-failed", HOUR, caller_waits=True)
UNREADABLE = OwnFailure("unreadable", "high", "unreadable", HOUR)
EXPIRING = OwnFailure("expiring", "high", "expiring", DAY)
TOOL_FAILING = OwnFailure("tool_failing", "high", "tool-failing", HOUR)
TOOL_UNSURE = OwnFailure("tool_unsure", "high", "tool-unsure", None, caller_waits=True)
TOOL_UNTOLD = OwnFailure("tool_untold", "high", "tool-untold", None, caller_waits=True)
REVIEW_FAILING = OwnFailure("review_failing", "high", "review-failing", HOUR)
ANALYSIS_FAILING = OwnFailure("analysis_failing", "high", "analysis-failing", HOUR)
ANALYSIS_CEILING = OwnFailure("analysis_ceiling", "high", "analysis-ceiling", DAY)
CHAT_CEILING = OwnFailure("chat_ceiling", "high", "chat-ceiling", DAY)
NOT_ANALYSED = ANALYSIS_FAILING._replace(label="not_analysed")
WEBHOOKS_MISSING = OwnFailure("webhooks_missing", "high", "webhooks-missing", DAY)


async def warn(
    intake: Intake, fault: OwnFailure, *subject: str, about: Conversation | None = None, **values: object
) -> None:
    """The `values` fill the label's slots."""
    profile, keys = intake.notifier.profile, intake.notifier.keys
    text = fill(getattr(profile.labels, fault.label), **values)
    report = draft(profile, Context(), "system", text, fault.severity, **(about.as_field if about else {}))
    once = Quota.once(keys.quota(fault.quota, *subject, seconds=fault.seconds or keys.retention))
    if fault.caller_waits:
        with suppress(StoreError, UserErased):
            await intake.submit(Submission(report, [once], waiting_since=asyncio.get_running_loop().time()))
    else:
        await intake.submit(Submission(report, [once]))
