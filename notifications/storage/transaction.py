"""Check-then-write as one atomic step.

Decisions are made in Python. One script then checks that what they rested on still holds, spends
quotas, writes, and gives each written key its lifetime. Redis cannot undo a script, so all that could
fail is checked before the first write; that is also the only one that a full Redis refuses.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Literal, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.clock import ms, now
from griot.notifications.storage.keys import Key
from griot.notifications.storage.quota import Duplicate, LimitReached, Quota
from griot.notifications.storage.store import Script, Store

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_COMMIT = Script("""
local plan = cjson.decode(ARGV[1])  -- Each `key` in it is a position in KEYS.

-- A quota is a hash. Each member's entry is a 13-digit time, then the id of what spent it.
local function age(entry) return tonumber(plan.now) - tonumber(string.sub(entry, 1, 13)) end
local function spender(entry) return string.sub(entry, 14) end

-- Milliseconds until a quota has room: 0 if it has some now. Expired members are marked for deletion.
local function wait_for_room(quota)
  if redis.call('HLEN', KEYS[quota.key]) < quota.limit then return 0 end
  local entries, live, oldest = redis.call('HGETALL', KEYS[quota.key]), 0, 0
  for i = 1, #entries, 2 do
    local member, elapsed = entries[i], age(entries[i + 1])
    if elapsed < quota.window then
      live, oldest = live + 1, math.max(oldest, elapsed)
    else
      table.insert(plan.writes, {'HDEL', quota.key, member})
    end
  end
  return live < quota.limit and 0 or quota.window - oldest
end

-- 1. This very plan may have been sent again after a lost reply. A plan with a quota knows itself by that.
if plan.commit and redis.call('EXISTS', KEYS[plan.commit.key]) == 1 then
  redis.call('EXPIRE', KEYS[plan.commit.key], plan.commit.lifetime)  -- A write, for WAIT to cover.
  return {'done'}
end

-- 2. Refuse a duplicate.
for _, quota in ipairs(plan.quotas) do
  local entry = redis.call('HGET', KEYS[quota.key], quota.member)
  if entry and age(entry) < quota.window then
    redis.call('EXPIRE', KEYS[quota.key], quota.lifetime)
    if spender(entry) == quota.by then return {'done'} end
    return {'duplicate', spender(entry)}
  end
end

-- 3. Refuse what is over a limit.
for position, quota in ipairs(plan.quotas) do
  local wait = wait_for_room(quota)
  if wait > 0 then return {'limited', position, wait} end
  table.insert(plan.writes, {'HSET', quota.key, quota.member, plan.now .. quota.by})
end

-- 4. Refuse a plan made from what has since been erased or changed.
for _, erasure in ipairs(plan.erasures) do
  if tonumber(redis.call('HGET', KEYS[erasure.key], 'at') or 0) >= erasure.since then return {'erased'} end
end
for _, expected in ipairs(plan.expected) do
  local found = redis.call('HGET', KEYS[expected.key], expected.field) or ''
  if found ~= expected.value then return {'conflict'} end
end
for _, size in ipairs(plan.sizes) do
  if redis.call(size.command, KEYS[size.key]) ~= size.value then return {'conflict'} end
end

-- 5. Refuse a key that holds the wrong type. Each write is a command, its key, then its arguments.
local WANTED = {HSET='hash', HDEL='hash', SADD='set', SREM='set', XADD='stream', RPUSH='list',
                ZADD='zset', ZREM='zset', ZREMRANGEBYSCORE='zset'}
local is_statistic, held = {}, {}
for _, position in ipairs(plan.statistics) do is_statistic[position] = true end
for _, write in ipairs(plan.writes) do
  local wanted, position = WANTED[write[1]], write[2]
  if write[1] == 'DEL' then held[position] = 'none' end
  if wanted and not is_statistic[position] then
    held[position] = held[position] or redis.call('TYPE', KEYS[position]).ok
    if held[position] ~= 'none' and held[position] ~= wanted then
      return redis.error_reply('WRONGTYPE ' .. KEYS[position] .. ' should be a ' .. wanted)
    end
  end
end

-- 6. Write, having noted which keys are being kept with no lifetime.
local outcome, is_kept = {'done'}, {}
for _, position in ipairs(plan.may_be_kept) do
  is_kept[position] = held[position] ~= 'none' and redis.call('TTL', KEYS[position]) == -1
end
for _, write in ipairs(plan.writes) do
  if write[1] == 'PERSIST' then is_kept[write[2]] = true end
  local result = redis.pcall(write[1], KEYS[write[2]], unpack(write, 3))
  if type(result) == 'table' and result.err then
    local is_damaged = string.find(result.err, 'WRONGTYPE') or string.find(result.err, 'integer')
    if not (is_statistic[write[2]] and is_damaged) then return result end
    outcome = {'done', KEYS[write[2]]}
  end
end

-- 7. Set lifetimes. None is ever shortened: an index must outlive what older settings stored.
for _, lifetime in ipairs(plan.lifetimes) do
  local position, seconds, sliding = unpack(lifetime)
  if not is_kept[position] then
    local left = held[position] == 'none' and -1 or redis.call('TTL', KEYS[position])
    if left == -1 or (sliding and left < seconds) then redis.call('EXPIRE', KEYS[position], seconds) end
  end
end
if plan.commit then redis.call('SET', KEYS[plan.commit.key], 1, 'EX', plan.commit.lifetime) end
return outcome
""")


class Conflict(Exception):
    """Something that the transaction expected has changed."""


class UserErased(Exception):
    """The write is about someone who was erased while it was on its way."""


class Transaction:
    """Writes to keys of one hash slot, applied together by `commit`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.keys = store.keys
        self.after_commit: list[Callable[[], None]] = []
        self._positions: dict[Key, int] = {}
        self._written: dict[Key, int] = {}
        self._quotas: list[tuple[Quota, str]] = []
        self._expected: list[dict[str, str | int]] = []
        self._sizes: list[dict[str, str | int]] = []
        self._erasures: list[tuple[int, datetime]] = []
        self._writes: list[tuple[str | int, ...]] = []

    @cached_property
    def at(self) -> datetime:
        """The one time that all of its edits carry."""
        return now()

    def expect(self, key: Key, field: str, value: str | None) -> None:
        """Commit only if a hash field still has this value, or is still absent."""
        self._expected.append({"key": self._position(key), "field": field, "value": value or ""})

    def expect_size(self, command: Literal["SCARD", "ZCARD"], key: Key, size: int) -> None:
        """Commit only if a set still has this many members."""
        self._sizes.append({"command": command, "key": self._position(key), "value": size})

    def unless_erased(self, key: Key, since: datetime) -> None:
        """Commit only if this mark of erasure is absent, or older than `since`."""
        self._erasures.append((self._position(key), since))

    async def read(self, key: Key, field: str) -> str | None:
        """A hash field, which must be unchanged at the commit."""
        value: str | None = await self.store.call("HGET", key.name, field)
        self.expect(key, field, value)
        return value

    async def read_state(self, key: Key, field: str, model: type[M]) -> M:
        """The same, for working state that can start afresh if it is absent or unreadable."""
        try:
            return model.model_validate_json(await self.read(key, field) or "{}")
        except ValueError:
            log.error("state.unreadable", extra={"state": model.__name__})
            return model()

    def spend(self, quota: Quota, by: str) -> None:
        """Commit only if the quota has room and has not seen this member. `by` is an id of our own."""
        self.renew(quota.key)
        self._quotas.append((quota, by))

    def overspend(self, quota: Quota, by: str) -> None:
        """Count a member whether or not the quota has room, or has seen it."""
        self.write("HSET", quota.key, quota.member, f"{ms(self.at)}{by}")

    def refund(self, quota_key: Key, member: str) -> None:
        self.write("HDEL", quota_key, member)

    def write(self, command: str, key: Key, *args: str | int) -> None:
        position = self._written[key] = self._positions.setdefault(key, len(self._positions) + 1)
        self._writes.append((command, position, *args))

    def renew(self, key: Key) -> None:
        """Give a key its lifetime, as any write does."""
        self._written[key] = self._position(key)

    def index(self, key: Key, member: str) -> None:
        """Note a member in a sorted set, scored by when it may be forgotten."""
        at = ms(self.at)
        self.write("ZREMRANGEBYSCORE", key, "-inf", at)
        self.write("ZADD", key, "GT", at + key.seconds * 1000, member)

    async def commit(self, *, replicated: bool = False) -> None:
        """Raises Conflict, Duplicate, LimitReached or UserErased, having written nothing."""
        if not self._written:
            return
        times = {since: 0 for _, since in self._erasures}
        for since in times:
            times[since] = max(await self.store.server.on_its_clock(since), 1)
        plan = self._plan([{"key": key, "since": times[since]} for key, since in self._erasures])
        match await self.store.run(_COMMIT, list(self._positions), plan, replicated=replicated):
            case ["conflict"]:
                raise Conflict
            case ["erased"]:
                raise UserErased
            case ["duplicate", original]:
                raise Duplicate(original)
            case ["limited", position, wait_ms]:
                full, _ = self._quotas[position - 1]
                raise LimitReached(full, wait_ms)
            case ["done", damaged]:
                log.error("statistic.damaged", extra={"key": damaged})
        for callback in self.after_commit:
            callback()

    def _plan(self, erasures: list[dict[str, int]]) -> bytes:
        quotas = [
            {
                "key": self._written[quota.key],
                "member": quota.member,
                "by": by,
                "limit": quota.limit,
                "window": quota.seconds * 1000,
                "lifetime": quota.key.seconds,
            }
            for quota, by in self._quotas
        ]
        written = self._written.items()
        plan: dict[str, object] = {
            "now": str(ms(self.at)),
            "quotas": quotas,
            "expected": self._expected,
            "sizes": self._sizes,
            "erasures": erasures,
            "writes": self._writes,
            "statistics": [position for key, position in written if key.statistic],
            "may_be_kept": [position for key, position in written if key.may_be_kept],
            "lifetimes": [(position, key.seconds, key.sliding) for key, position in written],
        }
        if not quotas:
            key = self.keys.commit(secrets.token_hex(8), beside=next(iter(self._written)))
            plan["commit"] = {"key": self._position(key), "lifetime": key.seconds}
        return to_json(plan)

    def _position(self, key: Key) -> int:
        return self._positions.setdefault(key, len(self._positions) + 1)


async def transact(
    store: Store, decide: Callable[[Transaction], Awaitable[T]], *, replicated: bool = False
) -> T:
    """Let `decide` read and edit, then commit. If someone else got there first, start again."""
    while True:
        transaction = Transaction(store)
        result = await decide(transaction)
        with suppress(Conflict):
            await transaction.commit(replicated=replicated)
            return result


async def write(store: Store, command: str, key: Key, *args: str | int) -> None:
    """One write, which also gives its key a lifetime."""
    transaction = Transaction(store)
    transaction.write(command, key, *args)
    await transaction.commit()


async def spend(store: Store, *quotas: Quota, by: str) -> None:
    """All of them, or else none. Raises Duplicate or LimitReached."""
    transaction = Transaction(store)
    for quota in quotas:
        transaction.spend(quota, by)
    await transaction.commit()


async def spend_one(store: Store, key: Key, limit: int) -> bool:
    """False if `limit` have been spent within the key's lifetime."""
    id = secrets.token_hex(8)
    try:
        await spend(store, Quota(key, id, limit, key.seconds), by=id)
    except LimitReached:
        return False
    return True


async def start_afresh(store: Store, quota_key: Key) -> None:
    await store.delete(quota_key)


async def refund(store: Store, *quotas: Quota) -> None:
    for quota in quotas:
        await store.call("HDEL", quota.key.name, quota.member)


async def is_spent(store: Store, quota: Quota) -> bool:
    entry = await store.call("HGET", quota.key.name, quota.member)
    return bool(entry) and ms(now()) - int(entry[:13]) < quota.seconds * 1000
