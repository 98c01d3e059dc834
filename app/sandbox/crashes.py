"""What a profile's own code has raised, for the page to show. The agent and the API are never told."""

import asyncio
import logging
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from griot.notifications.storage.keys import Conversation
from griot.voice_tools import runtime

_OUR_FRAMES = (f'  File "{Path(runtime.__file__).parent}', f'  File "{__file__}')


class Crash(NamedTuple):
    tool: str
    conversation: Conversation
    trace: str


class Crashes(logging.Handler):
    """Reads them from Griot's log."""

    def __init__(self) -> None:
        super().__init__()
        self.logged: list[Crash] = []

    def emit(self, record: logging.LogRecord) -> None:
        facts = vars(record)
        if not ("tool" in facts and record.exc_info and (error := record.exc_info[1])):
            return
        frames = [each for each in traceback.format_exception(error) if not each.startswith(_OUR_FRAMES)]
        trace = "".join(frames).encode(errors="replace").decode().strip()
        for mode in ("voice", "chat"):
            if mode in facts:
                self.logged.append(Crash(facts["tool"], Conversation(mode, facts[mode]), trace))


def outlive_exits() -> None:
    """`sys.exit()` in a task that a tool has started would stop the event loop. Make it that task's error."""

    def new_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        async def contained() -> Any:
            try:
                return await work
            except (SystemExit, KeyboardInterrupt) as error:
                raise RuntimeError(f"a task raised {error!r}") from error

        task = asyncio.Task(contained(), loop=loop, **options)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it starts.
        return task

    asyncio.get_running_loop().set_task_factory(new_task)
