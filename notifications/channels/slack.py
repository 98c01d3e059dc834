"""Slack's incoming webhook. Users' text travels as plain text, so it mentions nobody."""

import html
from collections.abc import Iterator

from griot.config.env import EnvSettings, Url
from griot.config.text import cut
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.message import Message
from griot.notifications.http import fetch, status_error

GROUPS = ("slack",)


class SlackSettings(EnvSettings):
    slack_webhook_url: Url
    """The group `slack`."""


class Slack(Destination):
    channel = "slack"
    flood_controlled = True

    def __init__(self, url: str) -> None:
        super().__init__("slack", url, lane="slack", shown="Slack")  # The URL is the secret.

    async def send(self, message: Message, clients: Clients) -> None:
        alert = message.masked_alert
        title = f"[{alert.ref}] {alert.headline}"
        texts = [
            {"type": "plain_text", "text": _escape(text)} for text in (title, alert.brief, alert.details)
        ]
        if alert.link:
            texts.append(
                {"type": "mrkdwn", "text": f"<{alert.link}|{_escape(message.profile.labels.open_link)}>"}
            )
        payload = {"text": _escape(title), "blocks": [{"type": "section", "text": text} for text in texts]}
        response, body = await fetch(clients.http, "POST", self.address, json=payload)
        if not response.is_success:
            raise status_error(response, body[:100].decode(errors="replace"))


def _escape(text: str) -> str:
    return cut(html.escape(text, quote=False), 3000)


def destinations(setup: Setup) -> Iterator[Destination]:
    if settings := setup.env.optional(SlackSettings):
        yield Slack(settings.slack_webhook_url)
