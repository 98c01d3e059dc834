"""Subscribers: other systems that receive our events as Standard Webhooks."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Json
from pydantic_core import to_json

from griot.config.env import Commas, EnvSettings, Lower, Url
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import SUBSCRIBERS, Destination, Setup
from griot.notifications.channels.message import Message
from griot.notifications.http import fetch, status_error
from griot.notifications.signing import WebhookKeys, webhook_headers
from griot.notifications.storage.keys import digest

GROUPS = (SUBSCRIBERS,)
EVENTS = (
    *("call.started", "call.joined", "call.ended", "call.billed"),
    *("report.created", "report.acknowledged", "report.resolved", "report.reopened", "delivery.failed"),
)
COMPLETED = "call.completed"
"""It holds personal data, so no pattern stands for it."""


def _events(pattern: str) -> list[str]:
    return [COMPLETED] if pattern == COMPLETED else [each for each in EVENTS if fnmatchcase(each, pattern)]


def _pattern(pattern: str) -> str:
    if not _events(pattern):
        raise ValueError(f"matches none of {', '.join(EVENTS)}, and is not exactly {COMPLETED}")
    return pattern


def _distinct(entries: list["Subscription"]) -> list["Subscription"]:
    if len({entry.url for entry in entries}) < len(entries):
        raise ValueError("lists a URL twice; give it one entry with all its events")
    return entries


class Subscription(BaseModel, extra="forbid"):
    url: Url
    secret: WebhookKeys
    events: Annotated[tuple[Annotated[str, Lower, AfterValidator(_pattern)], ...], Commas] = ("*",)


class SubscriberSettings(EnvSettings):
    subscribers: Annotated[Json[list[Subscription]], AfterValidator(_distinct)]
    """The systems that get Griot's webhooks, as JSON."""


class Subscriber(Destination):
    channel = "webhook"

    def __init__(self, entry: Subscription) -> None:
        host = urlsplit(entry.url).netloc.rpartition("@")[2]  # The rest of a URL may be a secret.
        super().__init__(SUBSCRIBERS, entry.url, lane=f"webhook-{digest(entry.url)[:8]}", shown=host)
        self._keys = entry.secret
        self._events = {event for pattern in entry.events for event in _events(pattern)}

    def wants(self, event: str) -> bool:
        return event in self._events

    async def send(self, message: Message, clients: Clients) -> None:
        body = to_json(message.event)
        headers = webhook_headers(self._keys, message.id, body)
        response, _ = await fetch(clients.http, "POST", self.address, content=body, headers=headers)
        if not response.is_success:
            # A receiver may answer anything during a bad deploy. Only 410 means stop.
            raise status_error(response, permanent=response.status_code == 410)


def destinations(setup: Setup) -> Iterator[Destination]:
    if settings := setup.env.optional(SubscriberSettings):
        yield from (Subscriber(entry) for entry in settings.subscribers)
