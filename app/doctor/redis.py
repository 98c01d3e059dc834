"""Whether Redis has room for a deploy's connections."""

from griot.app.durability import HIDDEN, Info
from griot.app.finding import Finding
from griot.config.settings import Storage


def connections(info: Info, storage: Storage, workers: int) -> Finding:
    """During a deploy, each running process has a successor beside it."""
    subject, limit, used = "Redis connections", info.get("maxclients"), info.get("connected_clients")
    per_process = 3 if storage.redis_wait_replicas else 2
    if not (isinstance(limit, int) and isinstance(used, int)):
        detail = f"this host hides its limit, so it {HIDDEN}"
        return Finding("warn", subject, detail, f"allow {2 * per_process} for each Griot process")
    needed = per_process * max(workers, 1)
    if limit - used < needed:
        detail = f"{used} of {limit} are in use, and a deploy needs {needed} more"
        return Finding("warn", subject, detail, "raise maxclients, or choose a larger plan")
    return Finding("ok", subject, f"{used} of {limit} are in use")
