"""Twilio dials the person, since Ultravox's own `coldTransfer` ends the call even when nobody answers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from griot.config.profile import Profile
from griot.notifications.channels.twilio import Twilio, spoken_in, voice_twiml
from griot.notifications.clock import now
from griot.notifications.retry import SendError
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import transact
from griot.voice_tools.conversations.line import Line, change_line, edit_line

TOOL = "transfer_call"
RING_SECONDS = 25
_KEY_SECONDS = 6
_PROMPT_SECONDS = 30
"""Whoever presses no key has been hung up on by then."""


def dial_twiml(twilio: Twilio, profile: Profile, call_id: str, agent: str, line: Line, sentence: str) -> Any:
    """Its URLs have all that is needed to bring the caller back without Redis."""
    destination, twiml = (
        profile.tools[TOOL].destinations[line.destination],
        voice_twiml(sentence, profile.locale),
    )
    query: dict[str, Any] = {"call": call_id, "agent": agent} | (
        {"key": "1"} if destination.press_key else {}
    )
    dial = twiml.dial(
        action=twilio.webhook("dialled", **query), timeout=RING_SECONDS, caller_id=line.caller_id
    )
    dial.number(destination.number, url=twilio.webhook("picked-up", **query))
    return twiml


def key_twiml(twilio: Twilio, profile: Profile, call_id: str) -> Any:
    """For whoever picks up, before they are joined to the caller. A voicemail presses nothing."""
    twiml, action = voice_twiml(), twilio.webhook("picked-up", call=call_id)
    gather = twiml.gather(action=action, num_digits=1, timeout=_KEY_SECONDS, finish_on_key="")
    gather.say(profile.sentences.press_key, language=spoken_in(profile.locale), loop=2)
    twiml.hangup()
    return twiml


def was_joined(form: Mapping[str, str]) -> bool:
    """By what Twilio says of a finished transfer, for when the key press was not stored."""
    seconds = form.get("DialCallDuration", "")
    return form.get("DialBridged", "").lower() == "true" or (
        seconds.isdecimal() and int(seconds) > _PROMPT_SECONDS
    )


async def ask(store: Store, twilio: Twilio, call_id: str, line: Line, twiml: str) -> None:
    """Ask Twilio to follow the TwiML, unless another request has done or is doing so."""
    at = now()

    def take(stored: Line) -> Line:
        changes = {"destination": line.destination, "asked_at": at, "is_asking": True}
        return stored if stored.has_left(at) else stored.model_copy(update=changes)

    # First, since the call may end before Twilio has answered us.
    before = await transact(store, partial(change_line, call_id=call_id, change=take))
    if before.has_left(at):
        return
    try:
        await twilio.update_call(line.sid, twiml)
    except BaseException as error:  # If Twilio acted all the same, the end of its dialling will tell us.
        may_have_acted = not isinstance(error, SendError) or error.may_have_arrived
        asked_at = at if may_have_acted else before.asked_at
        await in_time(edit_line(store, call_id, is_asking=False, asked_at=asked_at), 0.2)
        raise
    await in_time(edit_line(store, call_id, is_asking=False, left_agent=True), 0.2)
