"""Whether a Redis is safe for reports. What is unsafe fails; what the host hides is only a warning."""

import asyncio
from typing import Any

from griot.app.diagnosis import Diagnosis
from griot.config.log import log
from griot.notifications.storage.store import Store, keep_trying

CHECK_SECONDS = 60

Info = dict[str, Any]
"""INFO, and `appendfsync` if CONFIG gives it."""

HIDDEN = "cannot be checked here"


def _is_managed(info: Info) -> bool:
    """Hosts that take CONFIG away, or answer it only in part, also choose how data is kept."""
    return "appendfsync" not in info


def persistence(info: Info) -> Diagnosis:
    subject = "Redis persistence"
    if "upstash_version" in info:
        return Diagnosis("warn", subject, f"{HIDDEN}; Upstash's documentation says that it always persists")
    if info.get("aof_enabled"):
        if _is_managed(info):
            detail = f"the append-only file is on; how often it is synced {HIDDEN}"
            return Diagnosis("warn", subject, detail, "ask the host for appendfsync always")
        if (fsync := info["appendfsync"]) != "always":
            detail = f"appendfsync is {fsync}, so a power cut may lose the last reports"
            return Diagnosis("warn", subject, detail, "set appendfsync always")
        return Diagnosis("ok", subject, "every write is synced to disk")
    if not _is_managed(info):
        detail = "the append-only file is off, so a crash loses confirmed reports"
        return Diagnosis("FAIL", subject, detail, "set appendonly yes and appendfsync always")
    shown = "has no append-only file" if "aof_enabled" in info else "hides its settings"
    return Diagnosis(
        "warn",
        subject,
        f"this host {shown}; whether reports survive a crash {HIDDEN}",
        "choose a plan that persists, or one with a replica and set GRIOT_REDIS_WAIT_REPLICAS=1",
    )


def eviction(info: Info) -> Diagnosis:
    subject, policy = "Redis eviction", info.get("maxmemory_policy")
    if policy == "noeviction":
        return Diagnosis("ok", subject, policy)
    if not policy:
        detail = f"this host hides maxmemory-policy, so it {HIDDEN}"
        return Diagnosis("warn", subject, detail, "turn eviction off at the host, if it lets you")
    if _is_managed(info) and not info.get("maxmemory"):  # As on a serverless plan, whose policy is fixed.
        detail = f"maxmemory-policy is {policy}; the size at which it drops reports {HIDDEN}"
        return Diagnosis("warn", subject, detail, "choose noeviction at the host, or set no limit on storage")
    where = " in the host's dashboard or parameter group" if _is_managed(info) else ""
    detail = f"maxmemory-policy is {policy}, so a full Redis drops reports"
    return Diagnosis("FAIL", subject, detail, f"set maxmemory-policy noeviction{where}")


class Durability:
    """What is known to be unsafe. It is looked at again, since Redis may be mended or replaced."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.unsafe: list[Diagnosis] = []

    async def watch(self) -> None:
        while True:
            info = await keep_trying(self._store.server_info)
            unsafe = [each for each in (persistence(info), eviction(info)) if each.level == "FAIL"]
            for each in unsafe:
                if each not in self.unsafe:
                    log.warning("redis.unsafe", extra={"detail": each.detail, "fix": each.fix})
            self.unsafe = unsafe
            await asyncio.sleep(CHECK_SECONDS)
