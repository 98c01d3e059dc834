"""Requests refused for their credential: logged at a bounded rate, and counted if from a live call."""

import re
import time
from collections import Counter

from griot.config.log import log
from griot.notifications.delivery.failures import Failures
from griot.notifications.storage.store import Store, in_time
from griot.voice_tools.conversations import sessions

_LOG_SECONDS = 10
_INSPECTIONS_A_SECOND = 10
_CALL_ID = re.compile(rb'"(?:call_id|callId)"\s*:\s*"([\w-]{1,200})"')


class Refusals:
    def __init__(self, store: Store, failures: Failures) -> None:
        self._store = store
        self._failures = failures
        self._unlogged: Counter[str] = Counter()
        self._log_at: dict[str, float] = {}
        self._second, self._inspected = 0, 0

    def log(self, credential: str) -> None:
        self._unlogged[credential] += 1
        if time.monotonic() >= self._log_at.get(credential, 0):
            self._log_at[credential] = time.monotonic() + _LOG_SECONDS
            log.warning(
                "request.refused", extra={"credential": credential, "count": self._unlogged.pop(credential)}
            )

    def may_inspect(self) -> bool:
        """Anyone can be refused, so only a few bodies a second are looked at."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._inspected = second, 0
        self._inspected += 1
        return self._inspected <= _INSPECTIONS_A_SECOND

    async def inspect(self, body: bytes, setting: str) -> None:
        """Only a live call that we know counts, so that a stranger can page nobody."""
        if found := _CALL_ID.search(body):
            session = await in_time(
                sessions.read(self._store, sessions.call_conversation(found[1].decode())), 0.5
            )
            if session and (session.exists or session.context.user) and not session.conversation_state.ended:
                self._failures.secret_refused(setting)
