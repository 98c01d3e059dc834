"""The jobs that a worker has in hand, and which streams it has room to take more from."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence

from griot.notifications.storage.jobs import CALLS, ENDS, TOOLS
from griot.notifications.storage.queue import QueuedJob, Stream

SLOTS = 16
"""A lane's ordinary jobs wait while it has this many in hand. Its urgent jobs have as many of their own."""
_SLOW_LANES = {TOOLS: 256, ENDS: 256, CALLS: 256}
"""Their slots. Their jobs may wait for minutes, and are never urgent."""
_SMALLEST_READ = 4


class Slots:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self.in_hand: dict[Stream, dict[str, asyncio.Task[None]]] = {stream: {} for stream in streams}
        self.freed = asyncio.Event()
        self._backlogged: set[Stream] = set()

    def room(self) -> tuple[list[Stream], int]:
        """The streams to read, and how many jobs each of them has room for."""
        free = {stream: room for stream in self.in_hand if (room := self._free(stream)) >= _SMALLEST_READ}
        return list(free), min(free.values(), default=0)

    def room_for_lapsed(self, stream: Stream) -> int:
        """A dead worker's jobs have slots of their own, so that they go ahead of any backlog."""
        return 2 * _SLOW_LANES.get(stream.lane, SLOTS) - len(self.in_hand[stream])

    def note_read(self, streams: Sequence[Stream], count: int, entries: Sequence[QueuedJob]) -> None:
        """A stream that gave all that was asked for probably holds more."""
        given = Counter(entry.stream for entry in entries)
        self._backlogged.difference_update(streams)
        self._backlogged.update(stream for stream in given if given[stream] == count)

    def start(self, entry: QueuedJob, run: Callable[[QueuedJob], Coroutine[None, None, None]]) -> None:
        """Unless it is in hand already: a group that was lost and made again hands out every job anew."""

        def free(task: asyncio.Task[None]) -> None:
            del self.in_hand[entry.stream][entry.id]
            self.freed.set()

        if entry.id not in self.in_hand[entry.stream]:
            self.in_hand[entry.stream][entry.id] = task = asyncio.create_task(run(entry))
            task.add_done_callback(free)

    async def drain(self, seconds: float) -> None:
        """Wait for the jobs in hand, then cancel what is left."""
        if tasks := [task for running in self.in_hand.values() for task in running.values()]:
            _, late = await asyncio.wait(tasks, timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _free(self, stream: Stream) -> int:
        urgent = Stream(stream.lane, urgent=True)
        if stream.lane in _SLOW_LANES:
            return _SLOW_LANES[stream.lane] - len(self.in_hand[stream])
        if stream.urgent:
            return SLOTS - len(self.in_hand[urgent])
        if urgent in self._backlogged:
            return 0
        return SLOTS - len(self.in_hand[urgent]) - len(self.in_hand[stream])
