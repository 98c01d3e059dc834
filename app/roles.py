"""Who has which role. There is no user table: the setting that lists a key or a contact gives its role."""

from collections.abc import Sequence
from dataclasses import replace

from griot.config.settings import Settings
from griot.notifications.channels.destination import Destination
from griot.notifications.channels.email import Email
from griot.notifications.reports.people import Person


class Roles:
    def __init__(self, settings: Settings, destinations: Sequence[Destination]) -> None:
        has_lead = bool(settings.safeguarding_key) or any(each.person.is_lead for each in destinations)
        self.by_key: dict[str, Person] = {}
        for key in settings.admin_key:
            self.by_key[key] = Person("admin key", is_team=True, is_lead=not has_lead)  # Someone must read.
        for key in settings.safeguarding_key:
            self.by_key[key] = Person("safeguarding key", is_team=key in settings.admin_key, is_lead=True)

        self.by_address: dict[str, Person] = {}
        """The contacts who can sign in, by their address in lower case."""
        self.mailboxes = {each.address.lower(): each for each in destinations if isinstance(each, Email)}
        for address, mailbox in self.mailboxes.items():
            listed = [each.person for each in destinations if each.address.lower() == address]
            is_team, is_lead = any(each.is_team for each in listed), any(each.is_lead for each in listed)
            self.by_address[address] = replace(mailbox.person, is_team=is_team, is_lead=is_lead)
