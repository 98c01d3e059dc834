"""Removing words from bug reports once there has been distress where they came from.

A model may have put the same thing in other words, so nothing that was filed before is trusted. A
description is moved to the safeguarding report, whose readers can pass on one that is harmless.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime

from griot.config.profile import Profile, fill
from griot.config.text import fold
from griot.notifications.clock import from_ms, ms
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import MAX_DESCRIPTION, Report, as_stored, fingerprint
from griot.notifications.reports.submission import Submission
from griot.notifications.safeguarding import withholding
from griot.notifications.safeguarding.withholding import Subject
from griot.notifications.storage import users
from griot.notifications.storage.transaction import Transaction

AddStatement = Callable[[Notifier, Transaction, Report], Awaitable[str]]
"""Stores a bug report's description as distress, and returns the safeguarding report's id."""

SWEPT = "swept"
_QUOTING_RULES = ("complaint", "analysis")
"""Griot's other reports are in its own words."""
_RUN = 4
"""Two texts that share this many words in a row say the same thing."""


async def sweep(
    notifier: Notifier,
    transaction: Transaction,
    source: Report,
    subjects: Collection[Subject],
    into: Record | None,
    filed_before: datetime | None = None,
) -> None:
    """From what was filed where `source` was said. With no report to move them `into`, descriptions stay."""
    filed = await _filed(notifier, transaction, source, but=into.id if into else "")
    bugs = [
        each
        for each in filed
        if each.kind == "bug" and not set(subjects).isdisjoint(withholding.subjects_of_record(each))
    ]
    for record in bugs:
        report = record.report.model_copy(update={"turns": []})
        if into and (_came_before(report, into, filed_before) or _echoes(report, into)):
            report = _moved(notifier.profile, report, into)
        _remove(record, report)
    if into:
        from_there = [each.report for each in bugs if _is_from_there(each.report, into)]
        await _move_texts_past_limit(notifier, [source, *from_there], into)
        into.set(SWEPT, str(ms(filed_before or transaction.at)))


async def withhold(
    notifier: Notifier, transaction: Transaction, submission: Submission, add_statement: AddStatement
) -> Report:
    """A new bug report from where there has been distress."""
    profile, report = notifier.profile, submission.report.model_copy(update={"turns": []})
    subjects = {*withholding.subjects_of(report, submission.token_digest)}
    for record in await _filed(notifier, transaction, report):
        if not record.policy.withheld or subjects.isdisjoint(withholding.subjects_of_distress(record.report)):
            continue
        if submission.withheld_description:
            if record.id == report.safeguarding_id:
                _move(profile, [submission.withheld_description], record)
        elif _came_before(report, record, from_ms(int(record.fields.get(SWEPT, 0)))):
            return _moved(profile, report, record)
        elif _echoes(report, record):  # Anything that it adds must be told, even if that report is resolved.
            is_new = record.report.number_of(report.description) is None
            id = await add_statement(notifier, transaction, report) if is_new else record.id
            return _without_words(profile, report, id)
    for conversation in report.conversations:  # Its safeguarding report may be gone.
        heard = await withholding.read_heard(transaction, transaction.keys.heard(*conversation))
        if earlier := heard.seen.get(fingerprint(report.description)):
            return _without_words(profile, report, earlier)
    return report


def withheld(profile: Profile, submission: Submission, safeguarding_id: str) -> Submission:
    """For one that is only in memory. Its description is moved when it is stored."""
    if not quotes_user(report := submission.report):
        return submission
    without = _without_words(profile, report, safeguarding_id)
    return replace(submission, report=without, withheld_description=report.description)


async def _filed(notifier: Notifier, transaction: Transaction, source: Report, but: str = "") -> list[Record]:
    """From its conversations, or by its user. The transaction commits only if no more is filed meanwhile."""

    async def by_user() -> Iterable[str]:
        id = source.user_id
        return (await users.holdings(notifier.store, id, transaction)).records if id else ()

    from_there = (notifier.records.ids_filed_from(each, transaction) for each in source.conversations)
    ids = set[str]().union(*await asyncio.gather(by_user(), *from_there)) - {but}
    return await notifier.records.get_many(sorted(ids), transaction)


async def _move_texts_past_limit(notifier: Notifier, reports: list[Report], into: Record) -> None:
    for conversation in {each for report in reports for each in report.conversations}:
        if texts := await notifier.records.texts_past_limit(conversation, "bug"):
            _move(notifier.profile, texts, into)
            into.transaction.write("DEL", notifier.keys.overflow(conversation, "bug"))


def quotes_user(report: Report) -> bool:
    """Whether its description may."""
    is_withheld = report.safeguarding_id is not None and report.safeguarding_id in report.description
    return not is_withheld and (not report.automatic or report.rule in _QUOTING_RULES)


def _without_words(profile: Profile, report: Report, safeguarding_id: str) -> Report:
    sentence = fill(profile.labels.withheld, ref=safeguarding_id)
    fields = {
        "description": sentence if quotes_user(report) else report.description,
        "further_words": [each.model_copy(update={"text": sentence}) for each in report.further_words],
        "safeguarding_id": report.safeguarding_id or safeguarding_id,
    }
    return report.model_copy(update=fields | dict.fromkeys(["original_severity", "original_category"]))


def _texts(report: Report) -> list[str]:
    """Those of a bug report that may be a user's words."""
    id = report.safeguarding_id
    further = [each.text for each in report.further_words if not (id and id in each.text)]
    return [report.description, *further] if quotes_user(report) else further


def _is_from_there(report: Report, distress: Record) -> bool:
    return not set(report.conversations).isdisjoint(distress.conversations)


def _came_before(report: Report, distress: Record, moment: datetime | None) -> bool:
    """With no `moment`, all that is filed came before."""
    is_earlier = not moment or report.created_at < moment
    return is_earlier and _is_from_there(report, distress) and bool(_texts(report))


def _echoes(report: Report, distress: Record) -> bool:
    further = (each.text for each in distress.report.further_words)
    return echoes(_texts(report), [distress.report.description, *further])


def echoes(texts: Iterable[str], statements: Iterable[str]) -> bool:
    """Whether the texts have a run of one statement's words, or the whole of a shorter one."""
    words = fold(" ".join(texts)).split()
    said = {run for length in range(1, _RUN + 1) for run in _runs(words, length)}
    of_statements = (fold(each[:MAX_DESCRIPTION]).split() for each in statements)
    return any(not said.isdisjoint(_runs(each, min(len(each), _RUN))) for each in of_statements)


def _runs(words: list[str], length: int) -> Iterable[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def _moved(profile: Profile, report: Report, into: Record) -> Report:
    _move(profile, _texts(report), into)
    return _without_words(profile, report, report.safeguarding_id or into.id)


def _move(profile: Profile, texts: Iterable[str], into: Record) -> None:
    for text in texts:
        if into.report.number_of(text) is None and into.id not in text:
            into.set(f"b:{fingerprint(text)}", as_stored(profile, text))


def _remove(record: Record, report: Report) -> None:
    if report != record.report:
        record.edit_report(**dict(report))
    for field in ("transcript", "screenshot"):
        if field in record.fields:
            record.unset(field)
        else:
            record.expect_unchanged(field)
