"""Griot's own repeated failures: a few in ten minutes become one report an hour."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from griot.config.context import Mode
from griot.config.log import log
from griot.notifications.delivery import health, warnings
from griot.notifications.delivery.submit import Intake
from griot.notifications.storage.keys import DAY, Key
from griot.notifications.storage.store import StoreError
from griot.notifications.storage.transaction import spend_one, start_afresh

THRESHOLD = 3
_WINDOW_SECONDS = 600
_REVIEW_SECONDS = {"chat": _WINDOW_SECONDS, "voice": DAY}
"""A quiet line may have hours between calls, so those count until one is reviewed."""
_MAX_IN_FLIGHT = 100


class Failures:
    """Counting happens after the reply, so it delays nobody."""

    def __init__(self, intake: Intake) -> None:
        self._warn = partial(warnings.warn, intake)
        self._store = intake.notifier.store
        self._tasks: set[asyncio.Task[None]] = set()

    def tool_failed(self, tool: str, error: str) -> None:
        self._note(f"tool {tool}", partial(self._warn, warnings.TOOL_FAILING, tool, tool=tool, error=error))

    def call_not_created(self, cause: str) -> None:
        self._note("calls", partial(self._warn, warnings.CALL_NOT_CREATED, cause=cause))

    def secret_refused(self, setting: str) -> None:
        self._note(setting, partial(self._warn, warnings.SECRET_REFUSED, setting, setting=setting))

    def review_failed(self, channel: Mode, reason: str, cause: str | None) -> None:
        """With no `cause` it may yet pass, and only shows in the metric."""
        self._start(partial(health.count_review_failure, self._store, channel, reason))
        if cause:
            warn = partial(self._warn, warnings.REVIEW_FAILING, channel, channel=channel, cause=cause)
            self._note(f"review {channel}", warn, _REVIEW_SECONDS[channel])

    async def review_worked(self, channel: Mode) -> None:
        await self._store.delete(self._key(f"review {channel}", _REVIEW_SECONDS[channel]))

    async def analysis_ended(self, cause: str | None) -> None:
        """As with a call's review, failures count until one works."""
        if cause:
            self._note("analysis", partial(self._warn, warnings.ANALYSIS_FAILING, cause=cause), DAY)
        else:
            await self._store.delete(self._key("analysis", DAY))

    def webhook_missed(self) -> None:
        """These too count until one comes."""
        self._note("webhooks", partial(self._warn, warnings.WEBHOOKS_MISSING), DAY)

    def webhook_came(self) -> None:
        self._start(partial(start_afresh, self._store, self._key("webhooks", DAY)))

    @contextmanager
    def watching_review(self, channel: Mode) -> Iterator[None]:
        try:
            yield
        except (StoreError, TimeoutError):
            raise
        except Exception as error:
            log.exception("review.crashed", extra={"channel": channel})
            self.review_failed(channel, "internal", type(error).__name__)
            raise

    async def aclose(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        for task in self._tasks:
            task.cancel()

    def _note(self, name: str, warn: Callable[[], Awaitable[None]], seconds: int = _WINDOW_SECONDS) -> None:
        async def count() -> None:
            if not await spend_one(self._store, self._key(name, seconds), THRESHOLD - 1):
                await warn()

        self._start(count)

    def _key(self, name: str, seconds: int) -> Key:
        return self._store.keys.quota("failures", name, seconds=seconds)

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            with suppress(StoreError):  # Without Redis, it is the heartbeat that tells.
                await work()

        if len(self._tasks) < _MAX_IN_FLIGHT:
            self._tasks.add(task := asyncio.create_task(run()))
            task.add_done_callback(self._tasks.discard)
