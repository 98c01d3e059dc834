"""Erasing what is held about a user."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import compress

from pydantic import BaseModel, Field

from griot.config.log import log
from griot.notifications.notifier import Notifier
from griot.notifications.oncall.triage import erase
from griot.notifications.reports.kinds import REPORT_KINDS
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report
from griot.notifications.reports.submission import allowance_key
from griot.notifications.safeguarding import keeping, withholding
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store, pieces
from griot.notifications.storage.transaction import Transaction
from griot.voice_tools.conversations import records as history
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.users import User, holdings

NOBODY = "Nobody matched: nothing is held under that id or number."
_CONVERSATIONS_AT_ONCE = 20


class Erased(BaseModel):
    reports: int = 0
    calls: int = 0
    conversations: int = 0
    held: list[str] = Field(
        [], description="Unresolved safeguarding reports. Each goes a week after it is resolved"
    )
    ultravox_deleted: int = 0
    ultravox_failed: dict[str, str] = {}
    """Calls that Ultravox still holds, with the cause. It refuses while a call is live or unbilled."""
    message: str | None = Field(None, exclude_if=lambda text: not text, description="Set if nobody matched")


DeleteCalls = Callable[[list[str], set[str], set[str], Erased], Awaitable[None]]
"""Given a user's ids, their known calls and those to spare, it deletes at Ultravox and notes the outcome."""


async def erase_user(notifier: Notifier, user: User, by: Person, delete_calls: DeleteCalls | None) -> Erased:
    """The user's index goes last, so an interrupted erasure can simply be run again."""
    store, erased = notifier.store, Erased()
    if user.is_by_id:
        await users.note_id(store, user.ids[0])
    ids, conversations = await _stop_writes(notifier, user, erased)
    held = await _hold_unresolved(notifier, ids, by)
    erased.held = sorted(each.id for each in held)
    spared = {each for report in held for each in report.conversations}
    for piece in pieces(conversations):  # One may have gone on as another user's.
        spared.update(
            compress(piece, await asyncio.gather(*(_has_unresolved(notifier, each) for each in piece)))
        )
    if delete_calls:
        call_ids = {conversation.id for conversation in conversations if conversation.mode == "voice"}
        await delete_calls(user.ids, call_ids, {id for mode, id in spared if mode == "voice"}, erased)
    for piece in pieces(conversations, _CONVERSATIONS_AT_ONCE):
        await asyncio.gather(*(_erase_conversation(notifier, each, by, each in spared) for each in piece))
    ids -= set(erased.held)
    erased.reports = await erase(notifier, ids, by)
    at_ultravox = {Conversation("voice", id) for id in erased.ultravox_failed}  # For the next run to retry.
    for user_id in user.ids:
        await store.delete(allowance_key(store.keys, user_id), store.keys.heard("user", user_id))
        await users.remove(store, user_id, ids, conversations - at_ultravox)
    log.info("user.erased", extra=erased.model_dump(exclude={"ultravox_failed", "message"}) | {"by": by.name})
    if erased == Erased():
        erased.message = NOBODY
    return erased


async def finish_erasure(notifier: Notifier, job: jobs.FinishErasure) -> str | None:
    """Delete a report that was held, if its time has come. Returns its call, once no report needs that."""
    if record := await notifier.records.get(job.report_id):
        if keeping.is_due_for_deletion(notifier, record):
            await erase(notifier, [record.id], Person("erasure"))  # Which queues this job again.
        return None
    others = await notifier.records.filed_from(Conversation("voice", job.call_id)) if job.call_id else []
    return None if any(each.policy.withheld for each in others) else job.call_id


async def _hold_unresolved(notifier: Notifier, ids: Iterable[str], by: Person) -> list[Report]:
    async def hold(record: Record) -> Report | None:
        if record.state == "resolved" and not keeping.is_held(record):
            return None
        if record.state != "resolved":
            keeping.hold(notifier, record, by)
        return record.report

    safeguarding = [each.id async for each in notifier.records.each(ids, "head") if each.policy.withheld]
    return [report for id in safeguarding if (report := await notifier.records.update(id, hold))]


async def _has_unresolved(notifier: Notifier, conversation: Conversation) -> bool:
    filed = notifier.records.each(await notifier.records.ids_filed_from(conversation), "head")
    return any([each.policy.withheld and each.state != "resolved" async for each in filed])


async def _stop_writes(notifier: Notifier, user: User, erased: Erased) -> users.Holdings:
    """Erase the sessions and leave the marks. A write under way is then either refused, or in the result."""
    store, done = notifier.store, set[Conversation]()
    found = await holdings(notifier, user)
    while True:
        # Chats first, since some are found only through a call.
        conversations = sorted(found.conversations - done)
        for piece in pieces(conversations, _CONVERSATIONS_AT_ONCE):
            existed = await asyncio.gather(*(_erase_session(store, conversation) for conversation in piece))
            modes = [conversation.mode for conversation in compress(piece, existed)]
            erased.calls += modes.count("voice")
            erased.conversations += modes.count("chat")
        await _mark_erased(store, user.ids, conversations)
        done.update(conversations)
        found = await holdings(notifier, user)
        if found.conversations <= done:
            return users.Holdings(found.records, done)


async def _mark_erased(store: Store, user_ids: list[str], conversations: list[Conversation]) -> None:
    """Their turns are the user's, so they are withheld from now on."""
    for piece in list(pieces(conversations)) or [[]]:
        transaction = Transaction(store)
        await users.mark_erased(transaction, user_ids, piece)
        withholding.mark(transaction, piece)
        await transaction.commit(replicated=True)


async def _erase_session(store: Store, conversation: Conversation) -> bool:
    """Whether anything was held of it. A record outlives its session."""
    has_record = await history.exists(Transaction(store), conversation)
    return await sessions.erase(store, conversation) or has_record


async def _erase_conversation(
    notifier: Notifier, conversation: Conversation, by: Person, is_spared: bool
) -> None:
    """One that `is_spared` has a safeguarding report, which must still be found, and take further words."""
    keys = notifier.keys
    await history.erase(notifier.store, history.id_of(conversation))
    if conversation.mode == "voice":
        await erase(notifier, [history.completed_event_id(conversation.id)], by)
    await notifier.store.delete(
        keys.unread(conversation),
        *([] if is_spared else [keys.filed(conversation), keys.heard(*conversation)]),
        *(keys.tool_limit(name, conversation) for name in notifier.profile.tools),
        *(keys.overflow(conversation, kind) for kind in REPORT_KINDS),
        *([keys.pin(conversation.id)] if conversation.mode == "chat" else []),
    )
