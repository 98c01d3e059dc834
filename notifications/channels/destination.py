"""What every channel gives: destinations that send."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Self

from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.profile import Profile
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.message import Message
from griot.notifications.channels.twilio import TwilioSettings
from griot.notifications.clock import now
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.kinds import SAFEGUARDING
from griot.notifications.reports.people import Person
from griot.notifications.storage.keys import digest

SUBSCRIBERS = "subscribers"


class Destination(ABC):
    """One recipient on one channel."""

    channel: ClassVar[str]
    rings: ClassVar[bool] = False
    """Whether it is a phone, and so comes under quiet hours, receipts and fallback."""
    flood_controlled: ClassVar[bool] = False
    masks: ClassVar[bool] = True
    """Whether its alerts hide personal details."""

    def __init__(self, group: str, address: str, lane: str, shown: str | None = None) -> None:
        self.group = group
        self.address = address
        self.lane = lane
        """Destinations behind one provider share a queue, and no other's trouble can delay them."""
        self.shown = shown or address
        self.id = f"{self.channel}-{digest(group, address)[:8]}"
        self.configured_at = now()

    @property
    def is_on_call(self) -> bool:
        return self.group not in (SAFEGUARDING, SUBSCRIBERS)

    @property
    def person(self) -> Person:
        """Whoever answers its alerts. The group that lists them gives their role."""
        is_lead = self.group == SAFEGUARDING
        return Person(self.shown, self.is_on_call, is_lead, sees_masked=self.masks and not is_lead)

    @abstractmethod
    async def send(self, message: Message, clients: Clients) -> str | None:
        """Send once. Return the provider's id for the message if it has one, or raise SendError."""

    def wants(self, event: str) -> bool:
        return False

    def prepare(self, clients: Clients) -> None:  # noqa: B027 (a webhook needs only the HTTP client)
        """Do at start-up what the first alert would otherwise wait for."""

    async def check(self, clients: Clients) -> None:  # noqa: B027 (a webhook has no credentials to try)
        """Try the credentials without sending. Raises SendError."""

    def readdressed(self, delivery: Delivery) -> Self | None:
        """The same provider for a delivery's recipient. None if addresses are secret, and so not stored."""
        if self.channel != delivery.channel or self.shown != self.address:
            return None
        other = copy.copy(self)
        Destination.__init__(other, str(delivery.group), delivery.to, self.lane)
        other.configured_at = delivery.configured_at or self.configured_at
        return other

    def delivery(self, cause: str, due: datetime) -> Delivery:
        return Delivery(
            channel=self.channel,
            to=self.shown,
            destination=self.id,
            group=self.group,
            configured_at=self.configured_at,
            lane=self.lane,
            cause=cause,
            due=due,
            since=due,
        )


@dataclass
class Setup:
    """What a channel's `destinations` function may use."""

    env: Env
    profile: Profile
    public_url: str | None

    @cached_property
    def twilio(self) -> TwilioSettings | None:
        """The account behind WhatsApp, SMS and calls. Asking for it makes its settings required."""
        return self.env.read(TwilioSettings)

    def require_templates(self, names: Sequence[str], **sample: object) -> None:
        """Render each template now, so that a missing or broken one stops start-up and not an alert."""
        for name in names:
            with self.env.collecting():
                try:
                    self.profile.render(name, **sample)
                except ConfigError:
                    raise
                except Exception as error:  # An expression in it may raise anything.
                    raise ConfigError(f"{self.profile.folder / 'templates' / name}: {error}") from None
