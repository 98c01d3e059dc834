"""Erasing what is held about a user."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import compress

from pydantic import BaseModel

from griot.config.log import log
from griot.notifications.notifier import Notifier
from griot.notifications.oncall.triage import erase
from griot.notifications.reports.kinds import REPORT_KINDS
from griot.notifications.reports.submission import allowance_key
from griot.notifications.safeguarding import withholding
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation, digest
from griot.notifications.storage.store import DamagedKey, Store, pieces
from griot.notifications.storage.transaction import Transaction
from griot.voice_tools.conversations import records as history
from griot.voice_tools.conversations import sessions

_CONVERSATIONS_AT_ONCE = 20


class Erased(BaseModel):
    reports: int = 0
    calls: int = 0
    conversations: int = 0
    ultravox_deleted: int = 0
    ultravox_failed: dict[str, str] = {}
    """Calls that Ultravox still holds, with the cause. It refuses while a call is live or unbilled."""


DeleteCalls = Callable[[str, set[str], Erased], Awaitable[None]]
"""Given a user's id and the ids of their known calls, it deletes those at Ultravox and notes the outcome."""


async def erase_user(notifier: Notifier, user_ids: Iterable[str], delete_calls: DeleteCalls | None) -> Erased:
    """Erase one user, under each id that they may have."""
    erased = Erased()
    for user_id in user_ids:
        await _erase_user(notifier, user_id, delete_calls, erased)
    log.info("user.erased", extra=erased.model_dump(exclude={"ultravox_failed"}))
    return erased


async def _erase_user(
    notifier: Notifier, user_id: str, delete_calls: DeleteCalls | None, erased: Erased
) -> None:
    """The user's index goes last, so an interrupted erasure can simply be run again."""
    store = notifier.store
    ids, conversations = await _stop_writes(notifier, user_id, erased)
    if delete_calls:
        call_ids = {conversation.id for conversation in conversations if conversation.mode == "voice"}
        await delete_calls(user_id, call_ids, erased)
    for piece in pieces(conversations, _CONVERSATIONS_AT_ONCE):
        await asyncio.gather(*(_erase_conversation(notifier, conversation) for conversation in piece))
    erased.reports += await erase(notifier, ids)
    await store.delete(allowance_key(store.keys, user_id), store.keys.heard("user", user_id))
    # These are left for the next run to retry.
    at_ultravox = {Conversation("voice", id) for id in erased.ultravox_failed}
    await users.remove(store, user_id, ids, conversations - at_ultravox)


async def _stop_writes(notifier: Notifier, user_id: str, erased: Erased) -> users.Holdings:
    """Erase the sessions and leave the marks. A write under way is then either refused, or in the result."""
    store, done = notifier.store, set[Conversation]()
    held = await _find(notifier, user_id)
    while True:
        # Chats first, since some are found only through a call.
        conversations = sorted(held.conversations - done)
        for piece in pieces(conversations, _CONVERSATIONS_AT_ONCE):
            existed = await asyncio.gather(*(_erase_session(store, conversation) for conversation in piece))
            modes = [conversation.mode for conversation in compress(piece, existed)]
            erased.calls += modes.count("voice")
            erased.conversations += modes.count("chat")
        await _mark_erased(store, user_id, conversations)
        done.update(conversations)
        held = await _find(notifier, user_id)
        if held.conversations <= done:
            return users.Holdings(held.records, done)


async def _mark_erased(store: Store, user_id: str, conversations: list[Conversation]) -> None:
    """Their turns are the user's, so they are withheld from now on."""
    for piece in list(pieces(conversations)) or [[]]:
        transaction = Transaction(store)
        users.mark_erased(transaction, user_id, piece)
        withholding.mark(transaction, piece)
        await transaction.commit(replicated=True)


async def _erase_session(store: Store, conversation: Conversation) -> bool:
    """Whether anything was held of it. A call's record outlives its session."""
    has_record = conversation.mode == "voice" and await store.any_exists(
        [store.keys.call(digest(conversation.id)).name]
    )
    return await sessions.erase(store, conversation) or has_record


async def _find(notifier: Notifier, user_id: str) -> users.Holdings:
    store, records = notifier.store, notifier.records
    held, filed = await users.holdings(store, user_id), await users.filed_since_erasure(store, user_id)
    for piece in pieces(
        [conversation for conversation in held.conversations if conversation.mode == "voice"]
    ):
        held.conversations.update(*await asyncio.gather(*(_with_conversation(store, call) for call in piece)))
    for piece in pieces(held.conversations):
        filed.update(*await asyncio.gather(*map(records.ids_filed_from, piece)))
    # Reports filed while the caller was not identified are theirs too.
    identified = {record.id async for record in records.each(filed, "head") if record.report.user_id}
    held.records.update(filed - identified)
    async for record in records.each(held.records, "head"):
        if record.is_report:
            held.conversations.update(record.report.conversations)
    return held


async def _with_conversation(store: Store, call: Conversation) -> list[Conversation]:
    try:
        return (await sessions.read(store, call)).conversations(call)
    except DamagedKey:
        return [call]


async def _erase_conversation(notifier: Notifier, conversation: Conversation) -> None:
    keys = notifier.keys
    if conversation.mode == "voice":
        await history.erase(notifier.store, conversation.id)
        await erase(notifier, [history.completed_event_id(conversation.id)])
    await notifier.store.delete(
        keys.filed(conversation),
        keys.heard(*conversation),
        *(keys.tool_limit(name, conversation) for name in notifier.profile.tools),
        *(keys.overflow(conversation, kind) for kind in REPORT_KINDS),
        *([keys.pin(conversation.id)] if conversation.mode == "chat" else []),
    )
