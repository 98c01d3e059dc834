"""A deploy from the last release, with real processes of both versions on one Redis.

    git worktree add ../griot-released 21591aa && ../griot-released/scripts/setup requirements.txt
    python -m benchmarks.upgrade ../griot-released [--snapshot FILE]

First the old version is killed with every kind of job queued, and this one must finish them. Then both
take reports side by side, the old one stops, and every report must have been sent. `--snapshot` also
saves what the old version left, for the tests.
"""

# mypy: allow-untyped-calls
import argparse
import asyncio
import json
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from starlette.responses import Response

from griot.app.sandbox import Sandbox, open_sandbox
from griot.app.sandbox.redis import RedisProcess
from tests.faults.support import emailed, pinged
from tests.harness import Client, Process, edited_profile, eventually
from tests.stored import dump

PROFILE = {
    "oncall.flood.pings": 0,
    "oncall.receipt_timeout": 20,
    "oncall.retry": {"first": 20, "longest": 20},
    "oncall.escalation.steps": [{"after": 20, "to": "whatsapp"}],
}
SETTINGS = {
    "GRIOT_KEY_PREFIX": "griot",
    "GRIOT_RETENTION_DAYS": "3650",
    "TWILIO_SMS_FROM": "+15550100000",
    "GRIOT_SMS_TO": "+15550100004",
}
Serve = Callable[..., Awaitable[tuple[Process, Client]]]


async def leave_work(serve: Serve, sandbox: Sandbox, checkout: Path) -> dict[str, Any]:
    """Have the old version queue one of everything, and kill it. Returns the reports that are owed."""
    process, old = await serve(checkout=checkout)
    owed: dict[str, Any] = {"call": (await old.backend("POST", "/api/voice/calls", {})).json()["call_id"]}
    owed["transcript"] = await old.file("transcript", owed["call"])
    await old.delivery(owed["transcript"], "whatsapp", "delivered")
    sandbox.ultravox.faults.queue.append(Response(None, 503))
    sandbox.ultravox.calls[owed["call"]].say("user", "allô")
    await sandbox.ultravox.calls[owed["call"]].end()
    await eventually(lambda: "transcript.failed" in process.log.read_text())

    owed["escalation"] = await old.file("escalation", severity="critical")
    await old.delivery(owed["escalation"], "whatsapp", "delivered")
    sandbox.twilio.sends_receipts = False
    owed["receipt"] = await old.file("receipt")
    await old.delivery(owed["receipt"], "whatsapp", "sent")
    await old.drained()
    sandbox.twilio.sends_receipts = True
    sandbox.mail.faults.queue.append("451 Later")
    owed["emails"] = [await old.file("retry")]
    await eventually(lambda: "delivery.retry" in process.log.read_text())

    sandbox.mail.faults.delay = lambda: 3600  # 16 are then being sent, and one waits for a slot.
    owed["emails"] += [await old.file(f"in hand {n}") for n in range(17)]
    await asyncio.sleep(1)
    process.kill()
    sandbox.mail.faults.delay = lambda: 0
    process, web = await serve("--no-worker", checkout=checkout)
    owed["emails"].append(await web.file("not yet taken"))
    process.kill()
    return owed


async def left_undone(griot: Client, owed: dict[str, Any]) -> list[str]:
    async def was_sent(id: str, channel: str, cause: str) -> bool:
        return any(
            (each["channel"], each["cause"]) == (channel, cause) and each["state"] in ("sent", "delivered")
            for each in (await griot.report(id))["deliveries"]
        )

    done = {f"email {id}": await was_sent(id, "email", "alert") for id in owed["emails"]}
    done["escalation"] = await was_sent(owed["escalation"], "whatsapp", "escalation1")
    done["receipt check"] = await was_sent(owed["receipt"], "sms", "fallback")
    done["transcript"] = bool((await griot.report(owed["transcript"]))["transcript"])
    return [name for name, finished in done.items() if not finished]


async def side_by_side(serve: Serve, sandbox: Sandbox, checkout: Path, new: Client) -> None:
    process, old = await serve(checkout=checkout)
    _, old_web = await serve("--no-worker", checkout=checkout)
    sandbox.mail.faults.always = lambda: "451 Later" if sandbox.mail.faults.requests % 10 == 0 else None
    ids = [await client.file() for _ in range(100) for client in (old, new, old_web)]
    sandbox.mail.faults.always = lambda: None
    process.process.terminate()
    ids += [await old_web.file() for _ in range(50)]
    await eventually(lambda: set(ids) <= emailed(sandbox).keys() & pinged(sandbox).keys(), 90)
    await new.drained()
    repeats = sum(counts[id] - 1 for counts in (emailed(sandbox), pinged(sandbox)) for id in ids)
    print(f"side by side: {len(ids)} reports, none missing, {repeats} of {2 * len(ids)} alerts repeated")


async def run(checkout: Path, snapshot: Path | None, folder: Path) -> None:
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox())
        redis = RedisProcess(folder / "redis")
        stack.callback(redis.kill)
        settings = sandbox.settings() | SETTINGS | {"REDIS_URL": redis.url}
        settings["GRIOT_PROFILE"] = str(
            edited_profile(folder / "profile", PROFILE, checkout / "config/profiles/deblo")
        )

        async def serve(*flags: str, checkout: Path | None = None) -> tuple[Process, Client]:
            log = Path(tempfile.mkdtemp(dir=folder)) / "log"
            process = Process(settings, log, "serve", *flags, checkout=checkout)
            stack.callback(process.kill)
            await process.ready(sandbox.http)
            return process, Client(process.url, settings, sandbox.http)

        owed = await leave_work(serve, sandbox, checkout)
        if snapshot:
            snapshot.write_text(json.dumps({"owed": owed, "keys": dump(redis)}, separators=(",", ":")) + "\n")
        _, new = await serve()

        async def finished() -> bool:
            return not await left_undone(new, owed)

        await eventually(finished, 60)
        print("after a kill: retries, sends in hand, a new job, a receipt check, a timer, a transcript: done")
        await side_by_side(serve, sandbox, checkout, new)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--snapshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="griot-upgrade-") as scratch:
        sys.exit(asyncio.run(run(options.checkout.resolve(), options.snapshot, Path(scratch))))
