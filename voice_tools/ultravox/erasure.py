"""Deleting a user's calls at Ultravox."""

from itertools import product

from griot.config.context import CLAIMED_ID
from griot.config.log import log
from griot.notifications.clock import later
from griot.notifications.notifier import Notifier
from griot.notifications.retry import SendError
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import HOUR
from griot.voice_tools.conversations.erasure import Erased, finish_erasure
from griot.voice_tools.ultravox.client import Ultravox


async def delete_calls(
    ultravox: Ultravox, user_ids: list[str], known: set[str], spared: set[str], erased: Erased
) -> None:
    """Ultravox keeps calls for ever, so it is also asked for those that we have forgotten."""
    try:
        for key, user_id in product(("user_id", f"user_{CLAIMED_ID}"), user_ids):
            known |= {str(call["callId"]) async for call in ultravox.calls_with(key, user_id)}
    except SendError as error:
        erased.ultravox_failed["*"] = f"could not list the user's calls: {error}"
    for call_id in sorted(known - spared):
        try:
            await ultravox.delete_call(call_id)
            erased.ultravox_deleted += 1
        except SendError as error:
            erased.ultravox_failed[call_id] = str(error)


async def delete_held(notifier: Notifier, ultravox: Ultravox, job: jobs.FinishErasure) -> None:
    """The job: a report that an erasure held, and then its call. It tries until it works."""
    if (call_id := await finish_erasure(notifier, job)) and ultravox.configured:
        try:
            await ultravox.delete_call(call_id)
        except SendError as error:
            log.error("call.not_deleted", extra={"call": call_id, "reason": error.reason})
            await jobs.add(notifier.store, job, later(HOUR))
