"""A conversation's stored model and prompt version, and the text of the prompts in use.

`<slot>` is `<agent>:<mode>`. The pin is a hash of slot to model, and of `trial:<agent>` to a trial's version.
The conversation's session holds:

    p:<slot>               the prompt version, and when it was last served, in seconds
    <mode>                 the version and model last served
    s:<version> <model>    present once that pair has been served, so that it is counted once
    a:<slot> <either>      the same for the version alone, and for the model alone
    agent, user
"""

import json
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

from pydantic_core import to_json

from griot.config.context import Context, Mode
from griot.config.prompts import Prompt
from griot.notifications.clock import later, ms, now
from griot.notifications.figures.variants import Variant
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.store import Script, Store
from griot.notifications.storage.transaction import Transaction
from griot.voice_tools.conversations.agents import Trial

PROMPT_IDLE_SECONDS = HOUR

_PIN = Script("""
local pin, session = KEYS[1], KEYS[2]
local turn = cjson.decode(ARGV[1])
local slot = turn.agent .. ':' .. turn.mode

-- The pinned model stays for as long as it is in the pool. A dedicated model's turn has no pool.
local function choose_model()
  if #turn.pool == 0 then return turn.model end
  local pinned = redis.call('HGET', pin, slot)
  for _, name in ipairs(turn.pool) do
    if name == pinned then return pinned end
  end
  redis.call('HSET', pin, slot, turn.model)
  return turn.model
end

-- Only a conversation that is new to its agent joins a trial. Once that is stopped, it leaves for good.
local function is_on_trial()
  local field, chat, voice = 'trial:' .. turn.agent, turn.agent .. ':chat', turn.agent .. ':voice'
  local joined, chat_model, voice_model = unpack(redis.call('HMGET', pin, field, chat, voice))
  if joined and (turn.stopped[joined] or turn.stopped_prompt ~= '') then
    redis.call('HDEL', pin, field)
    redis.call('HDEL', session, 'p:' .. chat, 'p:' .. voice)
  elseif turn.is_drawn and not (joined or chat_model or voice_model) then
    redis.call('HSET', pin, field, turn.trial)
    return true
  end
  return joined == turn.trial
end

-- The last prompt stays until the conversation has been idle for a while.
local function choose_version(last, deployed)
  if not (last and turn.keep_prompt) then return deployed end
  local version, served_at = string.match(last, '(%S+) (%d+)')
  if turn.now - served_at < turn.idle_seconds and version ~= turn.stopped_prompt then return version end
  return deployed
end

local has = {}
for _, field in ipairs(redis.call('HKEYS', session)) do has[string.sub(field, 1, 2)] = 1 end

local deployed = is_on_trial() and turn.trial_prompt or turn.version
local last, known_user = unpack(redis.call('HMGET', session, 'p:' .. slot, 'user'))
local model, version = choose_model(), choose_version(last, deployed)
local user = turn.user or known_user or 'null'
local served = version .. ' ' .. model
redis.call('HSET', session, 'p:' .. slot, version .. ' ' .. turn.now, turn.mode, served,
           'agent', turn.agent, 'user', user)
local firsts = {}
for _, field in ipairs({'s:' .. served, 'a:' .. slot .. ' ' .. model, 'a:' .. slot .. ' ' .. version}) do
  table.insert(firsts, turn.is_served and redis.call('HSETNX', session, field, 1) or 0)
end
redis.call('EXPIRE', pin, turn.pin_seconds)
redis.call('EXPIRE', session, turn.session_seconds)
return {model, version, deployed, user, has['s:'] or 0, has['m:'] or 0, unpack(firsts)}
""")


class Choices(NamedTuple):
    """What is deployed for an agent's chats or calls."""

    mode: Mode
    pool: Sequence[str]
    """Empty for a turn whose model is given."""
    usual: Prompt
    trial: Trial | None
    """While one is running."""
    stopped: Collection[str]
    """The versions of the trials that are stopped."""
    stopped_prompt: Prompt | None
    """While the agent's trial is stopped. No conversation is kept on it, or on an earlier trial."""

    @property
    def on_trial(self) -> Prompt:
        return self.trial.prompts.get(self.mode, self.usual) if self.trial else self.usual


class Pinned(NamedTuple):
    context: Context
    deployed: str
    """The version of the prompt that its side of any trial now has."""
    is_first: bool
    """Whether this is the conversation's first turn on this model and prompt version."""
    had_begun: bool
    """Whether it had any turn before."""
    has_memory: bool
    """Whether any tool has remembered something there."""
    new_variants: list[Variant]


async def pin(
    store: Store, wanted: Context, choices: Choices, *, keep_prompt: bool, is_served: bool
) -> Pinned:
    """`wanted` is what a new conversation would get. Returns what this one gets, and stores it."""
    id, mode, trial = str(wanted.conversation_id), choices.mode, choices.trial
    pin_key, session_key = store.keys.pin(id), store.keys.session(Conversation("chat", id))
    turn = {
        "agent": wanted.agent,
        "mode": mode,
        "user": wanted.user is not None and json.dumps(wanted.user),
        "model": wanted.model,
        "pool": choices.pool,
        "version": choices.usual.version,
        "trial": trial.version if trial else "",
        "trial_prompt": choices.on_trial.version,
        "is_drawn": bool(trial and trial.draws(id)),
        "stopped": dict.fromkeys(choices.stopped, True),
        "stopped_prompt": choices.stopped_prompt.version if choices.stopped_prompt else "",
        "keep_prompt": keep_prompt,
        "is_served": is_served,
        "idle_seconds": PROMPT_IDLE_SECONDS,
        "now": str(int(now().timestamp())),
        "pin_seconds": pin_key.seconds,
        "session_seconds": session_key.seconds,
    }
    model, version, deployed, user, begun, has_memory, is_first, *firsts = await store.run(
        _PIN, [pin_key, session_key], to_json(turn)
    )
    context = wanted.model_copy(update={"model": model, "prompt_version": version, "user": json.loads(user)})
    served = [
        Variant(str(wanted.agent), mode, "model", model),
        Variant(str(wanted.agent), mode, "prompt_version", version),
    ]
    return Pinned(
        context, deployed, bool(is_first), bool(begun), bool(has_memory), list(compress(served, firsts))
    )


async def read_prompt(store: Store, version: str) -> Prompt | None:
    stored = await store.call("GET", store.keys.prompt(version).name)
    return Prompt.model_validate_json(stored) if stored else None


def store_prompt(transaction: Transaction, prompt: Prompt) -> None:
    transaction.write("SET", transaction.keys.prompt(prompt.version), prompt.model_dump_json())
    transaction.index(transaction.keys.prompts, prompt.version)


def renew_prompt(transaction: Transaction, version: str) -> None:
    """Keep a stored prompt for longer. One that was released is not brought back."""
    transaction.renew(transaction.keys.prompt(version))
    transaction.index(transaction.keys.prompts, version)


async def release_prompts(store: Store) -> int:
    """Move every conversation to the deployed prompt at its next turn, by forgetting all stored prompts."""
    versions = await store.call("ZRANGE", store.keys.prompts.name, 0, -1)
    return await store.delete(*map(store.keys.prompt, versions))


async def old_prompts(store: Store, deployed: Collection[str]) -> list[str]:
    """The other versions that live conversations are still kept on."""
    key = store.keys.prompts  # Each is scored by its last use, plus the key's lifetime.
    recent = await store.call("ZRANGEBYSCORE", key.name, ms(later(key.seconds - PROMPT_IDLE_SECONDS)), "+inf")
    return [
        each
        for each in recent
        if each not in deployed and await store.any_exists([store.keys.prompt(each).name])
    ]
