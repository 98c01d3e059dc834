"""What is remembered of distress, as hashes only.

A conversation is withheld once it has had distress, or has been erased. No bug report quotes its turns.
"""

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel

from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report
from griot.notifications.storage.keys import Key, digest
from griot.notifications.storage.transaction import Transaction

MAX_SEEN = 1000
_FIELD = "thread"
_MARK = "private"


Subject = tuple[str, str]
"""A conversation, or else `owner` and a digest of the id of a user or of a guest's token."""


def subjects_of(report: Report, token_digest: str | None) -> list[Subject]:
    """Whose words a bug report may show. An app may show any of its user's, whichever chat it names."""
    owner = digest(report.user_id) if report.user_id else token_digest
    is_from_app = report.source == "mobile" or (report.source == "backend" and not report.conversations)
    return [*report.conversations, ("owner", owner)] if owner and is_from_app else [*report.conversations]


def mark(transaction: Transaction, subjects: Iterable[Subject]) -> None:
    for subject in subjects:
        transaction.write("HSET", transaction.keys.withheld(subject), _MARK, 1)


def expect_unmarked(transaction: Transaction, subjects: Iterable[Subject]) -> None:
    for subject in subjects:
        transaction.expect(transaction.keys.withheld(subject), _MARK, None)


async def any_marked(transaction: Transaction, subjects: Iterable[Subject]) -> bool:
    return any([await transaction.read(transaction.keys.withheld(each), _MARK) for each in subjects])


async def covers(record: Record) -> bool:
    """Whether a bug report's or an event's words are withheld."""
    subjects = (
        subjects_of(record.report, record.fields.get("token")) if record.is_report else record.conversations
    )
    return await any_marked(record.transaction, subjects)


class Heard(BaseModel):
    """The statements of one conversation, or of one app's user."""

    report: str = ""
    """The latest, which further words may join."""
    seen: dict[str, str] = {}
    """Each statement's fingerprint and its report, oldest first."""


async def read_heard(transaction: Transaction, key: Key) -> Heard:
    return await transaction.read_state(key, _FIELD, Heard)


def write_heard(transaction: Transaction, key: Key, heard: Heard) -> None:
    heard.seen = dict(islice(heard.seen.items(), max(len(heard.seen) - MAX_SEEN, 0), None))
    transaction.write("HSET", key, _FIELD, heard.model_dump_json())
