"""Asking of many records at once, and cheaply, whether each is still as it was last seen."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic_core import to_json

from griot.notifications.storage.store import Script, Store

# KEYS are the set of pending deliveries, then the records. ARGV[1] has a `Seen` for each record.
_COMPARE = Script("""
local outcomes = {}
for i, seen in ipairs(cjson.decode(ARGV[1])) do
  local data_bytes, pending = seen[2], seen[3]
  local stored = redis.pcall('HSTRLEN', KEYS[i + 1], 'data')
  local is_same = type(stored) == 'number' and stored >= data_bytes
  for _, ref in ipairs(pending) do
    is_same = is_same and redis.call('ZSCORE', KEYS[1], ref)
  end
  outcomes[i] = is_same and 'same' or redis.call('EXISTS', KEYS[i + 1]) == 1 and 'changed' or 'gone'
end
return outcomes
""")


class Seen(NamedTuple):
    id: str
    data_bytes: int = 0
    """The size of its report. A stale copy, without the latest words, is smaller."""
    pending: Sequence[str] = ()
    """The refs of some deliveries that were still to go."""


async def compare(store: Store, seen: Sequence[Seen]) -> list[Literal["same", "changed", "gone"]]:
    keys = [store.keys.pending, *(store.keys.record(each.id) for each in seen)]
    return list(await store.run(_COMPARE, keys, to_json(seen)))
