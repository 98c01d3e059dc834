"""Every Redis key and its lifetime: stored format 1.

Keys that one script may touch together share the `{core}` hash tag. Conversations, the bulk of
the data, are tagged by their own id and spread over a cluster. Ids from outside appear only as digests.
"""

import hashlib
from datetime import date
from typing import Any, NamedTuple

from griot.config.context import Mode
from griot.config.settings import MAX_TOKEN_SECONDS, KeySettings

FORMAT = 1
HOUR = 3600
DAY = 24 * HOUR


class Key(NamedTuple):
    name: str
    seconds: int
    sliding: bool = True
    """Whether each write starts the lifetime again."""
    statistic: bool = False
    """If so, a write that it refuses is logged, and the rest of the transaction goes ahead."""
    may_be_kept: bool = False
    """An unresolved safeguarding report may have taken its lifetime away. No write then gives it one."""


class Conversation(NamedTuple):
    """A call or a chat. The API's `conversation_id` is always a chat's."""

    mode: Mode
    id: str

    @property
    def as_field(self) -> dict[str, Any]:
        """Under its name in a report."""
        return {"call_id" if self.mode == "voice" else "conversation_id": self.id}


def conversations_of(call_id: str | None, conversation_id: str | None) -> list[Conversation]:
    """A call may be part of a chat, and what is said on it then belongs to both."""
    call = [Conversation("voice", call_id)] if call_id else []
    return [*call, Conversation("chat", conversation_id)] if conversation_id else call


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=10).hexdigest()


class Keys:
    def __init__(self, settings: KeySettings) -> None:
        self.root = f"{settings.key_prefix}:v{FORMAT}"
        self.retention = settings.retention_days * DAY
        self._core = f"{self.root}:{{core}}"
        self._context = settings.context_hours * HOUR
        self._pin = settings.pin_days * DAY
        self._stats = settings.stats_days * DAY
        self._variants = min(self._stats, 30 * DAY)
        self._index = max(self.retention, self._context) + DAY  # An index outlives what it points to.

        self.timers = self._shared("timers", self._index)
        """Sorted set: jobs for later, by when they are due."""
        self.old_call_timers = self._shared("call-timers", self._index)
        """The same for the lane `calls`, as version 0.2 kept them apart."""
        self.workers = self._shared("workers", self._index)
        """Hash: what each worker last said of itself."""
        self.unreadable = self._shared("unreadable", self._index)
        """Sorted set: the records and jobs that were set aside."""
        self.old_outbox = f"{self._core}:outbox"
        """Stream: jobs written by version 0.1."""
        self.pending = self._shared("pending", self._index)
        """Sorted set: unfinished deliveries, by when they were first due."""
        self.dead = self._shared("dead", self._index)
        """Sorted set: dead letters, by when their record was created."""
        self.escalating = self._shared("escalating", self._index)
        """Sorted set: urgent reports that nobody has acknowledged, by creation time."""
        self.escalation = self._shared("escalation", self._index)
        """Hash: the last step taken."""
        self.reminders = self._shared("reminders", self._index)
        """Sorted set: safeguarding reports, by when their next reminder is due."""
        self.counters = Key(f"{self._core}:counters", self._stats, statistic=True)
        """Hash: delivery counts for /metrics, and each destination's last outcome."""
        self.summaries = self._shared("summaries", self.retention)
        """Sorted set: summaries, by when they expire."""
        self.pools = self._shared("pools", 400 * DAY)
        """Hash: by `<agent>:<mode>`, the pools that an operator has overridden. Housekeeping renews it."""
        self.stopped_trials = self._shared("stopped-trials", 400 * DAY)
        """Hash: by a trial's version, who stopped it and when. Housekeeping renews it too."""
        self.screenshots = self._shared("screenshots", self.retention)
        """Hash: the reports that may still hold a screenshot, with its size."""
        self.probe = self._shared("probe", 60)
        """String: written by /readyz."""
        self.prompts = self._shared("prompts", self._index)
        """Sorted set: the prompt versions whose text is stored."""

    def record(self, id: str) -> Key:
        """Hash: a report, summary or event, with its deliveries and timeline."""
        return Key(f"{self._core}:record:{id}", self.retention, sliding=False, may_be_kept=True)

    def listing(self, kind: str, state: str, severity: str) -> Key:
        """Sorted set, in lexical order: creation time followed by report id."""
        return self._keepable(f"list:{kind}:{state}:{severity}")

    def call(self, call_digest: str) -> Key:
        """Hash: the record of a call or a kept chat."""
        return Key(f"{self._core}:call-record:{call_digest}", self.retention, sliding=False)

    def tool_uses(self, call_digest: str) -> Key:
        """List: a call's latest tool uses."""
        return Key(f"{self._core}:call-tools:{call_digest}", self.retention, sliding=False)

    def kept_steps(self, call_digest: str) -> Key:
        """List: what was said in a kept chat."""
        return Key(f"{self._core}:call-steps:{call_digest}", self.retention, sliding=False)

    def sample(self, day: date) -> Key:
        """Sorted set: the chats that are kept from a day, by their rank in its draw."""
        return self._shared(f"sample:{day}", 2 * DAY)

    def unread(self, conversation: Conversation) -> Key:
        """Hash: what is held of a conversation until it has been read."""
        return self._shared(f"unread:{digest(*conversation)}", 2 * DAY)

    def analysing(self, conversation: Conversation) -> Key:
        """Hash: the lease of whoever is asking the model about it."""
        return self._shared(f"analysing:{digest(*conversation)}", 60)

    def calls(self, *trait: str) -> Key:
        """Sorted set, in lexical order: when each call with this trait began, followed by its digest."""
        return self._shared(f"calls:{digest(*trait)}", self.retention)

    def user(self, user_id: str) -> Key:
        """Sorted set: what is held about a user, for erasure."""
        return self._keepable(f"user:{digest(user_id)}")

    def quota(self, name: str, *owner: str, seconds: int | None = None) -> Key:
        """Hash: what was spent, and when. With no `seconds`, it lasts as long as a call's context."""
        return self._shared(f"quota:{name}:{digest(*owner)}", seconds or self._context)

    def incoming(self, call_sid: str) -> Key:
        """Hash: a telephone call that is being connected, with its join URL."""
        return self._shared(f"incoming:{digest(call_sid)}", 600)

    def request(self, route: str, idempotency_key: str) -> Key:
        """Hash: how far a request to create a call has got, and its reply."""
        return self._shared(f"request:{digest(route, idempotency_key)}", DAY)

    def erased(self, *owner: str) -> Key:
        """Hash: when a user or a conversation was last erased, by Redis's clock, and the user's `filed` keys.

        It outlasts any report token, which would otherwise bring the user back.
        """
        return self._shared(f"erased:{digest(*owner)}", max(self._index, MAX_TOKEN_SECONDS + DAY))

    def deleted(self, record_id: str) -> Key:
        """Hash: when a record was deleted. It lasts for longer than any process holds one."""
        return self._shared(f"deleted:{digest(record_id)}", 2 * DAY)

    def tool_limit(self, tool_name: str, conversation: Conversation) -> Key:
        return self.quota(f"tool-{tool_name}", *conversation)

    def withheld(self, subject: tuple[str, str]) -> Key:
        """Hash: exists once a conversation or a user has had distress, or a conversation has been erased."""
        return self._keepable(f"private:{digest(*subject)}")

    def heard(self, *owner: str) -> Key:
        """Hash: which statements of distress a conversation or an app's user has made."""
        return self._shared(f"thread:{digest(*owner)}", self._index)

    def overflow(self, conversation: Conversation, kind: str) -> Key:
        """Hash: the descriptions that came after a call's or conversation's limit."""
        return self._shared(f"quota:limited-{kind}:{digest(*conversation)}", self._context)

    def acting(self, action_id: str) -> Key:
        """Hash: the lease of the request that is working on an action."""
        return self._shared(f"acting:{digest(action_id)}", 60)

    def changes(self, action_id: str) -> Key:
        """Hash: what an action changed, each with what it takes to undo it."""
        return self._shared(f"changes:{digest(action_id)}", HOUR)

    def results(self, owner: str) -> Key:
        """Hash: the results of one person's actions, by id."""
        return self._shared(f"results:{digest(owner)}", HOUR)

    def filed(self, conversation: Conversation) -> Key:
        """Set: the reports filed from a conversation."""
        return self._keepable(f"filed:{digest(*conversation)}")

    def phone(self, destination: str) -> Key:
        """Hash: a phone's recent pings, its open summary and its latest alert."""
        return Key(f"{self._core}:phone:{destination}", self.retention, statistic=True)

    def message(self, provider_id: str) -> Key:
        """String: the record that a sent message was about."""
        return self._shared(f"message:{digest(provider_id)}", self.retention)

    def stats(self, day: date) -> Key:
        """Hash: a day's counts by agent, model and prompt version."""
        return Key(f"{self._core}:stats:{day}", self._stats, sliding=False, statistic=True)

    def variants(self, day: date) -> Key:
        """Hash: a day's new conversations by agent, channel, and model or prompt version."""
        return Key(f"{self._core}:arms:{day}", self._variants, sliding=False, statistic=True)

    def alarm(self, *variant: str, days: int) -> Key:
        """Hash: the quota of a variant's one alarm."""
        return self.quota("alarm", *variant, seconds=days * DAY)

    def reported(self, *variant: str) -> Key:
        """Sorted set: digests of a variant's conversations that drew a report, by when they first did."""
        return Key(f"{self._core}:reported:{digest(*variant)}", self._variants, statistic=True)

    def prompt(self, version: str) -> Key:
        """String: a prompt's text, for the conversations that stay on it after a deploy."""
        return self._shared(f"prompt:{version}", self._context)

    def session(self, conversation: Conversation) -> Key:
        """Hash: a call's or conversation's context and what its tools remember; a call's events."""
        if conversation.mode == "voice":
            return self._shared(f"call:{digest(conversation.id)}", self._context)
        return Key(f"{self.root}:chat:{{{digest(conversation.id)}}}", self._context)

    def pin(self, conversation_id: str) -> Key:
        """Hash: a conversation's model, by agent and channel, and the trials that it is in."""
        return Key(f"{self.root}:pin:{{{digest(conversation_id)}}}", self._pin)

    def commit(self, id: str, beside: Key) -> Key:
        """String: a transaction was applied. It has the hash tag of `beside`, and lasts until any resend."""
        tag = beside.name.partition("{")[2].partition("}")[0]
        return Key(f"{self.root}:commit:{{{tag}}}:{id}", 15)

    def jobs(self, lane: str, urgent: bool) -> Key:
        """Stream: a lane's jobs that are due."""
        return self._shared(f"jobs:{lane}:{'urgent' if urgent else 'ordinary'}", self._index)

    def old_lane(self, lane: str, *, tagged: bool) -> str:
        """The prefix of a lane's keys in version 0.1. On a cluster it is a hash tag."""
        name = f"{self.root}:tasks:{lane}"
        return f"{{{name}}}" if tagged else name

    def _keepable(self, name: str) -> Key:
        return Key(f"{self._core}:{name}", self._index, may_be_kept=True)

    def _shared(self, name: str, seconds: int) -> Key:
        return Key(f"{self._core}:{name}", seconds)
