"""A plain tool, beside the same function written by hand in FastAPI: `python -m benchmarks.tool`.

The peer checks the secret, validates the arguments and logs nothing. Griot also reads the request for
distress, looks for a use that it repeats, logs it and adds it to the call's record.
"""

import asyncio
import gc
import os
import secrets
import sys
import tempfile
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Annotated

import uvloop
from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel

from benchmarks.rig import SECRET, Request, Rig, ready
from benchmarks.sinks import Sinks
from benchmarks.speed import ROUNDS, show
from griot.app.sandbox.redis import free_port
from griot.app.server import listen, serving
from tests.harness import edited_profile

SOURCE = '''
from datetime import date
from griot import tool

@tool
async def free_tables(day: date, area: str, guests: int = 2) -> str:
    """Says whether a table is free."""
    return f"A table for {guests} is free on {day:%A}, {area}."
'''
ARGUMENTS = {"call_id": "call-#", "day": "2027-01-05", "area": "by the window", "guests": 4}
USE = Request("POST", "/api/voice/tools/free-tables", ARGUMENTS, "is free")


class Arguments(BaseModel):
    call_id: str
    day: date
    area: str
    guests: int = 2


async def serve_peer() -> None:
    api = FastAPI()
    api.get("/readyz")(lambda: None)

    @api.post(USE.path)
    async def free_tables(given: Arguments, x_deblo_tool_secret: Annotated[str, Header()]) -> dict[str, str]:
        if not secrets.compare_digest(x_deblo_tool_secret, SECRET):
            raise HTTPException(401)
        return {
            "status": "ok",
            "message": f"A table for {given.guests} is free on {given.day:%A}, {given.area}.",
        }

    async with serving(api, listen(port=int(os.environ["PORT"]))):
        gc.freeze()
        await asyncio.Event().wait()


async def main() -> None:
    with ExitStack() as stack:
        folder, sinks = Path(stack.enter_context(tempfile.TemporaryDirectory())), Sinks()
        rig = Rig(folder, stack, sinks, await sinks.start())
        profile = edited_profile(folder / "own", {"tools.free_tables.python": "own.py"})
        (profile / "own.py").write_text(SOURCE)
        griot = await rig.griot("serve", "--no-worker", GRIOT_PROFILE=str(profile))
        peer = await ready(rig.spawn([sys.executable, "-m", "benchmarks.tool", "peer"], free_port(), {}))
        pairs = [(await rig.wrk(griot, USE, 3), await rig.wrk(peer, USE, 3)) for _ in range(ROUNDS)]
        show("Uses of a plain tool, against FastAPI", pairs, "a second")


if __name__ == "__main__":
    uvloop.run(serve_peer() if sys.argv[1:] == ["peer"] else main())
