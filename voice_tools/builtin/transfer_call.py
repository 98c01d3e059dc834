"""Twilio dials the person, since Ultravox's own `coldTransfer` ends the call even when nobody answers."""

from pydantic import BaseModel, Field

from griot.config.hours import is_open
from griot.config.profile import Profile
from griot.config.text import fold
from griot.notifications.channels.twilio import voice_twiml
from griot.notifications.clock import now
from griot.notifications.retry import SendError
from griot.notifications.storage.store import in_time
from griot.voice_tools.conversations.line import Line, edit_line
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply

RING_SECONDS = 25


class Arguments(BaseModel):
    destination: str = Field(description="Who to transfer the caller to:")


def _choices(profile: Profile) -> dict[str, dict[str, str]]:
    destinations = profile.tools["transfer_call"].destinations
    return {"destination": {name: each.description for name, each in destinations.items()}}


@built_in(
    default_sentences={
        "transferring": "One moment, I'm putting you through.",
        "closed": "Nobody is there just now. Tell the caller its hours, and offer other help: {hours}.",
        "unavailable": "I'm sorry, I can't put you through just now.",
    },
    choices=_choices,
    telephone_only=True,
)
@tool(deadline=5)
async def transfer_call(arguments: Arguments, call: ToolCall) -> Reply:
    """Hands the caller to a person. Call it without a word: the caller is told that they are put through."""
    destinations = call.profile.tools["transfer_call"].destinations
    chosen = {fold(name): each for name, each in destinations.items()}.get(fold(arguments.destination))
    if not chosen:
        return call.say("invalid", fields=f"destination ({', '.join(destinations)})")
    if not is_open(chosen.hours, now().astimezone(call.profile.time_zone)):
        return Reply("closed", call.sentence("closed", hours=", ".join(chosen.hours)), done=False)
    store, twilio, line = call.state.store, call.state.twilio, call.session and Line.of(call.session)
    if not (store and twilio and line and line.sid):
        return call.say("unavailable")

    sentence = call.sentence("transferring")
    twiml = voice_twiml(sentence, call.profile.locale)
    action = twilio.webhook("dialled", call=call.conversation.id)
    twiml.dial(action=action, timeout=RING_SECONDS, caller_id=line.caller_id).number(chosen.number)
    # First, since the call may end before Twilio has answered us.
    await edit_line(store, call.conversation.id, left_agent=True, outcome="transferred")
    try:
        await twilio.update_call(line.sid, str(twiml))
    except BaseException as error:  # If Twilio acted all the same, the end of its dialling will tell us.
        may_have_left = not isinstance(error, SendError) or error.may_have_arrived
        await in_time(
            edit_line(store, call.conversation.id, left_agent=may_have_left, outcome=line.outcome), 0.2
        )
        raise
    return Reply("transferring", sentence, reaction="listens")
