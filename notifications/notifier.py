"""The notifier: the store, the profile and the destinations, and who is told of what."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json

from griot.config.profile import Profile
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import SUBSCRIBERS, Destination
from griot.notifications.clock import now
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import Report
from griot.notifications.signing import Links
from griot.notifications.storage import users
from griot.notifications.storage.jobs import LANES, TIMERS
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction


class Notifier:
    def __init__(
        self,
        store: Store,
        profile: Profile,
        links: Links,
        destinations: Sequence[Destination],
        clients: Clients,
    ) -> None:
        self.store = store
        self.keys = store.keys
        self.records = Records(store)
        self.profile = profile
        self.links = links
        self.clients = clients
        self.destinations = {each.id: each for each in destinations}
        self.lanes = {*LANES, *(each.lane for each in destinations)}
        self.configured_at = now()
        self._subscribers = self.group(SUBSCRIBERS)

        policy = profile.oncall
        on_call = [each for each in destinations if each.is_on_call]
        first = [each for each in on_call if each.group in policy.first]
        self.first = first or self.first_with_contacts([*policy.fallback, *(each.group for each in on_call)])
        """The contacts who are told of every report."""
        self.steps = [step for step in policy.escalation.steps if self.group(step.to)]
        """The escalation steps that have someone to tell."""

    def group(self, name: str) -> list[Destination]:
        return [each for each in self.destinations.values() if each.group == name]

    def first_with_contacts(self, groups: Iterable[str]) -> list[Destination]:
        return next(filter(None, map(self.group, groups)), [])

    def destination_of(self, delivery: Delivery) -> Destination | None:
        """One of ours, or during a deploy a contact whom newer settings named."""
        if ours := self.destinations.get(delivery.destination):
            return ours
        if not (delivery.configured_at and delivery.configured_at > self.configured_at):
            return None
        return next(filter(None, (each.readdressed(delivery) for each in self.destinations.values())), None)

    def rings(self, delivery: Delivery) -> bool:
        destination = self.destination_of(delivery)
        return destination is not None and destination.rings

    def ends_with_acknowledgement(self, record: Record, delivery: Delivery) -> bool:
        """A bug's pings do. Of distress only reminders do: whoever acknowledges may not be a contact."""
        return delivery.is_escalation if record.policy.withheld else self.rings(delivery)

    def lane_for(self, delivery: Delivery) -> str:
        """Its own, unless its provider is no longer configured and so nobody reads that lane."""
        return delivery.lane if delivery.lane in self.lanes else TIMERS

    def audience(self, report: Report) -> list[Destination]:
        return self.group(report.policy.group) if report.policy.group else self.first

    def announce(self, record: Record, event: str) -> None:
        """Add a delivery for each subscriber that asked for the event."""
        if record.policy.announced:
            for subscriber in self._subscribers:
                if subscriber.wants(event):
                    record.put(subscriber.delivery(event, record.transaction.at))

    def is_wanted(self, event: str) -> bool:
        return any(subscriber.wants(event) for subscriber in self._subscribers)

    def publish(
        self,
        transaction: Transaction,
        event: str,
        data: dict[str, Any],
        user_id: str | None = None,
        id: str | None = None,
    ) -> Record | None:
        """Store an event that is not a report's own, if any subscriber asked for it."""
        if not self.is_wanted(event):
            return None
        id = id or f"E{secrets.token_hex(10).upper()}"
        self.announce(record := Record.create(transaction, id, "event", to_json(data).decode()), event)
        users.add_record(transaction, user_id, id)
        return record
