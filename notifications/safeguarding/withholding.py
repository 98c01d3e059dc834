"""What is remembered of distress, as hashes only.

A conversation is withheld once it has had distress, or has been erased. No bug report quotes its turns.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, starmap

from pydantic import BaseModel

from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report
from griot.notifications.storage.keys import Key, Keys, digest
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


def subjects_of_distress(report: Report, owner: str | None = None) -> list[Subject]:
    """Its conversations, and whoever said it."""
    owner = report.user_id or owner
    return [*report.conversations, ("owner", digest(owner))] if owner else [*report.conversations]


def mark(transaction: Transaction, subjects: Iterable[Subject]) -> None:
    for subject in subjects:
        transaction.write("HSET", transaction.keys.withheld(subject), _MARK, 1)


def expect_unmarked(transaction: Transaction, subjects: Iterable[Subject]) -> None:
    for key, field in _marks(transaction.keys, subjects):
        transaction.expect(key, field, None)


async def any_marked(transaction: Transaction, subjects: Iterable[Subject]) -> bool:
    return any(await asyncio.gather(*starmap(transaction.read, _marks(transaction.keys, subjects))))


def _marks(keys: Keys, subjects: Iterable[Subject]) -> Iterator[tuple[Key, str]]:
    """Either is enough, in case Redis has lost the other."""
    for subject in subjects:
        yield keys.withheld(subject), _MARK
        yield keys.heard(*subject), _FIELD


async def applies(transaction: Transaction, subjects: Collection[Subject]) -> bool:
    """Whether any of them is marked, or may have been."""
    has_doubt = bool(subjects) and await transaction.store.server.has_evicted()
    return has_doubt or await any_marked(transaction, subjects)


def subjects_of_record(record: Record) -> list[Subject]:
    """Of a bug report or an event."""
    if record.is_report:
        return subjects_of(record.report, record.fields.get("token"))
    return [*record.conversations]


async def covers(record: Record) -> bool:
    """Whether a bug report's or an event's words are withheld."""
    return await applies(record.transaction, subjects_of_record(record))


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
