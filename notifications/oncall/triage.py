"""What people do to a record: read it, acknowledge, resolve, reopen, erase."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from griot.config.log import log
from griot.config.profile import WrongField
from griot.config.text import clean
from griot.notifications.clock import later
from griot.notifications.figures import variants
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import escalation
from griot.notifications.oncall.views import NoticeView, ReportView, view
from griot.notifications.reports import index, summaries
from griot.notifications.reports.filing import set_state
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES, Report, State, is_reference
from griot.notifications.safeguarding import keeping, reminders
from griot.notifications.storage import users
from griot.notifications.storage.actions import UNDONE, Action
from griot.notifications.storage.store import pieces
from griot.notifications.storage.transaction import Transaction, transact

STATE_CHANGE = "state"
"""A kind of change. Its value has the states before and after, and the action that had set the first."""
_CHANGED_AT_ONCE = 20
_SECOND_TAP_SECONDS = 600


class UnreadableRecord(Exception):
    def __init__(self, id: str) -> None:
        super().__init__(f"The stored record {id} cannot be read, and has been set aside.")


@dataclass(frozen=True)
class Change:
    """To acknowledge or resolve, which never takes a state back; or to reopen, which restarts reminders."""

    state: State
    by: Person
    note: str = ""
    open_at: datetime | None = None
    """Leave alone what had been acknowledged by then."""
    seen_at: datetime | None = None
    """When the person last looked. What has been reopened since is left open."""
    only_from: State | None = None
    """Change only what is in this state, even if that takes it back."""
    action: Action | None = None
    """The action that it is part of, or that it undoes."""
    undoes_to: str | None = None
    """Set to undo `action`: the id of the action before it, which is empty if there was none."""

    @property
    def is_undo(self) -> bool:
        return self.undoes_to is not None

    @property
    def goes_back(self) -> bool:
        return STATES.index(self.state) < STATES.index(self.only_from or self.state) or self.state == "open"

    @property
    def event(self) -> str:
        return "reopened" if self.state == "open" else self.state

    def can_be_undone(self, record: Record) -> bool:
        """Undoing a reopening could close a safeguarding report whose further words are unread."""
        return not (self.is_undo or (record.policy.withheld and self.goes_back))

    def applies_to(self, record: Record) -> bool:
        if not self.by.handles(record.policy):
            return False
        if self.is_undo and self.action and record.fields.get("action") != self.action.id:
            return False
        if self.only_from:
            return record.state == self.only_from != self.state
        if self.goes_back:
            return record.state != self.state
        if self.seen_at and any(e.event == "reopened" and e.at > self.seen_at for e in record.timeline):
            return False
        if self.open_at and any(e.event == "acknowledged" and e.at < self.open_at for e in record.timeline):
            return False
        return STATES.index(self.state) > STATES.index(record.state)


async def show(notifier: Notifier, person: Person, id: str) -> ReportView | NoticeView | None:
    """Everything that is known about one record. Raises UnreadableRecord."""
    if not (record := await notifier.records.get(id, extent="whole")):
        if not await notifier.records.is_sound(id):
            raise UnreadableRecord(id)
        return None
    shown = await view(person, record)
    if record.kind == "bug" and not person.sees_masked and (conversation := record.report.conversation):
        return shown.model_copy(
            update={"limited": await notifier.records.texts_past_limit(conversation, record.kind)}
        )
    return shown


async def change_one(notifier: Notifier, id: str, change: Change) -> Record | None:
    """Change a report, or all that a summary covers. Returns it as it then is."""
    record = await notifier.records.get(id)
    if not record or record.kind == "event":
        return None
    change.by.must_handle(record.policy)
    if record.is_report:
        changed = await change_reports(notifier, [id], change)
    else:
        if (
            change.state == "open" and record.state != "resolved"
        ):  # Its resolved reports were so on their own.
            change = replace(change, only_from="acknowledged")
        changed = await change_reports(notifier, await summaries.covered(notifier.store, id), change, id)
    if change.note and not (changed and record.is_report):
        await add_note(notifier, id, change.by, change.note, alone=bool(changed))
    return await notifier.records.get(id, extent="whole")


async def add_note(notifier: Notifier, id: str, by: Person, note: str, *, alone: bool = False) -> bool:
    """Whether there is such a record. Unless `alone`, a summary's reports get it too, for search to find."""

    async def add(record: Record) -> Record:
        by.must_handle(record.policy)
        _add_note(record, by, note)
        return record

    record = await notifier.records.update(id, add)
    if record and record.kind == "summary" and not alone:
        for report_id in await summaries.covered(notifier.store, id):
            await notifier.records.update(report_id, add)
    return bool(record)


async def change_reports(notifier: Notifier, ids: Iterable[str], change: Change, *summary_ids: str) -> int:
    """Change exactly these reports, and say how many did. Their summaries, and any that are named, follow."""
    count, affected, back_to = 0, set(summary_ids), None
    action, kind = change.action, UNDONE if change.is_undo else STATE_CHANGE
    done = await action.changes(kind) if action else {}  # By an attempt that was cut off.

    async def change_piece(piece: list[str], transaction: Transaction) -> tuple[list[Record], list[Record]]:
        reports = [each for each in await notifier.records.get_many(piece, transaction) if each.is_report]
        changed = [each for each in reports if each.id not in done and change.applies_to(each)]
        for record in changed:
            if action:
                step = f"{record.state} {change.state} {record.fields.get('action', '')}"
                action.add_change(transaction, kind, record.id, step, can_undo=change.can_be_undone(record))
            _apply(notifier, record, change)
        return reports, changed

    for piece in pieces(dict.fromkeys([*done, *ids]), _CHANGED_AT_ONCE):
        reports, changed = await transact(notifier.store, partial(change_piece, piece))
        count += len(changed)
        for record in changed:
            log.info("report.%s", change.event, extra={"report": record.id})
        for record in reports:
            if record.state == change.state:  # Even if it was already: an outage may have cut that short.
                affected.update(record.summaries)
                back_to = change.state if change.goes_back else None
    await _follow_reports(notifier, affected, change.by, back_to)
    return count


async def undo_changes(notifier: Notifier, action: Action, by: Person) -> None:
    """Put back the reports whose state is still the one that this action gave them."""
    by_step: dict[Any, list[str]] = defaultdict(list)
    for id, step in (await action.changes(STATE_CHANGE)).items():
        by_step[tuple(step.split(" "))].append(id)
    for (before, after, earlier), ids in by_step.items():
        change = Change(before, by, only_from=after, action=action, undoes_to=earlier)
        await change_reports(notifier, ids, change)


async def _follow_reports(
    notifier: Notifier, summary_ids: set[str], by: Person, back_to: State | None = None
) -> None:
    """Give each summary the state of its least advanced report. Some may have just gone `back_to` one."""

    async def edit(summary: Record) -> list[str]:
        change = Change(back_to or await summaries.least_state(notifier.store, summary.id, summary.state), by)
        step = STATES.index(change.state) - STATES.index(summary.state)
        if step < 0 if back_to else step > 0:
            summary.expect_unchanged("joined")  # A report that joins it now is open.
            _apply(notifier, summary, change)
        return summary.summaries

    # Flood control may have left one summary to another, which then follows in the next round.
    followed: set[str] = set()
    while summary_ids:
        covering: set[str] = set()
        for id in sorted(summary_ids):
            covering.update(await notifier.records.update(id, edit) or ())
        followed |= summary_ids
        summary_ids = covering - followed


def _apply(notifier: Notifier, record: Record, change: Change) -> None:
    if record.policy.withheld and change.state == "open":
        reminders.start(notifier, record)
    action_id = change.action.id if change.action else ""
    set_state(record, change.state, action_id if change.undoes_to is None else change.undoes_to)
    if record.policy.withheld:
        keeping.follow_state(notifier, record)
    elif record.is_report and change.state == "open":
        escalation.start(notifier, record.transaction, record.report)
    elif record.is_report:
        escalation.stop(record.transaction, record.id)
    record.note(change.event, f"{change.by.name}, undoing" if change.is_undo else change.by.name, change.by)
    _add_note(record, change.by, change.note)
    for delivery in record.deliveries:
        if delivery.state in ("pending", "dead") and notifier.ends_with_acknowledgement(record, delivery):
            delivery.state = "cancelled"
            record.put(delivery)
    notifier.announce(record, f"report.{change.event}")


def checked_note(record: Record, typed: str) -> str:
    """Raises WrongField."""
    if len(note := clean(typed)) > record.policy.max_note:
        raise WrongField("note", f"should have at most {record.policy.max_note:,} characters")
    return note


def _add_note(record: Record, by: Person, typed: str) -> None:
    note = checked_note(record, typed)
    since = max(later(-_SECOND_TAP_SECONDS), record.resolved_at or record.created)
    recent = [(each.event, each.by, each.detail) for each in record.timeline if each.at >= since]
    if note and ("note", by.name, note) not in recent:
        record.note("note", note, by)


async def erase(notifier: Notifier, ids: Iterable[str], by: Person) -> int:
    """Delete records with their deliveries, which cancels those still to be sent. Counts the reports."""
    count, affected = 0, set()

    async def edit(record: Record) -> Record:
        record.delete()
        if record.is_report:
            _unlist(notifier, record.transaction, record.report, record.state)
        if record.policy.withheld:
            keeping.follow_deletion(record)
        return record

    async def remove_notes(summary: Record) -> None:
        """They may name the user. The summary's other reports have them too."""
        summary.remove_notes()

    for id in ids:
        if record := await notifier.records.update(id, edit):
            count += record.is_report
            affected.update(record.summaries)
        else:
            count += await notifier.records.delete_unreadable(id) and is_reference(id)
    for id in affected:
        await notifier.records.update(id, remove_notes)
    await _follow_reports(notifier, affected, by)
    return count


async def erase_report(notifier: Notifier, id: str, by: Person) -> bool:
    """Whether there was one. The texts that were kept with it go too, unless another report shows them."""
    record = await notifier.records.get(id)
    if record and not record.is_report:
        return False
    by.must_handle(record.policy if record else await notifier.records.policy_of_unreadable(id))
    if not await erase(notifier, [id], by):
        return False
    if record and (conversation := record.report.conversation):
        kinds_left = {each.kind for each in await notifier.records.filed_from(conversation)}
        if record.kind not in kinds_left:
            await notifier.store.delete(notifier.keys.overflow(conversation, record.kind))
    log.info("report.erased", extra={"report": id, "by": by.name})
    return True


def _unlist(notifier: Notifier, transaction: Transaction, report: Report, state: State) -> None:
    index.remove(transaction, report, state)
    escalation.stop(transaction, report.id)
    variants.remove_report(transaction, report)
    users.remove_record(transaction, report.user_id, report.id)
    notifier.records.remove_from_conversations(transaction, report)
