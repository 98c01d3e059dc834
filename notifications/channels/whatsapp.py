"""WhatsApp: an approved content template when one is set, else free text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from griot.config.env import EnvSettings
from griot.config.numbers import Number, Numbers
from griot.config.profile import Profile
from griot.config.text import cut_bytes
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.message import Message
from griot.notifications.channels.phone import SAMPLE, TEMPLATE_VALUES, Phone
from griot.notifications.channels.twilio import TwilioSettings
from griot.notifications.reports.kinds import SAFEGUARDING

GROUPS = ("whatsapp", "backup", SAFEGUARDING)

_MAX_FREE_TEXT = 1600
_MAX_TEMPLATE = 1024
# Approved templates hold these numbers, so they never change.
_SLOTS = {name: f"{{{{{number}}}}}" for number, name in enumerate(TEMPLATE_VALUES, 1)}
# WhatsApp has no escape character, so its markers give way to look-alikes. An ASCII apostrophe
# is reported to fail in a template's values.
_MARKER = re.compile(r"[*~`']|(?<![^\W_])_|_(?![^\W_])")
_INERT = str.maketrans("*_~`", "∗ˍ∼ˋ")
_INERT_IN_TEMPLATE = _INERT | str.maketrans("'", "’")

# From Meta's list of template languages. Any other locale goes by its language alone.
_REGIONAL = {"en_GB", "en_US", "es_AR", "es_ES", "es_MX", "pt_BR", "pt_PT", "zh_CN", "zh_HK", "zh_TW"}
_LISTED_AS = {
    "pt": "pt_PT",
    "zh": "zh_CN",
    "zh_HANT": "zh_TW",
    "zh_MO": "zh_HK",
    "rw": "rw_RW",
    "ky": "ky_KG",
    "no": "nb",
    "tl": "fil",
}


class WhatsAppSettings(EnvSettings):
    sender: Number = Field(alias="TWILIO_WHATSAPP_FROM")
    """The number that sends WhatsApp alerts."""
    content_sid: str | None = Field(None, alias="TWILIO_WHATSAPP_CONTENT_SID", pattern=r"^HX\w+$")
    """The id of your approved template."""
    whatsapp_to: Numbers = Field(min_length=1)
    """The group `whatsapp`."""
    backup_whatsapp_to: Numbers = ()
    """The group `backup`."""
    safeguarding_whatsapp_to: Numbers = ()
    """The safeguarding contacts' numbers."""


class WhatsApp(Phone):
    channel = "whatsapp"

    def __init__(self, group: str, number: str, settings: WhatsAppSettings, account: TwilioSettings) -> None:
        super().__init__(group, number, settings.sender, account)
        self.content_sid = settings.content_sid

    async def send(self, message: Message, clients: Clients) -> str | None:
        render = message.profile.render
        limit, markers = (_MAX_TEMPLATE, _INERT_IN_TEMPLATE) if self.content_sid else (_MAX_FREE_TEXT, _INERT)
        room = limit - len(render("whatsapp.txt", **SAMPLE).encode())
        values = message.masked_alert.values(lambda text: _inert(text, markers), room=room)
        if self.content_sid:
            numbered = {str(number): values[name] for number, name in enumerate(TEMPLATE_VALUES, 1)}
            content = {
                "ContentSid": self.content_sid,
                "ContentVariables": json.dumps(numbered, ensure_ascii=False),
            }
        else:
            content = {"Body": cut_bytes(render("whatsapp.txt", **values), limit)}
        return await clients.twilio(self.account).create(
            "Messages",
            message.callback_query,
            To=f"whatsapp:{self.address}",
            From=f"whatsapp:{self.sender}",
            **content,
        )


def _inert(text: str, markers: dict[int, int]) -> str:
    """An underscore inside a word marks nothing, and stays so that ids can be copied."""
    return _MARKER.sub(lambda marker: marker[0].translate(markers), text)


def content_template(profile: Profile) -> dict[str, Any]:
    """The body of Twilio's `POST /v1/Content`, for the variables that `send` fills."""
    labels, replies = profile.labels, profile.replies
    samples = [
        "K7M3XP",
        labels.high,
        profile.sample_report,
        f"{labels.user} 42",
        "https://example.com/console",
    ]
    buttons = [
        {"title": replies.ack_button, "id": f"ack {_SLOTS['ref']}"},
        {"title": replies.resolve_button, "id": f"resolve {_SLOTS['ref']}"},
    ]
    return {
        "friendly_name": f"{profile.name}_alert",
        "language": _language(profile.locale),
        "variables": {
            str(number): _inert(sample, _INERT_IN_TEMPLATE) for number, sample in enumerate(samples, 1)
        },
        "types": {
            "twilio/quick-reply": {"body": profile.render("whatsapp.txt", **_SLOTS), "actions": buttons}
        },
    }


def _language(locale: str) -> str:
    language, _, region = locale.partition("-")
    code = f"{language}_{region.upper()}"
    if code in _REGIONAL:
        return code
    return _LISTED_AS.get(code) or _LISTED_AS.get(language, language)


def template_objections(profile: Profile) -> Iterator[str]:
    """Why WhatsApp's review may refuse the template. One that is approved already is not affected."""
    body = profile.render("whatsapp.txt", **_SLOTS)
    fixed_texts = re.split(r"\{\{\d\}\}", body)
    has_word = [bool(re.search(r"[^\W_]", text)) for text in fixed_texts]
    if not (has_word[0] and has_word[-1]):
        yield "it should start and end with a word, not a variable"
    if not all(has_word[1:-1]):
        yield "it should have a word between any two variables"


def destinations(setup: Setup) -> Iterator[Destination]:
    setup.require_templates(["whatsapp.txt"], **SAMPLE)
    if not setup.env.any_set(WhatsAppSettings):
        return
    account, settings = setup.twilio, setup.env.read(WhatsAppSettings)
    if account and settings:
        if not settings.content_sid:
            setup.env.warnings.append(
                "TWILIO_WHATSAPP_CONTENT_SID is not set: free text fails outside WhatsApp's 24-hour window. "
                "Submit the template that `griot profile whatsapp-template` prints."
            )
        contacts = (settings.whatsapp_to, settings.backup_whatsapp_to, settings.safeguarding_whatsapp_to)
        for group, numbers in zip(GROUPS, contacts, strict=True):
            yield from (WhatsApp(group, number, settings, account) for number in numbers)
