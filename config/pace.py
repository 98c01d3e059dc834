"""Long work on the event loop, done a little at a time so that no other caller waits for it.

A thread would not do: after each read or write, the loop would wait 5 ms to get the interpreter back from it.
"""

import asyncio
from time import perf_counter

_SLICE_SECONDS = 0.002


class Pace:
    def __init__(self) -> None:
        self._since = perf_counter()

    async def give_way(self) -> None:
        """Call it after each step. Work that fits in one slice never waits.

        It rests for as long as it has worked, since another caller's reply takes many turns of the loop.
        """
        if (worked := perf_counter() - self._since) > _SLICE_SECONDS:
            await asyncio.sleep(worked)
            self._since = perf_counter()
