"""The record of a call or a kept chat, and its lists. It copies the session, and outlives it."""

import asyncio
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from griot.config.context import Context, Mode, ids_of
from griot.config.log import log
from griot.notifications.channels.subscribers import COMPLETED
from griot.notifications.clock import later, now
from griot.notifications.reports import phones
from griot.notifications.reports.index import id_at
from griot.notifications.reports.period import stamp
from griot.notifications.storage import jobs, users
from griot.notifications.storage.keys import Conversation, Key, Keys, digest
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.line import Line, Outcome
from griot.voice_tools.conversations.sessions import Session

EVENTS = ("call.started", "call.joined", "call.ended", "call.billed")
MAX_USES = 100
_STATES = ("created", "joined", "ended")
FAILURES = ("connection_error", "system_error")
CHECK_SECONDS = 120
"""How often Ultravox is asked about a call whose end Griot has not heard of."""
Stage = Literal["handed_over", "finished"]
"""How far the job at a call's end has got."""
_FIELD = "call"
_STAGE = "stage"
_CHAT = "chat-"
_MOMENT: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


class ToolUse(BaseModel, frozen=True):
    name: str = Field(description="The tool's name")
    status: str = Field(description="The status of its reply")
    at: datetime = Field(description="When it was used")
    ms: float = Field(description="How many milliseconds its reply took")
    failed: bool = Field(False, description="Whether it was invalid, unavailable or unsure")


class Facts(BaseModel, frozen=True):
    """What Ultravox's events say of a call."""

    end_reason: str | None = Field(
        None, description="Ultravox's reason, such as `hangup`, or else `transfer`"
    )
    created_at: str | None = Field(None, description="When Ultravox created it")
    joined_at: str | None = Field(None, description="When the user joined it")
    ended_at: str | None = Field(None, description="When it ended")
    billed_duration: str | None = Field(None, description="As Ultravox gives it, such as `60s`")
    billing_status: str | None = Field(None, description="As Ultravox gives it")


class CallRecord(Facts, Context, frozen=True):
    call_id: str = Field(description="Ultravox's id. For a kept chat, an id of Griot's own")
    channel: Mode = Field("voice", description="`chat` for a chat that is kept")
    at: datetime = Field(description="When it began, or else when Griot first heard of it")
    state: Literal["created", "joined", "ended"] = Field("created", description="How far it has got")
    failed: bool = Field(False, description="A tool or the line failed, or the call ended in an error")
    outcome: Outcome | None = Field(None, description="What came of an outbound call or a transfer")
    analysis: dict[str, Any] | None = Field(
        None, description="A model's answers to the profile's `[analysis.fields]`"
    )
    analysis_error: str | None = Field(None, description="Why the analysis failed, if it did")

    @property
    def context(self) -> Context:
        return Context.model_construct(**{name: getattr(self, name) for name in Context.model_fields})

    @property
    def conversation(self) -> Conversation:
        return Conversation(
            self.channel, str(self.conversation_id) if self.channel == "chat" else self.call_id
        )

    @property
    def is_analysed(self) -> bool:
        return self.analysis is not None and not self.analysis_error

    def with_session(self, session: Session, retention: int) -> Self:
        seen = session.events
        facts = {name: value for event in EVENTS for name, value in seen.get(event, {}).items()}
        state = "ended" if seen.keys() & EVENTS[2:] else "joined" if "call.joined" in seen else "created"
        began = moment(facts.get("created_at"))
        line = Line.of(session)
        if end_reason := line.end_reason(facts.get("end_reason"), moment(facts.get("ended_at"))):
            facts["end_reason"] = end_reason
        ended_badly = end_reason in FAILURES and not line.excuses(end_reason)
        derived = {
            "outcome": line.outcome_after(end_reason) or self.outcome,
            "at": began if began and later(-retention) < began < self.at else self.at,
            "state": max(state, self.state, key=_STATES.index),
            "failed": self.failed or ended_badly or line.dropped or line.outcome == "failed",
        }
        return self.model_copy(update=dict(session.context.completed_by(self.context)) | facts | derived)


def moment(value: object) -> datetime | None:
    try:
        return _MOMENT.validate_python(value)
    except ValidationError:
        return None


async def get(store: Store, call_digest: str) -> CallRecord | None:
    return _parse(await store.call("HGET", store.keys.call(call_digest).name, _FIELD))


async def with_ending_of(store: Store, number: str) -> list[CallRecord]:
    """Every call whose user has a number that ends like this one."""
    positions = await store.call("ZRANGE", store.keys.calls("phone", phones.ending(number)).name, 0, -1)
    return [call for position in positions if (call := await get(store, id_at(position)))]


def id_of(conversation: Conversation) -> str:
    """A chat's own id may be a call's too, or unfit for a URL."""
    return conversation.id if conversation.mode == "voice" else _CHAT + digest(conversation.id)


async def kept_chat(store: Store, id: str) -> CallRecord | None:
    record = await get(store, digest(id)) if id.startswith(_CHAT) else None
    return record if record and record.channel == "chat" else None


async def exists(transaction: Transaction, conversation: Conversation) -> bool:
    return bool(await transaction.read(_key(transaction.keys, conversation), _FIELD))


async def current(store: Store, conversation: Conversation) -> tuple[CallRecord, Session]:
    """All that is known of it now. Its session `exists` for as long as its record does."""
    stored, session, was_erased = await asyncio.gather(
        get(store, digest(id_of(conversation))),
        sessions.read(store, conversation),
        users.was_erased(store, conversation),
    )
    call = (stored or _new(conversation, now())).with_session(session, store.keys.retention)
    is_known, was_erased = session.exists or bool(stored), session.was_erased or was_erased
    return call, replace(session, context=call.context, exists=is_known, was_erased=was_erased)


async def update(
    transaction: Transaction,
    conversation: Conversation,
    session: Session | None = None,
    if_lost: CallRecord | None = None,
    **changes: object,
) -> CallRecord | None:
    """Bring a record up to date with its session, creating it if need be. None once its user is erased."""
    store, key = transaction.store, _key(transaction.keys, conversation)
    old = _parse(await transaction.read(key, _FIELD))
    session = session or await sessions.read(store, conversation)
    new = (old or if_lost or _new(conversation, transaction.at)).model_copy(update=changes)
    new = new.with_session(session, store.keys.retention)
    if session.was_erased or await users.has_been_erased(transaction, conversation):
        return None
    if new.user_id and await users.erased_since(transaction, session.read_at or now(), new.user_id):
        return None
    if new != old:
        transaction.write("HSET", key, _FIELD, new.model_dump_json(exclude_defaults=True))
        for user_id in ids_of(new.user):
            users.add_conversation(transaction, user_id, conversation)
        _relist(transaction, old, new)
        if new.channel == "voice" and new.state != "ended":
            jobs.enqueue(transaction, jobs.EndConversation.of(conversation), later(CHECK_SECONDS))
    return new


async def save(store: Store, conversation: Conversation, **changes: Any) -> CallRecord | None:
    return await transact(store, partial(update, conversation=conversation, **changes))


async def read_stage(transaction: Transaction, call: Conversation) -> str | None:
    return await transaction.read(_key(transaction.keys, call), _STAGE)


def write_stage(transaction: Transaction, call: Conversation, stage: Stage) -> None:
    transaction.write("HSET", _key(transaction.keys, call), _STAGE, stage)


async def add_uses(transaction: Transaction, conversation: Conversation, uses: list[ToolUse]) -> None:
    """This follows every tool call, so it leaves the record alone unless that has to change."""
    id, key = id_of(conversation), transaction.keys.tool_uses(digest(id_of(conversation)))
    old, changes = _parse(await transaction.read(_key(transaction.keys, conversation), _FIELD)), {}
    if (old and old.failed) or any(use.failed for use in uses):
        earlier, is_truncated = await uses_of(transaction.store, id)
        changes["failed"] = has_failed([*earlier, *uses]) or bool(is_truncated and old and old.failed)
    if (old and not changes) or await update(transaction, conversation, None, None, **changes):
        transaction.write(
            "RPUSH", key, *(use.model_dump_json(exclude_defaults=True) for use in uses[-MAX_USES:])
        )
        transaction.write("LTRIM", key, -MAX_USES, -1)


def has_failed(uses: list[ToolUse]) -> bool:
    """Invalid arguments are no failure once the model has put them right."""
    worked_at = {use.name: use.at for use in sorted(uses, key=lambda use: use.at) if not use.failed}
    mended = (use for use in uses if use.status == "invalid" and use.name in worked_at)
    return bool(
        {use for use in uses if use.failed} - {use for use in mended if use.at <= worked_at[use.name]}
    )


async def uses_of(store: Store, call_id: str) -> tuple[list[ToolUse], bool]:
    """In order, and whether older ones may be gone. A background tool's result replaces its start."""
    stored = await store.call("LRANGE", store.keys.tool_uses(digest(call_id)).name, 0, -1)
    uses = sorted(map(ToolUse.model_validate_json, stored), key=lambda use: use.at)
    finished = {(use.name, use.at) for use in uses if use.status != "started"}
    kept = [use for use in uses if use.status != "started" or (use.name, use.at) not in finished]
    return kept, len(stored) == MAX_USES


async def erase(store: Store, call_id: str) -> bool:
    """Whether it had a record."""
    keys, id = store.keys, digest(call_id)

    async def delete(transaction: Transaction) -> bool:
        _relist(transaction, old := _parse(await transaction.read(keys.call(id), _FIELD)), None)
        for key in (keys.call(id), keys.tool_uses(id), keys.kept_steps(id)):
            transaction.write("DEL", key)
        return bool(old)

    return await transact(store, delete)


def lists(keys: Keys, traits: dict[str, object], numbers: list[str]) -> list[Key]:
    """The list of all calls, and that of each trait that is set. A number is listed by its ending."""
    pairs = [*traits.items(), *(("phone", phones.ending(number)) for number in numbers)]
    return [keys.calls(), *(keys.calls(name, str(value)) for name, value in pairs if value)]


def traits(of: Any) -> dict[str, object]:
    """Of a call, or of the filters that ask for it."""
    agent, is_chat = of.agent and of.agent.lower(), of.channel and of.channel == "chat"
    ending = {"end_reason": of.end_reason, "failed": of.failed}
    return {"user_id": of.user_id, "agent": agent, "is_chat": is_chat} | ending


def _key(keys: Keys, conversation: Conversation) -> Key:
    return keys.call(digest(id_of(conversation)))


def _new(conversation: Conversation, at: datetime) -> CallRecord:
    fields = conversation.as_field | {"call_id": id_of(conversation)}
    return CallRecord(channel=conversation.mode, at=at, **fields)


def _relist(transaction: Transaction, old: CallRecord | None, new: CallRecord | None) -> None:
    before, after = _entries(transaction.keys, old), _entries(transaction.keys, new)
    for key, position in before - after:
        transaction.write("ZREM", key, position)
    for key, position in after - before:
        transaction.write("ZREMRANGEBYLEX", key, "-", f"({stamp(later(-key.seconds))}")
        transaction.write("ZADD", key, 0, position)


def _entries(keys: Keys, call: CallRecord | None) -> set[tuple[Key, str]]:
    if not call:
        return set()
    position = stamp(call.at) + digest(call.call_id)
    own = [keys.calls("user_id", id) for id in ids_of(call.user)]
    return {(key, position) for key in [*own, *lists(keys, traits(call), phones.of_user(call.user))]}


def _parse(stored: str | None) -> CallRecord | None:
    try:
        return CallRecord.model_validate_json(stored) if stored else None
    except ValidationError:
        log.error("call.unreadable")
        return None


def completed_event_id(call_id: str) -> str:
    """A call has one `call.completed` event, which can thus be found to erase it."""
    return f"E{digest(COMPLETED, call_id).upper()}"
