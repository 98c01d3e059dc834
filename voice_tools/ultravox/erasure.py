"""Deleting a user's calls at Ultravox."""

from griot.notifications.retry import SendError
from griot.voice_tools.conversations.erasure import Erased
from griot.voice_tools.ultravox.client import Ultravox


async def delete_calls(ultravox: Ultravox, user_id: str, known: set[str], erased: Erased) -> None:
    """Ultravox keeps calls for ever, so it is also asked for those that we have forgotten."""
    try:
        async for call in ultravox.calls_with("user_id", user_id):
            known.add(str(call["callId"]))
    except SendError as error:
        erased.ultravox_failed["*"] = f"could not list the user's calls: {error}"
    for call_id in sorted(known):
        try:
            await ultravox.delete_call(call_id)
            erased.ultravox_deleted += 1
        except SendError as error:
            erased.ultravox_failed[call_id] = str(error)
