"""A record: something to tell people or subscribers about, with the state of each delivery.

One Redis hash holds it all, so that it is read, expired and erased as a whole:

    kind, created, state    what it is
    action                  the id of the action that gave it this state, if one did
    data                    JSON: the report, or the event's payload
    transcript              JSON, attached after the call
    words                   JSON: what users' words add to an event's payload
    screenshot              an app's image in base64, until the report's emails have gone
    token                   a digest of the owner of the report token that filed it
    note                    from version 0.2: its notes, which are now lines of the timeline
    d:<name>                a delivery, as JSON
    t:<time>:<event>        a line of the timeline
    by:<time>:<event>       the person who did that
    b:<fingerprint>         words that were moved from a bug report to this safeguarding report
    swept                   when its conversations' bug reports last lost their words
    erased                  its user was erased, so it is deleted once it has been resolved
    fallback                the group that was tried after a failed ping
    reminded                how many reminders a safeguarding report has had since they began
    c:<id>                  when a report joined this summary, in milliseconds; version 0.1 wrote 1
    joined                  the latest report to join it
"""

from datetime import datetime
from functools import cached_property
from itertools import chain, count
from typing import Any, Self, cast

from pydantic import BaseModel, TypeAdapter

from griot.config.text import with_prefix
from griot.notifications.clock import from_ms, ms
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.kinds import POLICIES, REPORT_KINDS, Kind, Policy
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import STATES, Report, State
from griot.notifications.reports.turns import Turn
from griot.notifications.storage import backlog, jobs, users
from griot.notifications.storage.keys import Conversation, conversations_of
from griot.notifications.storage.transaction import Transaction

IN_SUMMARY = ", in summary "
"""Comes before a summary's id in the timeline's line for an escalation step."""

_DATA = TypeAdapter(dict[str, Any])
_TRANSCRIPT: TypeAdapter[list[Turn] | None] = TypeAdapter(list[Turn] | None)


class TimelineEntry(BaseModel):
    at: datetime
    event: str
    detail: str
    by: str | None = None
    """The person, unless Griot did it."""


class Record:
    """What was read from Redis, plus edits, which its transaction commits if nobody else got there first."""

    def __init__(self, transaction: Transaction, id: str, fields: dict[str, str]) -> None:
        self.transaction = transaction
        self.id = id
        self.key = transaction.keys.record(id)
        self.fields = fields
        self._checked: set[str] = set()
        self._is_new = False

    @classmethod
    def create(
        cls, transaction: Transaction, id: str, kind: Kind, data: str, created: datetime | None = None
    ) -> Self:
        fields = {"kind": kind, "created": str(ms(created or transaction.at)), "state": "open", "data": data}
        record = cls(transaction, id, fields)
        transaction.expect(record.key, "kind", None)
        transaction.write("HSET", record.key, *(part for pair in fields.items() for part in pair))
        record._is_new = True
        return record

    def check(self) -> None:
        """Raises ValueError unless every part of the record can be read."""
        try:
            STATES.index(self.state)
            for part in (
                "policy",
                "deliveries",
                "timeline",
                "transcript",
                "report" if self.is_report else "data",
            ):
                getattr(self, part)
        except (KeyError, OverflowError, OSError) as error:
            raise ValueError("a field is missing or out of range") from error

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.fields["kind"])

    @property
    def state(self) -> State:
        return cast(State, self.fields["state"])

    @property
    def created(self) -> datetime:
        return from_ms(int(self.fields["created"]))

    @property
    def is_report(self) -> bool:
        return self.kind in REPORT_KINDS

    @property
    def conversations(self) -> list[Conversation]:
        """The call and the chat that it is about."""
        if self.is_report:
            return self.report.conversations
        data = self.data
        return conversations_of(data.get("call_id"), data.get("conversation_id"))

    @property
    def policy(self) -> Policy:
        return POLICIES[self.kind]

    @cached_property
    def report(self) -> Report:
        return Report.model_validate_json(self.fields["data"])

    @property
    def data(self) -> dict[str, Any]:
        """An event's payload."""
        return _DATA.validate_json(self.fields["data"])

    @property
    def words(self) -> dict[str, Any]:
        return _DATA.validate_json(self.fields.get("words", "{}"))

    @cached_property
    def transcript(self) -> list[Turn] | None:
        """None unless the record was read whole."""
        return _TRANSCRIPT.validate_json(self.fields.get("transcript") or "null")

    @property
    def summaries(self) -> list[str]:
        """The summaries that cover it: those of flood control, and those of escalation."""
        steps = (entry.detail for entry in self.timeline if entry.event == "escalated")
        escalated = (detail.partition(IN_SUMMARY)[2] for detail in steps)
        return sorted({*filter(None, [*escalated, *(delivery.summary for delivery in self.deliveries)])})

    @property
    def deliveries(self) -> list[Delivery]:
        found = map(Delivery.model_validate_json, with_prefix(self.fields, "d:").values())
        return sorted(found, key=lambda delivery: (delivery.since, delivery.name))

    @property
    def dead_letters(self) -> dict[str, Delivery]:
        """By ref."""
        return {self.ref(each): each for each in self.deliveries if each.state == "dead"}

    @property
    def awaits_email(self) -> bool:
        return any(each.is_email and each.unfinished for each in self.deliveries)

    def delivery(self, name: str) -> Delivery | None:
        value = self.fields.get(f"d:{name}")
        return Delivery.model_validate_json(value) if value else None

    @property
    def timeline(self) -> list[TimelineEntry]:
        entries = [TimelineEntry(at=self.created, event="created", detail="")]
        for name, detail in sorted(with_prefix(self.fields, "t:").items()):
            at, event = name.split(":", 1)
            by = self.fields.get(f"by:{name}")
            entries.append(TimelineEntry(at=from_ms(int(at)), event=event, detail=detail, by=by))
        return entries

    def notes(self, since: datetime | None = None) -> str | None:
        """As one text, after any that version 0.2 stored."""
        entries = (each for each in self.timeline if each.event == "note" and each.at >= (since or each.at))
        return "\n".join(filter(None, [self.fields.get("note"), *(each.detail for each in entries)])) or None

    @property
    def moved_words(self) -> tuple[str, ...]:
        return tuple(sorted(with_prefix(self.fields, "b:").values()))

    @property
    def resolved_at(self) -> datetime | None:
        times = [entry.at for entry in self.timeline if entry.event == "resolved"]
        return max(times, default=self.created) if self.state == "resolved" else None

    def was_resolved_by(self, moment: datetime) -> bool:
        return self.resolved_at is not None and self.resolved_at <= moment

    def ref(self, delivery: Delivery) -> str:
        """A delivery's id in jobs, indexes and callback URLs."""
        return f"{self.id}_{delivery.name}"

    def expect_unchanged(self, field: str) -> None:
        """Save only if this field is as it was read."""
        if not self._is_new and field not in self._checked:
            self._checked.add(field)
            self.transaction.expect(self.key, field, self.fields.get(field))

    def set(self, field: str, value: str) -> None:
        self.expect_unchanged("kind")  # An erased or expired record must not come back as a fragment.
        self.expect_unchanged(field)
        self.fields[field] = value
        self.transaction.write("HSET", self.key, field, value)

    def unset(self, field: str) -> None:
        self.expect_unchanged("kind")
        if self.fields.pop(field, None) is not None:
            self.transaction.write("HDEL", self.key, field)

    def note(self, event: str, detail: str = "", by: Person | None = None) -> None:
        at, name = ms(self.transaction.at), by.name if by else None
        while f"t:{at}:{event}" in self.fields:
            if (self.fields[f"t:{at}:{event}"], self.fields.get(f"by:{at}:{event}")) == (detail, name):
                return
            at += 1
        self.set(f"t:{at}:{event}", detail)
        if name:
            self.set(f"by:{at}:{event}", name)

    def remove_notes(self) -> None:
        for field in [each for each in self.fields if each.rpartition(":")[2] == "note"]:
            self.unset(field)

    def unused_cause(self, cause: str) -> str:
        """So that a second round of reminders neither replaces the first, nor is taken for its repeat."""
        used = {delivery.cause for delivery in self.deliveries}
        return next(each for each in chain([cause], (f"{cause}.{n}" for n in count(2))) if each not in used)

    def put(self, delivery: Delivery) -> None:
        """Write a delivery, and keep the job queue and the backlog in step with it."""
        transaction, ref, before = self.transaction, self.ref(delivery), self.delivery(delivery.name)
        self.set(f"d:{delivery.name}", delivery.model_dump_json(exclude_defaults=True))
        if delivery.state == "pending":
            backlog.add_pending(transaction, ref, delivery.since)
            self.schedule(delivery)
        elif before and not delivery.unfinished:
            backlog.remove_pending(transaction, ref)
            self.drop_screenshot()
        if delivery.state == "dead":
            backlog.add_dead(transaction, ref, self.created)
        elif before and before.state == "dead":
            backlog.remove_dead(transaction, ref)
        if self.kind == "event" and not delivery.unfinished:
            self._delete_if_delivered()

    def remove(self, delivery: Delivery) -> None:
        field = f"d:{delivery.name}"
        self.expect_unchanged(field)
        self.unset(field)
        backlog.remove_pending(self.transaction, self.ref(delivery))
        backlog.remove_dead(self.transaction, self.ref(delivery))

    def schedule(self, delivery: Delivery, at: datetime | None = None, lane: str | None = None) -> None:
        """Add the job for a delivery: at its own time and in its own lane, unless others are given."""
        job = jobs.Deliver(
            lane=lane or delivery.lane,
            urgent=self.is_urgent(delivery),
            ref=self.ref(delivery),
            due_ms=ms(delivery.due),
        )
        jobs.enqueue(self.transaction, job, at or delivery.due)

    def requeue(self) -> None:
        """List and queue again whatever is still to go. A job too many does no harm."""
        for delivery in self.deliveries:
            if delivery.unfinished:
                self.expect_unchanged(f"d:{delivery.name}")
                backlog.add_pending(self.transaction, self.ref(delivery), delivery.since)
                self.schedule(delivery)

    def is_urgent(self, delivery: Delivery) -> bool:
        """Whether its jobs go before the ordinary ones."""
        critical = self.is_report and self.report.severity == "critical"
        return self.policy.urgent or critical or delivery.is_escalation

    def edit_report(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)
        self.set("data", self.report.to_stored())

    def delete(self) -> None:
        self.expect_unchanged("state")
        self.transaction.write("DEL", self.key)
        mark_deleted(self.transaction, self.id)
        backlog.forget_unreadable(self.transaction, self.id)
        for delivery in self.deliveries:
            backlog.remove_pending(self.transaction, self.ref(delivery))
            backlog.remove_dead(self.transaction, self.ref(delivery))

    def drop_screenshot(self) -> None:
        """Unless an email is still to go."""
        if "screenshot" in self.fields:
            self._expect_deliveries_unchanged()
            if not self.awaits_email:
                self.unset("screenshot")

    def _delete_if_delivered(self) -> None:
        """It is the last write of its edit, since the last delivery has ended."""
        self._expect_deliveries_unchanged()
        if all(each.state in ("sent", "cancelled") for each in self.deliveries):
            self.transaction.write("DEL", self.key)
            users.remove_record(self.transaction, self.data.get("user_id"), self.id)

    def _expect_deliveries_unchanged(self) -> None:
        """Or two that finish together would each leave the clearing up to the other."""
        for delivery in self.deliveries:
            self.expect_unchanged(f"d:{delivery.name}")


def mark_deleted(transaction: Transaction, id: str) -> None:
    """So that a process that still holds it does not take it for one that Redis has lost."""
    transaction.write("HSET", transaction.keys.deleted(id), "at", ms(transaction.at))


def split_ref(ref: str) -> tuple[str, str]:
    """A delivery's record id and name."""
    id, _, name = ref.partition("_")
    return id, name
