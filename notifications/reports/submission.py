"""A report on its way in, and the rules that apply to it whatever its source."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import filterfalse
from typing import Literal, NamedTuple, Self, TypeVar

from griot.config.context import Context
from griot.config.log import log
from griot.config.profile import Profile
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import (
    Report,
    fingerprint,
)
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.storage import users
from griot.notifications.storage.keys import HOUR, Key, Keys, digest
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.store import STORE_SECONDS, StoreError
from griot.notifications.storage.transaction import Transaction

T = TypeVar("T")

MAX_FURTHER_WORDS = 200
_DIRECT_SECONDS = 2.1


class ConversationState(NamedTuple):
    """What is known of the conversation that a report comes from."""

    is_withheld: bool = False
    """Distress was flagged there."""
    ended: bool = False
    read_at: datetime | None = None
    """When this, and who the user is, was read."""


class Token(NamedTuple):
    """What an app's report token says."""

    owner: str
    """Its user's id, else its conversation's, else a random one."""
    context: Context
    issued_at: datetime


@dataclass(frozen=True)
class Submission:
    report: Report
    quotas: Sequence[Quota] = ()
    """Its source's own caps. A report that one of them has seen is a duplicate."""
    owner: str | None = None
    """Whose hourly allowance it spends."""
    conversation_state: ConversationState | None = field(default_factory=ConversationState)
    """None if Redis could not be read."""
    waiting_since: float | None = None
    """On the event loop's clock, if a person is waiting to hear that the team was told."""
    limit: Quota | None = None
    """The limit of its conversation, with which its text is kept if it is refused."""
    withheld_description: str = ""
    """The description as it was given, if that was distress. Only a safeguarding report may keep it."""
    after: str = ""
    """A report with the same words that it does not join. Its limits then take it for a new one."""
    screenshot: Screenshot | None = None
    token: Token | None = None
    by: Person | None = None
    """The operator who filed it, if one did."""

    @property
    def token_digest(self) -> str | None:
        return digest(self.token.owner) if self.token else None

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.withheld_description or self.report.description)

    @property
    def looked_up_at(self) -> datetime:
        """When its user was. An erasure since then covers it."""
        read_at = (self.conversation_state and self.conversation_state.read_at) or self.report.created_at
        return self.token.issued_at if self.token else read_at

    @property
    def deadline(self) -> float:
        """For a channel to take it, if it is sent without Redis."""
        return (self.waiting_since or 0) + _DIRECT_SECONDS

    async def in_time(self, save: Callable[[], Awaitable[T]]) -> T | None:
        """None if someone is waiting and Redis fails or is slow. They cannot wait for it to come back."""
        if self.waiting_since is None:
            return await save()
        if self.conversation_state:
            try:
                async with asyncio.timeout_at(self.waiting_since + STORE_SECONDS):
                    return await save()
            except (StoreError, TimeoutError) as error:
                cause = type(error.__cause__ or error).__name__
                log.warning("report.not_stored", extra={"report": self.report.id, "error": cause})
        return None

    def unless_erased(self, transaction: Transaction) -> None:
        """Make the commit raise UserErased if the user has been erased since they were looked up."""
        users.unless_erased(transaction, self.looked_up_at, self.report.user_id, self.report.conversations)

    def without_evidence(self) -> Self:
        """Without its turns and screenshot, for a report from where there was distress, or may have been."""
        if not (self.report.turns or self.screenshot):
            return self
        return replace(self, report=self.report.model_copy(update={"turns": []}), screenshot=None)

    def as_stored_in(self, stored: Report) -> Self:
        """What is needed to store it again. Redis may by then have forgotten that distress followed."""
        return replace(self, report=stored).without_evidence()


class Submitted(NamedTuple):
    status: Literal["reported", "duplicate", "unavailable"]
    """`unavailable` is for distress that nobody is known to have been told of yet."""
    id: str
    """The report's id; for a duplicate, that of the one that it joined."""
    screenshot_error: str | None = None
    """Why its screenshot was not used, if it had one."""


class NobodyTold(StoreError):
    """The report could not be stored, and no channel is known to have taken it."""


def with_policy(submission: Submission, profile: Profile, keys: Keys) -> Submission:
    """The same submission, with all the quotas that it must spend, and only the turns that it may quote."""
    if submission.conversation_state is None or submission.conversation_state.is_withheld:
        submission = submission.without_evidence()
    quotas = list(submission.quotas)
    if limit := submission.limit:
        quotas.append(limit := limit._replace(member=limit.member + submission.after))
    if submission.owner:
        key, member = allowance_key(keys, submission.owner), _allowance_member(submission) + submission.after
        quotas.append(Quota(key, member, profile.reports.per_user_per_hour, HOUR))
    return replace(submission, quotas=quotas, limit=limit)


def past_limit(submission: Submission, full: Quota, keys: Keys) -> Submission | None:
    """A critical report gets past a person's full limit, once for that limit. None for any other."""
    report, owner = submission.report, submission.owner

    def is_personal(quota: Quota) -> bool:
        return quota == submission.limit or bool(owner and quota.key == allowance_key(keys, owner))

    if not (is_personal(full) and report.severity == "critical"):
        return None
    once = full._replace(key=keys.quota("critical", full.key.name, seconds=full.seconds), limit=1)
    return replace(submission, quotas=[*filterfalse(is_personal, submission.quotas), once])


def allowance_key(keys: Keys, owner: str) -> Key:
    """One allowance per user, whatever the source, so that redialling resets nothing."""
    return keys.quota("user", owner, seconds=HOUR)


def _allowance_member(submission: Submission) -> str:
    # Stored quotas hold a digest of this exact spelling.
    report = submission.report
    where = "Place(channel={!r}, id={!r})".format(*report.conversation) if report.conversation else "None"
    return fingerprint(where + (submission.withheld_description or report.description))
