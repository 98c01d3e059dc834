"""Asking Ultravox about a call whose end Griot has not heard of, since any webhook may be lost."""

from griot.config.log import log
from griot.notifications.clock import later, now
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.retry import SendError
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import DAY
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.records import CallRecord
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.ultravox.client import Ultravox
from griot.voice_tools.ultravox.events import record_event

_WEBHOOK_SECONDS = 30
"""A webhook that has taken longer than this is missing."""


async def ask_if_ended(
    intake: Intake, ultravox: Ultravox, failures: Failures, record: CallRecord, session: Session
) -> None:
    """If it has, that is stored as its webhook would have been. If not, it is asked again later."""
    if not ultravox.configured:
        return
    try:
        call = await ultravox.call(record.call_id)
    except SendError as error:
        log.warning("call.not_checked", extra={"call": record.call_id, "reason": error.reason})
        is_gone = error.status in (404, 410)
        if is_gone and not session.events:  # Nothing says that Ultravox ever had it.
            return
        if error.reason == "setup":
            failures.review_failed("voice", error.reason, str(error))
        call = {"ended": now().isoformat()} if is_gone else {}
    if call.get("ended"):
        await record_event(intake, "call.ended", record.call_id, call, account_wide=True)
        log.warning("call.ended_unheard", extra={"call": record.call_id})
        if ultravox.sends_webhooks and (records.moment(call["ended"]) or now()) < later(-_WEBHOOK_SECONDS):
            failures.webhook_missed()
    elif now() < later(2 * DAY, record.at):
        job = jobs.EndConversation.of(record.conversation)
        await jobs.add(intake.notifier.store, job, later(records.CHECK_SECONDS))
