"""Making a stand-in misbehave."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Faults(Generic[T]):
    """Each request's fate: the next of `queue`, else what `always` gives, else None for normal service."""

    def __init__(self) -> None:
        self.queue: deque[T] = deque()
        self.always: Callable[[], T | None] = lambda: None
        self.delay: Callable[[], float] = lambda: 0
        self.requests = 0
        self._released = asyncio.Event()

    async def next(self) -> T | None:
        self.requests += 1
        await self.pause(self.delay())
        return self.queue.popleft() if self.queue else self.always()

    async def pause(self, seconds: float) -> None:
        if seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._released.wait(), seconds)

    def release(self) -> None:
        """End every delay, present and future."""
        self._released.set()
