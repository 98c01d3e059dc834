"""Reading and writing what is known of a conversation.

A call's hash holds `context` (from the backend), `metadata` (the context that Ultravox's metadata
gave) and `e:<event>`. A chat's holds `user`, `agent`, and under `chat` and `voice` the prompt
version and model last served. Both hold `m:<name>`, what tools remember.

Erasure leaves the one field `erased`, so that a conversation that goes on cannot bring the rest
back. Only the backend can start it again, with a context or a config request.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from griot.config.context import Context, Mode, ids_of, read_flat
from griot.config.log import log
from griot.config.text import with_prefix
from griot.notifications.clock import now
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.submission import ConversationState
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation, conversations_of
from griot.notifications.storage.store import DamagedKey, Store, StoreError
from griot.notifications.storage.transaction import Transaction, transact

_OLD_MARK = "private"
"""How version 0.1 remembered that distress was flagged."""
_MEMORY = "m:"
_EVENT = "e:"
_ERASED = "erased"
_FROM_BACKEND = ("context", "agent")


@dataclass(frozen=True)
class Session:
    """What is known of a conversation."""

    context: Context = field(default_factory=Context)
    memory: Mapping[str, str] = field(default_factory=dict)
    events: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """A call's events, with the facts that each gave."""
    exists: bool = False
    was_erased: bool = False
    """If it exists too, the backend has started it again since."""
    read_at: datetime | None = None
    has_context: bool = False
    """A call's was given by the backend or the line, and is more than its metadata."""
    withholds: bool = False
    """Set by a reading that has found distress, or cannot rule it out."""

    @property
    def conversation_state(self) -> ConversationState:
        is_withheld = self.withholds or _OLD_MARK in self.memory
        return ConversationState(is_withheld, ended="call.ended" in self.events, read_at=self.read_at)

    @property
    def is_ours(self) -> bool:
        """The account's webhook also tells of other deployments' calls, which are not ours to review."""
        return bool(self.context.agent or self.context.user)

    def completing(self, named: Context) -> Context:
        """What a request says, with its gaps filled from here unless it names another user."""
        is_same_user = not named.user or named.user_id == self.context.user_id
        return named.completed_by(self.context) if is_same_user else named

    def conversations(self, own: Conversation) -> list[Conversation]:
        """Its own and, for a call, the chat that it is part of."""
        return conversations_of(own.id, self.context.conversation_id) if own.mode == "voice" else [own]

    async def is_withheld(self, intake: Intake, own: Conversation) -> bool:
        """Whether there has been distress in any of its conversations."""
        return self.conversation_state.is_withheld or await intake.is_withheld(self.conversations(own))


def call_conversation(call_id: str) -> Conversation:
    return Conversation("voice", call_id.strip())


async def read(store: Store, conversation: Conversation) -> Session:
    read_at, fields = now(), await store.fields(store.keys.session(conversation))
    if _is_erased(fields):
        return Session(was_erased=True, read_at=read_at)
    try:
        context = (
            _call_context(fields)
            if conversation.mode == "voice"
            else _chat_context(fields, conversation.id, "chat")
        )
        events = _events(fields)
    except (ValueError, TypeError):  # The caller is then unidentified, but can still be served.
        log.error("session.unreadable", extra={conversation.mode: conversation.id})
        context, events = Context(), {}
    has_own_user = context.user and "context" in fields  # Ultravox's metadata may give only an id.
    if conversation.mode == "voice" and not has_own_user and store.storage.context_key:
        context = context.completed_by(await backend_context(store, conversation.id))
    memory = with_prefix(fields, _MEMORY)
    return Session(context, memory, events, bool(fields), _ERASED in fields, read_at, "context" in fields)


async def erase(store: Store, conversation: Conversation) -> bool:
    """Whether there was anything to erase."""
    key, transaction, existed = store.keys.session(conversation), Transaction(store), True
    with suppress(DamagedKey):
        existed = bool((await store.fields(key)).keys() - {_ERASED})
    transaction.write("DEL", key)
    transaction.write("HSET", key, _ERASED, 1)
    await transaction.commit()
    return existed


async def is_erased(transaction: Transaction, conversation: Conversation) -> bool:
    """The transaction commits only while the answer holds."""
    key = transaction.keys.session(conversation)
    if not await transaction.read(key, _ERASED):
        return False
    return not any([await transaction.read(key, name) for name in _FROM_BACKEND])


async def remember(store: Store, conversation: Conversation, name: str, value: str) -> None:
    async def write(transaction: Transaction) -> None:
        if await is_erased(transaction, conversation):
            log.info("session.erased", extra={conversation.mode: conversation.id})
        else:
            write_memory(transaction, conversation, name, value)

    await transact(store, write)


async def recall(store: Store, conversation: Conversation, name: str) -> str | None:
    value: str | None = await store.call("HGET", store.keys.session(conversation).name, _MEMORY + name)
    return value


async def read_all_memory(transaction: Transaction, conversation: Conversation) -> dict[str, str] | None:
    """None if it is erased. The transaction commits only if it has not been erased meanwhile."""
    key = transaction.keys.session(conversation)
    fields = await transaction.store.fields(key)
    transaction.expect(key, _ERASED, fields.get(_ERASED))
    return None if _is_erased(fields) else with_prefix(fields, _MEMORY)


def replace_memory(
    transaction: Transaction, conversation: Conversation, name: str, old: str | None, new: str | None
) -> None:
    key = transaction.keys.session(conversation)
    transaction.expect(key, _MEMORY + name, old)
    if new is None:
        transaction.write("HDEL", key, _MEMORY + name)
    else:
        transaction.write("HSET", key, _MEMORY + name, new)


async def read_memory(transaction: Transaction, conversation: Conversation, name: str) -> str | None:
    return await transaction.read(transaction.keys.session(conversation), _MEMORY + name)


def write_memory(transaction: Transaction, conversation: Conversation, name: str, value: str) -> None:
    transaction.write("HSET", transaction.keys.session(conversation), _MEMORY + name, value)


async def backend_context(store: Store, call_id: str) -> Context:
    """What the backend keeps of a call under GRIOT_CONTEXT_KEY, as JSON or a hash. It is only ever read."""
    if not store.storage.context_key:
        return Context()
    name = store.storage.context_key.replace("{call_id}", call_id)
    try:
        kind = await store.call("TYPE", name)
        if kind == "none":
            return Context()
        fields = (
            await store.call("HGETALL", name) if kind == "hash" else json.loads(await store.call("GET", name))
        )
        return read_flat(dict(fields))
    except (StoreError, ValueError, TypeError, RecursionError) as error:  # The call goes on, unidentified.
        log.warning(
            "context_key.unreadable",
            extra={"call": call_id, "error": type(error.__cause__ or error).__name__},
        )
        return Context()


async def completed(store: Store, context: Context) -> Context:
    """A call's context, with the gaps that its conversation's config request can fill."""
    if not (id := context.conversation_id):
        return context
    known = _chat_context(await store.fields(store.keys.session(Conversation("chat", id))), id, "voice")
    return context.completed_by(known)


async def put_call_context(store: Store, call_id: str, context: Context, since: datetime) -> None:
    """Raises UserErased if the user has been erased `since` the context was read."""
    conversation, transaction = call_conversation(call_id), Transaction(store)
    for user_id in ids_of(context.user):
        users.unless_erased(transaction, since, user_id)
    transaction.write(
        "HSET", store.keys.session(conversation), "context", context.model_dump_json(exclude_none=True)
    )
    _add_to_user(transaction, conversation, context)
    await transaction.commit()


async def add_event(
    transaction: Transaction,
    conversation: Conversation,
    event: str,
    facts: Mapping[str, Any],
    metadata: Context,
    began: datetime,
) -> Session | None:
    """Add an event to a call, and return its session as it then is. None if it has that event already."""
    key, read_at = transaction.keys.session(conversation), now()
    fields = await transaction.store.fields(key)
    if _EVENT + event in fields:
        return None
    transaction.expect(key, _ERASED, fields.get(_ERASED))
    # Ultravox's metadata still names a user who was erased after their call began, even one unknown to us.
    is_new_to_us = not _call_context(fields).user_id
    if is_new_to_us and metadata.user_id and await users.erased_since(transaction, began, metadata.user_id):
        fields[_ERASED] = "1"
        transaction.write("HSET", key, _ERASED, 1)
    if _ERASED in fields:
        metadata = metadata.model_copy(update={"user": None})

    known = _call_context({"metadata": fields.get("metadata", "{}")})  # An agent's name changes with a sync.
    if (given := known.completed_by(metadata).model_dump_json(exclude_none=True)) != "{}":
        fields["metadata"] = given
        transaction.write("HSET", key, "metadata", given)
    context = _call_context(fields)
    transaction.expect(key, _EVENT + event, None)
    transaction.write("HSET", key, _EVENT + event, json.dumps(facts))
    _add_to_user(transaction, conversation, context)
    events = _events(fields) | {event: facts}
    return Session(context, with_prefix(fields, _MEMORY), events, True, _ERASED in fields, read_at)


def _add_to_user(transaction: Transaction, call: Conversation, context: Context) -> None:
    for conversation in conversations_of(call.id, context.conversation_id):
        for user_id in ids_of(context.user):
            users.add_conversation(transaction, user_id, conversation)


def _is_erased(fields: Mapping[str, str]) -> bool:
    return _ERASED in fields and not any(name in fields for name in _FROM_BACKEND)


def _call_context(fields: Mapping[str, str]) -> Context:
    """The backend's word counts over the metadata's. Both were validated before they were stored."""
    return Context.model_construct(
        **from_json(fields.get("metadata", "{}")) | from_json(fields.get("context", "{}"))
    )


def _chat_context(fields: Mapping[str, str], id: str, mode: Mode) -> Context:
    version, _, model = fields.get(mode, "").partition(" ")
    user = json.loads(fields.get("user", "null"))
    return Context(
        conversation_id=id, agent=fields.get("agent"), user=user, model=model, prompt_version=version
    )


def _events(fields: Mapping[str, str]) -> dict[str, Mapping[str, Any]]:
    return {event: json.loads(facts) for event, facts in with_prefix(fields, _EVENT).items()}
