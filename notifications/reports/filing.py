"""A report's record together with the indexes that list it."""

from griot.config.context import ids_of
from griot.notifications.clock import from_ms
from griot.notifications.reports import index
from griot.notifications.reports.record import Record
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import Report, State
from griot.notifications.storage import users
from griot.notifications.storage.transaction import Transaction


def unless_deleted(transaction: Transaction, report: Report) -> None:
    """Make the commit raise UserErased if someone has deleted it."""
    transaction.unless_erased(transaction.keys.deleted(report.id), from_ms(0))


def create_record(records: Records, transaction: Transaction, report: Report) -> Record:
    """With its place in every index, and no alert yet."""
    record = Record.create(transaction, report.id, report.kind, report.to_stored(), report.created_at)
    record.report = report  # Spares reading it back.
    index.add(transaction, report, "open")
    for user_id in ids_of(report.user):
        users.add_record(transaction, user_id, report.id)
    records.add_to_conversations(transaction, report)
    return record


def set_state(record: Record, state: State, action_id: str = "") -> None:
    if record.is_report:
        index.remove(record.transaction, record.report, record.state)
        index.add(record.transaction, record.report, state)
    record.set("state", state)
    record.set("action", action_id)
