"""Handing a telephone caller to a person."""

from pydantic import BaseModel, Field

from griot.config.hours import is_open
from griot.config.profile import Profile
from griot.config.text import chosen
from griot.notifications.clock import now
from griot.notifications.retry import SendError
from griot.voice_tools.conversations import transfers
from griot.voice_tools.conversations.line import ASK_SECONDS, Line
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply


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
@tool(deadline=ASK_SECONDS)
async def transfer_call(arguments: Arguments, call: ToolCall) -> Reply:
    """Hands the caller to a person. Call it without a word: the caller is told that they are put through."""
    destinations = call.profile.tools["transfer_call"].destinations
    if not (name := chosen(arguments.destination, destinations)):
        return call.say("invalid", fields=f"destination ({', '.join(destinations)})")
    if not is_open(hours := destinations[name].hours, now().astimezone(call.profile.time_zone)):
        return Reply("closed", call.sentence("closed", hours=", ".join(hours)), done=False)
    store, twilio, line = call.state.store, call.state.twilio, call.session and Line.of(call.session)
    if not (store and twilio and line and line.sid):
        return call.say("unavailable")
    if line.caller_id == "":
        raise SendError("this caller has no number to show, so set GRIOT_DIAL_FROM", "setup")

    call_id, sentence = call.conversation.id, call.sentence("transferring")
    line = line.model_copy(update={"destination": name})
    twiml = transfers.dial_twiml(twilio, call.profile, call_id, call.context.agent or "", line, sentence)
    await transfers.ask(store, twilio, call_id, line, str(twiml))
    return Reply("transferring", sentence, reaction="listens")
