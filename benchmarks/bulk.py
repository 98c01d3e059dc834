"""Tool calls while an operator's heaviest work runs: `python -m benchmarks.bulk`. Needs Linux, for /proc."""

import asyncio
import re
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

import httpx
import uvloop
from pydantic_core import to_json

from benchmarks.rig import SECRET, Rig, Server, exchange
from benchmarks.sinks import Sinks
from benchmarks.speed import REPORT
from griot.app.configuration import read_configuration
from griot.app.service import Service
from griot.config.env import Env
from griot.notifications.clock import later, ms
from griot.notifications.notifier import Notifier
from griot.notifications.reports import index, summaries
from griot.notifications.reports.delivery import Attempt
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report, new_reference
from griot.notifications.reports.turns import Turn
from griot.notifications.storage import jobs, users
from griot.notifications.storage.store import pieces
from griot.notifications.storage.transaction import Transaction

CALLS_A_SECOND = 20
TOOL_SECONDS = 2.5
"""Ultravox gives up after this."""
STORED, URGENT, LONG, CONVERSATIONS = 100_000, 20_000, 200, 3000
USER = "talkative"
"""Has the conversations, and the reports with long transcripts."""
TURNS = [Turn(role="user", text="mot " * 25)] * 10
TRANSCRIPT = to_json([Turn(role="user", text="réponse " * 62)] * 1000).decode()
LONG_PAGE = f"user_id={USER}&limit={LONG}"


async def fill(notifier: Notifier) -> None:
    """Store reports whose alerts have been delivered. Filing them over HTTP would take minutes."""
    ids: set[str] = set()
    while len(ids) < STORED:
        ids.add(new_reference())
    for piece in pieces(enumerate(ids), 100):
        transaction = Transaction(notifier.store)
        for number, id in piece:
            add_report(notifier, transaction, id, urgent=number < URGENT, long=number >= STORED - LONG)
        await transaction.commit()


def add_report(notifier: Notifier, transaction: Transaction, id: str, *, urgent: bool, long: bool) -> None:
    report = Report(
        id=id,
        created_at=transaction.at,
        source="voice",
        severity="critical" if urgent else "medium",
        category="interface",
        description="Le bouton pour envoyer la réponse ne marche pas",
        user={"id": USER if long else f"user-{id}", "name": "Sample User"},
        call_id=f"call-{id}",
        turns=TURNS,
    )
    record = Record.create(transaction, id, report.kind, report.to_stored())
    for destination in notifier.audience(report):
        delivery = destination.delivery("alert", transaction.at)
        delivery.state, delivery.attempts = "delivered", [Attempt(at=transaction.at, outcome="accepted")]
        record.put(delivery)
    index.add(transaction, report, "open")
    if urgent:
        transaction.write("ZADD", transaction.keys.escalating, ms(transaction.at), id)
    if long:
        record.set("transcript", TRANSCRIPT)
        users.add_record(transaction, USER, id)
        notifier.records.add_to_conversations(transaction, report)


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"expected {wanted!r}, and found {found!r}")


class Operations:
    """Each one checks that its work was done."""

    def __init__(self, notifier: Notifier, http: httpx.AsyncClient, port: int) -> None:
        self._notifier, self._http, self._port = notifier, http, port
        self._summary = ""

    async def prepare(self) -> None:
        expect((await self._http.post("/console/sign-in", data={"key": SECRET})).status_code, 303)
        for number in range(CONVERSATIONS):
            path = f"/api/conversations/conversation-{number}/config"
            (await self._http.post(path, json={"user": {"id": USER}})).raise_for_status()

    async def escalate(self) -> None:
        """Backdate one report, which makes the step due. Wait until all are noted and the summary is sent."""
        store, records = self._notifier.store, self._notifier.records
        transaction = Transaction(store)
        first, *_, last = await store.call("ZRANGE", store.keys.escalating.name, 0, -1)
        transaction.write("ZADD", store.keys.escalating, ms(later(-3600)), first)
        jobs.enqueue(transaction, jobs.Escalate(due_ms=ms(transaction.at)), transaction.at)
        await transaction.commit()
        while not ((report := await records.get(last)) and report.summaries):
            await asyncio.sleep(0.05)
        [self._summary] = report.summaries
        while (summary := await records.get(self._summary)) and summary.deliveries[0].unfinished:
            await asyncio.sleep(0.05)
        expect(len(await summaries.covered(store, self._summary)), URGENT)

    async def summary_page(self) -> None:
        expect(await self._count(f"/console/reports/{self._summary}", f'value="{URGENT} ') > 0, True)

    async def front_page(self) -> None:
        expect(await self._count("/console", self._summary) > 0, True)

    async def acknowledge(self) -> None:
        reply = await self._http.post(f"/api/reports/{self._summary}/ack")
        expect(reply.json()["state"], "acknowledged")

    async def resolve_all(self) -> None:
        page = (await self._http.get("/console/bulk/resolve")).raise_for_status().text
        [action] = re.findall(r'action="(/console/bulk/.+?)"', page)
        form = dict(re.findall(r'name="(csrf|count)" value="(.+?)"', page))
        expect((await self._http.post(action, data=form)).status_code, 303)

    async def api_page(self) -> None:
        expect(await self._count(f"/api/reports?{LONG_PAGE}", '"transcript":['), LONG)

    async def console_page(self) -> None:
        expect(await self._count(f"/console?{LONG_PAGE}", 'href="/console/reports/') >= LONG, True)

    async def search(self) -> None:
        """One request reads only so many reports, so this follows `next` to the end."""
        cursor = ""
        while cursor is not None:
            page = (await self._http.get("/api/reports", params={"q": "xylophone", "cursor": cursor})).json()
            expect(page["items"], [])
            cursor = page["next"]

    async def export_jsonl(self) -> None:
        expect(await self._count("/api/exports/reports.jsonl", "\n") >= STORED, True)

    async def export_csv(self) -> None:
        expect(await self._count("/api/exports/reports.csv", "\n") >= STORED, True)

    async def erase(self) -> None:
        erased = (await self._http.delete(f"/api/users/{USER}")).json()
        expect((erased["reports"], erased["conversations"]), (LONG, CONVERSATIONS))

    async def forms(self) -> None:
        """Thirty rounds of three at once."""
        options = {"content": b"a=bc&" * 180_000, "headers": {"X-Twilio-Signature": "wrong"}}
        paths = ("/webhooks/twilio/status", "/webhooks/twilio/inbound", "/console/sign-in")
        for _ in range(30):
            replies = await asyncio.gather(*(self._http.post(path, **options) for path in paths))
            expect({reply.status_code for reply in replies}, {413})
            await asyncio.sleep(0.1)

    async def stalled_bodies(self) -> None:
        """Each stops one byte short of 1 MiB, and waits to be disconnected."""
        head = "POST /webhooks/ultravox HTTP/1.1\r\nHost: bench\r\nX-Ultravox-Webhook-Signature: wrong\r\n"
        request = f"{head}Content-Length: {2**20}\r\n\r\n".encode() + b" " * (2**20 - 1)

        async def stall() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(request)
            with suppress(ConnectionError):
                await reader.read()
            writer.close()

        async def stall_all() -> None:
            await asyncio.gather(*(stall() for _ in range(200)))

        await asyncio.to_thread(asyncio.run, stall_all())  # Writing 200 MB here would delay the tool calls.

    async def _count(self, path: str, text: str) -> int:
        """How often a reply holds the text. It is not kept, since it may be hundreds of megabytes."""
        count, wanted, tail = 0, text.encode(), b""
        async with self._http.stream("GET", path) as reply:
            async for chunk in reply.raise_for_status().aiter_raw():
                joined = tail + chunk
                count, tail = count + joined.count(wanted), joined[len(joined) - len(wanted) + 1 :]
        return count


class Measured(NamedTuple):
    seconds: float
    calls: int
    failed: int
    p99_ms: float
    megabytes: float


async def measure(rig: Rig, griot: Server, operation: Callable[[], Awaitable[None]]) -> Measured:
    """Calls go out on a schedule, each on a new connection, and are timed from when they were due."""

    async def call(number: int, due: float) -> tuple[float, bool]:
        failed = True
        with suppress(OSError, EOFError, RuntimeError):
            async with asyncio.timeout(TOOL_SECONDS):
                reader, writer = await asyncio.open_connection("127.0.0.1", griot.port)
                try:
                    await exchange(reader, writer, REPORT, number)
                    failed = False
                finally:
                    writer.close()
        return time.perf_counter() - due, failed

    process = Path(f"/proc/{griot.process.pid}")
    (process / "clear_refs").write_text("5")  # Starts the kernel's record of peak memory again.
    calls: list[asyncio.Task[tuple[float, bool]]] = []
    started, work = time.perf_counter(), asyncio.ensure_future(asyncio.wait_for(operation(), 300))
    while not work.done() or len(calls) < 2:
        due, rig.number = started + len(calls) / CALLS_A_SECOND, rig.number + 1
        await asyncio.sleep(due - time.perf_counter())
        calls.append(asyncio.create_task(call(rig.number, due)))
    seconds = time.perf_counter() - started
    await work
    times, failures = zip(*await asyncio.gather(*calls), strict=True)
    [peak] = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    p99 = quantiles(times, n=100, method="inclusive")[-1]
    return Measured(seconds, len(calls), sum(failures), p99 * 1000, int(peak) / 1024)


async def run(rig: Rig, griot: Server, operations: Operations) -> int:
    """Print a table, and say how many tool calls failed."""

    def show(name: str, each: Measured) -> int:
        reply = f"{each.failed} of {each.calls:,} | {each.p99_ms:.0f} ms | {each.p99_ms / quiet.p99_ms:.1f}"
        print(f"| {name} | {each.seconds:.1f} s | {reply} | {each.megabytes:.0f} MB |", flush=True)
        return each.failed

    print("| Operation | Duration | Failed calls | Reply p99 | Ratio | Peak memory |\n" + "|---" * 6 + "|")
    failed = (await measure(rig, griot, lambda: asyncio.sleep(1))).failed  # Opens the worker's connections.
    quiet = await measure(rig, griot, lambda: asyncio.sleep(15))
    failed += show("Nothing else", quiet)
    for name, operation in {
        f"Escalation step for {URGENT:,} reports": operations.escalate,
        "Its summary's console page": operations.summary_page,
        "The console's front page, with that summary open": operations.front_page,
        "Acknowledging the summary": operations.acknowledge,
        "Resolve all": operations.resolve_all,
        f"{LONG} reports with long transcripts, API": operations.api_page,
        f"{LONG} reports with long transcripts, console": operations.console_page,
        "Searching every report for an absent word": operations.search,
        "JSONL export": operations.export_jsonl,
        "CSV export": operations.export_csv,
        "Erasing a user": operations.erase,
        "90 forms of 180,000 fields": operations.forms,
        "200 stalled bodies": operations.stalled_bodies,
    }.items():
        failed += show(name, await measure(rig, griot, operation))
    return failed


async def main() -> int:
    with ExitStack() as stack:
        folder, sinks = Path(stack.enter_context(tempfile.TemporaryDirectory())), Sinks()
        rig = Rig(folder, stack, sinks, await sinks.start())
        async with AsyncExitStack() as clients:
            service = Service(read_configuration(Env(rig.settings)))
            clients.push_async_callback(service.aclose)
            await fill(service.notifier)
            griot = await rig.griot("serve")
            url, headers = f"http://127.0.0.1:{griot.port}", {"Authorization": f"Bearer {SECRET}"}
            http = httpx.AsyncClient(base_url=url, headers=headers, timeout=None, trust_env=False)
            operations = Operations(service.notifier, await clients.enter_async_context(http), griot.port)
            await operations.prepare()
            return await run(rig, griot, operations)


if __name__ == "__main__":
    if failed := uvloop.run(main()):
        sys.exit(f"{failed} tool calls failed")
