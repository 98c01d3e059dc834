"""Whoever reads or changes a record: a contact, the holder of a key, or someone at the command line."""

from dataclasses import dataclass

from griot.notifications.reports.kinds import Policy


class NotAllowed(Exception):
    """The message names the role that is needed."""


@dataclass(frozen=True)
class Person:
    name: str
    """As the timeline shows it."""
    is_team: bool = False
    is_lead: bool = False
    """They have the safeguarding role, which alone shows words of distress."""
    sees_masked: bool = False
    """They came by the link in a masked alert, which shows no more than that alert."""

    def handles(self, policy: Policy) -> bool:
        """Whether records under this policy are theirs to change."""
        return self.is_lead if policy.withheld else self.is_team

    def must_handle(self, policy: Policy) -> None:
        if not policy.withheld:
            self.must_be_team()
        elif not self.is_lead:
            raise NotAllowed("Only someone with the safeguarding role can change a safeguarding report.")

    def must_be_team(self) -> None:
        if not self.is_team:
            raise NotAllowed("Only someone with the team's role can do this.")
