"""Whether Redis has room for a deploy's connections."""

from griot.app.diagnosis import Diagnosis
from griot.app.durability import HIDDEN, Info
from griot.config.settings import Storage


def connections(info: Info, storage: Storage, workers: int) -> Diagnosis:
    """During a deploy, each running process has a successor beside it."""
    subject, limit, used = "Redis connections", info.get("maxclients"), info.get("connected_clients")
    per_process = 3 if storage.redis_wait_replicas else 2
    if not (isinstance(limit, int) and isinstance(used, int)):
        detail = f"this host hides its limit, so it {HIDDEN}"
        return Diagnosis("warn", subject, detail, f"allow {2 * per_process} for each Griot process")
    needed = per_process * max(workers, 1)
    if limit - used < needed:
        detail = f"{used} of {limit} are in use, and a deploy needs {needed} more"
        return Diagnosis("warn", subject, detail, "raise maxclients, or choose a larger plan")
    return Diagnosis("ok", subject, f"{used} of {limit} are in use")
