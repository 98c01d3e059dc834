"""Statements of distress on their way in."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from griot.config.log import log
from griot.config.profile import Profile, fill
from griot.notifications.reports.report import (
    MAX_DESCRIPTION,
    FurtherWords,
    Report,
    Statement,
    as_stored,
    new_reference,
)
from griot.notifications.reports.submission import MAX_FURTHER_WORDS, Submission
from griot.notifications.safeguarding.withholding import Subject, subjects_of_distress
from griot.notifications.storage.keys import Key, Keys
from griot.notifications.storage.store import RedisRefused


@dataclass(frozen=True, kw_only=True)
class DistressSubmission(Submission):
    """No quota applies to it. Its report says who and where, and takes its words from the statements."""

    statements: Sequence[Statement]
    latest: Collection[str] = ()
    """Those that are in a history's last turn, and so were probably said just now."""
    reread: Callable[[], Awaitable["DistressSubmission"]] | None = None
    """Makes it again with what Redis knows, if that could not be read."""

    @classmethod
    def from_bug(cls, bug: Report) -> Self:
        """Take a bug report's description for a statement."""
        own = {"id": new_reference(), "kind": "distress", "severity": "critical", "rule": None}
        report = bug.model_copy(update={**own, "further_words": []})
        return cls(report, owner=bug.user_id, statements=[Statement(bug.description, flagged=True)])

    async def completed(self) -> "DistressSubmission":
        """With who the user is, if that could not be read before."""
        if not self.reread:
            return self
        try:
            known = await self.reread()
        except RedisRefused:  # Better stored unidentified than not at all.
            log.exception("redis.refused")
            return replace(self, reread=None)
        report = known.report.model_copy(update={"id": self.report.id})
        kept = {each.text for each in known.statements}
        return replace(
            known, report=report, statements=[each for each in self.statements if each.text in kept]
        )

    def as_stored_in(self, stored: Report) -> Self:
        return replace(self, report=self.report.model_copy(update={"id": stored.id}))

    @property
    def subjects(self) -> list[Subject]:
        return subjects_of_distress(self.report, self.owner)

    def heard_key(self, keys: Keys) -> Key:
        return keys.heard(*(self.report.conversation or ("user", self.owner or self.report.id)))

    def opened(self, profile: Profile) -> Report:
        """A new report of the statements."""
        first, *further = self.statements
        if first.flagged:
            truncated = len(first.text) > MAX_DESCRIPTION
            fields = {"description": as_stored(profile, first.text), "truncated": truncated}
        else:
            description = fill(profile.labels.distress_noticed, quote=f"“{first.text}”")
            fields = {"description": description, "source": "system", "rule": "distress"}
        report = self.report.model_copy(update=fields)
        return report.model_copy(update={"further_words": self.words_after(profile, report, further)})

    def words_after(self, profile: Profile, report: Report, new: Sequence[Statement]) -> list[FurtherWords]:
        """A report's further words, with these added and the oldest dropped past the bound."""
        added = [
            FurtherWords(
                number=number,
                at=self.report.created_at,
                text=as_stored(profile, each.text),
                flagged=each.flagged,
            )
            for number, each in enumerate(new, report.last_number + 1)
        ]
        return [*report.further_words, *added][-MAX_FURTHER_WORDS:]
