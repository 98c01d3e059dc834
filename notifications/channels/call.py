"""A spoken phone call. Only a key press acknowledges, since voicemail can answer."""

from collections.abc import Iterator

from pydantic import Field

from griot.config.env import EnvSettings
from griot.config.numbers import Number, Numbers
from griot.config.text import cut, one_line
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.message import Message
from griot.notifications.channels.phone import SAMPLE, Phone
from griot.notifications.channels.twilio import spoken_in, voice_twiml

GROUPS = ("call",)


class CallSettings(EnvSettings):
    sender: Number = Field(alias="TWILIO_CALL_FROM")
    """The number that rings the engineer."""
    call_to: Numbers = Field(min_length=1)
    """The group `call`."""


class SpokenAlert(Phone):
    channel = "call"

    async def send(self, message: Message, clients: Clients) -> str | None:
        alert, profile = message.masked_alert, message.profile
        values = alert.values(lambda text: text.replace(" ·", ","), room=1000)
        speech = profile.render("call.txt", **values | {"text": cut(one_line(alert.brief), 200)})
        twilio, twiml = clients.twilio(self.account), voice_twiml()
        action = f"{twilio.public_url}/webhooks/twilio/keypress?{message.callback_query}"
        gather = twiml.gather(num_digits=1, action=action, finish_on_key="")  # Else "#" would hang up.
        # 600 characters stay under Twilio's 4,000 even if each one is escaped.
        gather.say(cut(speech, 600), language=spoken_in(profile.locale), loop=3)
        return await twilio.create(
            "Calls", message.callback_query, To=self.address, From=self.sender, Twiml=str(twiml), Timeout="30"
        )


def destinations(setup: Setup) -> Iterator[Destination]:
    setup.require_templates(["call.txt"], **SAMPLE)
    if setup.env.any_set(CallSettings):
        account, settings = setup.twilio, setup.env.read(CallSettings)
        if not setup.public_url:
            setup.env.problems.append(
                "GRIOT_PUBLIC_URL: is required for phone calls, to receive the key press"
            )
        if account and settings:
            yield from (SpokenAlert("call", number, settings.sender, account) for number in settings.call_to)
