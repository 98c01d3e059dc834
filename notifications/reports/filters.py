"""Which reports an operator asks for. Nothing here does I/O."""

from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from griot.config.context import ids_of
from griot.config.env import Lower, visible
from griot.config.schema import Severity, Source
from griot.config.text import fold
from griot.notifications.reports import phones
from griot.notifications.reports.kinds import ReportKind
from griot.notifications.reports.people import Person
from griot.notifications.reports.period import Period
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report, State

_EQUAL = ("category", "source", "model", "prompt_version", "conversation_id", "call_id")

Typed = Annotated[str, Field(max_length=300), AfterValidator(lambda text: visible(text).strip() or None)]


class Filters(Period, frozen=True):
    q: Typed | None = Field(
        None, description="A reference, a user's, call's or conversation's id, a phone number, or words"
    )
    user_id: Typed | None = None
    conversation_id: Typed | None = None
    call_id: Typed | None = None
    state: Annotated[State | None, Lower] = None
    severity: Annotated[Severity | None, Lower] = None
    kind: Annotated[ReportKind, Lower] = "bug"
    category: str | None = None
    source: Annotated[Source | None, Lower] = None
    model: str | None = None
    prompt_version: str | None = None

    @property
    def is_indexed(self) -> bool:
        """Whether the lists alone tell which reports match."""
        return not (self.q or any(getattr(self, name) for name in _EQUAL))

    def matches(self, record: Record, person: Person) -> bool:
        """All but the period, which a report's position tells. Nobody can search what they may not read."""
        if record.kind != self.kind or self.state not in (None, record.state):
            return False
        report = record.report
        if any(getattr(self, name) not in (None, getattr(report, name)) for name in ("severity", *_EQUAL)):
            return False
        if self.user_id not in (None, *ids_of(report.user)):
            return False
        if report.policy.withheld and not person.is_lead:
            return not self.q or self._names(report)
        if self.q and phones.is_number(self.q) and phones.belongs_to(self.q, report.user):
            return True
        return not self.q or self._names(report) or self._is_said_in(record)

    def _names(self, report: Report) -> bool:
        ids = (report.id, *ids_of(report.user), report.call_id, report.conversation_id, report.generation_id)
        return any(id and (id == self.q or _compact(id) == self._as_id) for id in ids)

    def _is_said_in(self, record: Record) -> bool:
        """Each term must begin a word of the description, the user's turns, their details or the notes."""
        report = record.report
        details = (value for name, value in (report.user or {}).items() if name != "id")
        turns = (turn.text for turn in report.turns if turn.role == "user")
        further = (each.text for each in report.further_words)
        text = "\n".join([report.description, *further, *turns, *details, record.notes() or ""])
        if not self._terms:  # Only signs, such as "√".
            return str(self.q) in text
        words = f" {fold(text)}"
        return all(term in words for term in self._terms)

    @cached_property
    def _as_id(self) -> str | None:
        return _compact(self.q or "") or None

    @cached_property
    def _terms(self) -> list[str]:
        return [f" {term}" for typed in (self.q or "").split() if (term := fold(typed))]


def _compact(id: str) -> str:
    return fold(id).replace(" ", "")
