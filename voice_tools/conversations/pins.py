"""A conversation's stored model and prompt version, and the text of the prompts in use.

`<slot>` is `<agent>:<mode>`. The pin is a hash of slot to model. The conversation's session holds:

    p:<slot>               the prompt version, and when it was last served, in seconds
    <mode>                 the version and model last served
    s:<version> <model>    present once that pair has been served, so that it is counted once
    a:<slot> <either>      the same for the version alone, and for the model alone
    agent, user
"""

import json
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from pydantic_core import to_json

from griot.config.context import Context, Mode
from griot.config.prompts import Prompt
from griot.notifications.clock import now
from griot.notifications.figures.variants import Variant
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.store import Script, Store
from griot.notifications.storage.transaction import Transaction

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

-- The last prompt stays until the conversation has been idle for a while.
local function choose_version(last)
  if not (last and turn.keep_prompt) then return turn.version end
  local version, served_at = string.match(last, '(%S+) (%d+)')
  if turn.now - served_at < turn.idle_seconds then return version end
  return turn.version
end

local has = {}
for _, field in ipairs(redis.call('HKEYS', session)) do has[string.sub(field, 1, 2)] = 1 end

local last, known_user = unpack(redis.call('HMGET', session, 'p:' .. slot, 'user'))
local model, version = choose_model(), choose_version(last)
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
return {model, version, user, has['s:'] or 0, has['m:'] or 0, unpack(firsts)}
""")


class Pinned(NamedTuple):
    context: Context
    is_first: bool
    """Whether this is the conversation's first turn on this model and prompt version."""
    had_begun: bool
    """Whether it had any turn before."""
    has_memory: bool
    """Whether any tool has remembered something there."""
    new_variants: list[Variant]


async def pin(
    store: Store, wanted: Context, mode: Mode, pool: Sequence[str], *, keep_prompt: bool, is_served: bool
) -> Pinned:
    """`wanted` is what a new conversation would get. Returns what this one gets, and stores it."""
    id = str(wanted.conversation_id)
    pin_key, session_key = store.keys.pin(id), store.keys.session(Conversation("chat", id))
    turn = {
        "agent": wanted.agent,
        "mode": mode,
        "user": wanted.user is not None and json.dumps(wanted.user),
        "model": wanted.model,
        "pool": pool,
        "version": wanted.prompt_version,
        "keep_prompt": keep_prompt,
        "is_served": is_served,
        "idle_seconds": PROMPT_IDLE_SECONDS,
        "now": str(int(now().timestamp())),
        "pin_seconds": pin_key.seconds,
        "session_seconds": session_key.seconds,
    }
    model, version, user, begun, has_memory, is_first, *firsts = await store.run(
        _PIN, [pin_key, session_key], to_json(turn)
    )
    context = wanted.model_copy(update={"model": model, "prompt_version": version, "user": json.loads(user)})
    served = [
        Variant(str(wanted.agent), mode, "model", model),
        Variant(str(wanted.agent), mode, "prompt_version", version),
    ]
    return Pinned(context, bool(is_first), bool(begun), bool(has_memory), list(compress(served, firsts)))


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
