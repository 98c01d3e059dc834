"""SMS, kept short, and in GSM-7 unless the user's own words need more."""

from collections.abc import Iterator

from pydantic import Field

from griot.config.env import EnvSettings
from griot.config.numbers import Numbers, SmsSender
from griot.config.text import cut, cut_bytes, one_line
from griot.notifications.channels import gsm
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.message import Message
from griot.notifications.channels.phone import SAMPLE, Phone

GROUPS = ("sms",)


class SmsSettings(EnvSettings):
    sender: SmsSender = Field(alias="TWILIO_SMS_FROM")
    """The number or name that sends SMS."""
    sms_to: Numbers = Field(min_length=1)
    """The group `sms`."""


class Sms(Phone):
    channel = "sms"

    async def send(self, message: Message, clients: Clients) -> str | None:
        return await clients.twilio(self.account).create(
            "Messages", message.callback_query, To=self.address, From=self.sender, Body=_body(message)
        )


def _body(message: Message) -> str:
    alert = message.masked_alert
    text = gsm.plain_punctuation(cut(one_line(alert.brief), 118))  # 120 with the dots.
    values = alert.values(room=1000) | {"text": text}
    body = gsm.plain_punctuation(cut_bytes(message.profile.render("sms.txt", **values), 1600))
    if gsm.fits(text) or not _quotes_the_user(message):  # A user's words are never respelt.
        return gsm.plain_letters(body)
    return body


def _quotes_the_user(message: Message) -> bool:
    if not message.record.is_report:
        return False
    report = message.record.report
    return report.source != "system" and not report.policy.withheld


def destinations(setup: Setup) -> Iterator[Destination]:
    setup.require_templates(["sms.txt"], **SAMPLE)
    if setup.env.any_set(SmsSettings):
        account, settings = setup.twilio, setup.env.read(SmsSettings)
        if account and settings:
            yield from (Sms("sms", number, settings.sender, account) for number in settings.sms_to)
