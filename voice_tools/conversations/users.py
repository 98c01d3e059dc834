"""Which user an id or a telephone number stands for, and what is held about them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from griot.config.context import user_id_of
from griot.notifications.notifier import Notifier
from griot.notifications.reports import index, phones
from griot.notifications.reports.kinds import REPORT_KINDS
from griot.notifications.reports.report import STATES
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import DamagedKey, Store, pieces
from griot.notifications.storage.users import Holdings
from griot.voice_tools.conversations import records, sessions

CALLER = "caller-"
"""Begins an id that is made from a telephone number. It stands for that number, and not for another user."""


class UnclearUser(Exception):
    """The message lists the ids that may have been meant."""


@dataclass
class User:
    ids: list[str]
    is_by_id: bool = False
    """The first id looks like a number, and was found to be an id."""
    unnamed: Holdings = field(default_factory=lambda: Holdings(set(), set()))
    """What has their number, and no id."""


@dataclass
class _Match:
    user: dict[str, str]
    holdings: Holdings


async def identify(notifier: Notifier, typed: str, caller_ids: Sequence[str]) -> User:
    """`caller_ids` are those of whoever rings from there. Raises UnclearUser rather than guess."""
    if not phones.is_number(typed):
        return User([typed, *caller_ids])
    matches = await _ending_alike(notifier, typed)
    whole = [each for each in matches if _same(typed, phones.certain(each.user))]
    is_an_id = await users.is_an_id(notifier.store, typed)
    if is_an_id:  # Others who have that number are not this user.
        whole = [each for each in whole if _own_id(each) in (None, typed)]
    else:
        _must_be_clear(typed, matches, whole)

    ids = [id for each in whole if (id := user_id_of(each.user))]
    user = User(list(dict.fromkeys([typed, *ids, *caller_ids])), is_an_id)
    for each in whole:
        if not user_id_of(each.user):
            user.unnamed.records.update(each.holdings.records)
            user.unnamed.conversations.update(each.holdings.conversations)
    return user


async def holdings(notifier: Notifier, user: User) -> Holdings:
    """With the chats that their calls were part of, and what was filed before they were identified."""
    store, reports = notifier.store, notifier.records
    held, filed = Holdings(set(user.unnamed.records), set(user.unnamed.conversations)), set[str]()
    for id in user.ids:
        own = await users.holdings(store, id)
        held.records.update(own.records)
        held.conversations.update(own.conversations)
        filed |= await users.filed_since_erasure(store, id)
    for piece in pieces([each for each in held.conversations if each.mode == "voice"]):
        held.conversations.update(*await asyncio.gather(*(_with_chat(store, call) for call in piece)))
    for piece in pieces(held.conversations):
        filed.update(*await asyncio.gather(*map(reports.ids_filed_from, piece)))
    identified = {record.id async for record in reports.each(filed, "head") if record.report.user_id}
    held.records.update(filed - identified)
    async for record in reports.each(held.records, "head"):
        if record.is_report:
            held.conversations.update(record.report.conversations)
    return held


def _same(typed: str, numbers: list[str]) -> list[str]:
    return [number for number in numbers if phones.is_same(typed, number)]


def _must_be_clear(typed: str, matches: list[_Match], whole: list[_Match]) -> None:
    alike = [each for each in matches if _same(typed, phones.of_user(each.user))]
    numbers = [number for each in alike for number in _same(typed, phones.of_user(each.user))]
    if len({_own_id(each) for each in alike} - {None}) > 1 or not phones.are_one(numbers):
        raise UnclearUser(f"That number belongs to several users. Give one of their ids: {_ids(alike)}")
    if matches and (not whole or {*map(_own_id, alike)} - {None, *map(_own_id, whole)}):
        raise UnclearUser(
            f"That is not known to be anyone's whole number. Give that, or one of these ids: {_ids(matches)}"
        )


def _has_ending(number: str, user: dict[str, str] | None) -> bool:
    """An id of digits is no telephone number."""
    details = {name: value for name, value in (user or {}).items() if name != "id" or "+" in value}
    return phones.belongs_to(number, details)


async def _ending_alike(notifier: Notifier, number: str) -> list[_Match]:
    """The calls and reports that a search for the number finds."""
    found = [
        _Match(call.user or {}, Holdings(set(), {sessions.call_conversation(call.call_id)}))
        for call in await records.with_ending_of(notifier.store, number)
        if _has_ending(number, call.user)
    ]
    for kind in REPORT_KINDS:
        async for record in notifier.records.each(await index.ids(notifier.store, kind, *STATES), "head"):
            if _has_ending(number, user := record.report.user):
                found.append(_Match(user or {}, Holdings({record.id}, set())))
    return found


def _own_id(match: _Match) -> str | None:
    id = user_id_of(match.user)
    return None if not id or id.startswith(CALLER) else id


def _ids(matches: Sequence[_Match]) -> str:
    return ", ".join(sorted({user_id_of(each.user) or "(a caller with no id)" for each in matches}))


async def _with_chat(store: Store, call: Conversation) -> list[Conversation]:
    try:
        return (await sessions.read(store, call)).conversations(call)
    except DamagedKey:
        return [call]
