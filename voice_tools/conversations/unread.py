"""What is held of a conversation until it has been read. One hash has it all:

s:<number>    a chat's unread step
r:<digest>    the model's reply to a request, so that a retry does not pay for it again
tries         when reading was first tried, and how often it has failed
g:<number>    why the steps up to that one could not be read
chat          where a chat has got to, without its words
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from operator import eq

from pydantic import BaseModel, Field, TypeAdapter

from griot.config.text import with_prefix
from griot.notifications.clock import now
from griot.notifications.reports.turns import Turn
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation, digest
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations.transcript import Step

LEAD_IN = 2
"""Turns that are read again, so that an answer is not read without its question."""
_SEEN = 100
_MAX_DROPPED = 2
"""A reply that was refused, or a message that was edited and its reply."""
STEP: TypeAdapter[Step] = TypeAdapter(Step)


class Tries(BaseModel):
    since: datetime = Field(default_factory=now)
    failures: int = 0


class Chat(BaseModel):
    seen: list[str] = []
    """A digest of each of its last turns."""
    next: int = 0
    """The next step's number."""
    read_to: int = 0
    """The number of the first unread step."""
    size: int = 0
    """The characters added since it was last due to be read."""

    def take(self, window: Sequence[Turn]) -> int:
        """Where the new turns begin. A backend sends the last few again, and may drop or replace a reply."""
        digests = [digest(turn.role, turn.text)[:8] for turn in window]
        seen, lengths = self.seen, dict[tuple[int, int], int]()
        # A lone message may well repeat an earlier one. Of equal overlaps, the first counts.
        for dropped in range(min(_MAX_DROPPED + 1 if len(window) > 1 else 1, len(seen))):
            end = len(seen) - dropped
            for start, each in enumerate(digests, 1):
                length = _common_ending(seen[:end], digests[:start]) if each == seen[end - 1] else 0
                if length >= min(start, 2):
                    lengths[end, start] = length
        end, start = max(lengths, key=lengths.__getitem__, default=(len(seen), 0))
        self.seen = [*seen[:end], *digests[start:]][-_SEEN:]
        return start


def _common_ending(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, reversed(one), reversed(other))))


@dataclass
class Unread:
    conversation: Conversation
    steps: dict[int, Step]
    replies: dict[str, str]
    tries: Tries
    read_to: int
    given_up: str | None
    """Why these steps could not be read."""

    @property
    def last(self) -> int:
        """The number of its last step."""
        return max(self.steps, default=-1)


async def read(store: Store, conversation: Conversation) -> Unread:
    fields = await store.fields(store.keys.unread(conversation))
    steps = {int(number): STEP.validate_json(text) for number, text in with_prefix(fields, "s:").items()}
    tries = Tries.model_validate_json(fields.get("tries", "{}"))
    replies, given_up = dict(with_prefix(fields, "r:")), fields.get(f"g:{max(steps, default=-1)}")
    read_to = Chat.model_validate_json(fields.get("chat", "{}")).read_to
    return Unread(conversation, dict(sorted(steps.items())), replies, tries, read_to, given_up)


async def read_chat(transaction: Transaction, chat: Conversation) -> Chat:
    return await transaction.read_state(transaction.keys.unread(chat), "chat", Chat)


def write_chat(transaction: Transaction, chat: Conversation, state: Chat) -> None:
    transaction.write("HSET", transaction.keys.unread(chat), "chat", state.model_dump_json())


def add_steps(transaction: Transaction, chat: Conversation, state: Chat, steps: Sequence[Step]) -> None:
    for step in steps:
        text = STEP.dump_json(step).decode()
        transaction.write("HSET", transaction.keys.unread(chat), f"s:{state.next}", text)
        state.next, state.size = state.next + 1, state.size + len(text)


async def save_replies(store: Store, conversation: Conversation, replies: Mapping[str, str]) -> None:
    async def write(transaction: Transaction) -> None:
        if not await users.has_been_erased(transaction, conversation):
            for request, reply in replies.items():
                transaction.write("HSET", store.keys.unread(conversation), f"r:{request}", reply)

    await transact(store, write)


def save_tries(transaction: Transaction, conversation: Conversation, tries: Tries) -> None:
    transaction.write("HSET", transaction.keys.unread(conversation), "tries", tries.model_dump_json())


def give_up(transaction: Transaction, unread: Unread, cause: str) -> None:
    """A chat's steps stay unread until they expire, or are tried again with the next that come."""
    key = transaction.keys.unread(unread.conversation)
    transaction.write("HDEL", key, "tries")
    transaction.write("HSET", key, f"g:{unread.last}", cause)


async def clear(transaction: Transaction, unread: Unread) -> None:
    """Steps that have come meanwhile stay, with their lead-in."""
    conversation, key = unread.conversation, transaction.keys.unread(unread.conversation)
    if conversation.mode == "voice":
        transaction.write("DEL", key)
        return
    state, numbers = await read_chat(transaction, conversation), list(unread.steps)
    if state.read_to <= unread.last < state.next:
        state.read_to = unread.last + 1
        state.size = state.size if state.read_to < state.next else 0
        write_chat(transaction, conversation, state)
    done = numbers[:-LEAD_IN] if state.read_to < state.next else numbers
    others = (name for name in await transaction.store.fields(key) if name.startswith(("r:", "g:")))
    for name in ("tries", *others, *(f"s:{number}" for number in done)):
        transaction.write("HDEL", key, name)
